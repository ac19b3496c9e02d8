#include "whlfit/app/install/proof.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/probe/probe.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <string>
#include <vector>

namespace whlfit {
namespace {

Strings import_command(const Choice& choice, const Distribution& package, const Environment& target,
                       const Knowledge& rules) {
  Strings command{target.python->executable, "-c", std::string(embedded("probes/import_check.py"))};
  if (target.torch) {
    command.emplace_back(k_torch);
  }
  for (const auto& module : choice.candidate.facts.top_level) {
    if (!has(rules.stray_modules, module)) {
      command.push_back(module);
    }
  }
  for (const auto& library : choice.details.libraries) {
    if (library.required && library.standalone) {
      command.push_back(normal_path(join_path(package.site, installed_path(library.path))));
    }
  }
  return command;
}

}  // namespace

Problem step_failed(InstallStepFailed::Step step, const Outcome& outcome,
                    const std::string& package) {
  constexpr size_t k_lines_shown = 6;
  std::vector<Evidence> evidence;
  const auto lines = split(trim(outcome.err), '\n');
  for (const auto line :
       lines | std::views::drop(std::max(lines.size(), k_lines_shown) - k_lines_shown)) {
    if (!trim(line).empty()) {
      evidence.emplace_back(Named{Named::As::text, std::string(trim(line).substr(0, 600))});
    }
  }
  return {InstallStepFailed{step, outcome.ending(), package}, Certainty::observed, evidence};
}

Problems prove(const std::vector<const Choice*>& choices, Environment target,
               const Knowledge& rules) {
  target.packages = find_distributions(target.python->paths);
  Problems problems;
  Strings names;
  for (const auto* choice : choices) {
    const auto& name = names.emplace_back(choice->candidate.file().name);
    const auto* package = target.package(name);
    if (package == nullptr) {
      return {{InstalledElsewhere{name}, Certainty::observed}};
    }
    // The judge has passed it, so such a library lacks nothing but the driver.
    const auto awaits_driver = [](const LibraryResult& library) {
      return library.required && library.loads == false;
    };
    if (std::ranges::any_of(choice->details.libraries, awaits_driver)) {
      problems.emplace_back(ImportNotProved{name}, Certainty::remark);
    } else if (const auto outcome =
                   run(import_command(*choice, *package, target, rules), time_limit(300));
               !outcome.ok()) {
      return {step_failed(InstallStepFailed::Step::importing, outcome, name)};
    }
  }
  if (target.gpus && target.gpus.origin() == Origin::this_machine) {
    ProbeResults smoke{.devices = {{0, target.gpus->front()}}};
    probe_python(smoke, target, rules, names);
    append(problems, smoke.problems);
  }
  return problems;
}

}  // namespace whlfit
