// A finding is a problem as a report holds it: weighed for one purpose, with what would mend it.

#pragma once

#include "whlfit/model/action.hpp"
#include "whlfit/model/problem.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

enum class Severity : uint8_t { error, warning, note };

/// Worst last. `none` is for input that could not be read.
enum class Verdict : uint8_t { fits, risky, unknown, incompatible, none };

struct Weight {
  Severity severity = Severity::note;
  Verdict verdict = Verdict::fits;

  bool operator==(const Weight&) const = default;
};

struct Finding {
  /// How it stands to what the report is about.
  enum class Place : uint8_t {
    direct,
    nearest_miss,  ///< It is about the listed wheel at `url`, which came nearest to fitting.
    comes_next,    ///< It waits behind the error in a paste.
  };

  Problem problem;
  Weight weight;
  Actions fixes;
  Place place = Place::direct;
  std::string url;
  bool no_wheel_fits = false;  ///< Its fixes are second best, since no listed wheel would mend it.
};

using Findings = std::vector<Finding>;

/// The worst of theirs.
Verdict verdict_of(const Findings& findings);

std::string_view name_of(Severity severity);
/// Empty for `none`.
std::string_view name_of(Verdict verdict);

}  // namespace whlfit
