// A problem is a value: its cause, how sure it is, what it is about, and the evidence.
//
// It holds no sentence and no severity. judge/verdict.hpp weighs it, solve/fixes/ finds what would
// mend it, and render/ puts it into words. To add one, declare and list its cause in
// model/causes/; the build then fails until render/ has words for it.

#pragma once

#include "whlfit/base/error.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/image.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/model/causes/rocm.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/causes/windows.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/evidence.hpp"

#include <algorithm>
#include <any>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace whlfit {

template <typename T>
concept Cause = WheelCauses::k_has<T> || LoadingCauses::k_has<T> || ImportingCauses::k_has<T> ||
                TorchCauses::k_has<T> || GpuCauses::k_has<T> || SupplyCauses::k_has<T> ||
                InstallCauses::k_has<T> || ProjectCauses::k_has<T> || ImageCauses::k_has<T> ||
                WindowsCauses::k_has<T> || RocmCauses::k_has<T>;

enum class Certainty : uint8_t {
  observed,  ///< It has happened: a paste, the driver or an installer showed it.
  certain,   ///< It will happen.
  claimed,   ///< The name or the rules say that it will, and the binary could say otherwise.
  possible,  ///< It may happen.
  open,      ///< A fact that would decide it cannot be had.
  harmless,  ///< It is wrong, and does no harm here.
  remark,    ///< Nothing is wrong.
};

enum class Subject : uint8_t {
  own,             ///< The wheel, the requirement or the run that it stands with.
  torch_import,    ///< `import torch` fails over it.
  torch,           ///< torch does not suit the machine.
  torch_packages,  ///< The packages that torch depends on.
  driver,
  python,  ///< The interpreter of an image does not start.
};

inline bool is_of_torch(Subject subject) {
  return subject == Subject::torch_import || subject == Subject::torch ||
         subject == Subject::torch_packages;
}

class Problem {
 public:
  template <Cause T>
  Problem(T cause, Certainty certainty, std::vector<Evidence> evidence = {})
      : Problem(code_of(cause), certainty, std::move(evidence)) {
    m_cause = std::move(cause);
    m_has_same_cause = &has_same_cause<T>;
  }

  /// Null where the cause is another.
  template <Cause T>
  const T* as() const {
    return std::any_cast<T>(&m_cause);
  }
  template <Cause T>
  bool is() const {
    return as<T>() != nullptr;
  }
  /// Only causes that have an operator== are ever the same.
  bool has_cause_of(const Problem& other) const { return m_has_same_cause(*this, other); }

  Code code() const { return m_code; }
  Certainty certainty() const { return m_certainty; }
  Subject subject() const { return m_subject; }
  std::span<const Evidence> evidence() const;
  bool has(Circumstance circumstance) const;
  /// Whether it stops only some parts of a package, which its evidence names.
  bool is_about_parts() const;
  /// Whether the environment has it only once the wheel that it stands with is installed.
  bool is_brought_by_wheel() const { return m_brought_by_wheel; }
  /// Whether it has happened, will happen, or is claimed to.
  bool is_failure() const { return m_certainty <= Certainty::claimed; }

  // A problem never changes. These make another like it.
  Problem about(Subject subject) const;
  Problem with(Certainty certainty) const;
  Problem with(const std::vector<Evidence>& more) const;
  Problem with_only(std::vector<Evidence> evidence) const;
  Problem brought_by_wheel() const;

 private:
  Problem(Code code, Certainty certainty, std::vector<Evidence> evidence);

  template <typename T>
  static Code code_of(const T& cause) {
    if constexpr (requires { T::k_code; }) {
      return T::k_code;
    } else {
      return cause.code;
    }
  }

  template <typename T>
  static bool has_same_cause(const Problem& problem, const Problem& other) {
    if constexpr (std::equality_comparable<T>) {
      return other.is<T>() && *problem.as<T>() == *other.as<T>();
    } else {
      return false;
    }
  }

  // A std::variant of this many types would slow every file's compilation.
  std::any m_cause;
  bool (*m_has_same_cause)(const Problem&, const Problem&) = nullptr;
  std::shared_ptr<const std::vector<Evidence>> m_evidence;
  Code m_code;
  Certainty m_certainty;
  Subject m_subject = Subject::own;
  bool m_brought_by_wheel = false;
};

using Problems = std::vector<Problem>;

/// What an Error amounts to. One from fetching leaves the question open.
Problem problem_for(const Error& error);
/// The same for a file that the user named, for which "not found" is bad input and no outage.
Problem problem_for_input(const Error& error);

/// One problem for each cause, with the evidence of all.
Problems merged(const Problems& problems);

bool has_code(const Problems& problems, Code code);
bool has_failure(const Problems& problems);
/// Leaving out those that are only claimed.
bool has_certain_failure(const Problems& problems);
Problems about(Subject subject, const Problems& problems);

template <typename T>
bool has_cause(const Problems& problems) {
  return std::ranges::any_of(problems, &Problem::is<T>);
}

}  // namespace whlfit
