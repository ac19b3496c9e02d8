#include "whlfit/solve/torch_choice.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/judge/checks/torch_health.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/rules/torch.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/resolver.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

bool suits_machine(const Torch& torch, const Environment& target, const Knowledge& rules) {
  const Environment trial{.python = target.python,
                          .torch = {torch, Origin::suggestion},
                          .arch = target.arch,
                          .system = target.system,
                          .libc = target.libc,
                          .gpus = target.gpus,
                          .amd_gpus = target.amd_gpus,
                          .driver = target.driver};
  return verdict_of(judge_torch_build(trial, rules), Purpose::choose) == Verdict::fits;
}

namespace {

/// Those for the maker of the target's GPUs, newest first.
std::vector<Torch> gpu_torches(const Environment& target, const Knowledge& rules) {
  std::vector<Torch> torches;
  const auto consider = [&](const Torch& torch) {
    if (torch.accelerator != Accelerator::cpu) {
      torches.push_back(torch);
    }
  };
  for (const auto& build : rules.history(target.system).builds() | std::views::reverse) {
    const auto* release = rules.torch.release(build.version);
    if (!build.from_pypi || release == nullptr) {
      continue;
    }
    // A paste seldom names its AMD GPU's target, so no build can be chosen for it.
    if (target.has_amd_gpu() && !target.pasted) {
      const bool has_builds = target.is_linux() && *target.arch == "x86_64";
      for (const auto& rocm : release->rocm | std::views::reverse |
                                  std::views::take(has_builds ? release->rocm.size() : 0)) {
        auto version = build.version;
        version.local = "rocm" + rocm.str();
        consider(describe_torch(version, target.platform(), rules));
      }
      continue;
    }
    const auto plain = describe_torch(build.version, target.platform(), rules);
    consider(plain);
    for (const auto& cuda : release->cuda | std::views::reverse) {
      if (cuda != plain.cuda) {
        consider(describe_cuda_torch(build.version, cuda, target.platform(), rules));
      }
    }
  }
  return torches;
}

}  // namespace

std::vector<Torch> suitable_torches(const Environment& target, const Knowledge& rules) {
  auto torches = gpu_torches(target, rules);
  std::erase_if(torches, [&](const Torch& torch) { return !suits_machine(torch, target, rules); });
  return torches;
}

std::vector<Torch> other_suitable_torches(const Environment& target, const Knowledge& rules) {
  const auto& current = *target.torch;
  const auto is_same_release = [&](const Torch& torch) {
    return torch.version.base() == current.version.base();
  };
  auto torches = suitable_torches(target, rules);
  std::erase_if(torches, [&](const Torch& torch) {
    return is_same_release(torch) && torch.cuda == current.cuda && torch.rocm() == current.rocm() &&
           torch.abi == current.abi;
  });
  std::ranges::stable_sort(torches, {}, [&](const Torch& torch) {
    // The toolkit and the other packages are of the present CUDA major.
    const bool changes_cuda = current.cuda && torch.cuda && (*current.cuda)[0] != (*torch.cuda)[0];
    return std::tuple{release_distance(torch.version, current.version), !is_same_release(torch),
                      changes_cuda};
  });
  return torches;
}

bool allows_build(const Specifier& asked, const TorchBuild& torch) {
  auto labelled = torch.version;
  labelled.local = labelled.local.empty() ? torch.channel() : labelled.local;
  return asked.allows(torch.version) || (asked.pinned() && asked.allows(labelled));
}

std::vector<Torch> torches_within(const Specifier& asked, std::string channel,
                                  const Environment& target, const Knowledge& rules) {
  const auto pinned = asked.pinned();
  channel = pinned && !pinned->local.empty() ? pinned->local : channel;
  const auto in_channel = [&](Version version) {
    version.local = channel;
    return describe_torch(version, target.platform(), rules);
  };
  std::vector<Torch> allowed;
  for (const auto& build : rules.history().builds() | std::views::reverse) {
    const auto* release = rules.torch.release(build.version);
    if (const auto torch = in_channel(build.version);
        build.from_pypi && release != nullptr && allows_build(asked, torch) &&
        (!torch.cuda || channel.empty() || has(release->cuda, *torch.cuda) ||
         has(release->other_cuda, *torch.cuda)) &&
        (!torch.rocm() || release->rocm.empty() || has(release->rocm, torch.rocm()))) {
      allowed.push_back(torch);
    }
  }
  auto torches = channel.empty() ? suitable_torches(target, rules) : allowed;
  std::erase_if(torches, [&](const Torch& torch) {
    return !allows_build(asked, torch) || !suits_machine(torch, target, rules);
  });
  // What is wrong with a ROCm build says more to an AMD card than what is wrong with PyPI's.
  if (torches.empty() && channel.empty() && target.has_only_amd_gpus()) {
    auto for_amd = gpu_torches(target, rules);
    std::erase_if(for_amd, [&](const Torch& torch) { return !allows_build(asked, torch); });
    if (!for_amd.empty()) {
      return {for_amd[0]};
    }
  }
  if (torches.empty() && (pinned || !allowed.empty())) {
    torches.push_back(pinned ? in_channel(*pinned) : allowed[0]);
  }
  return torches;
}

std::vector<Demand> torch_pins_in(const std::vector<Requirement>& lines, const Knowledge& rules) {
  std::vector<Demand> demands;
  for (const auto& line : lines) {
    const auto& table = rules.package(line.name).torch_for;
    const auto pinned = line.specifier.pinned();
    if (const auto row = pinned ? table.find(pinned->without_local()) : table.end();
        row != table.end()) {
      demands.push_back({line.name + " " + pinned->str(), row->second});
    }
  }
  return demands;
}

Resolution find_torch_wheel(Supply& supply, const Judge& judge) {
  const auto& target = judge.target();
  const auto& torch = *target.torch;
  const auto& rules = judge.rules();
  const Requirement wanted{.name = std::string(k_torch),
                           .specifier = Specifier::parse("==" + torch.version.str()).value()};
  const auto& listing = supply.list(wanted.name, target, Scope::all);
  const bool is_default = is_default_build(torch, target.platform(), rules);
  auto wheels = wheels_in(listing.files, wanted.name);
  const size_t listed = wheels.size();
  std::erase_if(wheels, [&](const ListedWheel& wheel) {
    const auto& label = wheel.name.version.local;
    // Elsewhere than on PyPI, a build without a label may be any.
    const bool is_build = label.empty() ? is_default || !wheel.file->from_default_index
                                        : label == torch.channel() || label == torch.version.local;
    return wheel.version != torch.version.without_local() || !is_build ||
           !wheel.name.variant.empty() || judge.tags().fit(wheel.name).mismatch;
  });
  Resolution result{wanted.str()};
  Problems problems;
  if (wheels.empty()) {
    for (const auto& outage : listing.outages) {
      problems.emplace_back(SourceUnavailable{outage}, Certainty::open);
    }
    if (problems.empty()) {
      problems.emplace_back(
          NoWheel{listed == 0 ? NoWheel::Reason::none_listed : NoWheel::Reason::none_fits, wanted,
                  listed, listing.sources},
          Certainty::certain);
    }
  } else {
    const auto& best = *std::ranges::max_element(wheels, {}, [&](const ListedWheel& wheel) {
      return std::tuple{
          wheel.file->precedence, wheel.name.version.local.empty() == torch.version.local.empty(),
          !wheel.file->yanked, -static_cast<long>(judge.tags().fit(wheel.name).priority),
          wheel.name.build};
    });
    auto candidate = make_candidate(*best.file, best.name, rules);
    try {
      supply.read_metadata(candidate);
      problems = about_publication(candidate);
      const Served served{torch.gpu_code, torch.cuda ? (*torch.cuda)[0] : 0};
      const WheelDetails details{.serves = served,
                                 .basis = candidate.facts.metadata ? Basis::metadata : Basis::name,
                                 .uses_gpu = torch.cuda.has_value()};
      result.chosen = {std::move(candidate), supply.mirrored(best.file->url), details};
    } catch (const Error& error) {
      problems = {problem_for(error)};
    }
  }
  result.findings = weigh_all(problems, Purpose::choose);
  return result;
}

ResolveReport resolve_torch(const Specifier& asked, const std::string& channel, Supply& supply,
                            const Judge& judge) {
  const auto& rules = judge.rules();
  const auto& given = judge.target();
  const bool is_named = given.torch.origin() == Origin::option && allows_build(asked, *given.torch);
  const Requirement wanted{.name = std::string(k_torch), .specifier = asked};
  std::optional<ResolveReport> first;
  for (const auto& torch :
       is_named ? std::vector{*given.torch} : torches_within(asked, channel, given, rules)) {
    const Judge with_it(with_described_torch(judge.without_packages(), torch,
                                             is_named ? Origin::option : Origin::suggestion, rules),
                        rules);
    ResolveReport report{with_it.target(),
                         weigh_all(judge_torch_build(with_it.target(), rules), Purpose::choose)};
    auto& result = report.results.emplace_back(verdict_of(report.findings) == Verdict::incompatible
                                                   ? Resolution()
                                                   : find_torch_wheel(supply, with_it));
    result.requirement = wanted.str();
    if (result.chosen) {
      // A better build may lie on a source that is down.
      for (const auto& finding : first ? first->results[0].findings : Findings()) {
        append(report.findings,
               finding.problem.is<SourceUnavailable>()
                   ? weigh_all({finding.problem.with(Certainty::possible)}, Purpose::choose)
                   : Findings());
      }
      return report;
    }
    if (!first) {
      first = std::move(report);
    }
  }
  return first.value_or(ResolveReport{
      given,
      {},
      {{wanted.str(), weigh_all({{NoWheel{NoWheel::Reason::none_fits, wanted}, Certainty::certain}},
                                Purpose::choose)}}});
}

}  // namespace whlfit
