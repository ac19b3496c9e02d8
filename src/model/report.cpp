#include "whlfit/model/report.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/pep/requirement.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

namespace whlfit {

Requirement Choice::as_requirement() const {
  return {.name = candidate.file().name,
          .extras = extras,
          .url = with_sha256(url, candidate.listed.sha256)};
}

std::vector<Verdict> verdicts_in(const CheckReport& report) {
  std::vector<Verdict> verdicts{verdict_of(report.findings)};
  for (const auto& wheel : report.wheels) {
    verdicts.push_back(wheel.is_ignored ? Verdict::fits : verdict_of(wheel.findings));
  }
  return verdicts;
}

std::vector<Verdict> verdicts_in(const ResolveReport& report) {
  std::vector<Verdict> verdicts{verdict_of(report.findings)};
  for (const auto& result : report.results) {
    verdicts.push_back(verdict_of(result.findings));
  }
  return verdicts;
}

Verdict verdict_of(const CheckReport& report) {
  return std::ranges::max(verdicts_in(report));
}

Verdict verdict_of(const ResolveReport& report) {
  return std::ranges::max(verdicts_in(report));
}

std::vector<Unchecked> not_checked(const ResolveReport& report) {
  std::vector<Unchecked> all;
  if (!report.target.has_any_gpu()) {
    all.push_back(Unchecked::gpu);
  }
  for (const auto& result : report.results) {
    for (const auto check :
         result.chosen ? result.chosen->details.not_checked : std::vector<Unchecked>()) {
      add_unique(all, check);
    }
  }
  return all;
}

std::string_view name_of(IndexAction action) {
  return std::array{"list", "matrix", "update", "export"}.at(static_cast<size_t>(action));
}

}  // namespace whlfit
