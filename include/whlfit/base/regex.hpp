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

/// A PCRE2 pattern over bytes. The work for one search is capped, so no input can make it hang.
/// Several groups may share a name.
class Regex {
 public:
  /// `hot` compiles to machine code, which pays off after some thousands of searches.
  explicit Regex(std::string_view pattern, bool hot = false);

  std::optional<Match> search(std::string_view text, size_t from = 0) const;
  std::vector<Match> search_all(std::string_view text, size_t most = 1000) const;
  /// `replacement` may refer to groups as `$1`.
  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<pcre2_real_code_8> m_code;
};

}  // namespace whlfit
