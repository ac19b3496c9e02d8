#include "whlfit/gather/target/torch.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

namespace whlfit {

namespace {

std::string assigned(const std::string& source, const std::string& name) {
  const auto match = Regex("^" + name + R"(\b[^=\n]*=\s*['"](?<value>[^'"]+))").search(source);
  return match ? (*match)["value"] : "";
}

/// In the order in which torch looks.
Strings libraries_of_nvidia_wheels(const Strings& paths, const Torch& torch) {
  Strings libraries;
  for (const auto& site : paths) {
    for (const auto& component : list_folder(site + "/nvidia")) {
      // CUDA 13 put all components in one folder, of which each major has its own.
      if (component.starts_with("cu") &&
          to_number(component.substr(2)).value_or((*torch.cuda)[0]) != (*torch.cuda)[0]) {
        continue;
      }
      const auto folder = fmt::format("{}/nvidia/{}/lib", site, component);
      for (const auto& name : list_folder(folder)) {
        if (is_digit(name.back())) {
          libraries.push_back(join_path(folder, name));
        }
      }
    }
  }
  return libraries;
}

/// Which libraries torch opens by hand, and when, changes by release; its own source says.
void read_preloads(Torch& torch, const Strings& paths) {
  const auto file = MappedFile::open(torch.folder + "/__init__.py");
  if (!file || !torch.cuda) {
    return;
  }
  const auto source = file->bytes();
  const auto after_success = cut(cut(source, "/proc/self/maps").second, "except OSError").first;
  const bool preloads_all = contains(after_success, "_preload_cuda_deps()");
  Strings stems;
  for (const auto& match : Regex(R"(['"](?<stem>lib[\w-]+\.so\.)\*)", true).search_all(source)) {
    add_unique(stems, match["stem"]);
  }
  const auto libraries = libraries_of_nvidia_wheels(paths, torch);
  for (const auto& stem : stems) {
    const auto found = std::ranges::find_if(libraries, [&](const std::string& library) {
      return base_name(library).starts_with(stem);
    });
    if (found == libraries.end()) {
      continue;
    }
    const auto& path = *found;
    torch.rescue_preloads.push_back(path);
    if (preloads_all || contains(after_success, stem)) {
      torch.preloads.push_back(path);
    }
  }
}

std::string ngc_container(const Version& version) {
  const auto match = Regex(R"(nv(?<year>\d\d)\.(?<month>\d+))").search(version.local);
  return match ? fmt::format("{}.{:0>2}", (*match)["year"], (*match)["month"]) : "";
}

}  // namespace

std::optional<Torch> find_torch(const Environment& target) {
  const auto& paths = target.python.value().paths;
  const auto site = std::ranges::find_if(
      paths, [](const std::string& path) { return is_file(path + "/torch/version.py"); });
  if (site == paths.end()) {
    return std::nullopt;
  }
  Torch torch{.folder = *site + "/torch"};
  const auto source = read_file(torch.folder + "/version.py");
  auto version = Version::parse(assigned(source, "__version__"));
  if (!version) {
    version = target.version_of("torch");
  }
  if (!version) {
    fail_unreadable(torch.folder + "/version.py does not give torch's version");
  }
  torch.version = *version;
  torch.cuda = Version::parse(assigned(source, "cuda"));
  if (torch.cuda) {
    torch.accelerator = "cuda";
  } else if (!assigned(source, "hip").empty()) {
    torch.accelerator = "rocm";
  }
  if (contains(torch.version.local, "nv")) {
    torch.ngc = ngc_container(torch.version);
  }
  read_torch_libraries(torch, *target.libraries);
  read_preloads(torch, paths);
  return torch;
}

void read_torch_libraries(Torch& torch, LibraryStore& libraries) {
  const auto library = [&](const char* name) {
    return libraries.open(fmt::format("{}/lib/{}.so", torch.folder, name));
  };
  if (const auto c10 = library("libc10")) {
    // Its own functions tell for certain. A wheel's are not kept by name, so there its imports must
    // do.
    std::vector<Import> own;
    for (const auto& name : c10->exports_starting_with("_ZN3c10")) {
      own.push_back({name});
    }
    torch.cxx11_abi = cxx11_abi_of(own.empty() ? c10->imports() : own);
  }
  if (!torch.accelerator.empty()) {
    return;
  }
  torch.accelerator = library("libc10_hip") ? "rocm" : library("libc10_xpu") ? "xpu" : "cpu";
  if (const auto c10_cuda = library("libc10_cuda")) {
    torch.accelerator = "cuda";
    for (const auto& name : c10_cuda->linkage.needed) {
      if (name.starts_with("libcudart")) {
        torch.cuda = Version::parse(cut(cut(name, ".so.").second, ".").first);
      }
    }
  }
}

void read_torch_gpu_code(Torch& torch) {
  for (const char* name : {"libtorch_cuda.so", "libtorch_cuda_cu.so"}) {
    try {
      FileSource file(fmt::format("{}/lib/{}", torch.folder, name));
      torch.gpu_code.add(read_gpu_code(file));
    } catch (const Error&) {
      continue;  // Most builds have only the first, and a damaged one is the loader model's to
                 // report.
    }
  }
}

}  // namespace whlfit
