// Looks for the names of libraries in a package's Python code, which may load them by hand.

#pragma once

#include "whlfit/model/wheel_facts.hpp"

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace whlfit {

class MentionSearch {
 public:
  /// `libraries` are paths or bare names.
  explicit MentionSearch(const std::set<std::string>& libraries);

  void search(std::string_view python_source);

  /// Call it only once every file has been searched: until then "not named" is not known.
  void record_in(WheelFacts& facts) const;

 private:
  std::map<std::string, Mention> m_found;
};

}  // namespace whlfit
