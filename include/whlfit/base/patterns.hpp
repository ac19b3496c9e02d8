// Matching a name against a list from the rules.

#pragma once

namespace whlfit {

inline bool starts_with_any(std::string_view text, const Strings& prefixes) {
  // The first letter settles most, without a call to compare the rest.
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) {
    return prefix.empty() || (text.starts_with(prefix[0]) && text.starts_with(prefix));
  });
}

/// The patterns are shell-style.
inline bool matches_any(const std::string& text, const Strings& patterns) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return glob_match(pattern, text); });
}

/// In any case.
inline bool mentions_any(std::string_view text, const Strings& phrases) {
  return std::ranges::any_of(phrases, [plain = lower(text)](const std::string& phrase) {
    return contains(plain, lower(phrase));
  });
}

}  // namespace whlfit
