#include "whlfit/gather/python/patches.hpp"

#include "whlfit/base/text.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <string_view>

namespace whlfit {

namespace {

/// The place of the last `=` outside brackets, or 0.
size_t end_of_targets(PythonTokens tokens) {
  size_t end = 0;
  int depth = 0;
  for (size_t at = 1; at + 1 < tokens.size(); ++at) {
    depth += tokens[at].is("(") || tokens[at].is("[") ? 1 : 0;
    depth -= tokens[at].is(")") || tokens[at].is("]") ? 1 : 0;
    const bool compares =
        tokens[at + 1].is("=") || tokens[at - 1].is("=") || tokens[at - 1].is("!");
    end = depth <= 0 && tokens[at].is("=") && !compares ? at : end;
  }
  return end;
}

bool steers_imports(PythonTokens from_name, bool is_target) {
  constexpr auto k_changes =
      std::to_array<std::string_view>({"insert", "append", "extend", "update", "setdefault"});
  return has(std::array{"path", "meta_path", "modules"}, from_name[0].text) &&
         (is_target || (from_name.size() > 2 && has(k_changes, from_name[2].text)));
}

}  // namespace

Patches patches_in(std::span<const PythonStatement> statements) {
  Patches patches;
  std::set<std::string_view> modules;
  for (const auto& statement : statements) {
    const PythonTokens tokens = statement.tokens;
    if (tokens[0].is("import")) {
      std::ranges::for_each(tokens, [&](const PythonToken& one) { modules.insert(one.text); });
      continue;
    }
    const size_t targets = end_of_targets(tokens);
    for (size_t at = 0; at + 2 < tokens.size(); ++at) {
      if (tokens[at].is("setattr") && at + 4 < tokens.size() &&
          modules.contains(tokens[at + 2].text)) {
        const auto& name = tokens[at + 4];
        patches.attributes.emplace(name.kind == PythonToken::Kind::text ? name.text : "*");
      }
      if (!tokens[at + 1].is(".")) {
        continue;
      }
      if (at < targets && modules.contains(tokens[at].text)) {
        patches.attributes.emplace(tokens[at + 2].text);
      }
      patches.steers_imports = patches.steers_imports || tokens[at + 2].is("addsitedir") ||
                               (tokens[at].text.ends_with("sys") &&
                                steers_imports(tokens.subspan(at + 2), at < targets));
    }
  }
  return patches;
}

}  // namespace whlfit
