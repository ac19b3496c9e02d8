#include "world.hpp"

#include <doctest/doctest.h>

#include <string>
#include <vector>

namespace whlfit {

namespace {

// c10::cuda::SetDevice took an int until torch 2.2, and takes a signed char from 2.3 to 2.7.
constexpr const char* k_of_torch_2_1 = "_ZN3c104cuda9SetDeviceEi";
constexpr const char* k_of_torch_2_4 = "_ZN3c104cuda9SetDeviceEa";
constexpr const char* k_of_new_abi = "_ZNK2at10TensorBase4nameB5cxx11Ev";

Elf extension(const std::string& symbol, const Strings& also_needed = {},
              const Strings& gpu_code = {}) {
  Elf elf{
      .needed = {"libc10_cuda.so", "libtorch_cpu.so"}, .imports = {symbol}, .gpu_code = gpu_code};
  append(elf.needed, also_needed);
  return elf;
}

WheelFacts with_gpu_code(const Strings& images) {
  return wheel_of({extension(k_of_torch_2_4, {"libcudart.so.12"}, images)});
}

WheelFacts marked(const Linkage& marks) {
  return wheel_of({{.marks = marks}});
}

WheelFacts with_flaw(PackagingFlaw::Kind kind) {
  auto facts = wheel_of({});
  facts.flaws.push_back({kind});
  return facts;
}

struct Case {
  std::string what;
  WheelFacts wheel;
  Machine machine;
  std::string expected;
};

void check_all(const std::vector<Case>& cases) {
  for (const auto& one : cases) {
    CAPTURE(one.what);
    const Judge judge(described(one.machine), rules());
    CHECK(outcome(judge.assess(one.wheel).problems) == one.expected);
  }
}

}  // namespace

TEST_CASE("an extension is compared with torch by its symbols") {
  const auto for_2_4 = wheel_of({extension(k_of_torch_2_4)});
  check_all({
      {"its own release", for_2_4, {}, "fits"},
      {"an older release", for_2_4, {.torch = "2.2.0+cu121"}, "incompatible: torch-mismatch"},
      {"a newer release",
       wheel_of({extension(k_of_torch_2_1)}),
       {},
       "incompatible: torch-mismatch"},
      {"the other ABI", wheel_of({extension(k_of_new_abi)}), {}, "incompatible: torch-abi"},
      {"a CPU build", for_2_4, {.torch = "2.4.0+cpu"}, "incompatible: torch-not-cuda"},
      {"another CUDA",
       wheel_of({extension(k_of_torch_2_4, {"libcudart.so.11.0"})}),
       {},
       "incompatible: cuda-runtime"},
      {"no torch", for_2_4, {.torch = ""}, "unknown: package-missing"},
      {"no torch, and no need of it", wheel_of({{}}), {.torch = ""}, "fits"},
  });
}

TEST_CASE("a missing library excuses only the symbols that it could supply") {
  const Strings brings = {"nvidia-nvjpeg-cu12"};
  const Elf with_driver{.needed = {"libcuda.so.1"}, .imports = {"cuLaunchKernel"}};
  const Elf with_stray{.needed = {"libcuda.so.1"}, .imports = {"cuLaunchKernel", "stray"}};
  check_all({
      {"the driver's own", wheel_of({with_driver}), {}, "fits"},
      {"not the driver's", wheel_of({with_stray}), {}, "unknown: unverified"},
      {"torch's, beside the driver",
       wheel_of({extension(k_of_torch_2_1, {"libcuda.so.1"})}),
       {},
       "incompatible: torch-mismatch"},
      {"torch's, beside a dependency",
       wheel_of({extension(k_of_torch_2_1, {"libnvjpeg.so.12"})}, brings),
       {},
       "incompatible: torch-mismatch"},
      {"a library that nothing brings",
       wheel_of({{.needed = {"libabsent.so.1"}}}),
       {},
       "incompatible: library-missing"},
  });
}

TEST_CASE("what is built on a torch that cannot work gets no fits") {
  const auto on_torch = wheel_of({extension(k_of_torch_2_4)});
  check_all({
      {"a GPU that it serves", on_torch, {.gpu = 90, .driver = "535.104.05"}, "fits"},
      {"too new a GPU", on_torch, {.gpu = 120}, "incompatible: gpu-arch"},
      {"too old a driver",
       on_torch,
       {.gpu = 80, .driver = "470.82"},
       "incompatible: driver-too-old"},
      {"a driver that does not start",
       on_torch,
       {.gpu = 80, .driver = "535.104.05", .driver_error = 803},
       "incompatible: driver-mismatch"},
      {"too old a glibc",
       on_torch,
       {.torch = "2.7.0+cu126", .glibc = "2.17"},
       "incompatible: glibc-too-old"},
      {"a Python that it lacks",
       wheel_of({extension(k_of_torch_2_1)}),
       {.torch = "2.1.2+cu121"},
       "incompatible: wheel-tag"},
      {"NumPy 2",
       wheel_of({extension(k_of_torch_2_1)}),
       {.torch = "2.2.0+cu121", .numpy = "2.1.0"},
       "risky: numpy-abi"},
      {"a release that does not exist",
       wheel_of({}, {"torch"}),
       {.torch = "2.99.0"},
       "unknown: unverified"},
      {"a wheel that has nothing to do with torch", wheel_of({{}}), {.gpu = 120}, "fits"},
  });
}

TEST_CASE("the loader's outright refusals are errors, and near things are warnings") {
  const Linkage small_pages{.largest_page = 4096};
  const std::string refused = "incompatible: library-refused";
  check_all({
      {"a little static TLS", marked({.static_tls = 256}), {}, "fits"},
      {"much static TLS", marked({.static_tls = 65536}), {}, refused},
      {"static TLS near the limit",
       marked({.static_tls = rules().system.static_tls_surplus + 8}),
       {},
       "risky: library-refused"},
      {"misaligned", marked({.largest_page = 16}), {}, refused},
      {"4 KiB pages on 4 KiB", marked(small_pages), {.page_size = 4096}, "fits"},
      {"4 KiB pages on 64 KiB", marked(small_pages), {.page_size = 65536}, refused},
      {"v3 on v3", marked({.isa_level = 3}), {.isa_level = 3}, "fits"},
      {"v4 on v3", marked({.isa_level = 4}), {.isa_level = 3}, refused},
      {"v4 on an unknown processor", marked({.isa_level = 4}), {}, "risky: library-refused"},
      {"a program", marked({.program = true}), {}, refused},
      {"not to be opened", marked({.no_dlopen = true}), {}, refused},
      {"a sanitizer build", wheel_of({{.needed = {"libasan.so.8"}}}), {}, refused},
      {"an executable stack, once allowed", marked({.exec_stack = true}), {}, "fits"},
      {"an executable stack",
       marked({.exec_stack = true}),
       {.glibc = "2.41"},
       "incompatible: exec-stack"},
  });
}

TEST_CASE("glibc, Python and NumPy are compared with what the binary needs") {
  const auto for_glibc_2_32 =
      wheel_of({{.needed = {"libc.so.6"}, .versions = {{"libc.so.6", "GLIBC_2.32"}}}});
  const auto for_numpy_1 = wheel_of({{.numpy = Binary::Numpy::only_1}});
  check_all({
      {"that very glibc", for_glibc_2_32, {.glibc = "2.32"}, "fits"},
      {"the glibc before", for_glibc_2_32, {.glibc = "2.31"}, "incompatible: glibc-too-old"},
      {"another Python's tag", wheel_of({{}}), {.python = "3.11"}, "incompatible: wheel-tag"},
      {"another Python's module",
       wheel_of({{.path = "demo/_C.cpython-310-x86_64-linux-gnu.so"}}),
       {},
       "incompatible: python-abi"},
      {"NumPy 1", for_numpy_1, {.numpy = "1.26.4"}, "fits"},
      {"NumPy 2", for_numpy_1, {.numpy = "2.1.0"}, "incompatible: numpy-abi"},
  });
}

TEST_CASE("GPU code is matched as the driver matches it") {
  check_all({
      {"the same", with_gpu_code({"sm_80"}), {.gpu = 80}, "fits"},
      {"a later minor", with_gpu_code({"sm_80"}), {.gpu = 86}, "fits"},
      {"an earlier minor", with_gpu_code({"sm_86"}), {.gpu = 80}, "incompatible: gpu-arch"},
      {"a later major", with_gpu_code({"sm_80"}), {.gpu = 90}, "incompatible: gpu-arch"},
      {"a later major, from PTX",
       with_gpu_code({"sm_80", "compute_80"}),
       {.gpu = 90},
       "risky: gpu-arch"},
      {"no GPU", with_gpu_code({"sm_80"}), {}, "fits"},
  });
}

TEST_CASE("each library's GPU code is judged by itself") {
  const auto beside_sm_90 = [](const std::string& path, const Strings& code) {
    return wheel_of({{.gpu_code = {"sm_90"}}, {.path = path, .gpu_code = code}});
  };
  const auto* other = "demo/_other.so";
  check_all({
      {"both serve it", beside_sm_90(other, {"sm_90"}), {.gpu = 90}, "fits"},
      {"one does not", beside_sm_90(other, {"sm_80"}), {.gpu = 90}, "risky: gpu-arch"},
      {"neither does", beside_sm_90(other, {"sm_80"}), {.gpu = 75}, "incompatible: gpu-arch"},
      {"one is for another chip alone",
       beside_sm_90(other, {"sm_100a"}),
       {.gpu = 90},
       "risky: gpu-arch"},
      {"torch has only its main library to go by",
       wheel_of({{.path = "torch/_C.so",
                  .needed = {"libtorch_cuda.so", "libtorch_cpu.so"},
                  .marks = {.rpath = {"$ORIGIN/lib"}}},
                 {.path = "torch/lib/libtorch_cuda.so", .gpu_code = {"sm_90"}},
                 {.path = "torch/lib/libtorch_cpu.so", .gpu_code = {"compute_52"}}},
                {}, "torch-2.4.0-cp312-cp312-linux_x86_64.whl"),
       {.gpu = 100},
       "incompatible: gpu-arch"},
      {"one compiles its PTX", beside_sm_90(other, {"compute_80"}), {.gpu = 90}, "fits"},
      {"one of a family serves it",
       wheel_of({{.path = "demo/sm80/_C.so", .gpu_code = {"sm_80"}},
                 {.path = "demo/sm90/_C.so", .gpu_code = {"sm_90"}}}),
       {.gpu = 90},
       "fits"},
      {"the rules say that it picks by GPU",
       wheel_of({{.path = "vllm/_C.so", .gpu_code = {"sm_75"}},
                 {.path = "vllm/_flashmla_C.so", .gpu_code = {"sm_90"}}},
                {}, "vllm-1.0-cp312-cp312-linux_x86_64.whl"),
       {.gpu = 75},
       "fits"},
  });
}

TEST_CASE("a sample settles a GPU only where it serves it") {
  const auto sampled = [](const Strings& first, const Strings& second, std::optional<Gap> stopped) {
    auto wheel = wheel_of({{.gpu_code = first}, {.path = "demo/_other.so", .gpu_code = second}});
    wheel.binaries->back().gpu_code.complete = false;
    wheel.stopped = stopped ? std::optional(Unknown{*stopped}) : std::nullopt;
    return wheel;
  };
  const Machine h100{.gpu = 90};
  const auto* open = "unknown: unverified";
  check_all({
      {"it serves", sampled({"sm_90"}, {"sm_90"}, {}), h100, "fits"},
      {"nothing seen", sampled({"sm_90"}, {}, Gap::too_large), h100, open},
      {"it does not", sampled({"sm_90"}, {"sm_80"}, Gap::too_large), h100, "risky: gpu-arch"},
      {"and reading on failed", sampled({"sm_90"}, {"sm_80"}, Gap::fetch_failed), h100,
       "unknown: unverified gpu-arch"},
      {"none does", sampled({"sm_80"}, {"sm_80"}, Gap::too_large), h100,
       "unknown: gpu-arch unverified"},
  });
  const Judge judge(described(h100), rules());
  CHECK(judge.assess(sampled({"sm_90"}, {"sm_90"}, {})).wanted.empty());
  CHECK(judge.assess(sampled({"sm_90"}, {"sm_80"}, {})).wanted.gpu_code.contains("demo/_other.so"));
}

TEST_CASE("NVIDIA's code that is out of reach passes only beside a torch of its CUDA") {
  const auto unread = [](const std::string& name) {
    auto wheel = wheel_of({{}}, {}, name + "-1.0-cp312-cp312-linux_x86_64.whl");
    wheel.binaries->back().gpu_code.complete = false;
    wheel.stopped = Unknown{Gap::too_large};
    return wheel;
  };
  check_all({
      {"torch's CUDA", unread("nvidia_nccl_cu12"), {.gpu = 70}, "fits"},
      {"no torch", unread("nvidia_nccl_cu12"), {.torch = "", .gpu = 70}, "unknown: unverified"},
      {"another CUDA", unread("nvidia_nccl_cu13"), {.gpu = 70}, "unknown: unverified"},
      {"the same with no suffix", unread("nvidia_cublas"), {.gpu = 70}, "unknown: unverified"},
      {"another's", unread("demo"), {.gpu = 70}, "unknown: unverified"},
  });
}

TEST_CASE("a library that was not read is not missing, and lacks nothing") {
  const Linkage beside{.rpath = {"$ORIGIN"}};
  const auto with_unread = [](std::vector<Elf> libraries) {
    libraries.push_back({.path = "demo/libunread.so"});
    auto wheel = wheel_of(libraries);
    wheel.binaries->back() = {.path = "demo/libunread.so", .gpu_code = {.complete = false}};
    return wheel;
  };
  const Judge judge(described({}), rules());
  const auto judged = [&](const std::vector<Elf>& libraries) {
    const auto result = judge.assess(with_unread(libraries));
    for (const auto& library : result.details.libraries) {
      CHECK(library.loads != false);
    }
    return verdict_of(result.problems, Purpose::check);
  };
  CHECK(judged({{.needed = {"libunread.so"},
                 .imports = {"_Z3ownv", "_ZN3c106absentEv"},
                 .marks = beside}}) == Verdict::unknown);
  // The unread one may hand its search path down, or be loaded first by hand.
  CHECK(judged({{.needed = {"libunread.so"}, .marks = beside},
                {.path = "demo/liba.so", .needed = {"libb.so"}},
                {.path = "demo/libb.so"}}) == Verdict::unknown);
  CHECK(judged({{.imports = {"_Z3ownv"}}}) == Verdict::unknown);
  CHECK(outcome(judge.assess(with_unread({{.needed = {"libabsent.so"}}})).problems)
            .starts_with("incompatible: library-missing"));
}

TEST_CASE("a flaw in packaging is an error where every installer stops at it") {
  using Kind = PackagingFlaw::Kind;
  check_all({
      {"all stop", with_flaw(Kind::bad_script), {}, "incompatible: wheel-metadata"},
      {"a new uv goes on", with_flaw(Kind::no_record), {}, "risky: wheel-metadata"},
      {"only uv stops", with_flaw(Kind::folder_in_scripts), {}, "risky: wheel-metadata"},
  });
}

TEST_CASE("what was not read is asked for, and never passes") {
  const Judge judge(described({}), rules());
  auto unread = wheel_of({{}});
  unread.binaries->front().library = nullptr;
  const auto result = judge.assess(unread);
  CHECK(outcome(result.problems) == "unknown: unverified");
  CHECK(result.wanted.has_unread_library);

  auto failed = named("demo-1.0+cu121torch2.4-cp312-cp312-linux_x86_64.whl");
  failed.binaries = Fact<std::vector<Binary>>(Unknown{Gap::fetch_failed, "HTTP 502"});
  CHECK(outcome(judge.assess(failed).problems) == "unknown: unverified");
  CHECK(outcome(judge.assess(failed).problems, Purpose::choose) == "risky: unverified");
}

TEST_CASE("wheels are judged together, and each keeps its own report") {
  const auto user = wheel_of({{.needed = {"libshared.so"},
                               .imports = {"_Z6sharedv"},
                               .marks = {.rpath = {"$ORIGIN/../shared"}}}});
  const auto provider = wheel_of({{.path = "shared/libshared.so", .exports = {"_Z6sharedv"}}}, {},
                                 "shared-1.0-py3-none-linux_x86_64.whl");
  const auto stranger = wheel_of({{.path = "other/_C.so", .needed = {"libabsent.so"}}}, {},
                                 "other-1.0-py3-none-linux_x86_64.whl");
  const Judge judge(described({}), rules());
  CHECK(outcome(judge.assess(user).problems) == "incompatible: library-missing");
  const auto together = judge.assess(Wheels{&user, &stranger, &provider});
  CHECK(outcome(together.wheels.at(0).problems) == "fits");
  CHECK(outcome(together.wheels.at(1).problems) == "incompatible: library-missing");
  CHECK(outcome(together.wheels.at(2).problems) == "fits");
}

}  // namespace whlfit
