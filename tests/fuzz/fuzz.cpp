// A small coverage-guided fuzzer, since GCC has no libFuzzer.
//
// Usage: whlfit-fuzz SEEDS RUNS SEED
//
// SEEDS has a folder for each parser. The input being tried is kept in SEEDS/last-input, so after
// a crash it can be copied to fixtures/fuzz/PARSER/, where it becomes a seed for good.

#include "whlfit/base/decompress.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/hip_bundles.hpp"
#include "whlfit/gather/binary/kept_library.hpp"
#include "whlfit/gather/binary/mapped_library.hpp"
#include "whlfit/gather/binary/pe_library.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/deflate/stream_tail.hpp"
#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/image/image_faults.hpp"
#include "whlfit/gather/image/image_python.hpp"
#include "whlfit/gather/image/image_target.hpp"
#include "whlfit/gather/image/layer_reading.hpp"
#include "whlfit/gather/image/layer_record.hpp"
#include "whlfit/gather/image/layered_files.hpp"
#include "whlfit/gather/image/manifest.hpp"
#include "whlfit/gather/image/other_environments.hpp"
#include "whlfit/gather/image/reference.hpp"
#include "whlfit/gather/image/saved_image.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/gather/paste/excerpt.hpp"
#include "whlfit/gather/paste/reading.hpp"
#include "whlfit/gather/project/project_file.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/gather/python/code_reader.hpp"
#include "whlfit/gather/target/disk.hpp"
#include "whlfit/gather/target/profile.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/gather/wheel/libraries.hpp"
#include "whlfit/gather/wheel/texts.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/microsoft_names.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/render/words.hpp"
#include "whlfit/rules/cuda_requirement.hpp"
#include "whlfit/rules/label.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>

namespace whlfit {

namespace {

std::array<bool, 1U << 18U> g_reached;
bool g_reached_new = false;

const Knowledge& rules() {
  static const Knowledge built_in;
  return built_in;
}

using Parser = void (*)(const std::string& bytes, const std::string& path);

struct FuzzTarget {
  const char* name;
  Parser parse;
  uint64_t cost = 1;  ///< Slow ones get fewer runs.
};

/// In pieces of an odd size, so that headers fall across them.
Pull pull_from(std::string_view bytes) {
  return [bytes](std::span<char> output) mutable {
    const size_t count = bytes.copy(output.data(), std::min<size_t>(output.size(), 1021));
    bytes.remove_prefix(count);
    return count;
  };
}

void parse_elf(const std::string& bytes, const std::string& path) {
  std::string kept;
  keep_library(pull_from(bytes), bytes.size(), {}, [&](std::string_view piece) { kept += piece; });
  const auto passed = open_kept_library(kept, nullptr);
  if (!bytes.empty() && passed->linkage.damaged != MappedLibrary::open(path)->linkage.damaged) {
    std::abort();
  }
  if (const auto mapped = MappedLibrary::open(path)) {
    for (const auto& symbol : mapped->imports()) {
      mapped->exports(SymbolQuery(signature_of(symbol.name), overload_prefix(symbol.name)));
    }
  }
  MemorySource source(bytes);
  find_entries(bytes, [](size_t, size_t) { return true; });
  read_binary(source, "_C.so");
}

void parse_dll(const std::string& bytes, const std::string& path) {
  if (const auto mapped = open_pe_library(path)) {
    for (const auto& symbol : mapped->imports()) {
      mapped->exports(SymbolQuery(signature_of(symbol.name), overload_prefix(symbol.name)));
    }
  }
  MemorySource source(bytes);
  read_binary(source, "_C.pyd");
}

void parse_bundles(const std::string& bytes, const std::string& /*path*/) {
  MemorySource source(bytes);
  rules().rocm.runs_on(read_amd_code(source, {0, bytes.size()}), "gfx90a:xnack-");
}

void parse_microsoft_name(const std::string& bytes, const std::string& /*path*/) {
  outermost_name(bytes);
  signature_of(bytes);
  demangle_microsoft(bytes, Spelling::brief);
}

void parse_wheel(const std::string& bytes, const std::string& /*path*/) {
  const auto open = [&] { return std::make_unique<MemorySource>(bytes); };
  WheelArchive archive{open(), open};
  archive.directory = read_zip_directory(*archive.source);
  WheelFacts facts;
  read_metadata(archive, facts);
  auto binaries = read_binaries(archive, Thoroughness::programs_too);
  ReadRequest everything;
  for (const auto& binary : binaries) {
    everything.numpy.insert(binary.path);
    everything.torch_marks.insert(binary.path);
    everything.gpu_code.insert(binary.path);
  }
  for (int look = 0; look < 4; ++look) {
    read_further(archive, binaries, everything);
  }
}

/// The input is a deflate stream. Where it is a whole one, its tail must give the very same bytes.
void parse_stream(const std::string& bytes, const std::string& /*path*/) {
  std::string whole(k_mib, '\0');
  std::string_view input = bytes;
  Inflater inflater;
  bool is_sound = false;
  try {
    whole.resize(inflater.inflate(input, whole));
    is_sound = inflater.finished() && input.empty();
  } catch (const Error&) {
    is_sound = false;
  }
  MemorySource stream(bytes);
  StreamTail tail(stream, whole.size());
  for (uint64_t back = 1; back <= whole.size(); back *= 7) {
    const auto piece = tail.chunk(whole.size() - back, 5000, 0);
    if (is_sound && piece != whole.substr(whole.size() - back, piece.size())) {
      std::abort();
    }
  }
}

void parse_python(const std::string& bytes, const std::string& /*path*/) {
  auto facts = WheelFacts::of_package("demo", std::nullopt);
  facts.binaries = {{{"demo/_C.so"}, {"demo/libio5.so"}}, Origin::content};
  CodeReader reader(facts, module_name, rules());
  reader.add("demo/__init__.py", bytes);
  reader.add("demo/a/b.py", bytes);
  reader.finish();
}

void parse_listing(const std::string& bytes, const std::string& path) {
  const std::string base = "https://host/simple/demo/";
  const auto listing = bytes.starts_with('<')   ? parse_links(bytes, base)
                       : bytes.starts_with('[') ? parse_releases(bytes, base)
                       : bytes.starts_with('{')
                           ? parse_simple_json(JsonView::parse(bytes, path), base)
                           : parse_url_list(bytes, path);
  for (const auto& file : listing) {
    if (const auto name = WheelName::parse(tidy_file_name(file.url))) {
      make_candidate(file, *name, rules());
    }
  }
}

void parse_paste(const std::string& bytes, const std::string& /*path*/) {
  static const auto anchors = paste_anchors(rules());
  Excerpt excerpt(anchors);
  excerpt.add(bytes);
  const auto paste = read_paste(excerpt.finish(), std::nullopt, {}, rules());
  for (const auto& trouble : paste.troubles) {
    for (const auto& finding : weigh_all(
             Judge(paste.target, rules()).assess(trouble.package).problems, Purpose::explain)) {
      words_for(finding, {paste.target, rules()});
    }
  }
}

/// Its first line names the file, which tells its kind.
void parse_project(const std::string& bytes, const std::string& path) {
  const auto [first, rest] = cut(bytes, "\n");
  constexpr std::array k_names{"pyproject.toml", "uv.lock", "pylock.toml", "environment.yml"};
  const auto file =
      join_path(dir_name(path), has(k_names, first) ? std::string(first) : k_names[0]);
  write_file(file, rest);
  RequirementsFile into;
  into.markers = MarkerEnvironment{{"os_name", "posix"}, {"sys_platform", "linux"}};
  python_of_project(file);
  read_project_file(file, {{"gpu"}, {}}, into);
}

/// It is laid twice, so that its whiteouts and links meet its own files.
void parse_layer(const std::string& bytes, const std::string& path) {
  LayerRecordWriter writer(path + ".record");
  record_layer(decompressed(pull_from(bytes)), writer);
  writer.finish();
  const auto record = LayerRecord::open(path + ".record");
  const Image image{files_in_layers({record, record})};
  const auto python = find_python_in(image, "");
  find_distributions(python ? python->paths : Strings(), {}, image.files);
  const auto target = target_in(image, "image", "", rules());
  find_other_environments(image, target);
  find_image_faults(image, target);
}

void parse_archive(const std::string& /*bytes*/, const std::string& path) {
  const auto source = saved_image({ImageReference::Kind::archive, path}, Cache(path + ".cache", 0));
  for (const auto& layer : source->plan({"x86_64"}).layers) {
    source->send(layer, [](std::string_view /*piece*/) { return true; });
  }
}

/// One document stands for the index, the manifest and the configuration.
void parse_manifest(const std::string& bytes, const std::string& path) {
  const auto read = [&](const Blob& /*blob*/, bool /*is_manifest*/) { return bytes; };
  auto settings = plan_from(JsonView::parse(bytes, path), {"x86_64"}, read).settings;
  Environment target{.image = {{.cuda_requirement = settings.variables["NVIDIA_REQUIRE_CUDA"]}}};
  target.set_driver(rules().cuda.driver("535.1"), Origin::option);
  meet_cuda_requirement(target, rules());
  ImageReference::parse(settings.user);
}

constexpr std::array<FuzzTarget, 18> k_targets{{
    {"layer", parse_layer, 3},
    {"image-archive", parse_archive, 2},
    {"image-manifest", parse_manifest},
    {"elf", parse_elf},
    {"dll", parse_dll},
    {"bundles", parse_bundles},
    {"microsoft-name", parse_microsoft_name},
    {"wheel", parse_wheel},
    {"large-wheel", parse_wheel, 30},
    {"stream", parse_stream, 15},
    {"python", parse_python},
    {"listing", parse_listing},
    {"paste", parse_paste, 20},
    {"requirements",
     [](const std::string&, const std::string& path) { RequirementsFile().read(path); }},
    {"project", parse_project, 2},
    {"profile", [](const std::string&, const std::string& path) { read_profile(path); }, 4},
    {"rules",
     [](const std::string& bytes, const std::string& path) {
       const Knowledge extended({JsonView::parse(bytes, path)});
     },
     4},
    {"loader-cache",
     [](const std::string& bytes, const std::string&) { parse_loader_cache(bytes); }},
}};

std::string mutated(std::string bytes, std::mt19937_64& random) {
  constexpr std::array<uint64_t, 8> k_edges{
      0, 1, 0x7F, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 0xFFFFFFFFFFFFFFF0, UINT64_MAX};
  for (uint64_t changes = 1 + random() % 3; changes > 0 && !bytes.empty(); --changes) {
    // Headers and tables lie at the two ends of a file.
    const size_t depth = random() % std::min<size_t>(bytes.size(), size_t{256} << (random() % 8));
    const size_t at = random() % 3 == 0 ? bytes.size() - 1 - depth : depth;
    const size_t width = std::min<size_t>(size_t{1} << (random() % 4), bytes.size() - at / 4 * 4);
    switch (random() % 8) {
      case 0:
        bytes.erase(at, random() % 2 == 0 ? width : bytes.size());
        break;
      case 1:
        bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 40));
        break;
      case 2:
      case 3:
        std::memcpy(&bytes[at / 4 * 4], &k_edges.at(random() % k_edges.size()), width);
        break;
      case 4:
        bytes[at] = bytes[random() % bytes.size()];
        break;
      default:
        bytes[at] = static_cast<char>(bytes[at] + 1 +
                                      static_cast<int>(random() % (random() % 2 == 0 ? 3 : 255)));
    }
  }
  return bytes;
}

/// A tar header with a wrong checksum is refused before any of its fields is used.
std::string with_tar_checksums(std::string bytes) {
  for (size_t at = 0; at + 512 <= bytes.size(); at += 512) {
    if (bytes.compare(at + 257, 5, "ustar") == 0) {
      bytes.replace(at + 148, 8, 8, ' ');
      unsigned sum = 0;
      for (const char byte : std::string_view(bytes).substr(at, 512)) {
        sum += static_cast<unsigned char>(byte);
      }
      bytes.replace(at + 148, 7, fmt::format("{:06o}", sum) + '\0');
    }
  }
  return bytes;
}

void fuzz(const FuzzTarget& target, const std::string& seeds, uint64_t runs, uint64_t seed) {
  Strings corpus;
  const auto folder = seeds + "/" + target.name + "/";
  for (const auto& name : list_folder(folder)) {
    corpus.push_back(read_file(folder + name));
  }
  const size_t seed_count = corpus.size();
  const auto path = seeds + "/last-input";
  std::mt19937_64 random(seed);
  uint64_t refused = 0;
  for (uint64_t run = 0; run < seed_count + runs / target.cost; ++run) {
    const auto input =
        run < seed_count ? corpus[run]
                         : with_tar_checksums(mutated(corpus.at(random() % corpus.size()), random));
    write_file(path, input);
    g_reached_new = false;
    try {
      target.parse(input, path);
    } catch (const Error&) {
      // More damage to a refused input would only be refused in the same place.
      ++refused;
      continue;
    }
    if (g_reached_new && run >= seed_count) {
      corpus.push_back(input);
    }
  }
  std::cout << fmt::format("{}: {} runs, {} refused, {} reached new code\n", target.name,
                           runs / target.cost, refused, corpus.size() - seed_count)
            << std::flush;
}

}  // namespace

}  // namespace whlfit

// GCC calls this in every basic block of the modules, which have -fsanitize-coverage=trace-pc.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __sanitizer_cov_trace_pc() {
  // Relative to this function, so that a seed gives the same run wherever the program is loaded.
  const auto place = reinterpret_cast<uintptr_t>(__builtin_return_address(0)) -
                     reinterpret_cast<uintptr_t>(&__sanitizer_cov_trace_pc);
  bool& reached = reinterpret_cast<bool*>(&whlfit::g_reached)[place / 8 % sizeof whlfit::g_reached];
  whlfit::g_reached_new |= !reached;
  reached = true;
}

int main(int argc, char** argv) {
  if (argc != 4) {
    return 2;
  }
  for (const auto& target : whlfit::k_targets) {
    whlfit::fuzz(target, argv[1], std::stoull(argv[2]), std::stoull(argv[3]));
  }
}
