#include "whlfit/render/evidence_lines.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/words.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <string>
#include <variant>

namespace whlfit {
namespace {

constexpr size_t k_symbols_shown = 3;

Strings signatures_of(const Strings& symbols) {
  Strings signatures;
  std::ranges::transform(symbols, std::back_inserter(signatures), signature_of);
  return signatures;
}

struct EvidenceWording {
  const Problem& problem;
  const Environment& target;
  const Knowledge& rules;

  Strings operator()(const Needs& needs) const {
    const auto purpose = needs.symbols.empty() ? ""
                                               : ", for " + listed(signatures_of(needs.symbols),
                                                                   "and", k_symbols_shown);
    return {fmt::format("{} needs {}{}", needs.needed_by, listed(needs.names), purpose)};
  }

  Strings operator()(const Searched& searched) const {
    if (searched.rule.kind == SearchRule::Kind::default_folders) {
      return {"not in ld.so.cache or the default folders"};
    }
    Strings folders;
    for (const auto& [path, machine] : searched.folders) {
      add_unique(folders, machine.empty()
                              ? path
                              : fmt::format("{} (the copy there is for {})", path, machine));
    }
    return {fmt::format("not in {}: {}", describe(searched.rule), listed(folders, "or", 4))};
  }

  Strings operator()(const CopyInUse& copy) const {
    return {"in use: " + copy.path + (copy.found_by ? ", from " + describe(*copy.found_by) : "")};
  }

  Strings operator()(const WantsSymbol& wants) const {
    // Microsoft's names also hold the type and the access, which may be all that differs.
    const auto spelled =
        signature_of(wants.symbol.name) == signature_of(wants.nearest) ? demangle : signature_of;
    Strings lines{
        fmt::format("{}wants {}{}", wants.needed_by.empty() ? "" : wants.needed_by + " ",
                    spelled(wants.symbol.name),
                    wants.symbol.version.empty() ? "" : ", version " + wants.symbol.version)};
    lines[0] += wants.symbol.library.empty() ? "" : " from " + wants.symbol.library;
    if (!wants.nearest.empty()) {
      lines.push_back("torch has " + spelled(wants.nearest));
    }
    return lines;
  }

  Strings operator()(const PythonLacks& lacks) const {
    return {"this Python lacks " + listed(lacks.symbols, "and", k_symbols_shown)};
  }

  Strings operator()(const SymbolCount& symbols) const {
    return {fmt::format("{} of torch's symbols are missing for this reason", symbols.count)};
  }

  Strings operator()(const TorchReleases& torch) const {
    constexpr std::array k_leads{"it links with torch ", "with that ABI, it links with torch ",
                                 "with that ABI, the symbol is in torch "};
    return {k_leads.at(static_cast<size_t>(torch.of)) + describe_releases(torch.releases, rules)};
  }

  Strings operator()(const AlsoStringAbi& also) const {
    return {
        fmt::format("it is also built with the {}: the cause could be the release, the ABI or both",
                    describe(also.abi))};
  }

  Strings operator()(const HoldsGpuCode& holds) const {
    const auto names = listed(image_names(holds.code), "and", 20);
    return {holds.code.complete ? "it holds " + names
                                : fmt::format("the {}% of its GPU code that was read is for {}",
                                              holds.code.percent_seen(), names)};
  }

  Strings operator()(const BrokenPin& pin) const {
    const std::string lead = problem.is_brought_by_wheel() ? "you would have " : "you have ";
    return {fmt::format("torch requires {}; {}", pin.requirement,
                        pin.have ? lead + pin.have->str() : "it is not installed")};
  }

  Strings operator()(const Named& named) const {
    switch (named.as) {
      case Named::As::tag:
        return {"its tag is " + named.text};
      case Named::As::failing_file:
        return {"in " + named.text};
      case Named::As::elf_header:
        return {(target.is_windows() ? "the header of " : "the ELF header of ") + named.text +
                " says so"};
      case Named::As::numpy1_module:
        return {named.text + " imports NumPy 1's C interface"};
      case Named::As::not_found:
        // The others' messages name it.
        return problem.code() == Code::torch_mismatch || problem.code() == Code::torch_not_cuda
                   ? Strings{named.text + " was not found"}
                   : Strings();
      case Named::As::driver_library:
        return {"the library in use is " + named.text};
      case Named::As::text:
        break;
    }
    return {named.text};
  }

  Strings operator()(const DriverLevel& level) const {
    return {fmt::format("version {} means that the driver supports CUDA up to {}", level.number,
                        cuda_from_number(level.number).str())};
  }

  Strings operator()(const DuringTest& during) const {
    return {fmt::format("in the {} test on GPU {}, {}", during.test, during.device,
                        describe(during.gpu))};
  }

  Strings operator()(const Deviation& deviation) const {
    return {fmt::format("the largest error is {:.3g}, and {:.3g} is allowed", deviation.largest,
                        deviation.allowed)};
  }

  /// The message names them.
  Strings operator()(const InParts& /*parts*/) const { return {}; }

  Strings operator()(Circumstance circumstance) const {
    switch (circumstance) {
      case Circumstance::name_known_to_lie:
        return {"its name says otherwise, and is known to be wrong"};
      case Circumstance::only_name_says:
        return {"this rests on its name, since its libraries show nothing either way"};
      case Circumstance::second_cuda_installed:
        return {
            "it loads, since a second CUDA is installed; the two runtimes share no streams or "
            "memory pools"};
      case Circumstance::symbol_completed:
        return {"the symbol is cut short, and was completed from torch's exports"};
      case Circumstance::build_asks_for_nvcc:
        return {"the build asks for nvcc, but no CUDA toolkit would help with this torch"};
      case Circumstance::opened_by_name:
        return {"its Python code opens that library by name"};
      case Circumstance::dated_by_assertions:
        return {
            "it does not say which torch it is for; line numbers from torch's headers in it show "
            "that"};
      case Circumstance::torch_serves_gpu:
        return {"torch itself has code for that GPU, so keep it"};
      case Circumstance::may_be_on_windows_path:
        return {
            "its code also looks in folders that a variable such as PATH names, and those cannot "
            "be seen from here"};
      case Circumstance::usual_torch_has_symbol:
        break;
    }
    const auto& cause = *problem.as<OtherStringAbi>();
    return {fmt::format("the usual torch {} has that symbol, so yours must be a build with the {}",
                        cause.have->version.str(), describe(other_abi(*cause.built_with)))};
  }
};

}  // namespace

Strings evidence_lines(const Problem& problem, const Backdrop& backdrop) {
  Strings files;
  Strings rest;
  constexpr size_t k_most_modules = 3;
  size_t modules = 0;
  for (const auto& evidence : problem.evidence()) {
    const auto* named = std::get_if<Named>(&evidence);
    if (named != nullptr && named->as == Named::As::numpy1_module && ++modules > k_most_modules) {
      continue;
    }
    append(named != nullptr && named->as == Named::As::failing_file ? files : rest,
           std::visit(EvidenceWording{problem, backdrop.target, backdrop.rules}, evidence));
  }
  append(files, rest);
  return files;
}

std::string describe(const SearchRule& rule) {
  switch (rule.kind) {
    case SearchRule::Kind::preload:
      return "LD_PRELOAD";
    case SearchRule::Kind::rpath:
      return "RPATH of " + rule.owner;
    case SearchRule::Kind::library_path:
      return "LD_LIBRARY_PATH";
    case SearchRule::Kind::runpath:
      return "RUNPATH of " + rule.owner;
    case SearchRule::Kind::cache:
      return "ld.so.cache";
    case SearchRule::Kind::default_folders:
      return "default folders";
    case SearchRule::Kind::dll_folder:
      return "the folder of " + rule.owner;
    case SearchRule::Kind::python_folder:
      return "Python's folder";
    case SearchRule::Kind::added_folder:
      return "the folders that were added";
    case SearchRule::Kind::system_folder:
      return "Windows' own folder";
    case SearchRule::Kind::own_path:
      break;
  }
  return "its own path";
}

}  // namespace whlfit
