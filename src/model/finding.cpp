#include "whlfit/model/finding.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace whlfit {

Verdict verdict_of(const Findings& findings) {
  auto worst = Verdict::fits;
  for (const auto& finding : findings) {
    worst = std::max(worst, finding.weight.verdict);
  }
  return worst;
}

std::string_view name_of(Severity severity) {
  return std::array{"error", "warning", "note"}.at(static_cast<size_t>(severity));
}

std::string_view name_of(Verdict verdict) {
  return std::array{"fits", "risky", "unknown", "incompatible", ""}.at(
      static_cast<size_t>(verdict));
}

}  // namespace whlfit
