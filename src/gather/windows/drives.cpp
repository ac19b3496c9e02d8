#include "whlfit/gather/windows/drives.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

std::string_view from_drive_letter(std::string_view path) {
  return path.substr(path.starts_with('/') ? 1 : 0);
}

char letter_of(std::string_view path) {
  return lower(from_drive_letter(path)[0]);
}

std::string after_drive(std::string_view path) {
  return replace_all(from_drive_letter(path).substr(3), "\\", "/");
}

/// The nearest first, and the root as an empty path.
Strings folders_above(std::string path) {
  Strings folders;
  while (!path.empty()) {
    path.erase(std::min(path.rfind('/'), path.size() - 1));
    folders.push_back(path);
  }
  return folders;
}

}  // namespace

bool has_drive_letter(std::string_view path) {
  const auto rest = from_drive_letter(path);
  return rest.size() > 2 && is_alpha(rest[0]) && rest[1] == ':' &&
         (rest[2] == '\\' || rest[2] == '/');
}

std::string find_in_any_case(std::string folder, std::string_view relative) {
  for (const auto part : split(relative, '/')) {
    std::string name(part);
    if (!status_at(folder + "/" + name)) {
      const auto names = list_folder(folder + "/");
      const auto found =
          std::ranges::find(names, lower(part), [](const std::string& one) { return lower(one); });
      if (found == names.end()) {
        return {};
      }
      name = *found;
    }
    folder.append("/").append(name);
  }
  return normal_path(folder);
}

Drives::Drives(std::string near) : m_near(std::move(near)) {
  auto mounts = std::string("/mnt");
  for (const auto& folder : folders_above(m_near)) {
    const auto name = base_name(folder);
    const auto parent = dir_name(folder);
    if (name.size() == 1 && is_alpha(name[0]) && (parent == "/" || base_name(parent) == "mnt")) {
      mounts = parent;
    } else if (name == "drive_c" || (m_roots.empty() && is_folder(folder + "/Windows/System32"))) {
      m_roots.emplace('c', folder);
    }
  }
  for (const auto& name : list_folder(mounts)) {
    // WSL leaves an empty folder for a drive that is not mounted.
    if (const auto root = join_path(mounts, name);
        name.size() == 1 && is_alpha(name[0]) && !list_folder(root).empty()) {
      m_roots.emplace(lower(name[0]), root);
    }
  }
}

void Drives::learn_from(std::string_view windows_path) {
  if (!has_drive_letter(windows_path) || is_mounted(windows_path)) {
    return;
  }
  for (const auto& folder : folders_above(m_near)) {
    if (!find_in_any_case(folder, after_drive(windows_path)).empty()) {
      m_roots.emplace(letter_of(windows_path), folder);
      return;
    }
  }
}

bool Drives::is_mounted(std::string_view windows_path) const {
  return has_drive_letter(windows_path) && m_roots.contains(letter_of(windows_path));
}

std::string Drives::here(std::string_view windows_path) const {
  if (!is_mounted(windows_path)) {
    return replace_all(windows_path, "\\", "/");
  }
  const auto& root = m_roots.at(letter_of(windows_path));
  const auto found = find_in_any_case(root, after_drive(windows_path));
  return found.empty() ? root + "/" + after_drive(windows_path) : found;
}

std::string Drives::on_windows(const std::string& path) const {
  for (const auto& folder : folders_above(path)) {
    for (const auto& [letter, root] : m_roots) {
      if (root == folder) {
        return static_cast<char>(letter - 'a' + 'A') +
               (":" + replace_all(path.substr(root.size()), "/", "\\"));
      }
    }
  }
  return {};
}

}  // namespace whlfit
