#pragma once

#include "whlfit/model/finding.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/marker.hpp"
#include "whlfit/pep/tags.hpp"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct Python {
  Version version;
  std::string implementation = "cpython";
  std::string abi;         ///< "cp312", "cp314t".
  std::string executable;  ///< Empty for one that is only described.
  std::string binary;      ///< The ELF file that really runs.
  std::string prefix;
  std::string base_prefix;
  std::string kind;  ///< "venv", "uv", "conda" or "system".
  std::string site;  ///< Where wheels are installed.
  Strings paths;     ///< sys.path.
  bool externally_managed = false;
  std::string uv_project;  ///< The folder of the uv project that owns this environment.

  /// "3.12.4", or "3.14t" for a described free-threaded one.
  std::string str() const;
};

struct Torch {
  Version version;          ///< With its local part, such as +cu121.
  std::string accelerator;  ///< "cuda", "rocm", "xpu" or "cpu".
  std::optional<Version> cuda;
  std::optional<bool> cxx11_abi;
  std::string folder;
  bool described = false;
  std::string ngc;  ///< "25.10" inside that NVIDIA container.
  GpuCode gpu_code;
  /// Libraries from the nvidia-* wheels that `import torch` opens by their full paths: always,
  /// and only after its first attempt to load has failed.
  Strings preloads;
  Strings rescue_preloads;

  /// "2.4.0+cu121 (CUDA 12.1, old C++ ABI)"
  std::string str() const;
};

struct Gpu {
  std::string name;    ///< May be empty.
  int capability = 0;  ///< 90 for sm_90.

  /// "NVIDIA H100 (sm_90)"
  std::string str() const;
};

struct Driver {
  std::string version;          ///< "580.65.06"; empty where unknown.
  std::optional<Version> cuda;  ///< The newest CUDA that it knows.
  int error = 0;                ///< What cuInit answered, where it failed.
};

struct Distribution {
  std::string name;  ///< Normalised.
  std::string version;
  Strings requires_dist;
  std::string site;
  std::string info_folder;
  std::string installer;
};

/// The environment that a wheel is judged against.
struct Environment {
  std::optional<Python> python;
  std::optional<Torch> torch;
  std::vector<Distribution> packages;

  std::string arch;
  bool musl = false;
  std::optional<Version> libc;
  std::vector<Gpu> gpus;
  Driver driver;

  Strings library_path;  ///< LD_LIBRARY_PATH, and the other variables that steer the loader.
  Strings preload;
  bool exec_stack_allowed = false;
  bool torch_global = false;
  /// False where the machine is of another kind than this one, so its other libraries are unknown.
  bool system_known = true;
  std::shared_ptr<LibraryStore> libraries;

  /// For each fact, where it came from: "this machine", "profile", "option", or a file's name.
  std::map<std::string, std::string> origins;

  std::string origin(const std::string& fact) const {
    return origins.contains(fact) ? origins.at(fact) : "";
  }
  const Distribution* package(std::string_view name) const;
  std::optional<Version> version_of(std::string_view name) const;
  /// Where wheels land. A described Python gets a folder that exists nowhere.
  std::string site() const;
  /// Needs `python`.
  TagSet tags() const;
  MarkerEnvironment markers() const;
};

std::string_view abi_name(bool cxx11_abi);

}  // namespace whlfit
