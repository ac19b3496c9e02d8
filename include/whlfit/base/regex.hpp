// Regular expressions, through PCRE2.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace whlfit {

/// What a Regex found. Its views point into the text that was searched.
struct Match {
  size_t begin = 0;
  size_t end = 0;
  std::map<std::string, std::string_view, std::less<>> groups;  ///< The named ones that took part.

  /// Empty for a group that did not take part.
  std::string operator[](std::string_view name) const {
    const auto group = groups.find(name);
    return group == groups.end() ? "" : std::string(group->second);
  }
};

/// A PCRE2 pattern over bytes, in which `^` and `$` match at each line. Several groups may share a
/// name.
///
/// The work is capped, so no input can make a search hang. A line on which the cap is reached is
/// skipped and counted in `lines_skipped`, and the other lines are still searched.
class Regex {
 public:
  /// `heavy` compiles to machine code, which pays off after some thousands of searches.
  enum class Use : uint8_t { light, heavy };
  static Use use_for(std::string_view text) {
    return text.size() > 20'000 ? Use::heavy : Use::light;
  }

  /// Throws an unreadable Error for a wrong pattern.
  explicit Regex(std::string_view pattern, Use use = Use::light);

  /// How often this thread's patterns have skipped a line. Where it grew during some work, "no
  /// match" means "none in the lines that could be searched".
  static size_t lines_skipped();

  std::optional<Match> search(std::string_view text, size_t from = 0) const;
  std::vector<Match> search_all(std::string_view text, size_t most = 1000) const;
  /// `replacement` may refer to groups as `$1`.
  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<pcre2_real_code_8> m_code;
};

}  // namespace whlfit
