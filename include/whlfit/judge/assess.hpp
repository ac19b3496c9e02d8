// The one judge. Every command's verdict comes from here.
//
// It lays the wheels over the environment, judges `import torch` there, and then each wheel's
// import. A problem that the environment has only with some wheel stands with that wheel. A problem
// of torch's is inherited by all that is built on it.
//
// It reads no file, starts no process and makes no sentence. Where it lacks a fact, it says so in a
// problem, and asks for the fact in `wanted`. The caller may read that and ask again.

#pragma once

#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/judge/overlay.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>

namespace whlfit {

/// Remembers what does not depend on the wheels, so that thousands can be judged against one
/// environment. Its answers depend on nothing but its arguments. It must stay on one thread at a
/// time.
class Judge {
 public:
  /// `target` needs no Python or libraries, but without them no binary can be judged.
  Judge(Environment target, const Knowledge& rules);

  /// Several wheels of one package are alternatives, and are not installed together. A wheel whose
  /// facts make no sense gets a problem of its own, and costs the others nothing.
  Assessment assess(const Wheels& wheels) const;
  /// For one wheel, where the environment's own problems are of no interest.
  WheelAssessment assess(const WheelFacts& wheel) const;

  /// The same, less what it inherits from torch, for ranking thousands of wheels whose binaries are
  /// unknown. Needs a Python.
  WheelAssessment assess_name(const WheelFacts& wheel) const;

  const Environment& target() const { return m_target; }
  const Knowledge& rules() const { return m_rules; }
  const Pins& pins() const;
  /// The target, for making small copies of.
  const Environment& without_packages() const;
  /// These two need a Python, and `startup` its libraries too.
  const TagSet& tags() const;
  const Startup& startup() const;

 private:
  struct Outlook;

  const Problems& own_problems() const;
  Outlook outlook_with(const Wheels& installed) const;
  void add_harm_to_dependents(const Outlook& outlook, const WheelFacts& wheel,
                              WheelAssessment& result) const;
  WheelAssessment assess_in(const Outlook& outlook, const WheelFacts& wheel) const;

  Environment m_target;
  const Knowledge& m_rules;
  mutable std::optional<TagSet> m_tags;
  mutable std::optional<Pins> m_pins;
  mutable std::optional<Environment> m_without_packages;
  mutable std::optional<Startup> m_startup;
  mutable std::optional<Problems> m_own_problems;
};

/// `Assessment::from_torch`, as torch itself has it.
Problem as_torchs_own(const Problem& from_torch);

inline Assessment assess(const Wheels& wheels, const Environment& target, const Knowledge& rules) {
  return Judge(target, rules).assess(wheels);
}

}  // namespace whlfit
