#include "whlfit/app/project/set_judge.hpp"

#include "whlfit/app/reading_on.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/gather/project/lock_files.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/gather/wheel/sdist.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/label.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using From = LockedPackage::From;

constexpr size_t k_wheels_at_once = 8;

std::optional<WheelName> name_of_wheel(const ListedFile& file) {
  return WheelName::parse(tidy_file_name(file.url));
}

bool is_allowed(const ListedFile& file, const std::string& package,
                const RequirementsFile& requirements) {
  const auto hashes = requirements.hashes_for(package);
  return package.empty() || hashes.empty() || file.sha256.empty() || has(hashes, file.sha256);
}

/// Native wheels are laid over the environment by the judge, which then finds what they replace.
void note_packages(Environment& target, const PackageSet& set, const std::vector<Judged>& judged) {
  for (size_t index = 0; index < set.size(); ++index) {
    const auto& package = set[index];
    if (package.from == From::installed || package.name == k_torch || !package.version) {
      continue;
    }
    const auto old = std::ranges::find(target.packages, package.name, &Distribution::name);
    if (old == target.packages.end()) {
      target.packages.push_back({package.name, package.version->str()});
    } else if (judged[index].wheel && judged[index].wheel->file().platform != "any") {
      old->is_being_replaced = true;
    } else {
      *old = {package.name, package.version->str()};
    }
  }
}

/// The resolver has dealt with these, overrides and all.
bool is_about_versions(const Problem& problem) {
  const auto* pin = problem.as<PinBroken>();
  return (pin != nullptr && !pin->user_version) || problem.is<VersionConflict>() ||
         problem.is<PinMovesTorch>();
}

}  // namespace

Problem about_build(const LockedPackage& package, bool may_have_wheel) {
  const auto& build = package.build;
  const bool is_quick = build.kind == BuildKind::python || package.from == From::folder;
  return {BuiltFromSource{package.from, build.kind, build.imports_torch, may_have_wheel},
          is_quick && !build.imports_torch ? Certainty::remark : Certainty::possible};
}

void SetJudge::complete(PackageSet& set) const {
  const auto tags = m_job.target.tags();
  auto& network = m_job.services.network(m_job.target);
  for (auto& package : set) {
    const bool is_forbidden = !package.sources.url.empty() &&
                              m_job.requirements.installers_formats.forbids_wheels(package.name);
    std::erase_if(package.wheels, [&](const ListedFile& file) {
      return is_forbidden || !is_allowed(file, package.name, m_job.requirements);
    });
    keep_fitting(package.wheels, tags);
  }
  parallel_for(set.size(), k_wheels_at_once, [&](size_t index) {
    auto& package = set[index];
    if (!package.is_built()) {
      return;
    }
    if (package.build.kind == BuildKind::unknown && package.from <= From::url &&
        package.subdirectory.empty()) {
      package.build = read_sdist(network, package.sources);
      // A program that has named it without stopping has read its requirements.
      package.build.requires_dist = package.build.requires_dist.value_or(Strings());
    }
    const auto& known = m_job.rules.package(package.name);
    if (known.needs_nvcc) {
      package.build = {BuildKind::python, false, package.build.requires_dist};
    } else if (known.needs_cuda) {
      package.build.kind = BuildKind::cuda;
    } else if (package.build.kind == BuildKind::cuda && !package.build.imports_torch &&
               !m_job.rules.is_bound_to_torch(package.name)) {
      package.build.kind = BuildKind::native;
    }
  });
}

JudgedSet SetJudge::judge(const PackageSet& set, Environment target,
                          const std::vector<Resolution>& chosen) {
  const auto& rules = m_job.rules;
  auto& network = m_job.services.network(m_job.target);
  JudgedSet result;
  auto& all = result.packages;
  std::vector<const Choice*> choices(set.size());
  std::vector<WheelReader*> readers(set.size());
  for (size_t index = 0; index < set.size(); ++index) {
    const auto& package = set[index];
    auto& one = all.emplace_back(package.name);
    for (const auto& resolution : chosen) {
      choices[index] = resolution.chosen.value().candidate.file().name == package.name
                           ? &*resolution.chosen
                           : choices[index];
    }
    if (package.wheels.empty()) {
      const bool has_none =
          package.sources.url.empty() && !m_job.requirements.hashes_for(package.name).empty();
      if (package.is_built() &&
          (has_none || !is_allowed(package.sources, package.name, m_job.requirements))) {
        one.problems.emplace_back(HashNotAllowed{}, Certainty::certain);
      }
      continue;
    }
    one.wheel =
        choices[index] != nullptr
            ? choices[index]->candidate
            : make_candidate(package.wheels[0], name_of_wheel(package.wheels[0]).value(), rules);
    // The history answers for torch and the libraries that it brings.
    if (choices[index] == nullptr && one.wheel->file().platform != "any" &&
        package.name != k_torch && !rules.cuda.is_package(package.name)) {
      readers[index] = &m_readers
                            .try_emplace(package.wheels[0].url, network, package.wheels[0], rules,
                                         m_job.target.system)
                            .first->second;
    }
  }
  note_packages(target, set, all);
  const Judge judge(std::move(target), rules);

  // What stays installed must work with the set's NumPy.
  const auto* new_numpy = find_package(set, k_numpy);
  const auto numpy = new_numpy != nullptr ? new_numpy->version : judge.target().version_of(k_numpy);
  std::vector<std::optional<WheelFacts>> installed(set.size());
  parallel_for(set.size(), k_wheels_at_once, [&](size_t index) {
    const auto& name = set[index].name;
    try {
      if (readers[index] != nullptr) {
        readers[index]->read(first_depth(*readers[index], m_job.services.settings));
      } else if (const auto* package = judge.target().package(name);
                 set[index].from == From::installed && package != nullptr && name != k_torch &&
                 !rules.cuda.is_package(name)) {
        installed[index] = read_installed(*package, numpy, judge.target(), rules);
      }
    } catch (const Error& error) {
      all[index].problems = {problem_for(error)};
      readers[index] = nullptr;
    }
  });

  std::vector<Readable> wheels;
  std::vector<size_t> places;
  for (size_t index = 0; index < set.size(); ++index) {
    auto& one = all[index];
    if (readers[index] != nullptr) {
      wheels.push_back(readable(*readers[index], judge));
    } else if (installed[index]) {
      wheels.push_back(readable(*installed[index], *judge.target().package(one.name), judge));
    } else if (choices[index] != nullptr && one.name != k_torch) {
      wheels.push_back(without_reading_on(&choices[index]->candidate.facts));
    } else if (one.wheel && one.name != k_torch && one.problems.empty() &&
               !rules.package(one.name).name.empty()) {
      one.problems = judge.assess_name(one.wheel->facts).problems;
      std::erase_if(one.problems, [](const Problem& problem) { return problem.is<NotRead>(); });
    }
    places.resize(wheels.size(), index);
  }
  auto assessment = assess_reading_on(wheels, judge);
  for (size_t at = 0; at < places.size(); ++at) {
    auto& one = all[places[at]];
    one.problems = std::move(assessment.wheels[at].problems);
    one.details = std::move(assessment.wheels[at].details);
    std::erase_if(one.problems, is_about_versions);
  }
  result.environment = std::move(assessment.environment);
  return result;
}

}  // namespace whlfit
