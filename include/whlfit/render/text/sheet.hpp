// The parts that several text reports share.

#pragma once

#include "whlfit/model/assessment.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/render/page.hpp"
#include "whlfit/render/words.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace whlfit {

enum class Detail : uint8_t { quiet, usual, verbose };

/// A page, and what is needed to put one report on it.
struct Sheet {
  Page& page;
  Backdrop backdrop;
  Detail detail = Detail::usual;

  bool quiet() const { return detail == Detail::quiet; }
  bool verbose() const { return detail == Detail::verbose; }

  void verdict(Verdict verdict, std::string_view subject) const;
  /// A fix that several of them share is shown once. `elsewhere` is one that the caller shows.
  void findings(const Findings& findings, size_t indent,
                const std::optional<QuotedFix>& elsewhere = {}) const;
  /// Leaves out the fixes in `shown`, and adds the others to it.
  void finding(Severity severity, Code code, const Words& words, size_t indent,
               std::vector<QuotedFix>& shown) const;
  void wheel(const WheelReport& wheel, std::string_view subject,
             const std::optional<QuotedFix>& shown_elsewhere = {}) const;
  void fix(std::string_view lead, const QuotedFix& fix, size_t indent) const;
  /// Shows nothing for an empty value.
  void fact(std::string_view label, std::string_view value, size_t indent = 0) const;
  /// The target's facts, grouped by where they came from.
  void target(const std::vector<Unchecked>& not_checked) const;
  void served_gpus(const Served& served) const;
  void served_together(const ServedTogether& served) const;
  /// Only for a sample.
  void share_seen(const GpuCode& code) const;
  void devices(const ProbeResults& results) const;
};

}  // namespace whlfit
