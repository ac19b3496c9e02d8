#include "whlfit/gather/binary/read_binary.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/numpy_marks.hpp"
#include "whlfit/gather/binary/parts.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/gather/binary/pe_library.hpp"
#include "whlfit/gather/binary/skeleton.hpp"
#include "whlfit/gather/binary/static_tls.hpp"
#include "whlfit/model/python_code.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

Binary binary_of(LibraryPtr library, const std::string& path) {
  Binary binary{.path = path, .library = std::move(library), .gpu_code = {.complete = false}};
  binary.python_module = is_python_module(*binary.library, path);
  binary.numpy = numpy_by_symbols(binary);
  return binary;
}

Binary with_all_parts(Binary binary, const LibraryParts& parts,
                      const std::vector<GpuCode::Group>& containers, ByteSource& source) {
  if (binary.numpy == Binary::Numpy::unread) {
    binary.numpy = read_numpy(binary, source, parts.constants);
  }
  try {
    binary.gpu_code = gpu_code_in(containers, parts.gpu_code, source);
    binary.gpu_code.amd = amd_code_in(parts, source);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    binary.gpu_code = {};
    binary.damage = error.what();
  }
  return binary;
}

}  // namespace

bool is_python_module(const Library& library, std::string_view path) {
  const auto stem = library_stem(path);
  const std::string name(stem == "__init__" ? base_name(dir_name(path)) : stem);
  return library.exports(SymbolQuery("PyInit_" + name)).value_or(false) ||
         library.exports(SymbolQuery("PyModExport_" + name)).value_or(false);
}

Binary read_link_facts(const ElfLayout& layout, ByteSource& source, const std::string& path) {
  auto linkage = layout.linkage(source);
  std::string copy;
  const auto places = TablePlaces::find(layout, [&](uint64_t offset, uint64_t size) {
    copy = source.read(offset, size);
    return std::string_view(copy);
  });
  const auto library = decode_library(layout, places, source, std::move(linkage));
  library->linkage.static_tls = static_tls(layout, places, source);
  auto binary = binary_of(library, path);
  binary.gpu_code.complete = !layout.decodable();
  return binary;
}

Binary read_link_facts(const PeLayout& layout, ByteSource& source, const std::string& path) {
  return binary_of(read_pe_library(layout, source, path), path);
}

std::optional<Binary> read_binary(ByteSource& source, const std::string& path) {
  if (PeLayout::is_pe(source.read(0, std::min<uint64_t>(source.size(), 2)))) {
    const PeLayout layout(source);
    const auto parts = parts_of(layout);
    auto binary = read_link_facts(layout, source, path);
    return with_all_parts(std::move(binary), parts, find_containers(source, parts.gpu_code),
                          source);
  }
  const ElfLayout layout(source);
  if (!layout.loadable()) {
    return std::nullopt;
  }
  if (!layout.decodable()) {
    return read_link_facts(layout, source, path);
  }
  // Section headers come last, so containers are noted on the way and sorted out afterwards.
  const auto containers = find_containers(source, {0, source.size()});
  const auto parts = parts_of(layout, layout.sections(source), source.size());
  return with_all_parts(read_link_facts(layout, source, path), parts, containers, source);
}

}  // namespace whlfit
