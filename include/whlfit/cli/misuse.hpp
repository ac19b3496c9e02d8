// Arguments that are well formed, but not for this command. Each check throws a usage Error.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/cli/options.hpp"

#include <string_view>

namespace whlfit {

/// An image is only ever read.
void require_use_of_image(const Options& options);

/// Names the right command, where an argument is a project's file.
void require_no_project(const Strings& arguments, std::string_view command);

}  // namespace whlfit
