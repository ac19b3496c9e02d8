// Finds the rules' signatures in a paste. A pattern is compiled only where one of its anchors is in
// the text, and each space in it may stand for a line break that a terminal added.

#include "whlfit/gather/paste/matching.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/rules/signatures.hpp"

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_matches_per_signature = 40;

Regex compile(const std::string& pattern, Regex::Use use) {
  // Outside brackets, a space may have become a line break or been lost at one.
  std::string loose;
  bool in_class = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\') {
      loose += pattern[i++];
    } else if (pattern[i] == '[' || pattern[i] == ']') {
      in_class = pattern[i] == '[';
    }
    if (i < pattern.size()) {
      loose += pattern[i] == ' ' && !in_class &&
                       (i + 1 == pattern.size() || !contains("?+*{", pattern.substr(i + 1, 1)))
                   ? R"(\s*+)"
                   : pattern.substr(i, 1);
    }
  }
  return Regex(loose, use);
}

}  // namespace

std::vector<Hit> find_hits(const std::string& text, const std::vector<Signature>& signatures) {
  const auto squeezed = lower(join(words(text), ""));
  const auto use = Regex::use_for(text);
  std::vector<Hit> hits;
  for (const auto& signature : signatures) {
    if (std::ranges::none_of(signature.anchors, [&](const std::string& anchor) {
          return contains(squeezed, lower(join(words(anchor), "")));
        })) {
      continue;
    }
    if (!signature.context.empty() && !compile(signature.context, use).search(text)) {
      continue;
    }
    for (auto& match : compile(signature.pattern, use)
                           .search_all(text, signature.kind == ReportedFailure::Kind::known
                                                 ? 1
                                                 : k_matches_per_signature)) {
      const auto overlaps = [&](const Hit& hit) {
        return match.begin < hit.match.end && hit.match.begin < match.end;
      };
      if (std::ranges::none_of(hits, overlaps)) {
        hits.push_back({&signature, std::move(match)});
      }
    }
  }
  return hits;
}

size_t causes_in(const std::vector<Hit>& hits) {
  std::set<const Signature*> distinct;
  for (const auto& hit : hits) {
    distinct.insert(hit.signature);
  }
  size_t weight = 0;
  for (const auto* signature : distinct) {
    weight += signature->symptom ? 1 : 100;
  }
  return weight;
}

}  // namespace whlfit
