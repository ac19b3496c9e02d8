#include "whlfit/gather/paste/cut_symbol.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/symbol_table.hpp"

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

/// A shorter start is shared by too many of torch's symbols to tell anything.
constexpr size_t k_least_start = 12;
constexpr size_t k_longest_symbol = 2000;

bool is_valid_mangling(const std::string& name) {
  return demangle(name) != name;
}

/// The token, and then the token with each of the following words joined on.
Strings joinings(const std::string& token, std::string_view after) {
  Strings all{token};
  for (const auto& word : words(after.substr(0, k_longest_symbol)) | std::views::take(20)) {
    const auto end = std::ranges::find_if_not(word, [](char c) { return is_alnum(c) || c == '_'; });
    all.push_back(all.back() + std::string(word.begin(), end));
    if (end != word.end()) {
      break;
    }
  }
  return all;
}

/// The known symbol within two slips of the hand, or else the token itself.
std::string nearest_known(const std::string& token, const SymbolTable& table) {
  std::pair<size_t, std::string> nearest{3, token};
  for (const size_t length : {overload_prefix(token).size(), k_least_start}) {
    if (length < k_least_start || token.size() > 600) {
      continue;
    }
    for (const auto& name : table.starting_with(token.substr(0, length), 400)) {
      if (const size_t distance = edit_distance(name, token); distance < nearest.first) {
        nearest = {distance, name};
      }
    }
  }
  return nearest.second;
}

}  // namespace

Strings recover_symbol(const std::string& token, std::string_view after, const Knowledge& rules) {
  const auto& history = rules.history();
  if (!token.starts_with("_Z") && !rules.torch.is_symbol(token) && token.size() > 3) {
    return {token};
  }
  const auto joined = joinings(token, after);
  if (const auto known = std::ranges::find_if(
          joined, [&](const std::string& name) { return history.knows(name); });
      known != joined.end()) {
    return {*known};
  }
  if (auto completions = history.symbols().starting_with(token, 40);
      !completions.empty() && token.size() > k_least_start) {
    return completions;
  }
  if (const auto valid = std::ranges::find_if(joined, is_valid_mangling); valid != joined.end()) {
    return {*valid};
  }
  for (size_t length = std::min(joined.back().size(), k_longest_symbol); length > k_least_start;
       --length) {
    if (auto start = joined.back().substr(0, length); history.knows(start)) {
      return {start};
    }
  }
  return {nearest_known(token, history.symbols())};
}

}  // namespace whlfit
