#include "whlfit/base/path.hpp"

#include "whlfit/base/text.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string dir_name(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? ""
                                         : std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string join_path(std::string_view folder, std::string_view path) {
  if (folder.empty() || path.starts_with('/')) {
    return std::string(path);
  }
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(path);
}

std::string normal_path(std::string_view path) {
  std::vector<std::string_view> kept;
  for (const auto part : split(path, '/')) {
    if (part == ".." && !kept.empty() && kept.back() != "..") {
      kept.pop_back();
    } else if (!part.empty() && part != "." && (part != ".." || !path.starts_with('/'))) {
      kept.push_back(part);
    }
  }
  std::string result = path.starts_with('/') ? "/" : "";
  for (size_t i = 0; i < kept.size(); ++i) {
    result.append(i > 0 ? "/" : "").append(kept[i]);
  }
  return result;
}

bool is_under(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.size() > folder.size() && path.starts_with(folder) &&
         path[folder.size()] == '/';
}

}  // namespace whlfit
