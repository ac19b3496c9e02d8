#include "whlfit/judge/verdict.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

namespace whlfit {

namespace {

constexpr Weight k_note{Severity::note, Verdict::fits};
constexpr Weight k_warning{Severity::warning, Verdict::risky};
constexpr Weight k_open{Severity::warning, Verdict::unknown};
constexpr Weight k_error{Severity::error, Verdict::incompatible};
constexpr Weight k_breakdown{Severity::error, Verdict::none};

Weight usual_weight(const Problem& problem) {
  constexpr std::array k_breakdowns{Code::usage, Code::input_unreadable, Code::system_error,
                                    Code::wheel_corrupt};
  switch (problem.certainty()) {
    case Certainty::observed:
    case Certainty::certain:
    case Certainty::claimed:
      return has(k_breakdowns, problem.code()) ? k_breakdown : k_error;
    case Certainty::possible:
      return k_warning;
    case Certainty::open:
      return k_open;
    case Certainty::harmless:
    case Certainty::remark:
      break;
  }
  return k_note;
}

/// Nothing where choosing makes no difference.
std::optional<Weight> weight_in_choosing(const Problem& problem) {
  // The answer goes to an installer, which would then do this harm to what is there.
  const bool spoils_numpy = problem.is<TorchNeedsNumpy1>() && problem.is_brought_by_wheel();
  if (problem.is<PinReplacesTorch>() || problem.is<PinMovesTorch>() ||
      problem.is<VersionConflict>() || problem.is<BreaksInstalled>() || problem.is<FailsBeside>() ||
      spoils_numpy) {
    return k_error;
  }
  const auto* triton = problem.as<TritonForOtherTorch>();
  if (problem.is<VariantWheel>() || problem.is<EmptyWheel>() ||
      (triton != nullptr && triton->is_too_new && !triton->is_asked_for)) {
    return k_error;
  }
  // The installer will bring those, and `install` then judges them all together.
  const auto* awaits = problem.as<AwaitsDependency>();
  if ((awaits != nullptr && awaits->is_judged_again) ||
      (problem.is<PinBroken>() && problem.certainty() != Certainty::certain)) {
    return k_note;
  }
  // A name that says which torch it is for is ground enough to recommend a wheel that is out of
  // reach. That is only a note where no read was allowed, and a warning where one was tried.
  if (const auto* unread = problem.as<NotRead>();
      unread != nullptr && (unread->name_vouches || unread->is_left_to_download) &&
      !unread->is_cut_off()) {
    return unread->why.gap == Gap::not_asked || unread->why.gap == Gap::offline ? k_note
                                                                                : k_warning;
  }
  if (const auto* torch = problem.as<TorchNotOnRecord>(); torch != nullptr && torch->name_vouches) {
    return k_warning;
  }
  return std::nullopt;
}

}  // namespace

Weight weigh(const Problem& problem, Purpose purpose) {
  const auto usual = usual_weight(problem);
  // A torch that loads with other CUDA packages than its own is the environment's affair.
  if (problem.subject() == Subject::torch_packages && purpose != Purpose::examine &&
      !problem.is_brought_by_wheel()) {
    return k_note;
  }
  switch (purpose) {
    case Purpose::check:
      return usual;
    case Purpose::check_strictly:
      return problem.certainty() == Certainty::harmless ? k_warning : usual;
    case Purpose::choose:
      return weight_in_choosing(problem).value_or(usual);
    // A listed file that is damaged is bad news about its source, and not unreadable input.
    case Purpose::name_obstacle:
      return usual == k_breakdown ? k_warning : k_error;
    // Such a torch imports, and so does what is built on it. But it is broken as it stands.
    case Purpose::examine:
      return problem.is<TorchNeedsNumpy1>() ? k_error : usual;
    // Only what the paste shows is its error.
    case Purpose::explain:
      return problem.is_failure() && problem.certainty() != Certainty::observed ? k_warning : usual;
    case Purpose::mention:
      break;
  }
  return k_note;
}

void put_in_order(Findings& findings) {
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    const bool inherited = finding.problem.is<BuiltOnFailingTorch>();
    return std::tuple{finding.weight.severity, finding.weight.verdict != Verdict::unknown,
                      inherited, finding.problem.code()};
  });
}

Findings weigh_all(const Problems& problems, Purpose purpose) {
  Findings findings;
  for (const auto& problem : merged(problems)) {
    findings.push_back({problem, weigh(problem, purpose)});
  }
  put_in_order(findings);
  return findings;
}

Verdict verdict_of(const Problems& problems, Purpose purpose) {
  auto worst = Verdict::fits;
  for (const auto& problem : problems) {
    worst = std::max(worst, weigh(problem, purpose).verdict);
  }
  return worst;
}

const Problem* first_error(const Problems& problems, Purpose purpose) {
  const auto found = std::ranges::find_if(problems, [&](const Problem& problem) {
    return weigh(problem, purpose).severity == Severity::error;
  });
  return found == problems.end() ? nullptr : &*found;
}

}  // namespace whlfit
