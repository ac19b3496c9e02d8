// Environment markers such as "python_version < '3.12'", by PEP 508.

#include "whlfit/pep/marker.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <array>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr int k_most_depth = 50;
constexpr std::array<std::string_view, 12> k_variables{"extra",
                                                       "implementation_name",
                                                       "implementation_version",
                                                       "os_name",
                                                       "platform_machine",
                                                       "platform_python_implementation",
                                                       "platform_release",
                                                       "platform_system",
                                                       "platform_version",
                                                       "python_full_version",
                                                       "python_version",
                                                       "sys_platform"};

class MarkerParser {
 public:
  MarkerParser(std::string_view text, const MarkerEnvironment& environment)
      : m_whole(text), m_rest(text), m_environment(environment) {}

  bool evaluate() {
    const bool value = disjunction(0);
    if (!trim(m_rest).empty()) {
      fail();
    }
    return value;
  }

 private:
  struct Operand {
    std::string value;
    std::string variable;
  };

  [[noreturn]] void fail() const {
    fail_unreadable(fmt::format("'{}' is not a valid environment marker", m_whole.substr(0, 200)));
  }

  bool take(std::string_view token) {
    m_rest = trim(m_rest);
    if (!m_rest.starts_with(token) ||
        (is_alpha(token[0]) && m_rest.size() > token.size() && is_alnum(m_rest[token.size()]))) {
      return false;
    }
    m_rest.remove_prefix(token.size());
    return true;
  }

  bool disjunction(int depth) {
    bool value = conjunction(depth);
    while (take("or")) {
      value = conjunction(depth) || value;
    }
    return value;
  }

  bool conjunction(int depth) {
    bool value = term(depth);
    while (take("and")) {
      value = term(depth) && value;
    }
    return value;
  }

  bool term(int depth) {
    if (!take("(")) {
      return comparison();
    }
    if (depth > k_most_depth) {
      fail();
    }
    const bool value = disjunction(depth + 1);
    if (!take(")")) {
      fail();
    }
    return value;
  }

  Operand operand() {
    m_rest = trim(m_rest);
    if (m_rest.starts_with('"') || m_rest.starts_with('\'')) {
      const size_t end = m_rest.find(m_rest[0], 1);
      if (end == std::string_view::npos) {
        fail();
      }
      return {std::string(std::exchange(m_rest, m_rest.substr(end + 1)).substr(1, end - 1)), {}};
    }
    const auto word = m_rest.substr(0, m_rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz_."));
    m_rest.remove_prefix(word.size());
    auto name = word == "python_implementation" ? "platform_python_implementation"
                                                : replace_all(word, ".", "_");
    if (!has(k_variables, name)) {
      fail();
    }
    const auto found = m_environment.find(name);
    return {found == m_environment.end() ? "" : found->second, std::move(name)};
  }

  std::string_view operation() {
    for (const std::string_view op : {"===", "==", "!=", "<=", ">=", "~=", "<", ">", "in"}) {
      if (take(op)) {
        return op;
      }
    }
    if (!take("not") || !take("in")) {
      fail();
    }
    return "not in";
  }

  bool comparison() {
    auto left = operand();
    const auto op = operation();
    auto right = operand();
    const auto variable = left.variable + right.variable;
    if (variable == "extra") {
      left.value = normal_name(left.value);
      right.value = normal_name(right.value);
    }
    if (op.ends_with("in")) {
      return contains(right.value, left.value) == (op == "in");
    }
    if (variable.ends_with("version") || variable == "platform_release") {
      const auto specifier = Specifier::parse(std::string(op) + right.value);
      const auto version = Version::parse(left.value);
      if (specifier && version) {
        return specifier->allows(*version);
      }
    }
    // Text has no order: of the rest, only the operations that include equality can hold.
    return op == "!=" ? left.value != right.value : op.size() > 1 && left.value == right.value;
  }

  std::string_view m_whole;
  std::string_view m_rest;
  const MarkerEnvironment& m_environment;
};

}  // namespace

bool evaluate_marker(std::string_view marker, const MarkerEnvironment& environment) {
  return trim(marker).empty() || MarkerParser(marker, environment).evaluate();
}

}  // namespace whlfit
