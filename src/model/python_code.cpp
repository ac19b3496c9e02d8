#include "whlfit/model/python_code.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"

#include <algorithm>
#include <string>
#include <string_view>

namespace whlfit {

void raise_reach(Reaches& reaches, std::string_view key, Reach reach) {
  if (const auto known = reaches.find(key); known != reaches.end()) {
    known->second = std::max(known->second, reach);
  } else {
    reaches.emplace(key, reach);
  }
}

Reach reach_in(const Reaches& reaches, std::string_view key) {
  const auto found = reaches.find(key);
  return found == reaches.end() ? Reach::unseen : found->second;
}

std::string without_ending(std::string_view path) {
  const auto stem = library_stem(path);
  return stem == "__init__" ? dir_name(path) : join_path(dir_name(path), stem);
}

std::string module_name(std::string_view path) {
  // mypyc names its shared modules by a hash, so a name may start with a digit.
  const auto is_name = [](std::string_view name) {
    return !name.empty() &&
           std::ranges::all_of(name, [](char c) { return is_alnum(c) || c == '_'; });
  };
  const auto name = without_ending(path);
  return std::ranges::all_of(split(name, '/'), is_name) ? replace_all(name, "/", ".") : "";
}

std::string_view parent_module(std::string_view name) {
  return name.substr(0, contains(name, ".") ? name.rfind('.') : 0);
}

std::string absolute_name(std::string_view written, std::string_view package) {
  if (!written.starts_with('.')) {
    return std::string(written);
  }
  for (written.remove_prefix(1); written.starts_with('.'); written.remove_prefix(1)) {
    package = parent_module(package);
  }
  return std::string(package) + (package.empty() || written.empty() ? "" : ".") +
         std::string(written);
}

std::string_view library_stem(std::string_view path) {
  return cut(base_name(path), ".").first;
}

}  // namespace whlfit
