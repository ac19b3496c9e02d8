#include "whlfit/app/doctor_imports.hpp"

#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/real_imports.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/reading.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/judge/checks/reported.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

using Kind = ImportStep::Kind;
using Failures = std::vector<ImportFailure>;

constexpr int k_seconds = 120;
constexpr int k_most_crashes = 3;
constexpr size_t k_most_errors = 3;

PackageImports imports_of(const Examined& examined, const Knowledge& rules) {
  const auto& package = *examined.package;
  const auto& details = examined.assessment.details;
  PackageImports imports{package.name};
  auto& steps = imports.steps;
  // NVIDIA's packages hold no code to import, and load with torch.
  if (rules.cuda.is_package(package.name) &&
      std::ranges::none_of(details.libraries, &LibraryResult::is_module)) {
    return imports;
  }
  if (details.builds_on_torch && details.links_torch) {
    steps.push_back({.module = std::string(k_torch)});
  }
  auto mains = editable_main_modules(package, rules);
  for (const auto& step :
       main_modules(package.name, recorded_files(package), package.site, rules)) {
    add_unique(mains, step.module);
  }
  for (const auto& name : mains) {
    steps.push_back({.module = name});
  }
  for (const auto& library : details.libraries) {
    if (!library.required || library.after_torch) {
      continue;
    }
    if (const auto part =
            library.is_module ? part_at(library.path, package.site, rules) : std::nullopt) {
      steps.push_back(*part);
    }
  }
  return imports;
}

/// A part that crashes must not hide those after it.
Failures import_package(PackageImports imports, const Python& python) {
  const TemporaryFolder folder;
  const ImportRun run{python, folder.path(),
                      [](const Strings& command, const Variables& variables) {
                        return Child(command, variables).wait(time_limit(k_seconds));
                      }};
  Failures failures;
  auto& steps = imports.steps;
  for (int crashes = 0; crashes < k_most_crashes && !steps.empty(); ++crashes) {
    const size_t before = failures.size();
    import_together({&imports, 1}, run, failures);
    if (failures.size() == before || failures.back().ending.empty() ||
        failures.back().step.kind != Kind::part) {
      break;
    }
    const auto first = std::ranges::find(steps, Kind::part, &ImportStep::kind);
    const auto crashed =
        std::ranges::find(first, steps.end(), failures.back().step.path, &ImportStep::path);
    steps.erase(first, crashed + 1);
  }
  return failures;
}

std::string last_line_of(const ImportFailure& failure) {
  return failure.ending + std::string(split(trim(failure.error), '\n').back());
}

/// What `explain` makes of the traceback.
Problems causes_of(const ImportFailure& failure, const Environment& target,
                   const Knowledge& rules) {
  const auto reading = read_paste(failure.error, target, {}, rules);
  auto problems = reading.package.reported.empty()
                      ? Problems()
                      : judge_reported(reading.package, reading.target, rules);
  std::erase_if(problems,
                [](const Problem& problem) { return problem.certainty() != Certainty::observed; });
  return problems;
}

/// The files said that a module would not link, or could not tell, and it was imported.
void withdraw_doubts(WheelAssessment& assessment, const PackageImports& imports) {
  auto& libraries = assessment.details.libraries;
  const auto is_settled = [&](const LibraryResult& library) {
    return !library.required || library.loads == true ||
           std::ranges::any_of(imports.steps, [&](const ImportStep& step) {
             return step.path.ends_with("/" + library.path);
           });
  };
  if (!std::ranges::all_of(libraries, is_settled)) {
    return;
  }
  bool was_doubted = false;
  for (auto& library : libraries) {
    if (library.required && library.loads != true) {
      library = {.path = library.path, .loads = true};
      was_doubted = true;
    }
  }
  std::erase_if(assessment.problems, [&](const Problem& problem) {
    return was_doubted && !problem.is_about_parts() && problem.certainty() != Certainty::remark &&
           has(std::array{Code::library_missing, Code::symbol_missing, Code::unverified},
               problem.code());
  });
}

void settle(Examined& examined, const PackageImports& imports, Failures failures,
            const Environment& target, const Knowledge& rules) {
  auto& problems = examined.assessment.problems;
  if (failures.empty()) {
    withdraw_doubts(examined.assessment, imports);
    return;
  }
  const auto lacks_gpu = [&](const ImportFailure& one) { return wants_gpu(one, target, rules); };
  if (const auto one = std::ranges::find_if(failures, lacks_gpu); one != failures.end()) {
    problems.emplace_back(ImportNotProved{one->step.subject()}, Certainty::remark,
                          last_lines(one->error, 1));
    std::erase_if(failures, lacks_gpu);
  }
  const auto parts = std::ranges::count(imports.steps, Kind::part, &ImportStep::kind);
  const bool is_fatal = std::ssize(failures) >= parts ||
                        std::ranges::any_of(failures, [](const ImportFailure& failure) {
                          return failure.step.kind != Kind::part;
                        });
  const auto certainty = is_fatal ? Certainty::observed : Certainty::possible;
  const bool was_foreseen = has_failure(problems);
  for (size_t shown = 0; !failures.empty() && shown < k_most_errors; ++shown) {
    const auto first = failures[0];
    ImportRaised raised{.ending = first.ending};
    std::erase_if(failures, [&](const ImportFailure& failure) {
      const bool is_alike = last_line_of(failure) == last_line_of(first);
      if (is_alike) {
        raised.modules.push_back(failure.step.subject());
      }
      return is_alike;
    });
    problems.emplace_back(std::move(raised), certainty,
                          last_lines(first.error, was_foreseen ? 1 : 3));
    for (const auto& cause : was_foreseen ? Problems() : causes_of(first, target, rules)) {
      if (!has_code(problems, cause.code())) {
        problems.push_back(cause.with(certainty));
      }
    }
  }
}

}  // namespace

void try_real_imports(std::vector<Examined>& packages, const Environment& target,
                      const Knowledge& rules) {
  std::vector<PackageImports> imports(packages.size());
  std::vector<Failures> failures(packages.size());
  parallel_for(packages.size(), worker_count(), [&](size_t index) {
    imports[index] = imports_of(packages[index], rules);
    failures[index] = import_package(imports[index], *target.python);
  });
  for (size_t index = 0; index < packages.size(); ++index) {
    settle(packages[index], imports[index], std::move(failures[index]), target, rules);
  }
}

}  // namespace whlfit
