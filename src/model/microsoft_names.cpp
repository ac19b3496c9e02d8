#include "whlfit/model/microsoft_names.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"

#include <llvm/Demangle/Demangle.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

/// A digit repeats an earlier name or type, so each template or function type can multiply the
/// length. The demangler has no limit.
bool may_grow_without_end(std::string_view symbol) {
  constexpr double k_remembered_types = 10;
  static const Regex function_type("[ABPQRS][68]");
  double levels = function_type.search(symbol) ? k_remembered_types : 1;
  double repeats = 0;
  bool is_in_name = false;
  for (size_t at = 0; at < symbol.size(); ++at) {
    const char c = symbol[at];
    levels += symbol.substr(at).starts_with("?$") ? 1 : 0;
    repeats += is_digit(c) && !is_in_name ? 1 : 0;
    // No code for a type has a small letter, but for a few that follow an underscore.
    is_in_name = c != '@' && (is_in_name || (c >= 'a' && c <= 'z'));
  }
  return symbol.size() > 2048 ||
         std::pow(1 + repeats / levels, levels) * static_cast<double>(symbol.size()) > 2e8;
}

constexpr auto k_shortenings = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"class ", ""},
     {"struct ", ""},
     {"enum ", ""},
     {"__cdecl ", ""},
     {"basic_string<char, std::char_traits<char>, std::allocator<char>>", "string"},
     {"basic_string_view<char, std::char_traits<char>>", "string_view"},
     {"unsigned __int64", "uint64_t"},
     {"__int64", "int64_t"},
     {" &", "&"},
     {" *", "*"},
     {"(void)", "()"}});

}  // namespace

std::string outermost_name(std::string_view symbol) {
  // The names end where the code for a function or a variable starts.
  static const Regex last(R"(@(?<name>\w+)@@([CKSY]A|[AEIMQU]E[GH]?[AB]A|[0-367]))");
  const auto match = last.search(symbol);
  return match ? (*match)["name"] : "";
}

std::string demangle_microsoft(std::string_view symbol, Spelling spelling) {
  constexpr int k_brief = llvm::MSDF_NoAccessSpecifier | llvm::MSDF_NoCallingConvention |
                          llvm::MSDF_NoReturnType | llvm::MSDF_NoMemberType |
                          llvm::MSDF_NoVariableType;
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): these are flags.
  const auto flags = static_cast<llvm::MSDemangleFlags>(spelling == Spelling::brief ? k_brief : 0);
  const std::unique_ptr<char, void (*)(void*)> made(
      may_grow_without_end(symbol) ? nullptr
                                   : llvm::microsoftDemangle(symbol, nullptr, nullptr, flags),
      std::free);
  if (!made) {
    return std::string(symbol);
  }
  std::string text(std::string_view(made.get()).substr(0, 8192));
  for (const auto& [from, to] : k_shortenings) {
    text = spelling == Spelling::brief ? replace_all(text, from, to) : text;
  }
  return text;
}

}  // namespace whlfit
