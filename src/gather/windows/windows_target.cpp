#include "whlfit/gather/windows/windows_target.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/pe_library.hpp"
#include "whlfit/gather/target/disk.hpp"
#include "whlfit/gather/target/host_files.hpp"
#include "whlfit/gather/target/overrides.hpp"
#include "whlfit/gather/target/python.hpp"
#include "whlfit/gather/target/site_paths.hpp"
#include "whlfit/gather/windows/drives.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/windows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

class WindowsFiles : public HostFiles {
 public:
  explicit WindowsFiles(const std::string& near) : drives(near) {}

  System system() const override { return System::windows; }
  std::string path_for(std::string_view written) const override { return drives.here(written); }
  LibraryPtr library(const std::string& path) const override { return open_pe_library(path); }

  Drives drives;
};

/// This machine's ld.so.cache says nothing of Windows.
class WindowsStore : public DiskStore {
 public:
  using DiskStore::DiskStore;
  Strings cached(const std::string& /*name*/) override { return {}; }
};

/// In a virtual environment, the program that runs is its base's. Empty where that is out of reach,
/// as the Microsoft Store's is.
std::string base_program(const std::string& executable, const VirtualSettings& virtual_env,
                         const WindowsFiles& files) {
  if (virtual_env.prefix.empty()) {
    return executable;
  }
  const auto home = virtual_env["home"];
  for (const auto& path : {virtual_env["executable"], home + "\\python.exe"}) {
    const auto program = files.library(files.path_for(path));
    if (program && std::ranges::any_of(program->linkage.needed, is_python_dll)) {
      return files.path_for(path);
    }
  }
  if (files.drives.is_mounted(home) && !contains(home, "WindowsApps")) {
    throw Error(
        Error::Kind::unreadable,
        fmt::format("{} was made from the Python in {}, which is gone", virtual_env.prefix, home),
        "Make that environment again, or name another with --python.");
  }
  return {};
}

/// Its DLL's name gives the release, and its own version the patch, as 3.11.9150 for 3.11.9.
Python python_in_program(const std::string& path, const Library& program) {
  const auto& link = program.linkage;
  static const Regex versioned(R"((?i)\Apython3(?<minor>\d+t?)\.dll\z)");
  for (const auto& name : link.needed) {
    if (const auto match = versioned.search(name)) {
      auto python = describe_python("3." + lower((*match)["minor"]));
      if (link.file_version && link.file_version->minor() == python.version) {
        python.version.release.push_back((*link.file_version)[2] / 1000);
      }
      return python;
    }
  }
  throw Error(Error::Kind::unreadable,
              fmt::format("{} is {}", path,
                          link.damaged ? "damaged, or not a Windows program"
                                       : "not a CPython 3, or only starts one"),
              "Name the python.exe of an environment, or its folder, with --python.");
}

Python python_in_settings(const VirtualSettings& virtual_env) {
  static const Regex number(R"(\A(?<number>3\.\d{1,2}(\.\d{1,2})?))");
  const auto match =
      number.search(virtual_env[virtual_env["version"].empty() ? "version_info" : "version"]);
  if (!match) {
    fail_unreadable(
        fmt::format("{}/pyvenv.cfg does not say which Python it is for", virtual_env.prefix));
  }
  return describe_python((*match)["number"]);
}

/// Whose it is cannot be known, unless the Python lies in that user's folder or only one has any.
std::string users_site(const Python& python, const WindowsFiles& files) {
  const auto users = files.path_for("C:\\Users");
  Strings sites;
  for (const auto& user : files.list(users)) {
    const auto home = join_path(users, user);
    const auto site =
        fmt::format("{}/AppData/Roaming/Python/Python{}/site-packages", home, python.abi.substr(2));
    if (is_under(python.executable, home)) {
      return site;
    }
    append(sites, files.is_folder(site) ? Strings{site} : Strings());
  }
  return sites.size() == 1 ? sites[0] : "";
}

/// An embedded Python takes its whole path from this file. Returns whether that starts `site`.
bool read_embedded_path(const std::string& text, const WindowsFiles& files, Python& python) {
  bool has_site = false;
  const auto lines = normalise_typed_text(text);
  for (const auto whole : split(lines, '\n')) {
    const auto line = trim(cut(whole, "#").first);
    has_site = has_site || line == "import site";
    if (!line.empty() && !line.starts_with("import ")) {
      add_unique(python.paths, normal_path(join_path(python.prefix, files.path_for(line))));
    }
  }
  return has_site;
}

/// As it is shipped, an embedded Python sees nothing of what pip installs for it.
void require_site_in_path(const Python& python, const std::string& file,
                          const WindowsFiles& files) {
  const auto is_package = [](const std::string& name) { return name.ends_with(".dist-info"); };
  const auto is_site = [&](const std::string& path) { return lower(path) == lower(python.site); };
  if (std::ranges::none_of(python.paths, is_site) &&
      std::ranges::any_of(files.list(python.site), is_package)) {
    throw Error(
        Error::Kind::unreadable,
        fmt::format("{} keeps this Python from seeing the packages in {}", file, python.site),
        "Give that file the line `import site`, with no # before it.");
  }
}

void add_windows_paths(Python& python, const VirtualSettings& virtual_env,
                       const WindowsFiles& files) {
  const auto site_in = [](const std::string& prefix) {
    const auto found = find_in_any_case(prefix, "Lib/site-packages");
    return found.empty() ? prefix + "/Lib/site-packages" : found;
  };
  python.site = site_in(python.prefix);
  const auto& base = python.base_prefix;
  for (const auto& name : {"python" + python.abi.substr(2), std::string("python")}) {
    if (const auto text = python.is_virtual() ? std::nullopt
                                              : files.read(fmt::format("{}/{}._pth", base, name))) {
      // ComfyUI starts it with -s, so the user's own site is left out.
      if (read_embedded_path(*text, files, python)) {
        add_site(python.site, files, python.paths);
      }
      require_site_in_path(python, fmt::format("{}/{}._pth", base, name), files);
      return;
    }
  }
  python.paths = base.empty() ? Strings() : Strings{base + "/DLLs", base + "/Lib", base};
  Strings sites = python.is_virtual() ? Strings{python.site} : Strings();
  if (!python.is_virtual() || lower(virtual_env["include-system-site-packages"]) == "true") {
    append(sites, {users_site(python, files), base.empty() ? "" : site_in(base)});
  }
  for (const auto& site : sites) {
    if (files.is_folder(site)) {
      add_site(site, files, python.paths);
    }
  }
}

/// Where its drive is unknown, it is named from the folder that holds the environment.
std::string name_on_windows(const Python& python, const Drives& drives) {
  const auto whole = drives.on_windows(python.executable);
  const auto inside =
      python.executable.substr(python.prefix.size() - base_name(python.prefix).size());
  return whole.empty() ? ".\\" + replace_all(inside, "/", "\\") : whole;
}

}  // namespace

bool is_windows_program(std::string_view path) {
  return lower(base_name(path)).ends_with(".exe");
}

Environment windows_target(const std::string& executable, Origin origin, const Knowledge& rules) {
  const auto files = std::make_shared<WindowsFiles>(executable);
  Environment target{.system = System::windows,
                     .system_origin = Origin::this_machine,
                     .libraries = std::make_shared<WindowsStore>(files),
                     .disk = files};
  const VirtualSettings virtual_env(*files, executable);
  files->drives.learn_from(virtual_env["home"]);
  const auto binary = base_program(executable, virtual_env, *files);
  const auto program = target.libraries->open(binary.empty() ? executable : binary);
  if (!program) {
    fail_unreadable(executable + " cannot be read");
  }
  auto python =
      binary.empty() ? python_in_settings(virtual_env) : python_in_program(binary, *program);
  const auto& machine = program->linkage.machine;
  if (!machine.empty() && machine != "x86_64" && machine != "aarch64") {
    fail_unreadable(
        fmt::format("{} is for {}, and whlfit judges only 64-bit Pythons", executable, machine));
  }
  python.executable = executable;
  python.binary = binary;
  python.base_prefix = dir_name(binary);
  python.prefix = virtual_env.prefix.empty() ? python.base_prefix : virtual_env.prefix;
  python.on_windows = name_on_windows(python, files->drives);
  add_windows_paths(python, virtual_env, *files);
  complete_from_files(python, python.base_prefix + "/Lib", *files);

  if (!binary.empty() && files->is_folder(python.base_prefix + "/conda-meta")) {
    for (const auto& folder : rules.windows.conda_folders) {
      target.loader.library_path.push_back(join_path(python.base_prefix, folder));
    }
  }
  if (const auto system = files->path_for("C:\\Windows\\System32"); files->is_folder(system)) {
    target.loader.system_folder = system;
  }
  target.arch = {machine.empty() ? "x86_64" : machine, Origin::this_machine};
  target.python = {std::move(python), origin};
  return target;
}

}  // namespace whlfit
