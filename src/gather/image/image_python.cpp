#include "whlfit/gather/image/image_python.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/image/image_paths.hpp"
#include "whlfit/gather/image/layer_reading.hpp"
#include "whlfit/gather/image/other_environments.hpp"
#include "whlfit/gather/image/rooted_files.hpp"
#include "whlfit/gather/target/python.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

namespace whlfit {
namespace {

constexpr const char* k_name_another =
    "Name the interpreter itself with --python, by its path in the image.";

bool is_listed(const FileSystem& files, const std::string& path) {
  return has(files.list(dir_name(path)), base_name(path));
}

std::string python_in_folder(const FileSystem& files, const std::string& folder) {
  for (const char* name : {"bin/python", "bin/python3", "python", "python3"}) {
    if (auto path = join_path(folder, name); is_listed(files, path) && !files.is_folder(path)) {
      return path;
    }
  }
  return {};
}

std::string named_python(const Image& image, const std::string& given) {
  const auto& files = *image.files;
  auto path = normal_path(join_path(files.working_folder, given));
  if (files.is_folder(path)) {
    path = python_in_folder(files, path);
  } else if (!is_listed(files, path)) {
    path = contains(given, "/") ? ""
                                : program_in(image, is_digit(given[0]) ? "python" + given : given);
  }
  if (path.empty()) {
    const auto others = find_other_environments(image, {}).pythons;
    fail_usage(fmt::format("there is no Python at {} in the image", given),
               "With --image, --python takes a path inside it." +
                   (others.empty() ? "" : " It has " + listed(others) + "."));
  }
  return path;
}

std::string python_on_path(const Image& image) {
  for (const char* name : {"python3", "python"}) {
    if (auto path = program_in(image, name); !path.empty()) {
      return path;
    }
  }
  const auto active = image.variable("VIRTUAL_ENV");
  return active.empty() ? "" : python_in_folder(*image.files, active);
}

/// pyenv puts a script on PATH, which starts the version that a variable or a file names.
std::string past_pyenv(const Image& image, const std::string& path) {
  const auto& files = *image.files;
  if (base_name(dir_name(path)) != "shims") {
    return path;
  }
  const auto root = dir_name(dir_name(path));
  const auto names = words(replace_all(image.variable("PYENV_VERSION"), ":", " ") + " " +
                           files.text(".python-version") + " " + files.text(root + "/version"));
  std::string chosen;
  for (const auto& name : names.empty() ? Strings() : files.list(root + "/versions")) {
    if (name == names[0] ||
        (name.starts_with(names[0] + ".") && Version::parse(name) > Version::parse(chosen))) {
      chosen = name;
    }
  }
  return chosen.empty() ? path
                        : fmt::format("{}/versions/{}/bin/{}", root, chosen, base_name(path));
}

/// Another Python must not be taken for the one that was meant.
LibraryPtr open_interpreter(const RootedFiles& files, const std::string& path) {
  const auto resolved = files.resolve(path);
  auto program = files.library(path);
  std::string trouble;
  if (resolved.end == Resolved::End::loop) {
    trouble = "a link that leads round in a loop";
  } else if (!program) {
    trouble = fmt::format("a link to {}, which is not in the image", resolved.path);
  } else if (program->linkage.damaged) {
    trouble = "a script or a damaged program, and whlfit runs nothing in an image";
  }
  if (!trouble.empty()) {
    throw Error(
        Error::Kind::unreadable, fmt::format("the image's {} is {}", path, trouble),
        program
            ? k_name_another
            : "Build the image with the Python that it leads to, or name another with --python.");
  }
  return program;
}

/// The folder with os.py, in the nearest prefix at or above `start`. `minor` may be empty.
std::string standard_library_above(const FileSystem& files, std::string start,
                                   const std::string& minor) {
  for (;; start = dir_name(start)) {
    Strings found;
    for (const auto& lib : {join_path(start, "lib"), join_path(start, "lib64")}) {
      for (const auto& [name, is_folder, is_link] : files.entries(lib)) {
        const auto path = join_path(lib, name);
        const bool is_meant =
            minor.empty() ? !is_link && name.starts_with("python3.") : name == "python" + minor;
        if (is_meant && (files.is_file(path + "/os.py") || files.is_file(path + "/os.pyc"))) {
          found.push_back(path);
        }
      }
    }
    if (!found.empty() || start.size() <= 1) {
      const auto is_first = [&](const std::string& path) {
        return base_name(path) == base_name(found[0]);
      };
      return !found.empty() && std::ranges::all_of(found, is_first) ? found[0] : "";
    }
  }
}

/// "3.13t" from the program's name, its library's, or its environment's. Empty where none tells.
std::string minor_of(const std::string& binary, const Library& program,
                     const VirtualSettings& virtual_env) {
  auto names = program.linkage.needed;
  names.insert(names.begin(), binary);
  append(names, {virtual_env["executable"],
                 "python" + virtual_env["version"] + virtual_env["version_info"]});
  for (const auto& path : names) {
    const auto name = base_name(path);
    if (const auto minor = python_in_name(name); !minor.empty()) {
      return minor + (contains(name, minor + "t") ? "t" : "");
    }
  }
  return {};
}

/// The whole version stands among the strings of the program or of its library.
Version full_version(const FileSystem& files, const Strings& binaries, const std::string& minor) {
  const Regex alone(
      "\\0(?<version>" + replace_all(minor, ".", "\\.") + R"(\.\d{1,2})((a|b|rc)\d)?\+?\0)",
      Regex::Use::heavy);
  for (const auto& path : binaries) {
    const auto library = files.library(path);
    if (const auto match = library && !library->linkage.damaged ? alone.search(library->constants())
                                                                : std::nullopt) {
      return Version::require((*match)["version"]);
    }
  }
  return Version::require(minor);
}

/// The names in one of the build's settings, whose text may be wrapped into several strings.
Strings names_in_setting(const std::string& settings, const std::string& key) {
  const auto match =
      Regex("['\"]" + key + R"re(['"]:(?<names>(\s*['"][\w\s]*['"])+))re").search(settings);
  return match ? words(Regex(R"(['"]\s*['"]|['"])").replace((*match)["names"], "")) : Strings();
}

/// Empty where the build's settings are gone, so that no module is taken for absent.
Strings built_in_modules(const FileSystem& files, const std::string& library) {
  for (const auto& name : files.list(library)) {
    const auto settings =
        name.starts_with("_sysconfigdata") ? files.text(join_path(library, name)) : "";
    if (auto names = names_in_setting(settings, "MODBUILT_NAMES"); !names.empty()) {
      // From 3.11 on, the list holds the modules that are files too.
      const auto shared = names_in_setting(settings, "MODSHARED_NAMES");
      std::erase_if(names, [&](const std::string& module) { return has(shared, module); });
      append(names, Knowledge::images()["core_modules"].texts());
      return names;
    }
  }
  return {};
}

}  // namespace

std::string program_in(const Image& image, const std::string& name) {
  const auto path = image.settings.variables.contains("PATH")
                        ? image.variable("PATH")
                        : Knowledge::images()["default_path"].text();
  for (const auto folder : split(path, ':')) {
    auto program = normal_path(join_path(join_path(image.files->working_folder, folder), name));
    if (is_listed(*image.files, program) && !image.files->is_folder(program)) {
      return program;
    }
  }
  return {};
}

std::optional<Python> find_python_in(const Image& image, const std::string& given) {
  const auto& files = *image.files;
  const auto executable =
      past_pyenv(image, given.empty() ? python_on_path(image) : named_python(image, given));
  if (executable.empty()) {
    return std::nullopt;
  }
  const auto program = open_interpreter(files, executable);
  const auto binary = files.real_path(executable);
  const VirtualSettings virtual_env(files, executable);
  const auto wanted = minor_of(binary, *program, virtual_env);
  std::string library;
  const std::string home(cut(image.variable("PYTHONHOME"), ":").first);
  // A copy in a virtual environment finds its standard library by `home`.
  for (const auto& start : {home, dir_name(binary), files.real_path(virtual_env["home"])}) {
    if (library.empty() && start.starts_with('/')) {
      library = standard_library_above(files, start, wanted);
    }
  }
  const auto minor = python_in_name(base_name(library));
  if (minor.empty()) {
    throw Error(
        Error::Kind::unreadable,
        fmt::format("the image's {} has no standard library of a CPython 3 beside it", executable),
        "Copy its lib/python3.X folder into the image too, or name another with --python.");
  }
  const std::string name(base_name(library));
  auto python = Python::described(
      full_version(files,
                   {binary, fmt::format("{}/lib{}.so.1.0", dir_name(library), name),
                    fmt::format("{}/{}-linux-gnu/lib{}.so.1.0", dir_name(library),
                                program->linkage.machine, name)},
                   minor));
  python.abi += name.ends_with('t') ? "t" : "";
  python.executable = executable;
  python.binary = binary;
  python.base_prefix = dir_name(dir_name(library));
  python.prefix = virtual_env.prefix.empty() ? python.base_prefix : virtual_env.prefix;
  python.built_in = built_in_modules(files, library);
  add_search_paths(python, library, virtual_env, image);
  complete_from_files(python, library, files);
  return python;
}

}  // namespace whlfit
