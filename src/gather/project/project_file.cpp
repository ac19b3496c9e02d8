#include "whlfit/gather/project/project_file.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/uv_settings.hpp"
#include "whlfit/gather/project/conda_file.hpp"
#include "whlfit/gather/project/lock_files.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"

#include <fmt/format.h>

#include <array>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

std::string pyproject_beside(const std::string& file) {
  return join_path(dir_name(file), "pyproject.toml");
}

/// By its very file, since another index may have a package of that name and version.
Requirement pin_of(const LockedPackage& package, const std::optional<TagSet>& tags) {
  auto wheels = package.wheels;
  if (tags && package.from == LockedPackage::From::index) {
    keep_fitting(wheels, *tags);
  }
  // One that does not fit then says why.
  wheels = wheels.empty() && package.sources.url.empty() ? package.wheels : wheels;
  const auto& file = wheels.empty() ? package.sources : wheels[0];
  auto url = with_sha256(file.url, file.sha256);
  if (!package.subdirectory.empty()) {
    url += (contains(url, "#") ? "&subdirectory=" : "#subdirectory=") + package.subdirectory;
  }
  return {.name = package.name, .url = url};
}

}  // namespace

ProjectKind project_kind_of(std::string_view path) {
  const auto name = base_name(path);
  if (name.ends_with(".toml")) {
    return name.starts_with("pylock.") ? ProjectKind::pylock : ProjectKind::pyproject;
  }
  if (name == "uv.lock") {
    return ProjectKind::uv_lock;
  }
  return name.ends_with(".yml") || name.ends_with(".yaml") ? ProjectKind::conda
                                                           : ProjectKind::requirements;
}

bool looks_like_project(const std::string& argument) {
  static const Regex name(R"((\.(txt|in|toml|lock|ya?ml)|\A(setup\.(py|cfg)|Pipfile))\z)");
  return !contains(argument, "://") &&
         (is_folder(argument) || (is_file(argument) && name.search(base_name(argument))));
}

std::string find_project_file(const std::string& path, Locks locks) {
  if (!is_folder(path)) {
    const auto name = base_name(path);
    if (has(std::array{"setup.py", "setup.cfg", "Pipfile", "Pipfile.lock", "poetry.lock",
                       "pdm.lock", "pixi.lock", "pixi.toml"},
            name)) {
      throw Error(Error::Kind::unreadable, fmt::format("whlfit does not read {}", name),
                  "Name a requirements file, pyproject.toml, uv.lock, pylock.toml or "
                  "environment.yml. Most tools can export the first.");
    }
    return locks == Locks::last && name == "uv.lock" && is_file(pyproject_beside(path))
               ? pyproject_beside(path)
               : path;
  }
  Strings names{"pyproject.toml", "requirements.in", "requirements.txt", "environment.yml",
                "environment.yaml"};
  if (locks == Locks::first) {
    std::swap(names[1], names[2]);
  }
  names.insert(locks == Locks::first ? names.begin() : names.end(), {"uv.lock", "pylock.toml"});
  const auto file_of = [&](const std::string& name) { return normal_path(join_path(path, name)); };
  for (const auto& name : names) {
    // Many a pyproject.toml holds only the settings of tools.
    if (is_file(file_of(name)) && (name != "pyproject.toml" || lists_dependencies(file_of(name)))) {
      return file_of(name);
    }
  }
  if (is_file(file_of("pyproject.toml"))) {
    return file_of("pyproject.toml");
  }
  throw Error(Error::Kind::unreadable,
              fmt::format("the folder {} has no {}", path, listed(names, "or")),
              "Name the file. For the wheels in a folder, use `whlfit check FOLDER/*.whl`.");
}

std::string python_version_in(const std::string& folder) {
  static const Regex version(
      R"(^\s*(?:cpython[-@]?|python)?(?<minor>3\.\d+)(?:\.\d+)?(?<free>t?)\b)");
  const auto path = join_path(folder, ".python-version");
  const auto text = is_file(path) ? read_typed_file(path) : "";
  const auto match = version.search(text);
  return match ? (*match)["minor"] + (*match)["free"] : "";
}

ProjectPython python_of_project(const std::string& file) {
  ProjectPython python{is_http(file) ? "" : python_version_in(dir_name(file))};
  const auto specifier = [](const JsonView& value) {
    const auto parsed = Specifier::parse(value.text());
    if (!parsed) {
      value.fail("must be a range of versions, such as >=3.10");
    }
    return *parsed;
  };
  switch (project_kind_of(file)) {
    case ProjectKind::pyproject:
      python.allowed = specifier(read_toml(file)["project"]["requires-python"]);
      break;
    case ProjectKind::uv_lock:
    case ProjectKind::pylock:
      python.allowed = specifier(read_toml(file)["requires-python"]);
      break;
    case ProjectKind::conda:
      python = {"", python_of_conda_file(file)};
      break;
    case ProjectKind::requirements:
      break;
  }
  return python;
}

std::string uv_folder_of(const std::string& file) {
  const auto kind = project_kind_of(file);
  const auto folder = dir_name(absolute_path(file));
  const bool is_uvs = kind == ProjectKind::uv_lock ||
                      (kind == ProjectKind::pyproject &&
                       (is_file(folder + "/uv.lock") || uv_workspace_of(folder) != folder ||
                        read_toml(file)["tool"]["uv"].present()));
  return is_uvs ? folder : "";
}

void read_project_file(const std::string& file, const Selection& selection,
                       RequirementsFile& into) {
  const auto kind = project_kind_of(file);
  if (kind == ProjectKind::requirements) {
    into.read(file);
  } else if (!into.markers) {
    fail_usage(fmt::format("reading {} takes a Python", file),
               "Name one with --python, or describe one with --python-version.");
  } else if (kind == ProjectKind::pyproject) {
    read_pyproject(file, selection, into);
  } else if (kind == ProjectKind::conda) {
    read_conda_file(file, into);
  } else {
    for (const auto& package : read_lock_file(file, selection, *into.markers)) {
      into.lines.push_back({file, pin_of(package, into.tags), package.is_editable});
    }
  }
}

}  // namespace whlfit
