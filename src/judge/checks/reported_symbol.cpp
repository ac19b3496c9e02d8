#include "whlfit/judge/checks/reported_symbol.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/missing_library.hpp"
#include "whlfit/judge/loading/suppliers.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_overloads = 200;

/// What a torch exports: by its own files where they are at hand, and else by the history.
class TorchExports {
 public:
  TorchExports(const Environment& target, const Knowledge& rules) : m_history(rules.history()) {
    const auto& torch = *target.torch;
    if (torch.described || !target.libraries) {
      m_stand_in = m_history.stand_in_for(torch);
      return;
    }
    for (const auto& name : target.libraries->list(torch.folder + "/lib")) {
      if (auto library = rules.torch.is_library(name)
                             ? target.libraries->open(torch.folder + "/lib/" + name)
                             : nullptr) {
        m_libraries.push_back(std::move(library));
      }
    }
  }

  bool contains(const std::string& symbol) const {
    return (m_stand_in != nullptr && m_stand_in->exports(m_history.symbols().find(symbol))) ||
           std::ranges::any_of(m_libraries, [&](const LibraryPtr& library) {
             return library->exports(SymbolQuery(symbol)).value_or(false);
           });
  }

  std::string nearest(const std::string& symbol) const {
    const auto prefix = overload_prefix(symbol);
    auto overloads =
        prefix.empty() ? Strings() : m_history.symbols().starting_with(prefix, k_most_overloads);
    std::erase_if(overloads, [&](const std::string& other) { return !contains(other); });
    return most_alike(symbol, overloads);
  }

 private:
  const TorchHistory& m_history;
  const RecordedTorch* m_stand_in = nullptr;
  std::vector<LibraryPtr> m_libraries;
};

/// Nothing where the names disagree.
std::optional<StringAbi> abi_of_all(const Strings& names) {
  const auto abi = string_abi_of(names[0]);
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return string_abi_of(name) == abi; })
             ? abi
             : std::nullopt;
}

/// Whether nearly every release that has a build of this ABI has it, which makes the release an
/// unlikely cause.
bool outlasts_releases(const Strings& releases, std::optional<StringAbi> abi,
                       const Knowledge& rules) {
  auto comparable = rules.history().builds_with({});
  std::erase_if(comparable, [&](const RecordedTorch* build) { return abi && build->abi != abi; });
  return 4 * releases.size() >= 3 * releases_of(comparable).size();
}

TorchNeeds needs_only(const std::string& symbol, const Knowledge& rules) {
  return {.symbols = {symbol},
          .abi = string_abi_of(symbol),
          .stable = rules.torch.is_stable_symbol(symbol)};
}

Problems without_a_torch(const Strings& names, const Environment& target, const Knowledge& rules) {
  const auto releases = releases_exporting(names, rules);
  const auto abi = abi_of_all(names);
  if ((abi || names.size() > 1) && outlasts_releases(releases, abi, rules)) {
    return {{OtherStringAbi{abi},
             Certainty::observed,
             {WantsSymbol{{names[0]}}, TorchReleases{TorchReleases::Of::symbol, releases}}}};
  }
  const auto none = [](const std::string&) { return std::string(); };
  const auto problem =
      explain_torch_symbols(needs_only(names[0], rules), {names[0]}, none, target, rules).at(0);
  return {abi ? problem.with({AlsoStringAbi{*abi}}) : problem};
}

Problems with_a_torch(const Strings& names, const Environment& target, const Knowledge& rules) {
  const TorchExports exports(target, rules);
  // Of the names that a cut symbol could be, the missing one is one that this torch lacks.
  const auto missing = std::ranges::find_if_not(
      names, [&](const std::string& name) { return exports.contains(name); });
  if (missing != names.end()) {
    const auto nearest = [&](const std::string& symbol) { return exports.nearest(symbol); };
    return explain_torch_symbols(needs_only(*missing, rules), {*missing}, nearest, target, rules);
  }
  // The stated torch has the symbol, so the one that failed is not quite that torch.
  const WantsSymbol wants{{names[0]}};
  const auto abi = string_abi_of(names[0]);
  if (abi && target.torch.origin() == Origin::paste &&
      target.torch->version.minor() < rules.torch.one_abi_from) {
    return {{OtherStringAbi{abi, *target.torch},
             Certainty::observed,
             {wants, Circumstance::usual_torch_has_symbol}}};
  }
  return {{OtherTorchThanStated{releases_exporting(names, rules), *target.torch},
           Certainty::observed,
           {wants}}};
}

Problem explain_other_symbol(const std::string& name, const std::string& version,
                             const Knowledge& rules) {
  if (is_python_symbol(name)) {
    return {PythonSymbolsMissing{}, Certainty::observed, {PythonLacks{{name}}}};
  }
  if (rules.system.glibc_release(version)) {
    return explain_missing_glibc({version}, rules);
  }
  if (is_compiler_version(version)) {
    return {LibstdcxxTooOld{version}, Certainty::observed};
  }
  const std::vector<Evidence> wants{WantsSymbol{{name}}};
  const auto* by_version = rules.cuda.library(version);
  if (const auto* cuda = by_version != nullptr ? by_version : cuda_library_of(name, rules)) {
    return {
        OlderLibraryLoaded{cuda->runtime ? Code::cuda_runtime : Code::library_shadowed, cuda->name},
        Certainty::observed, wants};
  }
  if (demangle(name).starts_with("std::") || name.starts_with("__cxa_")) {
    return {LibstdcxxTooOld{}, Certainty::observed, wants};
  }
  return {SymbolsMissing{}, Certainty::observed, wants};
}

}  // namespace

Strings releases_exporting(const Strings& symbols, const Knowledge& rules) {
  if (!rules.torch.is_symbol(symbols.at(0))) {
    return {};
  }
  const auto& history = rules.history();
  auto builds = history.builds_with({});
  std::erase_if(builds, [&](const RecordedTorch* build) {
    return std::ranges::none_of(symbols, [&](const std::string& name) {
      return build->exports(history.symbols().find(name));
    });
  });
  return releases_of(builds);
}

Problems explain_reported_symbol(const ReportedFailure& failure, const Environment& target,
                                 const Knowledge& rules) {
  const auto& name = failure.symbols.at(0);
  if (!rules.torch.is_symbol(name)) {
    return {explain_other_symbol(name, failure.version, rules)};
  }
  if (!target.torch) {
    return without_a_torch(failure.symbols, target, rules);
  }
  if (target.torch->accelerator == Accelerator::cpu && contains(name, "4cuda")) {
    return {{NeedsCudaTorch{target.torch_build()}, Certainty::observed}};
  }
  return with_a_torch(failure.symbols, target, rules);
}

}  // namespace whlfit
