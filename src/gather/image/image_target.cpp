#include "whlfit/gather/image/image_target.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/image/image_python.hpp"
#include "whlfit/gather/image/layer_reading.hpp"
#include "whlfit/gather/target/disk.hpp"
#include "whlfit/gather/target/this_machine.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda_requirement.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/systems.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace whlfit {
namespace {

/// The runtime puts the host's driver over any copy that an image has been left with.
class ImageStore : public DiskStore {
 public:
  ImageStore(FileSystemPtr files, const Knowledge& rules)
      : DiskStore(std::move(files)), m_rules(rules) {}

  LibraryPtr open(const std::string& path) override {
    const bool is_drivers = m_rules.cuda.is_driver_library(std::string(base_name(path))) &&
                            !contains(path, "-packages/");
    return is_drivers ? nullptr : DiskStore::open(path);
  }

 private:
  const Knowledge& m_rules;
};

struct FoundLibc {
  Libc libc;
  std::string arch;
};

/// Its newest symbol version may be older than the release, so its own words come first.
Version glibc_version_of(const Library& library) {
  static const Regex stated(std::string(k_glibc_anchor) + R"((?<version>2\.\d+))");
  if (const auto match = stated.search(library.constants())) {
    return Version::require((*match)["version"]);
  }
  auto newest = Version::of({2, 0});
  for (const auto& name : library.linkage.defined_versions) {
    newest = std::max(newest, Version::parse(cut(name, "GLIBC_").second).value_or(newest).minor());
  }
  return newest;
}

std::optional<FoundLibc> find_glibc(LibraryStore& libraries, const Strings& arches) {
  for (const auto& arch : arches) {
    auto paths = libraries.cached(k_libc);
    for (const auto& folder : {"/lib/" + arch + "-linux-gnu", "/usr/lib/" + arch + "-linux-gnu"}) {
      paths.push_back(join_path(folder, k_libc));
    }
    for (const char* folder : {"/lib64", "/usr/lib64", "/lib", "/usr/lib"}) {
      paths.push_back(join_path(folder, k_libc));
    }
    for (const auto& path : paths) {
      if (const auto library = libraries.open(path); library && library->linkage.machine == arch &&
                                                     !library->linkage.defined_versions.empty()) {
        return {{{glibc_version_of(*library)}, arch}};
      }
    }
  }
  return std::nullopt;
}

std::optional<FoundLibc> find_musl(const FileSystem& files, const Strings& arches) {
  for (const auto& arch : arches) {
    if (files.is_file("/lib/ld-musl-" + arch + ".so.1")) {
      const auto packages = files.text("/lib/apk/db/installed");
      const auto match = Regex(R"(^P:musl\nV:(?<version>\d+\.\d+))").search(packages);
      return {{{Version::require(match ? (*match)["version"] : "1.2"), Libc::Kind::musl}, arch}};
    }
  }
  return std::nullopt;
}

void add_libc(Environment& target, const Image& image) {
  const auto program = target.python ? target.libraries->open(target.python->binary) : nullptr;
  const auto stated =
      image.settings.arch.empty() && program ? program->linkage.machine : image.settings.arch;
  if (program && !program->linkage.machine.empty() && program->linkage.machine != stated) {
    fail_unreadable(fmt::format("the image is for {}, and its {} for {}", stated,
                                target.python->binary, program->linkage.machine));
  }
  const auto arches = stated.empty() ? Strings{"x86_64", "aarch64"} : Strings{stated};
  // Either kind of system may have the other's library too.
  const bool is_for_musl = program && contains(program->linkage.interpreter, "ld-musl");
  auto found = is_for_musl ? std::nullopt : find_glibc(*target.libraries, arches);
  if (!found) {
    found = find_musl(*image.files, arches);
  }
  if (!found) {
    throw Error(
        Error::Kind::unreadable,
        fmt::format("{} has no C library for {}, so no Python can run in it",
                    target.image->reference, listed(arches, "or")),
        image.digest.empty() ? "dir: takes the folder that holds an image's /usr and /etc." : "");
  }
  target.arch = {found->arch, Origin::image};
  target.libc = {found->libc, Origin::image};
}

std::string compat_driver_in(const FileSystem& files) {
  for (const auto& folder : Knowledge::images()["compat_folders"].texts()) {
    for (const auto& name : files.list(folder)) {
      if (const auto version = Version::parse(cut(name, "libcuda.so.").second);
          version && version->release.size() > 1) {
        return std::string(cut(name, "libcuda.so.").second);
      }
    }
  }
  return {};
}

}  // namespace

Environment target_in(const Image& image, const std::string& reference,
                      const std::optional<std::string>& python, const Knowledge& rules) {
  const auto variable = [&](const std::string& name) { return image.variable(name); };
  Environment target{.loader = loader_settings(variable, *image.files),
                     .libraries = std::make_shared<ImageStore>(image.files, rules),
                     .disk = image.files};
  target.image = {.reference = reference,
                  .digest = image.digest,
                  .python = python.value_or(""),
                  .has_variables = image.has_variables,
                  .has_entry_point = image.settings.has_entry_point,
                  .has_uv = !program_in(image, "uv").empty(),
                  .cuda_requirement = is_on(variable("NVIDIA_DISABLE_REQUIRE"))
                                          ? ""
                                          : variable("NVIDIA_REQUIRE_CUDA"),
                  .compat_driver = compat_driver_in(*image.files),
                  .is_offline_copy = image.is_offline_copy};
  if (python) {
    target.python = Fact<Python>::found(find_python_in(image, *python), Origin::image);
  }
  add_libc(target, image);
  return target;
}

void use_compat_driver(Environment& target, const Knowledge& rules) {
  if (!target.image || target.image->compat_driver.empty() || !target.driver_cuda()) {
    return;
  }
  const auto met = meet_cuda_requirement(target, rules);
  if (met == CudaRequirement::by_brand || met == CudaRequirement::by_some_brands) {
    target.driver->cuda =
        std::max(target.driver->cuda, rules.cuda.driver(target.image->compat_driver).cuda);
  }
}

}  // namespace whlfit
