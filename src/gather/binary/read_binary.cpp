#include "whlfit/gather/binary/read_binary.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/elf_head.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/numpy_marks.hpp"
#include "whlfit/gather/binary/skeleton.hpp"
#include "whlfit/gather/binary/static_tls.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

std::string module_name(std::string_view path) {
  const std::string stem(cut(base_name(path), ".").first);
  return stem == "__init__" ? std::string(base_name(dir_name(std::string(path)))) : stem;
}

Binary describe(const std::string& path, LibraryPtr library) {
  Binary binary{path, std::move(library)};
  binary.python_module = is_python_module(*binary.elf, path);
  binary.numpy = numpy_by_symbols(binary);
  return binary;
}

/// Whether the dynamic segment holds something that a head read takes to be absent.
bool head_misleads(const ElfLayout& layout, ByteSource& source) {
  std::string copy;
  const auto entries = read_dynamic_segment(layout, [&](uint64_t offset, uint64_t size) {
    copy = source.read(offset, size);
    return std::string_view(copy);
  });
  return std::ranges::any_of(entries, [](const Elf64_Dyn& entry) {
    return entry.d_tag == DT_FILTER || entry.d_tag == DT_AUXILIARY ||
           (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & (DF_1_NOOPEN | DF_1_NODEFLIB)) != 0);
  });
}

}  // namespace

bool is_python_module(const Library& library, std::string_view path) {
  const auto name = module_name(path);
  return library.exports(SymbolQuery("PyInit_" + name)).value_or(false) ||
         library.exports(SymbolQuery("PyModExport_" + name)).value_or(false);
}

std::optional<Binary> read_binary(ByteSource& source, const std::string& path) {
  const ElfLayout layout(source);
  if (!layout.loadable()) {
    return std::nullopt;
  }
  if (!layout.decodable()) {
    return describe(path, decode_library(layout.header(), {}, layout.linkage(source)));
  }

  // Section headers come last, so containers are noted on the way and sorted out afterwards.
  const auto containers = find_containers(source, {0, source.size()}, SIZE_MAX);
  auto sections = layout.sections(source);
  std::deque<std::string> copies;
  const auto tables =
      DynamicTables::locate(layout, [&](uint64_t offset, uint64_t size) -> std::string_view {
        return copies.emplace_back(source.read(offset, size));
      });
  const uint64_t tls_bytes = static_tls(layout, tables, source);
  auto linkage = layout.linkage(source);
  linkage.static_tls = tls_bytes;
  auto binary = describe(path, decode_library(layout.header(), tables, std::move(linkage)));
  binary.numpy = read_numpy(binary, layout, sections, source);
  binary.gpu_code = gpu_code_in(
      containers, sections.empty() ? Extent{0, source.size()} : sections[".nv_fatbin"], source);
  return binary;
}

std::optional<Binary> read_binary_head(ByteSource& source, const std::string& path) {
  const ElfLayout layout(source);
  if (!layout.loadable() || !layout.decodable()) {
    return std::nullopt;
  }
  // A few libraries name an interpreter too, as libc does. Only DF_1_PIE tells them from programs.
  const bool may_be_program = layout.segment(PT_INTERP) != nullptr;
  if (may_be_program && has_library_name(path)) {
    return std::nullopt;
  }
  const auto head = ElfHead::find(layout, source, base_name(path));
  if (!head) {
    return std::nullopt;
  }
  auto linkage = layout.linkage(source);
  linkage.program = linkage.program || may_be_program;
  linkage.static_tls = head->static_tls;
  auto binary = describe(path, decode_library(layout.header(), head->tables, std::move(linkage)));
  binary.inferred = true;
  binary.unexplained_strings = head->unexplained_strings;
  binary.gpu_code.complete = false;
  return binary;
}

void sample_gpu_code(ByteSource& source, Binary& binary) {
  const ElfLayout layout(source);
  NumpyWatcher watcher(source, layout, module_name(binary.path));
  const bool watching = binary.numpy == Binary::Numpy::unread;
  ByteSource& bytes = watching ? watcher : source;

  // The search pauses at the dynamic segment, since coming back to it would inflate bytes twice.
  const auto* dynamic = layout.segment(PT_DYNAMIC);
  const uint64_t pause = dynamic != nullptr ? std::min(dynamic->p_offset, source.size()) : 0;
  auto containers = find_containers(bytes, {0, pause}, 1);
  if (containers.empty()) {
    if (head_misleads(layout, bytes)) {
      binary = read_binary(source, binary.path).value_or(binary);
      return;
    }
    containers = find_containers(bytes, {pause, source.size() - pause}, 1);
  }
  for (const auto& container : containers) {
    binary.gpu_code.add(container);
  }
  binary.gpu_code.complete = containers.empty();
  if (watching) {
    binary.numpy = watcher.result();
  }
}

}  // namespace whlfit
