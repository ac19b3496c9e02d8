// A failure that a paste shows, as the loader, the driver or an installer stated it.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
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

/// An error that a signature in the rules explains in its own words.
struct KnownError {
  Code code = Code::usage;
  std::string message;
  std::vector<QuotedFix> fixes;
  bool offers_wheel = false;  ///< Whether a prebuilt wheel cures it.

  bool operator==(const KnownError&) const = default;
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
    gpu_limit,     ///< `package`.
    wheel_tag,     ///< `wheel`.
    no_nvcc,
  };

  Kind kind = Kind::known;
  KnownError words;

  std::string package;  ///< Empty where the error does not tell.
  std::string file;     ///< The library that was being loaded.
  std::string library;
  std::string version;
  Strings symbols;         ///< More than one where the paste has only the start of a name.
  bool completed = false;  ///< The symbol was cut short, and the history supplied the rest.
  std::optional<uint64_t> number;
  std::optional<WheelName> wheel;
};

}  // namespace whlfit
