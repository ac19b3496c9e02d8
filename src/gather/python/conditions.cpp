#include "whlfit/gather/python/conditions.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/statements.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_longest_condition = 100;
struct KnownValue {
  std::string_view name;
  std::string_view on_linux;
  std::string_view on_windows;
};

constexpr auto k_values =
    std::to_array<KnownValue>({{"sys.platform", "linux", "win32"},
                               {"os.name", "posix", "nt"},
                               {"platform.system()", "Linux", "Windows"},
                               {"platform.system().lower()", "linux", "windows"},
                               {"__name__", "a module", "a module"}});

/// At each `word` that is outside brackets.
std::vector<PythonTokens> operands_of(PythonTokens tokens, std::string_view word) {
  std::vector<PythonTokens> operands;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    depth += tokens[at].is("(") || tokens[at].is("[") ? 1 : 0;
    depth -= tokens[at].is(")") || tokens[at].is("]") ? 1 : 0;
    if (depth == 0 && tokens[at].is(word)) {
      operands.push_back(tokens.subspan(start, at - start));
      start = at + 1;
    }
  }
  operands.push_back(tokens.subspan(start));
  return operands;
}

/// SWIG's wrappers ask whether they are in a package, and import their module either way.
bool is_swigs_test(std::span<const PythonTokens> choices) {
  const auto reads = [](PythonTokens tokens, const std::vector<std::string_view>& words) {
    return std::ranges::equal(tokens, words, {}, &PythonToken::text);
  };
  return choices.size() > 1 && reads(choices[choices.size() - 2], {"__package__"}) &&
         reads(choices.back(), {".", "in", "__name__"});
}

std::optional<bool> comparison_holds(PythonTokens tokens, System system) {
  std::string code;
  Strings texts;
  for (const auto& token : tokens) {
    if (token.kind == PythonToken::Kind::text) {
      texts.emplace_back(token.text);
    } else {
      code += token.text;
    }
  }
  // NumPy and others set a name such as __NUMPY_SETUP__ only while they are being built.
  if (code.ends_with("TYPE_CHECKING") || code == "False" ||
      (code.starts_with("__") && code.ends_with("_SETUP__"))) {
    return false;
  }
  for (const auto& [name, on_linux, on_windows] : k_values) {
    const auto value = system == System::windows ? on_windows : on_linux;
    if (!code.starts_with(name) || texts.empty() ||
        (name == "__name__" && texts[0] != "__main__")) {
      continue;
    }
    auto test = std::string_view(code).substr(name.size());
    test = test.substr(0, test.find_last_not_of("()[]{},") + 1);
    if (test == "==" || test == "in") {
      return has(texts, value);
    }
    if (test == "!=" || test == "notin") {
      return !has(texts, value);
    }
    if (test == ".startswith") {
      return std::ranges::any_of(texts, [&](const auto& text) { return value.starts_with(text); });
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<bool> holds_on_import(PythonTokens condition, System system) {
  if (condition.empty() || condition.size() > k_longest_condition) {
    return std::nullopt;
  }
  for (const bool is_or : {true, false}) {
    const auto operands = operands_of(condition, is_or ? "or" : "and");
    if (is_or && is_swigs_test(operands)) {
      return true;
    }
    if (operands.size() > 1) {
      std::vector<std::optional<bool>> answers(operands.size());
      std::ranges::transform(operands, answers.begin(), [&](PythonTokens operand) {
        return holds_on_import(operand, system);
      });
      if (has(answers, is_or)) {
        return is_or;
      }
      return has(answers, std::nullopt) ? std::nullopt : std::optional(!is_or);
    }
  }
  if (condition[0].is("not")) {
    const auto inner = holds_on_import(condition.subspan(1), system);
    return inner ? std::optional(!*inner) : std::nullopt;
  }
  if (condition[0].is("(") && condition.back().is(")")) {
    return holds_on_import(condition.subspan(1, condition.size() - 2), system);
  }
  return comparison_holds(condition, system);
}

}  // namespace whlfit
