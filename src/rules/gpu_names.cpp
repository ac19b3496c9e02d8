#include "whlfit/rules/gpu_names.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

Regex pattern_for_names(Strings names) {
  std::ranges::stable_sort(names, std::greater(), &std::string::size);
  for (auto& name : names) {
    name = R"(\Q)" +
           replace_all(replace_all(replace_all(name, R"(\E)", R"(\E\\E\Q)"), "#", R"(\E\d\Q)"), " ",
                       R"(\E[ _-]?\Q)") +
           R"(\E)";
  }
  return Regex(R"((?i)(?<![a-z0-9])()" + join(names, "|") + R"()(ti)?(?![a-z0-9]))");
}

int capability_at(const JsonView& json) {
  if (json.number() > 999) {
    json.fail("must be a compute capability such as 90");
  }
  return static_cast<int>(json.number());
}

GpuKind GpuKind::read(const JsonView& row) {
  row.allow_only(
      {"capability", "names", "one_of", "arch", "usual_page_size", "well_known", "source"});
  GpuKind kind{row["names"].texts(), capability_at(row["capability"]), row["one_of"].texts(),
               row["arch"].text()};
  if (kind.capability < 10 && kind.one_of.empty()) {
    row.fail("needs a capability such as 90");
  }
  std::erase(kind.names, "");
  kind.well_known = row["well_known"].texts();
  if (row["usual_page_size"].present()) {
    kind.usual_page_size = row["usual_page_size"].number();
  }
  return kind;
}

std::vector<NamedGpu> gpus_in(std::string_view text, const std::vector<GpuKind>& kinds) {
  std::vector<std::pair<Match, const GpuKind*>> matches;
  for (const auto& kind : kinds) {
    for (auto& match : kind.names.empty() ? std::vector<Match>()
                                          : pattern_for_names(kind.names).search_all(text)) {
      matches.emplace_back(std::move(match), &kind);
    }
  }
  std::ranges::stable_sort(matches, [](const auto& a, const auto& b) {
    return std::tie(a.first.begin, b.first.end) < std::tie(b.first.begin, a.first.end);
  });
  std::vector<NamedGpu> found;
  size_t taken_to = 0;
  for (const auto& [match, kind] : matches) {
    if (match.begin >= taken_to) {
      found.push_back(
          {{std::string(text.substr(match.begin, match.end - match.begin)), kind->capability},
           kind});
      taken_to = match.end;
    }
  }
  return found;
}

NamedGpu parse_gpu(const std::string& text, const std::vector<GpuKind>& kinds) {
  if (const auto number =
          Regex(R"((?i)^(sm_?|compute_)?(?<major>[1-9]\d?)\.?(?<minor>\d)[af]?$)").search(text)) {
    return {{"", std::stoi((*number)["major"] + (*number)["minor"])}};
  }
  const bool bare_model = !text.empty() && is_digit(text[0]);
  const auto named = gpus_in(bare_model ? "RTX " + text : text, kinds);
  auto definite = named;
  std::erase_if(definite, [](const NamedGpu& one) { return one.gpu.capability == 0; });
  if (definite.size() == 1) {
    return {{text, definite[0].gpu.capability}, definite[0].kind};
  }
  if (definite.empty() && !named.empty()) {
    fail_usage(fmt::format("'{}' could be {}", text, listed(named[0].kind->one_of, "or")),
               "Give its full name, or its compute capability, such as sm_90.");
  }
  fail_usage(fmt::format("'{}' is not a GPU that whlfit knows", text),
             "Give its compute capability, such as sm_90. `nvidia-smi --query-gpu=compute_cap "
             "--format=csv` prints it. For AMD's, give its target, such as gfx942.");
}

}  // namespace whlfit
