// Knowledge of torch's releases, CUDA and Linux distributions, from rules/.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/pep/specifier.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct TorchRelease {
  Version minor;
  Specifier python;
  std::vector<Version> cuda;
  Version glibc;
};

struct TorchRules {
  /// What follows from a torch's version, CUDA and processor.
  struct Traits {
    bool cxx11_abi = false;
    std::optional<Version> glibc;
    Strings gpu_code;
  };
  struct Variant {
    Specifier torch;
    Specifier cuda;
    std::string arch;
    std::string label;
    std::optional<bool> cxx11_abi;
    std::optional<Version> glibc;
    Strings gpu_code;
  };

  std::string date;
  std::string index;
  std::vector<TorchRelease> releases;
  std::vector<Variant> variants;
  Version aarch64_cuda_from;
  Version numpy2_from;

  const TorchRelease* release(const Version& version) const;
  Traits traits(const Version& version, const std::optional<Version>& cuda,
                const std::string& arch) const;
};

struct Toolkit {
  Version cuda;
  uint64_t driver = 0;
  int ptx = 0;
  uint64_t gcc = 0;  ///< 0 where unknown.
  std::vector<int> adds;
};

struct CudaLibrary {
  std::string name;
  std::string package;
  std::map<uint64_t, Strings> sonames;
  Strings symbols;
  bool with_torch = false;
  Strings needs;

  /// The CUDA majors that have a library of this file name; none where the name does not tell.
  std::vector<uint64_t> majors(std::string_view file_name) const;
};

struct CudaRules {
  struct DriverError {
    int number = 0;
    std::string name;
    Code code = Code::probe_failed;
    std::string meaning;
    Fix fix;
  };

  std::vector<Toolkit> toolkits;
  Version zstd_from;
  std::vector<int> own_code_only;
  Strings driver_libraries;
  std::vector<CudaLibrary> libraries;
  std::vector<DriverError> errors;

  /// The newest known toolkit that is not newer than `cuda`; null before the first.
  const Toolkit* toolkit(const Version& cuda) const;
  Driver driver(const std::string& version) const;
  /// The lowest driver branch that knows this CUDA; 0 where unknown.
  uint64_t driver_for(const Version& cuda) const;
  const CudaLibrary* library(std::string_view file_name) const;
  bool is_driver_library(const std::string& file_name) const;
  /// A Driver API result in words, with its fix. `during` is what was being done.
  Finding explain_error(int number, std::string_view during) const;
};

struct LinuxDistribution {
  std::string name;
  std::string pattern;
  Version glibc;
  Version glibcxx;
  Version cxxabi;
};

struct SystemRules {
  std::vector<LinuxDistribution> distributions;
  std::map<std::string, Version, std::less<>> named_glibc_versions;
  Version exec_stack_refused_from;
  Strings glibc_libraries;
  std::map<std::string, Strings, std::less<>> base_libraries;
  std::map<std::string, std::string, std::less<>> apt_packages;

  /// The glibc release that first had a version such as "GLIBC_2.32".
  std::optional<Version> glibc_release(std::string_view version_name) const;
  /// The newest distribution whose glibc is not newer than this, or else the oldest.
  const LinuxDistribution& typical(const Version& glibc) const;
  /// Whether that distribution's libstdc++ has a version such as "GLIBCXX_3.4.29".
  bool typically_has(const Version& glibc, std::string_view version_name) const;
};

/// How many minor releases lie between two versions of torch.
uint64_t release_distance(const Version& a, const Version& b);

const TorchRules& torch_rules();
const CudaRules& cuda_rules();
const SystemRules& system_rules();

}  // namespace whlfit
