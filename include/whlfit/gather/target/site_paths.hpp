// What Python's `site` module would do, for a Python that is read and not run.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/file_system.hpp"

#include <map>
#include <string>

namespace whlfit {

/// The pyvenv.cfg beside an interpreter, or one folder up.
struct VirtualSettings {
  VirtualSettings(const FileSystem& files, const std::string& executable);

  /// Empty where it is not set.
  std::string operator[](const std::string& key) const {
    return values.contains(key) ? values.at(key) : "";
  }

  std::string prefix;  ///< Empty where there is none.
  std::map<std::string, std::string> values;
};

/// Adds a folder and what its .pth files name. Their code is not followed, but for `addsitedir`.
void add_site(const std::string& site, const FileSystem& files, Strings& paths);

}  // namespace whlfit
