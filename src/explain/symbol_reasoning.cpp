#include "whlfit/explain/symbol_reasoning.hpp"

#include "whlfit/check/causes.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

const SymbolTable& table() {
  return TorchHistory::get().symbols();
}
bool is_known(std::string_view name) {
  return !table().find(name).bits.empty();
}

TorchBuilds builds_with_any(const Strings& names) {
  TorchBuilds builds;
  for (const auto& build : TorchHistory::get().builds()) {
    if (std::ranges::any_of(
            names, [&](const std::string& name) { return build.exports(table().find(name)); })) {
      builds.push_back(&build);
    }
  }
  return builds;
}

/// Nothing where the names disagree.
std::optional<bool> abi_of(const Strings& names) {
  const auto abi = cxx11_abi_of(names[0]);
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return cxx11_abi_of(name) == abi; })
             ? abi
             : std::nullopt;
}

/// Whether nearly every build of its own ABI has it, so that the release is an unlikely cause.
bool outlasts_releases(const TorchBuilds& builds, std::optional<bool> abi) {
  auto comparable = TorchHistory::get().builds_with({});
  std::erase_if(comparable,
                [&](const TorchBuild* build) { return abi && build->cxx11_abi != abi; });
  return 4 * releases_of(builds).size() >= 3 * releases_of(comparable).size();
}

Findings without_a_torch(const Strings& names, const Environment& target) {
  const auto builds = builds_with_any(names);
  const auto abi = abi_of(names);
  const Strings evidence{"wants " + signature_of(names[0])};
  const bool lasting = outlasts_releases(builds, abi);
  if (lasting && (abi || names.size() > 1)) {
    auto finding = abi ? other_cxx11_abi(*abi, target)
                       : Finding{Code::torch_abi, Severity::error,
                                 "probably built with the other C++ ABI than your torch; the part "
                                 "of the symbol that says which is cut off"};
    finding.evidence = {evidence[0],
                        fmt::format("or the release may be wrong: the symbol is in torch {}",
                                    describe_releases(releases_of(builds)))};
    return {finding};
  }
  Findings findings = missing_torch_symbols({{names[0]}}, {names[0]}, target,
                                            [](const std::string&) { return ""; });
  if (abi) {
    findings[0].evidence.push_back(
        fmt::format("it is also built with the {}: the cause could be the release, the ABI or both",
                    abi_name(*abi)));
  }
  return findings;
}

Findings with_a_torch(const Strings& names, Environment& target) {
  auto& torch = target.torch.value();
  const auto& history = TorchHistory::get();
  const auto exported_by = [&](const TorchBuild* build, const std::string& name) {
    return build != nullptr && build->exports(table().find(name));
  };
  const auto* stand_in = history.stand_in_for(torch);
  // Of the names that a stub could be, the missing one is one that this torch lacks.
  const auto missing = std::ranges::find_if_not(
      names, [&](const std::string& name) { return exported_by(stand_in, name); });
  const auto& name = missing == names.end() ? names[0] : *missing;
  const auto abi = cxx11_abi_of(name);

  if (missing == names.end() && abi && target.origin("torch") == "paste" &&
      torch.version.minor() < Version::of({2, 7})) {
    torch.cxx11_abi = !*abi;
    auto finding = other_cxx11_abi(*abi, target);
    finding.evidence = {
        "wants " + signature_of(name),
        fmt::format(
            "the usual torch {} has that symbol, so yours is taken to be a build with the {}",
            torch.version.str(), abi_name(!*abi))};
    return {finding};
  }
  if (missing == names.end()) {
    Finding finding{
        Code::torch_mismatch,
        Severity::error,
        fmt::format("built for torch {}; torch {} has this symbol, so the Python that failed must "
                    "hold another torch",
                    describe_releases(releases_of(builds_with_any(names))), torch.version.str()),
        {"wants " + signature_of(name), "the symbol is believed over the stated version"}};
    target.torch.reset();
    target.origins.erase("torch");
    return {finding};
  }
  auto findings =
      missing_torch_symbols({{name}, {}, abi}, {name}, target, [&](const std::string& symbol) {
        const auto prefix = overload_prefix(symbol);
        auto others = prefix.empty() ? Strings() : table().starting_with(prefix, 200);
        std::erase_if(others,
                      [&](const std::string& other) { return !exported_by(stand_in, other); });
        return most_alike(symbol, others);
      });
  return findings;
}

const CudaLibrary* cuda_owner(const std::string& name, const std::string& version) {
  if (const auto* library = cuda_rules().library(version)) {
    return library;
  }
  const auto plain = demangle(name);
  for (const auto& library : cuda_rules().libraries | std::views::reverse) {
    if (std::ranges::any_of(library.symbols,
                            [&](const std::string& prefix) { return plain.starts_with(prefix); })) {
      return &library;
    }
  }
  return nullptr;
}

}  // namespace

Strings recover_symbol(const std::string& token, std::string_view after) {
  if (is_known(token) ||
      (!token.starts_with("_Z") && !is_torch_symbol(token) && token.size() > 3)) {
    return {token};
  }
  std::string joined = token;
  std::string longest_valid = token;
  for (const auto& word : words(after.substr(0, 2000)) | std::views::take(20)) {
    const auto piece = word.substr(
        0, static_cast<size_t>(
               std::ranges::find_if_not(word, [](char c) { return is_alnum(c) || c == '_'; }) -
               word.begin()));
    joined += piece;
    if (is_known(joined)) {
      return {joined};
    }
    if (demangle(longest_valid) == longest_valid && demangle(joined) != joined) {
      longest_valid = joined;
    }
    if (piece.size() < word.size()) {
      break;
    }
  }
  if (auto completions = table().starting_with(token, 40);
      !completions.empty() && token.size() > 12) {
    return completions;
  }
  if (demangle(longest_valid) != longest_valid) {
    return {longest_valid};
  }
  for (size_t length = std::min<size_t>(joined.size(), 2000); length > 12; --length) {
    if (is_known(joined.substr(0, length))) {
      return {joined.substr(0, length)};
    }
  }
  // What does not even demangle may have a slip of the hand in it.
  std::pair<size_t, std::string> nearest{3, token};
  for (const size_t length : {overload_prefix(token).size(), size_t{12}}) {
    for (const auto& name : length < 12 || token.size() > 600
                                ? Strings()
                                : table().starting_with(token.substr(0, length), 400)) {
      if (const size_t distance = edit_distance(name, token); distance < nearest.first) {
        nearest = {distance, name};
      }
    }
  }
  return {nearest.second};
}

DatedSymbol date_symbol(const Strings& names) {
  return {names[0], demangle(names[0]),
          is_torch_symbol(names[0]) ? releases_of(builds_with_any(names)) : Strings()};
}

Findings explain_symbol(const Strings& names, const std::string& version, Environment& target) {
  const auto& name = names[0];
  const Strings evidence{"wants " + signature_of(name)};
  if (is_python_symbol(name)) {
    return {missing_python_symbols({name}, target)};
  }
  if (is_torch_symbol(name)) {
    if (target.torch && target.torch->accelerator == "cpu" && contains(name, "4cuda")) {
      return {needs_cuda_torch(target)};
    }
    return target.torch ? with_a_torch(names, target) : without_a_torch(names, target);
  }
  if (version.starts_with("GLIBC_2")) {
    return {glibc_too_old({version}, target)};
  }
  if (version.starts_with("GLIBCXX") || version.starts_with("CXXABI")) {
    return {libstdcxx_too_old({version}, {}, target)};
  }
  if (const auto* library = cuda_owner(name, version)) {
    const bool runtime = library->name == "libcudart";
    return {
        {runtime ? Code::cuda_runtime : Code::library_shadowed,
         Severity::error,
         fmt::format(fmt::runtime(
                         runtime ? "built with a newer CUDA than the {} that was loaded"
                                 : "an older {} was loaded than the one that goes with this torch"),
                     library->name),
         evidence,
         {{fmt::format("Take any system CUDA off LD_LIBRARY_PATH, and match {} to torch. This "
                       "shows which copy wins, and the command that mends it:",
                       library->package),
           "whlfit doctor"}}}};
  }
  if (demangle(name).starts_with("std::") || name.starts_with("__cxa_")) {
    auto finding = libstdcxx_too_old({"a newer C++ library's symbol"}, {}, target);
    finding.evidence = evidence;
    return {finding};
  }
  return {{Code::symbol_missing,
           Severity::error,
           "it needs a symbol that is neither torch's nor Python's, and that no loaded library has",
           evidence,
           {{"On that machine, this shows which library should have it:", "whlfit doctor"}}}};
}

}  // namespace whlfit
