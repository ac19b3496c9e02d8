#include "whlfit/gather/image/image_paths.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/image/image_user.hpp"
#include "whlfit/gather/image/rooted_files.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/file_system.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

/// As getsitepackages() of that Python's own site.py gives them, which distributions change.
Strings sites_in(const std::string& prefix, const std::string& library, bool is_virtual,
                 std::string_view site_module) {
  const auto name = base_name(library);
  Strings libs{std::string(base_name(dir_name(library)))};
  add_unique(libs, "lib");
  Strings sites;
  const auto add_each = [&](const std::string& root, const char* last) {
    for (const auto& lib : libs) {
      sites.push_back(normal_path(fmt::format("{}/{}/{}/{}", root, lib, name, last)));
    }
  };
  if (contains(site_module, "dist-packages")) {
    if (is_virtual) {
      add_each(prefix, "site-packages");
    }
    append(sites, {join_path(prefix, fmt::format("local/lib/{}/dist-packages", name)),
                   join_path(prefix, "lib/python3/dist-packages")});
    add_each(prefix, "dist-packages");
    return sites;
  }
  if (prefix == "/usr" && contains(site_module, "RPM_BUILD_ROOT")) {
    add_each("/usr/local", "site-packages");
  }
  add_each(prefix, "site-packages");
  return sites;
}

}  // namespace

void add_search_paths(Python& python, const std::string& library,
                      const VirtualSettings& virtual_env, const Image& image) {
  const RootedFiles& files = *image.files;
  const bool is_virtual = !virtual_env.prefix.empty();
  const auto site_module = files.text(library + "/site.py");
  auto sites = sites_in(python.prefix, library, is_virtual, site_module);
  python.site = sites[0];
  if (!is_virtual || lower(virtual_env["include-system-site-packages"]) != "false") {
    const auto base = image.variable("PYTHONUSERBASE");
    const auto users = join_path(base.empty() ? join_path(ImageUser(image).home, ".local") : base,
                                 fmt::format("lib/{}/site-packages", base_name(library)));
    if (image.variable("PYTHONNOUSERSITE").empty()) {
      sites.insert(is_virtual ? sites.end() : sites.begin(), users);
    }
    append(sites, sites_in(python.base_prefix, library, is_virtual, site_module));
  }

  const auto in_front = image.variable("PYTHONPATH");
  for (const auto entry : split(in_front, ':')) {
    const auto path = normal_path(join_path(files.working_folder, entry));
    const auto is_it = [&](const std::string& site) {
      return files.is_folder(site) && files.real_path(site) == files.real_path(path);
    };
    if (!in_front.empty()) {
      add_unique(python.paths, path);
      append(python.python_path, std::ranges::any_of(sites, is_it) ? Strings() : Strings{path});
    }
  }
  append(python.paths, {library, library + "/lib-dynload"});
  Strings seen;
  for (const auto& site : sites) {
    // An environment's lib64 is mostly a link to its lib.
    if (files.is_folder(site) && !has(seen, files.real_path(site))) {
      seen.push_back(files.real_path(site));
      add_site(site, files, python.paths);
    }
  }
}

}  // namespace whlfit
