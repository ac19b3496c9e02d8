#pragma once

#include "whlfit/base/text.hpp"

#include <string>
#include <string_view>

namespace whlfit {

/// The fields of a METADATA or PKG-INFO file that bear on whether a package fits.
struct Metadata {
  std::string name;  ///< Normalised.
  std::string version;
  std::string requires_python;
  Strings requires_dist;

  static Metadata parse(std::string_view text);
};

}  // namespace whlfit
