// Where an editable package's sources are, and what its files are imported as.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"

#include <functional>
#include <map>
#include <string>

namespace whlfit {

/// Empty unless the package is editable.
std::string editable_folder(const Distribution& package);

class ModuleNames {
 public:
  /// `files` are the package's Python and .pth files, by their absolute paths.
  ModuleNames(const Distribution& package, const Strings& files);

  /// For a path from the site folder, or an absolute one in the sources. Empty where no import
  /// reaches it, as in a second folder of the package's name.
  std::string of(const std::string& path) const;

 private:
  std::string m_sources;
  /// By top-level name, the folder in which the install makes Python look for it.
  std::map<std::string, std::string, std::less<>> m_roots;
};

}  // namespace whlfit
