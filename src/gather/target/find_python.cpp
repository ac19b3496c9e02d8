#include "whlfit/gather/target/find_python.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/windows/drives.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/fact.hpp"

#include <fmt/format.h>

#include <array>
#include <optional>
#include <string>

namespace whlfit {

namespace {

std::string python_in(const std::string& folder) {
  for (const char* name :
       {"bin/python", "bin/python3", "python", "python3", "Scripts/python.exe", "python.exe",
        "python_embeded/python.exe", "python_embedded/python.exe"}) {
    if (const auto path = join_path(folder, name); !folder.empty() && is_file(path)) {
      return absolute_path(path);
    }
  }
  return {};
}

/// Another Python must not be taken for the one that was meant.
[[noreturn]] void fail_broken(const std::string& name, const std::string& folder) {
  const auto why = is_folder(folder) ? "has no Python that works; its base Python may be gone"
                                     : "does not exist";
  throw Error(Error::Kind::unreadable, fmt::format("{} is {}, which {}", name, folder, why),
              "Make that environment again, or name another with --python.");
}

bool has_dead_python(const std::string& folder) {
  return python_in(folder).empty() &&
         (status_at(folder + "/bin/python") || is_file(folder + "/pyvenv.cfg"));
}

bool is_tool_environment(const std::string& prefix) {
  return is_file(prefix + "/uv-receipt.toml") || is_file(prefix + "/pipx_metadata.json");
}

/// uvx and `pipx run` leave no mark, but put their environment first on PATH.
bool holds_only_whlfit(const std::string& prefix) {
  if (!is_file(prefix + "/pyvenv.cfg")) {
    return false;
  }
  for (const auto& version : list_folder(prefix + "/lib")) {
    for (const auto& name : list_folder(fmt::format("{}/lib/{}/site-packages", prefix, version))) {
      if (name.ends_with(".dist-info") &&
          !has(std::array{"whlfit", "pip", "setuptools", "wheel"}, cut(name, "-").first)) {
        return false;
      }
    }
  }
  return true;
}

bool is_conda_base(const std::string& prefix) {
  const auto name = read_variable("CONDA_DEFAULT_ENV");
  return prefix == read_variable("_CONDA_ROOT") ||
         ((name == "base" || name == "root") && base_name(prefix) != name);
}

}  // namespace

std::optional<FoundPython> find_python(const std::string& given) {
  if (!given.empty()) {
    // From WSL, a path may be typed as Windows has it.
    const auto place = has_drive_letter(given) ? Drives("/").here(given) : given;
    auto path = is_file(place) ? absolute_path(place) : python_in(place);
    if (path.empty() && !contains(given, "/") && !has_dead_python(given)) {
      path = find_program(is_digit(given[0]) ? "python" + given : given);
    }
    if (path.empty()) {
      fail_usage(fmt::format("there is no Python at {}", given),
                 has_drive_letter(given)
                     ? "Give its path on this machine, such as /mnt/c/…"
                     : "--python takes an interpreter or an environment's folder. --python-version "
                       "describes one that is not here.");
    }
    return FoundPython{path, Origin::python_option};
  }

  if (const auto parent = read_variable("WHLFIT_PARENT"); is_file(parent)) {
    return FoundPython{parent, Origin::parent_python};
  }
  const auto active = read_variable("VIRTUAL_ENV");
  if (const auto path = python_in(active); !path.empty() && !is_tool_environment(active)) {
    return FoundPython{path, Origin::virtual_env};
  }
  if (!active.empty() && python_in(active).empty()) {
    fail_broken("VIRTUAL_ENV", active);
  }
  const auto conda = read_variable("CONDA_PREFIX");
  // A conda environment need not have a Python.
  if (!conda.empty() && !is_conda_base(conda) && (!is_folder(conda) || has_dead_python(conda))) {
    fail_broken("CONDA_PREFIX", conda);
  }
  if (const auto path = python_in(conda); !path.empty() && !is_conda_base(conda)) {
    return FoundPython{path, Origin::conda_prefix};
  }
  if (const auto project = find_upwards(".venv"); !project.empty()) {
    if (const auto path = python_in(join_path(project, ".venv")); !path.empty()) {
      return FoundPython{path, Origin::nearest_venv};
    }
    if (has_dead_python(join_path(project, ".venv"))) {
      fail_broken("the nearest .venv", join_path(project, ".venv"));
    }
  }

  const auto own_folder = dir_name(real_path("/proc/self/exe"));
  const auto own_prefix = dir_name(own_folder);
  const bool lone = is_tool_environment(own_prefix) || holds_only_whlfit(own_prefix);
  for (const char* name : {"python3", "python"}) {
    if (const auto path = find_program(name, lone ? own_folder : ""); !path.empty()) {
      return FoundPython{path, Origin::search_path};
    }
  }
  return std::nullopt;
}

}  // namespace whlfit
