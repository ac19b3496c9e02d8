#include "whlfit/gather/image/image_faults.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/image/image_paths.hpp"
#include "whlfit/gather/image/image_user.hpp"
#include "whlfit/gather/image/layer_reading.hpp"
#include "whlfit/gather/image/tar_reader.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/image_facts.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {
namespace {

using Fault = ImageFault::Kind;

/// Only its folders and the first file of each package are looked at, since that is how images go
/// wrong.
std::optional<ImageFault> first_not_allowed(const Image& image, const Environment& target,
                                            const std::string& library) {
  const auto& python = *target.python;
  const ImageUser user(image);
  const auto denied = [&](const std::string& path, uint32_t bits) {
    return image.files->first_denied(path, bits, [&](const Access& access, uint32_t wanted) {
      return !image.has_owners || user.allows(access, wanted);
    });
  };
  // Even root needs one of the bits to run a file.
  auto path =
      image.files->first_denied(python.executable, 0, [](const Access& access, uint32_t wanted) {
        return wanted != 0 || (access.mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0;
      });
  path = path.empty() ? denied(python.executable, S_IXOTH) : path;
  auto read = python.paths;
  read.push_back(library + "/os.py");
  for (const auto& name :
       user.number.value_or(0) == 0 ? Strings() : image.files->list(python.site)) {
    read.push_back(join_path(python.site, name + "/__init__.py"));
  }
  append(read, target.torch ? Strings{target.torch->folder + "/__init__.py"} : Strings());
  for (const auto& other : read) {
    path = path.empty() ? denied(other, S_IROTH) : path;
  }
  const auto& name = image.settings.user;
  return path.empty()
             ? std::nullopt
             : std::optional<ImageFault>({Fault::not_allowed, path, name.empty() ? "root" : name});
}

std::optional<ImageFault> python_fault(const Image& image, const Environment& target) {
  const auto& files = *image.files;
  const auto& python = *target.python;
  const auto library = dir_name(*std::ranges::find(python.paths, "lib-dynload", base_name));
  const VirtualSettings virtual_env(files, python.executable);
  const auto made_for =
      python_in_name("python" + virtual_env["version"] + virtual_env["version_info"]);
  if (!made_for.empty() && made_for != python.version.minor().str() &&
      !files.is_folder(python.site)) {
    return {{Fault::other_python, python.prefix, made_for}};
  }
  const std::string home(cut(image.variable("PYTHONHOME"), ":").first);
  const auto own =
      home.empty() ? library : normal_path(home + library.substr(python.base_prefix.size()));
  if (!files.is_folder(own + "/encodings")) {
    return {{Fault::file_gone, own + "/encodings", home.empty() ? "" : "PYTHONHOME"}};
  }
  return first_not_allowed(image, target, library);
}

}  // namespace

std::vector<ImageFault> find_image_faults(const Image& image, const Environment& target) {
  std::vector<ImageFault> faults;
  if (const auto fault = target.python ? python_fault(image, target) : std::nullopt) {
    faults.push_back(*fault);
  }
  // LD_LIBRARY_PATH comes before the folder into which the runtime puts the host's driver.
  for (const auto& folder : target.loader.library_path) {
    const auto real = image.files->real_path(join_path(folder, "libcuda.so.1"));
    if (contains(real, "/stubs/") || contains(real, "/compat/")) {
      faults.push_back({contains(real, "/stubs/") ? Fault::stub_driver : Fault::compat_driver,
                        folder, std::string(cut(real, "libcuda.so.").second)});
      break;
    }
  }
  return faults;
}

}  // namespace whlfit
