// A failure that a paste shows, as the loader, the driver or an installer stated it.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// Advice whose words stand in the rules.
struct QuotedFix {
  std::string description;
  std::string command;

  bool operator==(const QuotedFix&) const = default;
};

/// A fix as a signature gives it. docs/rules.md describes the steps.
struct KnownFix {
  enum class Step : uint8_t {
    none,
    wheel,
    build,
    toolkit,
    compiler,
    cuda_torch,
    other_torch,
    rocm_torch,
    torchs_triton,
    torchs_libraries,
    nvidia_wheels_first,
    go_without
  };

  QuotedFix words;
  Step step = Step::none;
  Strings install;
  Strings remove;
  Strings options;       ///< For the installer.
  Strings variables;     ///< For a build.
  std::string argument;  ///< Of the step.

  bool operator==(const KnownFix&) const = default;
};

/// An error that a signature in the rules explains in its own words.
struct KnownError {
  Code code = Code::usage;
  std::string message;
  std::vector<KnownFix> fixes;
  bool offers_wheel = false;  ///< Whether a prebuilt wheel cures it.
  std::string package;        ///< Empty where the paste does not tell.
  bool compiles_at_first_use = false;

  bool operator==(const KnownError&) const = default;
};

/// The package that a paste is about, and what was being done with it.
struct PastedPackage {
  std::string name;  ///< Empty where the paste does not tell.
  std::optional<Version> version;
  bool is_guess = false;  ///< The name is only a module's, so a package of it may be a stranger's.
  bool is_installed = true;
  bool is_from_folder = false;  ///< It was being built from a checkout, which may be a fork.
  bool builds_on_torch = false;
  bool is_outside_python = false;  ///< What failed is another kind of program.
  std::string failed_wheel;        ///< The name of the file that it was installed from.
};

struct ReportedFailure {
  enum class Kind : uint8_t {
    known,         ///< Nothing is to be added to `words`.
    symbol,        ///< `symbols` and `version`.
    version,       ///< `version`, and the `library` that lacks it.
    library,       ///< `library`.
    exec_stack,    ///< `file`.
    driver_error,  ///< `number`, a Driver API result.
    driver_level,  ///< `number`, the newest CUDA that the driver knows.
    gpu_limit,
    wheel_tag,  ///< `wheel`.
    no_nvcc,
    no_gpu_code,
  };

  Kind kind = Kind::known;
  KnownError words;

  std::string file;  ///< The library that was being loaded.
  std::string library;
  std::string version;
  Strings symbols;         ///< More than one where the paste has only the start of a name.
  bool completed = false;  ///< The symbol was cut short, and the history supplied the rest.
  std::optional<uint64_t> number;
  std::optional<WheelName> wheel;
};

}  // namespace whlfit
