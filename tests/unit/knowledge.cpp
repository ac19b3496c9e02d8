#include "whlfit/gather/paste/matching.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/rules/label.hpp"
#include "world.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <map>
#include <ranges>
#include <string>

namespace whlfit {

namespace {

std::string label_of(const std::string& folder, const std::string& local_version) {
  const auto name = "x-1" + local_version + "-cp312-cp312-linux_x86_64.whl";
  const auto label =
      make_candidate({folder + name}, WheelName::parse(name).value(), rules()).facts.label;
  return fmt::format("{}{}{} {}", label.torch ? label.torch->str() : "",
                     label.torch_or_later ? "+" : "", label.ngc,
                     label.cuda ? label.cuda->str() : std::string(name_of(label.accelerator)));
}

}  // namespace

TEST_CASE("each publisher's names are read in its own grammar") {
  CHECK(label_of("https://a/", "+cu13torch2.10cxx11abiTRUE") == "2.10 13");
  CHECK(label_of("https://a/", "+cu13torch25.09cxx11abiTRUE") == "25.09 13");
  CHECK(label_of("https://a/", "+cu.12.8.torch.2.11") == "2.11 12.8");
  CHECK(label_of("https://a/", "+cu126torch2.7gite2743ab") == "2.7 12.6");
  CHECK(label_of("https://a/", "+cu130torch2.10.0andhigher.post6") == "2.10.0+ 13.0");
  CHECK(label_of("https://a/", "+18f6958pt2.8.0cpu") == "2.8.0 cpu");
  CHECK(label_of("https://a/", "+pt113cu117") == "1.13 11.7");
  CHECK(label_of("https://github.com/SHI-Labs/NATTEN/", "+torch210cu121") == "2.1.0 12.1");
  CHECK(label_of("https://github.com/SHI-Labs/NATTEN/", "+torch2100cu130") == "2.10.0 13.0");
  CHECK(label_of("https://github.com/nvidia-cosmos/x/", "+cu130.torch210.gb300") == "2.10 13.0");
  CHECK(label_of("https://download.openmmlab.com/mmcv/dist/cu121/torch2.4.0/", "") == "2.4.0 12.1");
  CHECK(label_of("https://download.pytorch.org/whl/rocm6.3/", "") == " rocm");
}

TEST_CASE("GPUs are known by their usual names") {
  for (const auto& [name, capability] : std::map<std::string, int>{{"sm_90a", 90},
                                                                   {"12.0", 120},
                                                                   {"NVIDIA A100-SXM4-80GB", 80},
                                                                   {"a10g", 86},
                                                                   {"RTX 5000 Ada", 89},
                                                                   {"5090", 120},
                                                                   {"rtx3090ti", 86},
                                                                   {"Quadro RTX 5000", 75},
                                                                   {"RTX A6000", 86}}) {
    CHECK_MESSAGE(parse_gpu(name, rules().gpus).gpu.capability == capability, name);
  }
}

TEST_CASE(
    "the history has PyPI's build of every release that the rules know, and agrees with them") {
  for (const auto& release : rules().torch.releases | std::views::drop(1)) {
    CHECK(rules().history().pypi_build(release.minor) != nullptr);
  }
  for (const auto& build : rules().history().builds()) {
    if (!build.from_pypi) {
      continue;
    }
    CAPTURE(build.version.str());
    REQUIRE(rules().torch.release(build.version) != nullptr);
    CHECK(has(rules().torch.release(build.version)->cuda, build.cuda));
    CHECK(rules().torch.traits(build.version, build.cuda, {"x86_64"}).abi == build.abi);
  }
}

TEST_CASE("symbols are dated and told apart") {
  const auto& history = rules().history();
  CHECK(describe_releases(releases_of(history.builds_with({"_ZN3c104cuda9SetDeviceEa"})),
                          rules()) == "2.3 to 2.7");
  CHECK(history.builds_with({"_ZN3c104cuda9SetDeviceEz"}).empty());
  CHECK(history.builds_with({""}).empty());
  CHECK(rules().torch.is_symbol("_ZNK2at10TensorBase4nameB5cxx11Ev"));
  CHECK_FALSE(rules().torch.is_symbol("_ZN10torchaudio3fooERKN2at6TensorE"));
  CHECK(string_abi_of("_ZN3c105ErrorC2ENS_14SourceLocationESs") == StringAbi::old);
  CHECK_FALSE(string_abi_of("_ZN3c104isSsEv").has_value());
}

TEST_CASE("every signature compiles") {
  for (auto signature : rules().signatures()) {
    CAPTURE(signature.id);
    for (const auto* pattern : signature.patterns()) {
      CHECK_NOTHROW(is_in(*pattern, ""));
    }
  }
}

}  // namespace whlfit
