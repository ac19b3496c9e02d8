#include "whlfit/judge/loading/failing_parts.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/importance.hpp"
#include "whlfit/judge/loading/load_failures.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/judge/loading/trials.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_causes = 4;

struct PartGroup {
  const Trial* speaker = nullptr;  ///< The one that lacks least.
  InParts parts;
  bool is_doubtful = false;
};

std::string cause_key(const Trial& trial) {
  if (trial.flaw) {
    return std::string(name_of(trial.flaw->code()));
  }
  if (!trial.missing_libraries.empty() && !trial.result.libraries.empty()) {
    // libavutil.so.58 and libavutil.so.59 are one thing to install.
    return std::string(library_stem(trial.result.libraries[0].name));
  }
  return trial.result.versions.empty() ? "" : trial.result.versions[0].provider->name();
}

std::vector<PartGroup> groups_of(const std::vector<Trial>& trials,
                                 const std::vector<Importance>& weights) {
  std::map<std::tuple<bool, std::string>, PartGroup> by_cause;
  for (size_t index = 0; index < trials.size(); ++index) {
    const auto& trial = trials[index];
    const bool is_doubtful = weights[index] == Importance::doubtful;
    if (!is_doubtful && weights[index] != Importance::part) {
      continue;
    }
    auto& group = by_cause[{!is_doubtful, cause_key(trial)}];
    if (group.speaker == nullptr ||
        trial.result.libraries.size() < group.speaker->result.libraries.size()) {
      group.speaker = &trial;
    }
    group.is_doubtful = is_doubtful;
    group.parts.are_modules = group.parts.are_modules || trial.binary->python_module;
    add_unique(group.parts.names, name_as_part(*trial.binary));
  }
  std::vector<PartGroup> groups;
  groups.reserve(by_cause.size());
  for (auto& [cause, group] : by_cause) {
    groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, std::greater(), [](const PartGroup& group) {
    return std::tuple{group.is_doubtful, group.parts.are_modules, group.parts.names.size()};
  });
  return groups;
}

Problem cause_of(const Trial& trial, const Process& process, const ImportScene& scene) {
  if (trial.flaw) {
    return *trial.flaw;
  }
  const auto needs = torch_needs({trial.binary}, scene.facts, scene.rules);
  if (!needs.empty() && !scene.target.torch) {
    return {NoTorch{true}, Certainty::certain};
  }
  const auto problems = explain_failures(trial.result, process, needs, scene.target, scene.rules);
  return std::ranges::min(problems, {}, [](const Problem& problem) {
    return std::tuple{!problem.is_failure(), problem.code()};
  });
}

}  // namespace

std::string name_as_part(const Binary& binary) {
  const auto name = binary.python_module ? module_name(installed_path(binary.path)) : "";
  return name.empty() ? std::string(base_name(binary.path)) : name;
}

Problems describe_failing_parts(const std::vector<Trial>& trials,
                                const std::vector<Importance>& weights, const Process& process,
                                const ImportScene& scene) {
  Problems problems;
  Strings others;
  for (const auto& [speaker, parts, is_doubtful] : groups_of(trials, weights)) {
    if (problems.size() == k_most_causes) {
      append(others, parts.names);
    } else if (const auto cause = cause_of(*speaker, process, scene); is_doubtful) {
      problems.push_back(
          cause.with(std::max(cause.certainty(), Certainty::possible)).with({parts}));
    } else {
      problems.push_back(cause.with(Certainty::remark).with_only({parts}));
    }
  }
  // NVIDIA's wheels come with every torch, and have parts for hardware that few people own.
  const bool came_with_torch =
      scene.facts.is_installed() && scene.rules.cuda.is_package(scene.facts.name());
  for (size_t index = 0; index < trials.size() && !came_with_torch; ++index) {
    if (weights[index] == Importance::plug_in) {
      others.push_back(name_as_part(*trials[index].binary));
    }
  }
  if (!others.empty()) {
    problems.emplace_back(OptionalLibrariesFail{others}, Certainty::remark);
  }
  return problems;
}

}  // namespace whlfit
