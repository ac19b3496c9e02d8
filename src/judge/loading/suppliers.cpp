#include "whlfit/judge/loading/suppliers.hpp"

#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <ranges>
#include <string>

namespace whlfit {

namespace {

Supplies as_answer(bool supplies) {
  return supplies ? Supplies::yes : Supplies::no;
}

/// Its own exports, or those of the libraries that it brings in.
bool is_offered_through(const CudaLibrary& library, const std::string& symbol,
                        const Knowledge& rules) {
  const auto exports = [&](const CudaLibrary& one) {
    return std::ranges::any_of(one.symbols, [&](const std::string& start) {
      return symbol.starts_with(start) ||
             (symbol.starts_with("_Z") && !rules.torch.is_symbol(symbol) &&
              contains(symbol, start));
    });
  };
  return exports(library) || std::ranges::any_of(library.needs, [&](const std::string& name) {
           const auto* needed = rules.cuda.library(name);
           return needed != nullptr && exports(*needed);
         });
}

}  // namespace

Supplies could_supply(const std::string& library, const Import& symbol, const Linkage& user,
                      const Knowledge& rules) {
  if (is_python_symbol(symbol.name)) {
    // libpyside6 has functions whose names start with PySide.
    const auto stem = library.substr(0, library.find_first_of(".-_0123456789"));
    return as_answer(stem == "libpython" ||
                     (stem.size() > 6 && ("lib" + lower(symbol.name)).starts_with(stem)));
  }
  // One of torch's libraries brings most of the others, and CUDA's.
  if (rules.torch.is_library(library)) {
    return Supplies::yes;
  }
  // A versioned symbol names its library. That may be one which the missing library would bring in.
  const auto named = std::ranges::find(user.versions, symbol.version, &VersionNeed::name);
  if (named != user.versions.end()) {
    return as_answer(!has(user.needed, named->library) ||
                     std::ranges::any_of(user.versions, [&](const VersionNeed& need) {
                       return need.name == symbol.version && need.library == library;
                     }));
  }
  if (const auto* cuda = rules.cuda.library(library)) {
    return as_answer(is_offered_through(*cuda, symbol.name, rules));
  }
  if (const auto driver = rules.cuda.driver_symbols.find(std::string(cut(library, ".").first));
      driver != rules.cuda.driver_symbols.end()) {
    return as_answer(matches_any(symbol.name, driver->second));
  }
  // Other libraries do put functions of their own in torch's namespaces, but not ones that torch
  // has had.
  if (rules.torch.is_symbol(symbol.name)) {
    return rules.history().knows(symbol.name) || rules.cuda.is_driver_library(library)
               ? Supplies::no
               : Supplies::perhaps;
  }
  return Supplies::yes;
}

const CudaLibrary* cuda_library_of(const std::string& symbol, const Knowledge& rules) {
  const auto plain = demangle(symbol);
  // The later ones have the longer prefixes, as cublasLt after cublas.
  for (const auto& library : rules.cuda.libraries | std::views::reverse) {
    if (starts_with_any(plain, library.symbols)) {
      return &library;
    }
  }
  return nullptr;
}

}  // namespace whlfit
