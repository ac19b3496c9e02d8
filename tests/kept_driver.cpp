// Reads each library both ways, from the disk and as if it went by in a layer, and says how the two
// differ.
//
// Usage: whlfit-kept-driver LIBRARY...

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/kept_library.hpp"
#include "whlfit/gather/binary/numpy_marks.hpp"
#include "whlfit/gather/binary/torch_marks.hpp"
#include "whlfit/gather/target/host_files.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/stored_library.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

Json facts_of(const LibraryPtr& library, const std::function<GpuCode()>& gpu_code) {
  auto facts = library_to_json(*library, Keep::exports_and_needs);

  if (library->linkage.damaged) {
    return facts;
  }
  const Binary binary{.library = library};
  auto marks = read_installed_torch_marks(binary);
  std::ranges::sort(marks);
  facts["torch_marks"] = marks;
  facts["numpy"] =
      Json::array({static_cast<int>(read_installed_numpy(binary)), imports_numpy(binary)});
  try {
    const auto code = gpu_code();
    facts["gpu_code"] = Json::array({gpu_code_to_json(code), code.size, code.stubs.size()});
  } catch (const Error& error) {
    facts["gpu_code"] = error.what();
  }
  return facts;
}

bool is_kept_truly(const std::string& path) {
  FileSource file(path);
  uint64_t at = 0;
  const auto pull = [&](std::span<char> output) {
    const auto count = file.chunk(at, output.size()).copy(output.data(), output.size());
    at += count;
    return count;
  };
  std::string kept;
  keep_library(pull, file.size(), {}, [&](std::string_view bytes) { kept += bytes; });
  const auto whole =
      facts_of(host_files().library(path), [&] { return host_files().gpu_code(path); });
  const auto passed =
      facts_of(open_kept_library(kept, nullptr), [&] { return kept_gpu_code(kept); });
  Strings keys;
  for (const auto& [key, value] : whole.items()) {
    append(keys, passed.value(key, Json()) == value ? Strings() : Strings{key});
  }
  fmt::print("{} {} {} {}\n", keys.empty() ? "same" : join(keys, ","), file.size(), kept.size(),
             path);
  return keys.empty();
}

}  // namespace
}  // namespace whlfit

int main(int count, char** arguments) try {
  bool are_same = true;
  for (const char* path : std::span(arguments, static_cast<size_t>(count)).subspan(1)) {
    are_same = whlfit::is_kept_truly(path) && are_same;
  }
  return are_same ? 0 : 1;
} catch (...) {
  return 2;
}
