#include "whlfit/model/report.hpp"

#include <algorithm>

namespace whlfit {

Verdict verdict_of(const CheckReport& report) {
  auto worst = verdict_of(report.findings);
  for (const auto& wheel : report.wheels) {
    worst = std::max(worst, verdict_of(wheel.findings));
  }
  return worst;
}

Verdict verdict_of(const ResolveReport& report) {
  auto worst = verdict_of(report.findings);
  for (const auto& result : report.results) {
    worst = std::max(worst, verdict_of(result.findings));
  }
  return worst;
}

Strings not_checked(const ResolveReport& report) {
  Strings facts;
  if (report.target.gpus.empty()) {
    facts.emplace_back("gpu");
  }
  for (const auto& result : report.results) {
    if (result.chosen) {
      for (const auto& fact : result.chosen->not_checked) {
        add_unique(facts, fact);
      }
    }
  }
  return facts;
}

}  // namespace whlfit
