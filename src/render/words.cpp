#include "whlfit/render/words.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/render/actions.hpp"
#include "whlfit/render/causes/wording.hpp"
#include "whlfit/render/dockerfile_lines.hpp"
#include "whlfit/render/evidence_lines.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace whlfit {
namespace {

Words words_for_cause(const Finding& finding, const Backdrop& backdrop) {
  for (const auto family :
       {wheel_words, loading_words, importing_words, torch_words, gpu_words, supply_words,
        install_words, project_words, image_words, windows_words, rocm_words}) {
    if (auto words = family({finding, backdrop.target, backdrop.rules})) {
      return std::move(*words);
    }
  }
  throw std::logic_error("a cause has no words");
}

std::string lead_for_subject(const Problem& problem) {
  if (problem.subject() == Subject::python) {
    return "Python itself will not start: ";
  }
  if (problem.subject() == Subject::torch_import) {
    return problem.is_brought_by_wheel() ? "with it installed, torch will not import: "
                                         : "torch itself will not import: ";
  }
  return problem.is_brought_by_wheel() ? "with it installed, " : "";
}

std::string lead_for_parts(const Problem& problem) {
  InParts all;
  for (const auto& evidence : problem.evidence()) {
    if (const auto* parts = std::get_if<InParts>(&evidence)) {
      append(all.names, parts->names);
      all.are_modules = all.are_modules || parts->are_modules;
    }
  }
  return all.names.empty() ? ""
                           : listed(all.names, "and", 3) +
                                 (all.are_modules ? " will not import: " : " will not load: ");
}

std::string lead_for_place(const Finding& finding) {
  switch (finding.place) {
    case Finding::Place::nearest_miss:
      return finding.weight.severity == Severity::note ? "the closest wheel that could be listed: "
                                                       : "the closest wheel: ";
    case Finding::Place::comes_next:
      return "after that: ";
    case Finding::Place::direct:
      break;
  }
  return "";
}

/// It says only where to look next.
bool is_last_resort(const Action& action) {
  const auto* ask = std::get_if<AskUser>(&action);
  return ask != nullptr && ask->to == AskUser::To::run_doctor_last;
}

std::vector<QuotedFix> all_fixes(const Finding& finding, const std::vector<QuotedFix>& advice,
                                 const Backdrop& backdrop) {
  std::vector<QuotedFix> fixes;
  for (const auto& action : finding.fixes) {
    if (!is_last_resort(action)) {
      add_unique(fixes, words_for(action, backdrop));
    }
  }
  if (finding.no_wheel_fits && !fixes.empty()) {
    fixes[0].description = "No listed wheel fits. " + fixes[0].description;
  }
  if (finding.problem.is_brought_by_wheel()) {
    if (finding.weight.severity != Severity::note) {
      fixes.push_back({"Do not install it beside this torch."});
    }
    return fixes;
  }
  // Nobody should change torch for the sake of a part.
  if (finding.problem.is<OtherCudaMajor>() && finding.problem.is_about_parts()) {
    return fixes;
  }
  for (const auto& fix : advice) {
    add_unique(fixes, as_dockerfile_lines(fix, backdrop));
  }
  if (const auto last = std::ranges::find_if(finding.fixes, is_last_resort);
      last != finding.fixes.end()) {
    fixes.push_back(words_for(*last, backdrop));
  }
  return fixes;
}

}  // namespace

Words words_for(const Finding& finding, const Backdrop& backdrop) {
  const auto& problem = finding.problem;
  const auto cause = words_for_cause(finding, backdrop);
  Words words{lead_for_place(finding) + lead_for_subject(problem) + lead_for_parts(problem) +
              cause.message};
  if (finding.place == Finding::Place::nearest_miss) {
    words.evidence.push_back(tidy_file_name(finding.url));
  }
  for (const auto& lines : {cause.evidence, evidence_lines(problem, backdrop)}) {
    for (const auto& line : lines) {
      add_unique(words.evidence, replace_all(line, k_described_site, "site-packages"));
    }
  }
  words.fixes = all_fixes(finding, cause.fixes, backdrop);
  return words;
}

}  // namespace whlfit
