#include "whlfit/base/embedded.hpp"

#include <stdexcept>
#include <string>
#include <string_view>

namespace whlfit {

std::string_view embedded(std::string_view name) {
  for (const auto& file : embedded_files()) {
    if (file.name == name) {
      return file.content;
    }
  }
  throw std::logic_error("not embedded: " + std::string(name));
}

}  // namespace whlfit
