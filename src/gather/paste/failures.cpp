#include "whlfit/gather/paste/failures.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/cut_symbol.hpp"
#include "whlfit/gather/paste/matching.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

/// Puts each group of the match in place of its {name}.
std::string filled(std::string text, const Match& match, std::string (*spell)(std::string_view)) {
  for (const auto& [name, value] : match.groups) {
    text = replace_all(text, "{" + name + "}", spell(value));
  }
  return text;
}

KnownError words_of(const Hit& hit) {
  const auto on_one_line = [](std::string_view value) { return join(words(value), " "); };
  auto known = hit.signature->words;
  known.message = filled(known.message, hit.match, on_one_line);
  for (auto& fix : known.fixes) {
    fix = {filled(fix.description, hit.match, on_one_line),
           filled(fix.command, hit.match, shell_quote)};
  }
  return known;
}

/// A group such as `is803` gives the number of an error that the paste has only in words.
std::optional<uint64_t> number_in(const Match& match) {
  for (const auto& [group, text] : match.groups) {
    if (group.starts_with("is")) {
      return to_number(group.substr(2));
    }
  }
  return to_number(match["number"] + match["level"]);
}

}  // namespace

ReportedFailure failure_of(const Hit& hit, const std::string& text, const Knowledge& rules) {
  const auto& match = hit.match;
  ReportedFailure failure{.kind = hit.signature->kind,
                          .words = words_of(hit),
                          .package = hit.signature->package,
                          .file = match["file"],
                          .library = match["library"],
                          .version = match["version"],
                          .number = number_in(match),
                          .wheel = WheelName::parse(tidy_file_name(match["wheel"]))};
  if (failure.kind == ReportedFailure::Kind::symbol) {
    auto token = match["symbol"];
    token.erase(token.find_last_not_of('.') + 1);
    failure.symbols = recover_symbol(token, std::string_view(text).substr(match.end), rules);
    const auto& name = failure.symbols[0];
    const auto pasted = join(words(std::string_view(text).substr(match.begin, 4000)), "");
    failure.completed = name.starts_with(token) && !contains(pasted, name);
  }
  return failure;
}

}  // namespace whlfit
