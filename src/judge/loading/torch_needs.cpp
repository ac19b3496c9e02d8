#include "whlfit/judge/loading/torch_needs.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/described_windows.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

std::vector<Evidence> wanted_symbols(const Strings& symbols, size_t most, const TorchNeeds& needs,
                                     const NearestSymbol& nearest) {
  std::vector<Evidence> evidence;
  for (const auto& symbol : symbols | std::views::take(most)) {
    evidence.emplace_back(
        WantsSymbol{.symbol = {.name = symbol,
                               .library = needs.dlls.contains(symbol) ? needs.dlls.at(symbol) : ""},
                    .nearest = nearest(symbol)});
  }
  if (symbols.size() > 1) {
    evidence.emplace_back(SymbolCount{symbols.size()});
  }
  return evidence;
}

/// Each import names its DLL, so nothing is guessed from a symbol's name.
TorchNeeds needs_of_dlls(const std::vector<const Binary*>& used, const WheelFacts& facts,
                         const Knowledge& rules) {
  TorchNeeds needs{.system = System::windows};
  for (const auto* binary : used) {
    for (const auto& name : binary->needed_names()) {
      const auto is_it = [&](const Binary& sibling) {
        return library_key(base_name(sibling.path)) == name;
      };
      if (rules.torch.is_library(name) && std::ranges::none_of(facts.binary_list(), is_it)) {
        add_unique(needs.libraries, name);
      }
    }
    for (const auto& symbol :
         binary->library ? binary->library->imports() : std::vector<Import>()) {
      if (auto dll = library_key(symbol.library); has(needs.libraries, dll)) {
        needs.dlls.emplace(symbol.name, std::move(dll));
      }
    }
  }
  std::ranges::copy(needs.dlls | std::views::keys, std::back_inserter(needs.symbols));
  return needs;
}

TorchNeeds needs_of_elf_files(const std::vector<const Binary*>& used, const WheelFacts& facts,
                              const Knowledge& rules) {
  const auto any_sibling = [&](const auto& test) {
    return std::ranges::any_of(facts.binary_list(), [&](const Binary& sibling) {
      return sibling.library && test(*sibling.library);
    });
  };
  std::set<std::string> symbols;
  std::set<StringAbi> abis;
  TorchNeeds needs;
  for (const auto* binary : used) {
    if (!binary->library) {
      continue;
    }
    const size_t before = symbols.size();
    for (const auto& symbol : binary->library->strong_imports()) {
      if (!rules.torch.is_symbol(symbol.name)) {
        continue;
      }
      const SymbolQuery query(symbol.name);
      if (!any_sibling(
              [&](const Library& sibling) { return sibling.exports(query).value_or(false); })) {
        symbols.emplace(symbol.name);
      }
    }
    for (const auto& name : binary->library->linkage.needed) {
      if (rules.torch.is_library(name) &&
          !any_sibling([&](const Library& sibling) { return sibling.linkage.soname == name; })) {
        add_unique(needs.libraries, name);
      }
    }
    if (const auto abi = symbols.size() > before ? rules.torch.abi_of(binary->library->imports())
                                                 : std::nullopt) {
      abis.insert(*abi);
    }
  }
  needs.symbols.assign(symbols.begin(), symbols.end());

  if (abis.size() == 1) {
    needs.abi = *abis.begin();
  }
  return needs;
}

}  // namespace

TorchNeeds torch_needs(const std::vector<const Binary*>& used, const WheelFacts& facts,
                       const Knowledge& rules) {
  auto needs =
      (facts.system == System::windows ? needs_of_dlls : needs_of_elf_files)(used, facts, rules);
  needs.stable =
      !needs.symbols.empty() && std::ranges::all_of(needs.symbols, [&](const std::string& name) {
        return rules.torch.is_stable_symbol(name);
      });
  return needs;
}

Strings symbols_of_gpu_dlls(const TorchNeeds& needs, const Knowledge& rules) {
  Strings symbols;
  for (const auto& [symbol, dll] : needs.dlls) {
    if (rules.torch.accelerator_of(dll) != Accelerator::unknown ||
        (may_be_of_gpu_build(symbol) &&
         rules.history(System::windows).builds_with({symbol}).empty())) {
      symbols.push_back(symbol);
    }
  }
  return symbols;
}

RecordedTorches builds_with(const TorchNeeds& needs, const Knowledge& rules) {
  if (needs.system != System::windows) {
    return rules.history().builds_with(needs.symbols, needs.libraries);
  }
  Strings recorded;
  std::ranges::set_difference(needs.symbols, symbols_of_gpu_dlls(needs, rules),
                              std::back_inserter(recorded));
  return rules.history(System::windows).builds_with(recorded);
}

Strings releases_with(const TorchNeeds& needs, const Knowledge& rules) {
  return releases_of(builds_with(needs, rules));
}

Problems explain_torch_symbols(const TorchNeeds& needs, const Strings& missing,
                               const NearestSymbol& nearest, const Environment& target,
                               const Knowledge& rules) {
  constexpr size_t k_shown = 3;
  const auto have = target.torch_build();
  const auto releases = releases_with(needs, rules);
  const auto other_release = [&](const Strings& symbols) {
    return Problem(OtherTorchRelease{releases, have, needs.stable}, Certainty::certain,
                   wanted_symbols(symbols, k_shown, needs, nearest));
  };

  const bool other_abi = needs.abi && have && have->abi && needs.abi != have->abi;
  Strings with_strings;
  Strings others;
  for (const auto& symbol : missing) {
    (other_abi && string_abi_of(symbol) ? with_strings : others).push_back(symbol);
  }
  if (!have || with_strings.empty()) {
    return {other_release(missing)};
  }

  // The ABI alone is to blame unless the same release, built with the binary's ABI, would fail too.
  const auto minor = have->version.minor();
  const bool for_other_releases = !releases.empty() && !has(releases, minor.str());
  const bool twin_on_record = std::ranges::any_of(
      rules.history().builds_with({}, needs.libraries), [&](const RecordedTorch* build) {
        return build->version.minor() == minor && build->abi == needs.abi;
      });
  const Problem abi(OtherStringAbi{needs.abi, have}, Certainty::certain,
                    wanted_symbols(with_strings, 1, needs, nearest));
  if (!others.empty() || (for_other_releases && twin_on_record)) {
    return {abi, other_release(others)};
  }
  return {for_other_releases
              ? abi.with({TorchReleases{TorchReleases::Of::wheel_with_its_abi, releases}})
              : abi};
}

}  // namespace whlfit
