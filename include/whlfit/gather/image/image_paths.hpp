// sys.path for the Python of an image, as its `site` module would make it.

#pragma once

#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/target/site_paths.hpp"
#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// Sets `paths`, `python_path` and `site`, for a Python whose prefixes are known. `library` is the
/// folder of its standard library.
void add_search_paths(Python& python, const std::string& library,
                      const VirtualSettings& virtual_env, const Image& image);

}  // namespace whlfit
