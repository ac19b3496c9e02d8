// What rules/cuda.json knows: toolkits and their drivers, NVIDIA's libraries, and driver errors.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

struct Toolkit {
  Version cuda;
  uint64_t driver = 0;
  int ptx = 0;
  uint64_t gcc = 0;       ///< 0 where unknown.
  std::vector<int> adds;  ///< The architectures that it is the first to compile for.
};

struct CudaLibrary {
  std::string name;
  std::string package;
  std::map<uint64_t, Strings> sonames;  ///< By CUDA major. Empty where the name never changes.
  Strings symbols;                      ///< How its exports begin.
  Strings needs;
  bool with_torch = false;
  bool runtime = false;
  bool must_match_torch = false;  ///< Another copy than torch's own is known to cause failures.
  std::optional<Version> preloaded_from;  ///< The torch from which `import torch` opens it by hand.
  bool opens_parts = false;  ///< It opens libraries called NAME_* when it is first used.

  /// The CUDA majors that have a library of this file name; none where the name does not tell.
  std::vector<uint64_t> majors(std::string_view file_name) const;
  Strings all_sonames() const;
};

/// "libcudart.so.11.0" for "cudart64_110.dll". Any other name than a DLL's stays as it is.
std::string as_soname(std::string_view file_name);

struct DriverError {
  int number = 0;
  std::string name;
  Code code = Code::probe_failed;
  std::string meaning;
  QuotedFix fix;
};

/// How a toolkit and a compiler are had without root, and what a build against torch needs.
struct BuildRules {
  Version forge_from;      ///< The first CUDA that conda-forge has nvcc of.
  Strings forge_packages;  ///< With {cuda}.
  std::string older_channel;
  Strings older_packages;
  std::map<std::string, std::string> target_folders;  ///< By processor.
  Version usual_toolkit;                              ///< For a build that torch has no part in.
  uint64_t usual_gcc = 0;
  std::vector<int> architectures;  ///< To build for where no GPU is known.
  Strings helpers;
  std::vector<std::pair<Specifier, std::string>> helpers_for_torch;
  Strings variables;  ///< For a package that has none of its own.
};

struct CudaRules {
  std::vector<Toolkit> toolkits;  ///< Oldest first.
  Version zstd_from;
  std::vector<int> own_code_only;
  std::map<int, int> renamed_architectures;
  std::vector<int> usual_architectures;  ///< What nearly every build serves.
  Strings driver_libraries;              ///< Patterns.
  std::map<std::string, Strings> driver_symbols;
  Strings loaded_by;  ///< Top-level modules that find and load the libraries in NVIDIA's wheels.
  std::string package_prefix;
  std::string toolkit_package;
  uint64_t unsuffixed_from = 0;
  std::vector<CudaLibrary> libraries;
  std::vector<DriverError> errors;
  BuildRules build;

  /// Lays a file's `cuda` object over what is known so far.
  void add(const JsonView& json);

  /// The newest known toolkit that is not newer than `cuda`; null before the first.
  const Toolkit* toolkit(const Version& cuda) const;
  /// The first toolkit that compiles for an architecture; null where all known ones do.
  const Toolkit* first_toolkit_for(int capability) const;
  Driver driver(const std::string& version) const;
  /// The lowest driver branch that knows this CUDA; 0 where unknown.
  uint64_t driver_for(const Version& cuda) const;
  /// The oldest CUDA whose driver can read this image; nothing where any can.
  std::optional<Version> cuda_needed(const GpuImage& image) const;
  /// The lowest driver branch that runs such machine code; 0 where unknown. `cuda_major` may be 0.
  uint64_t oldest_driver(const GpuCode& code, uint64_t cuda_major) const;
  /// By the version of its PTX; 0 where it has none.
  uint64_t major_that_built(const GpuCode& code) const;
  bool runs_on(const GpuImage& image, int capability) const;

  /// Null for one that is not NVIDIA's. A bundled copy with a hash in its name counts.
  const CudaLibrary* library(std::string_view file_name) const;
  bool is_driver_library(const std::string& file_name) const;
  bool is_package(std::string_view name) const { return name.starts_with(package_prefix); }
  /// Also the package that holds nothing, and only requires those.
  bool brings_libraries(std::string_view name) const {
    return is_package(name) || name == toolkit_package;
  }
  /// The folder in site-packages that NVIDIA's wheels share.
  std::string folder_in(const std::string& site) const;
  /// The name of the wheel that has this library for a CUDA major.
  std::string package_of(const CudaLibrary& library, uint64_t major) const;

  /// Null for an unknown number.
  const DriverError* error(int number) const;
  /// What a failed Driver API call amounts to. "There is no GPU" leaves the question open.
  Problem failure(int number, std::string call) const;
};

/// Splits "nvidia-cublas-cu12" into its stem and 12. A name with no such suffix is its own stem.
std::pair<std::string, std::optional<uint64_t>> split_cuda_suffix(const std::string& package);

}  // namespace whlfit
