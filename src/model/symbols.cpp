#include "whlfit/model/symbols.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/microsoft_names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

/// Back-references can double a name's length again and again, and the demangler has no limit.
bool may_explode(std::string_view symbol) {
  std::map<std::string_view, double> uses;
  for (size_t at = 0; (at = symbol.find_first_of("ST", at)) != std::string_view::npos; ++at) {
    const size_t end = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at + 1);
    if (end != std::string_view::npos && symbol[end] == '_' && end - at < 4) {
      ++uses[symbol.substr(at, end - at)];
    }
  }
  double growth = 1;
  for (const auto& [reference, count] : uses) {
    growth *= count + 1;
  }
  return symbol.size() > 2048 || growth > 1e6;
}

}  // namespace

std::string_view first_name(std::string_view symbol) {
  // These letters mark a table, a guard, a nested name or a const method.
  const size_t start = std::min(symbol.find_first_not_of("_ZTVISCGHWNKROL"), symbol.size());
  return symbol.starts_with("_Z") ? symbol.substr(start) : "";
}

std::string demangle(const std::string& symbol) {
  if (is_microsoft_name(symbol)) {
    return demangle_microsoft(symbol, Spelling::whole);
  }
  if (!symbol.starts_with("_Z") || may_explode(symbol)) {
    return symbol;
  }
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? std::string(std::string_view(text.get()).substr(0, 8192)) : symbol;
}

std::string signature_of(const std::string& symbol) {
  if (is_microsoft_name(symbol)) {
    return demangle_microsoft(symbol, Spelling::brief);
  }
  auto text =
      replace_all(demangle(symbol),
                  "basic_string<char, std::char_traits<char>, std::allocator<char> >", "string");
  text = replace_all(text, "basic_string_view<char, std::char_traits<char> >", "string_view");
  return replace_all(text, " >", ">");
}

std::string overload_prefix(std::string_view symbol) {
  if (is_microsoft_name(symbol)) {
    return contains(symbol, "@@") ? std::string(symbol.substr(0, symbol.find("@@") + 2)) : "";
  }
  auto rest = first_name(symbol);
  size_t names = 0;
  for (; !rest.empty() && is_digit(rest[0]); ++names) {
    const auto digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    const uint64_t length = to_number(digits).value_or(rest.size());
    if (length > rest.size() - digits.size()) {
      return {};
    }
    rest.remove_prefix(digits.size() + length);
  }
  const size_t constructor =
      rest.size() > 1 && (rest[0] == 'C' || rest[0] == 'D') && is_digit(rest[1]) ? 2 : 0;
  return names < 2 ? "" : std::string(symbol.substr(0, symbol.size() - rest.size() + constructor));
}

std::string most_alike(const std::string& symbol, const Strings& names) {
  const auto wanted = signature_of(symbol).substr(0, 600);
  std::pair<size_t, std::string> best{SIZE_MAX, ""};
  for (const auto& name : names | std::views::take(50)) {
    best = std::min(best, {edit_distance(wanted, signature_of(name).substr(0, 600)), name});
  }
  return best.second;
}

bool is_python_symbol(std::string_view symbol) {
  return symbol.starts_with("Py") || symbol.starts_with("_Py");
}

std::optional<StringAbi> string_abi_of(const std::string& symbol) {
  if (contains(symbol, "__cxx11") || contains(symbol, "B5cxx11")) {
    return StringAbi::cxx11;
  }
  // The old std::string has the abbreviation "Ss", but those letters can also be part of a name.
  if (contains(symbol, "Ss")) {
    const auto text = replace_all(demangle(symbol), "std::string_view", "");
    if (contains(text, "std::string") || contains(text, "std::basic_string<char")) {
      return StringAbi::old;
    }
  }
  return std::nullopt;
}

}  // namespace whlfit
