#include "whlfit/gather/binary/read_binary.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/constants.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/numpy_marks.hpp"
#include "whlfit/gather/binary/skeleton.hpp"
#include "whlfit/gather/binary/static_tls.hpp"
#include "whlfit/model/python_code.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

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
  Binary binary{.path = path, .elf = library, .gpu_code = {.complete = !layout.decodable()}};
  binary.python_module = is_python_module(*binary.elf, path);
  binary.numpy = numpy_by_symbols(binary);
  return binary;
}

std::optional<Binary> read_binary(ByteSource& source, const std::string& path) {
  const ElfLayout layout(source);
  if (!layout.loadable()) {
    return std::nullopt;
  }
  if (!layout.decodable()) {
    return read_link_facts(layout, source, path);
  }
  // Section headers come last, so containers are noted on the way and sorted out afterwards.
  const auto containers = find_containers(source, {0, source.size()});
  const auto sections = layout.sections(source);
  auto binary = read_link_facts(layout, source, path);
  if (binary.numpy == Binary::Numpy::unread) {
    binary.numpy = read_numpy(binary, source, constants_of(layout, sections));
  }
  try {
    binary.gpu_code = gpu_code_in(containers, gpu_part_of(sections, source.size()), source);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    binary.gpu_code = {};
    binary.damage = error.what();
  }
  return binary;
}

}  // namespace whlfit
