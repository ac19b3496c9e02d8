#include "whlfit/app/install/snapshot.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <system_error>

namespace whlfit {

namespace {

namespace fs = std::filesystem;

/// Installers replace files and never write into them, so a link is as good as a copy.
bool link_or_copy(const std::string& from, const std::string& to) {
  std::error_code error;
  if (link(from.c_str(), to.c_str()) != 0) {
    fs::copy(from, to, fs::copy_options::copy_symlinks, error);
  }
  errno = error.value();
  return !error;
}

void remove_package(const Distribution& package) {
  const auto files = recorded_files(package);
  for (const auto& path : files) {
    unlink(path.c_str());
  }
  remove_tree(package.info_folder);
  // An empty folder would still import, as a namespace package.
  std::set<std::string, std::greater<>> folders;
  for (const auto& path : files) {
    for (auto folder = dir_name(path); is_under(folder, package.site); folder = dir_name(folder)) {
      folders.insert(folder);
    }
  }
  for (const auto& folder : folders) {
    if (list_folder(folder) == Strings{"__pycache__"}) {
      remove_tree(folder + "/__pycache__");
    }
    rmdir(folder.c_str());
  }
}

}  // namespace

Snapshot::Snapshot(const Environment& target, const Strings& packages)
    : m_target(target),
      m_packages(packages),
      m_folder(fmt::format("{}/.whlfit-undo-{}", target.site(), getpid())) {
  for (const auto& name : packages) {
    if (const auto* package = target.package(name)) {
      for (const auto& path : recorded_files(*package)) {
        if (is_file(path)) {
          m_files.push_back(path);
        }
      }
    }
  }
  for (size_t index = 0; index < m_files.size(); ++index) {
    if ((index > 0 || make_folders(m_folder)) &&
        link_or_copy(m_files[index], fmt::format("{}/{}", m_folder, index))) {
      continue;
    }
    const int reason = errno;
    remove_tree(m_folder);
    errno = reason;
    fail_errno(Error::Kind::system,
               "cannot keep a copy of the installed version in " + target.site());
  }
}

Snapshot::~Snapshot() {
  if (!m_keep_folder) {
    remove_tree(m_folder);
  }
}

void Snapshot::restore() {
  for (const auto& folder : m_target.python->paths) {
    for (const auto& package : find_distributions({folder})) {
      if (has(m_packages, package.name) &&
          (folder == m_target.site() || m_target.package(package.name) == nullptr)) {
        remove_package(package);
      }
    }
  }
  for (size_t index = 0; index < m_files.size(); ++index) {
    const auto& path = m_files[index];
    unlink(path.c_str());
    if (make_folders(dir_name(path)) && link_or_copy(fmt::format("{}/{}", m_folder, index), path)) {
      continue;
    }
    m_keep_folder = true;
    fail_errno(Error::Kind::system, fmt::format("cannot put {} back from {}", path, m_folder));
  }
}

}  // namespace whlfit
