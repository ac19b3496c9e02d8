// Paths as plain strings. Nothing here touches the disk.

#pragma once

#include <string>
#include <string_view>

namespace whlfit {

/// What follows the last slash.
std::string_view base_name(std::string_view path);
/// Empty for a bare name.
std::string dir_name(std::string_view path);
/// `path` itself when it is absolute or `folder` is empty.
std::string join_path(std::string_view folder, std::string_view path);
/// Removes `.`, `..`, and doubled and final slashes. Empty for the current folder.
std::string normal_path(std::string_view path);
/// Whether `path` is inside `folder`, at any depth. Both must be normal.
bool is_under(std::string_view path, std::string_view folder);

}  // namespace whlfit
