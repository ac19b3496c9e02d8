#include "whlfit/base/path.hpp"

#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>

namespace whlfit {

std::string_view base_name(std::string_view path) {
  // string_view's own rfind goes byte by byte.
  const void* slash = path.empty() ? nullptr : memrchr(path.data(), '/', path.size());
  return slash == nullptr ? path : path.substr(static_cast<const char*>(slash) + 1 - path.data());
}

std::string dir_name(std::string_view path) {
  return std::filesystem::path(path).parent_path();
}

std::string join_path(std::string_view folder, std::string_view path) {
  return std::filesystem::path(folder) / path;
}

std::string normal_path(std::string_view path) {
  // An install has tens of thousands of paths, and nearly all are normal already.
  if (path.find("/.") == std::string_view::npos && path.find("//") == std::string_view::npos &&
      !path.starts_with('.') && !path.ends_with('/')) {
    return std::string(path);
  }
  std::string normal = std::filesystem::path(path).lexically_normal();
  while (normal.size() > 1 && normal.ends_with('/')) {
    normal.pop_back();
  }
  return normal == "." ? "" : normal;
}

bool is_under(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.size() > folder.size() && path.starts_with(folder) &&
         path[folder.size()] == '/';
}

}  // namespace whlfit
