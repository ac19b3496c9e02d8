#include "whlfit/gather/binary/read_binary.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/elf_head.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/skeleton.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

Binary describe(const std::string& path, LibraryPtr library) {
  Binary binary{path, std::move(library)};
  binary.python_module = is_python_module(*binary.elf, path);
  return binary;
}

}  // namespace

bool has_library_name(std::string_view path) {
  const auto name = base_name(path);
  const auto suffix = cut(name, ".so.").second;
  return name.ends_with(".so") ||
         (!suffix.empty() && is_digit(suffix.front()) && is_digit(suffix.back()));
}

bool is_python_module(const Library& library, std::string_view path) {
  const std::string stem(cut(base_name(path), ".").first);
  const auto name = stem == "__init__" ? std::string(base_name(dir_name(std::string(path)))) : stem;
  return library.exports(SymbolQuery("PyInit_" + name)).value_or(false) ||
         library.exports(SymbolQuery("PyModExport_" + name)).value_or(false);
}

bool is_for_numpy1_only(const Library& library, ByteSource& source) {
  const auto& imports = library.imports();
  if (std::ranges::find(imports, "PyCapsule_GetPointer", &Import::name) == imports.end()) {
    return false;
  }
  const Extent constants = ElfLayout(source).sections(source)[".rodata"];
  if (constants.size > 8 * k_mib) {
    return false;
  }
  // import_array() of NumPy 2 tries numpy._core first; that of NumPy 1 knows only numpy.core.
  const auto text = source.read(constants.offset, constants.size);
  const auto holds = [&](std::string_view part) {
    return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
  };
  return holds("_ARRAY_API not found") && !holds("numpy._core");
}

std::optional<Binary> read_binary(ByteSource& source, const std::string& path) {
  const ElfLayout layout(source);
  if (!layout.loadable()) {
    return std::nullopt;
  }
  auto linkage = layout.linkage(source);
  if (!layout.decodable()) {
    return describe(path, decode_library(layout.header(), {}, std::move(linkage)));
  }

  // Section headers come last, so containers are noted on the way and sorted out afterwards.
  const auto containers = find_containers(source, {0, source.size()}, SIZE_MAX);
  auto sections = layout.sections(source);
  std::deque<std::string> copies;
  const auto tables =
      DynamicTables::locate(layout, [&](uint64_t offset, uint64_t size) -> std::string_view {
        return copies.emplace_back(source.read(offset, size));
      });
  auto binary = describe(path, decode_library(layout.header(), tables, std::move(linkage)));
  binary.gpu_code = gpu_code_in(
      containers, sections.empty() ? Extent{0, source.size()} : sections[".nv_fatbin"], source);
  binary.numpy1_only = binary.python_module && is_for_numpy1_only(*binary.elf, source);
  return binary;
}

std::optional<Binary> read_binary_head(ByteSource& source, const std::string& path) {
  const ElfLayout layout(source);
  if (!layout.loadable() || !layout.decodable()) {
    return std::nullopt;
  }
  const auto head = ElfHead::find(layout, source, base_name(path));
  if (!head) {
    return std::nullopt;
  }
  auto binary =
      describe(path, decode_library(layout.header(), head->tables, layout.linkage(source)));
  binary.inferred = true;
  binary.unexplained_strings = head->unexplained_strings;
  binary.gpu_code.complete = false;
  return binary;
}

void sample_gpu_code(ByteSource& source, Binary& binary) {
  const auto containers = find_containers(source, {0, source.size()}, 1);
  for (const auto& container : containers) {
    binary.gpu_code.add(container);
  }
  binary.gpu_code.complete = containers.empty();
}

}  // namespace whlfit
