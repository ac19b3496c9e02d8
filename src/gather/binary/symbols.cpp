#include "whlfit/gather/binary/symbols.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return text.starts_with(prefix); });
}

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

/// Passes over `_Z`, and the marks of a table, a guard, a nested name or a const method.
std::string_view first_name(std::string_view symbol) {
  return symbol.starts_with("_Z")
             ? symbol.substr(std::min(symbol.find_first_not_of("_ZTVISCGHWNKROL"), symbol.size()))
             : "";
}

}  // namespace

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z") || may_explode(symbol)) {
    return symbol;
  }
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? std::string(std::string_view(text.get()).substr(0, 8192)) : symbol;
}

std::string signature_of(const std::string& symbol) {
  auto text =
      replace_all(demangle(symbol),
                  "basic_string<char, std::char_traits<char>, std::allocator<char> >", "string");
  text = replace_all(text, "basic_string_view<char, std::char_traits<char> >", "string_view");
  return replace_all(text, " >", ">");
}

std::string overload_prefix(std::string_view symbol) {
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

bool is_torch_symbol(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) {
    return is_stable_torch_symbol(symbol) || symbol.starts_with("THP");
  }
  const auto name = first_name(symbol);
  return starts_with_any(
             name, {"2at", "3c10", "4c10d", "5torch", "6caffe2",
                    "8pybind116detail11type_casterIN2at", "8pybind116detail11type_casterIN3c10"}) ||
         name.substr(std::min(name.find_first_not_of("0123456789"), name.size()))
             .starts_with("THP");
}

bool is_stable_torch_symbol(std::string_view symbol) {
  return starts_with_any(symbol, {"aoti_torch_", "torch_"});
}
bool is_python_symbol(std::string_view symbol) {
  return starts_with_any(symbol, {"Py", "_Py"});
}

bool is_torch_library(std::string_view file_name) {
  return file_name.ends_with(".so") &&
         starts_with_any(file_name,
                         {"libc10.", "libc10_", "libtorch.", "libtorch_cpu.", "libtorch_cuda",
                          "libtorch_hip.", "libtorch_xpu.", "libtorch_python.",
                          "libtorch_global_deps.", "libtorch_nvshmem.", "libshm."});
}

std::optional<bool> cxx11_abi_of(const std::string& symbol) {
  if (contains(symbol, "__cxx11") || contains(symbol, "B5cxx11")) {
    return true;
  }
  // The old std::string has the abbreviation "Ss", but those letters can also be part of a name.
  if (contains(symbol, "Ss")) {
    const auto text = replace_all(demangle(symbol), "std::string_view", "");
    if (contains(text, "std::string") || contains(text, "std::basic_string<char")) {
      return false;
    }
  }
  return std::nullopt;
}

std::optional<bool> cxx11_abi_of(const std::vector<Import>& imports) {
  for (const bool torch_only : {true, false}) {
    std::set<bool> seen;
    for (const auto& symbol : imports) {
      if (!torch_only || is_torch_symbol(symbol.name)) {
        if (const auto abi = cxx11_abi_of(symbol.name)) {
          seen.insert(*abi);
        }
      }
    }
    if (seen.size() == 1) {
      return *seen.begin();
    }
  }
  return std::nullopt;
}

}  // namespace whlfit
