#include "whlfit/model/platform.hpp"

#include "whlfit/base/text.hpp"

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace whlfit {

std::string_view name_of(System system) {
  return std::array{"linux", "windows", "macos"}.at(static_cast<size_t>(system));
}

bool has_dll_name(std::string_view path) {
  constexpr size_t k_ending = 4;
  if (path.size() <= k_ending || path[path.size() - k_ending] != '.') {
    return false;
  }
  const auto ending = lower(path.substr(path.size() - k_ending));
  return ending == ".dll" || ending == ".pyd";
}

std::string library_key(std::string_view name) {
  return has_dll_name(name) ? lower(name) : std::string(name);
}

}  // namespace whlfit
