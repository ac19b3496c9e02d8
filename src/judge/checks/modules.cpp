#include "whlfit/judge/checks/modules.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/missing_dependencies.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/pep/requirement.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace whlfit {

namespace {

using Reason = ModuleMissing::Reason;

/// Files that an import would take for a module, or that were meant as one, and are none.
std::vector<ModuleMissing> would_be_modules(const WheelFacts& facts, const Knowledge& rules) {
  std::vector<ModuleMissing> found;
  for (const auto& path : facts.false_modules) {
    const bool is_foreign = facts.system == System::windows
                                ? !path.ends_with(".pyd")
                                : path.ends_with(".pyd") || path.ends_with("-darwin.so");
    found.push_back({is_foreign ? Reason::other_system : Reason::not_a_library, path});
  }
  for (const auto& binary : facts.binary_list()) {
    if (binary.library && !binary.python_module && !binary.library->linkage.damaged &&
        rules.may_be_module(binary.path)) {
      found.push_back({Reason::no_entry_point, binary.path});
    }
  }
  if (found.empty()) {
    return found;
  }
  std::set<std::string> real;
  for (const auto& binary : facts.binary_list()) {
    if (binary.python_module) {
      real.insert(module_name(binary.path));
    }
  }
  std::erase_if(found, [&](const auto& one) { return real.contains(module_name(one.name)); });
  return found;
}

/// Its name or the rules say that it is compiled, and nothing in it is.
bool lacks_all_binaries(const WheelFacts& facts, const Knowledge& rules) {
  const bool is_for_platform = (facts.file && facts.file->platform != "any") ||
                               std::ranges::any_of(facts.declared_tags, [](const auto& tag) {
                                 return !tag.ends_with("-any");
                               });
  return facts.binary_list().empty() && facts.false_modules.empty() && facts.gone.empty() &&
         ((is_for_platform && !facts.has_programs) || rules.package(facts.name()).needs_cuda);
}

Problems judge_absent_modules(const WheelFacts& facts, const Pins& pins, const Knowledge& rules) {
  const auto& code = *facts.code;
  // A project may keep its binaries in a second package, which fills the same folder.
  const bool has_relative = std::ranges::any_of(
      applicable(facts.requires_dist(), pins.markers()),
      [&](const Requirement& one) { return is_named_as_part(one.name, facts.name()); });
  for (const auto& [name, reach] : has_relative ? Reaches() : code.lost) {
    if (reach >= Reach::perhaps) {
      return {{ModuleMissing{Reason::no_file, name},
               reach == Reach::surely ? Certainty::certain : Certainty::possible}};
    }
  }
  const auto& package = rules.package(facts.name());
  for (const auto& name : package.needs_cuda ? package.modules : Strings()) {
    if (const auto reach = reach_in(code.outside, name); reach >= Reach::guarded) {
      return {{ModuleMissing{Reason::no_file, name},
               reach == Reach::guarded ? Certainty::possible : Certainty::certain}};
    }
  }
  return {};
}

/// The NumPy that its modules will run with, where that is 2 or later and is not about to change.
std::optional<Version> numpy_2_beside(const WheelFacts& facts, const Environment& target) {
  // torch has a problem of its own for this.
  if (facts.name() == k_numpy || facts.name() == k_torch || will_get_other_numpy(facts, target)) {
    return std::nullopt;
  }
  const auto numpy = target.version_of(k_numpy);
  return numpy && (*numpy)[0] >= 2 ? numpy : std::nullopt;
}

}  // namespace

std::optional<Problem> flaw_of_module(const Binary& binary, const WheelFacts& facts,
                                      const Environment& target) {
  if (!binary.python_module) {
    return std::nullopt;
  }
  if (const auto abi = module_abi(binary.path); !abi.empty() && abi != target.python->abi) {
    return {{ModuleForOtherPython{abi}, Certainty::certain, {Named{Named::As::text, binary.path}}}};
  }
  if (!is_found_by_python(binary.path, target)) {
    return {{ModuleMissing{Reason::other_system, binary.path}, Certainty::certain}};
  }
  if (const auto numpy =
          binary.numpy == Binary::Numpy::only_1 ? numpy_2_beside(facts, target) : std::nullopt) {
    return {{BuiltForNumpy1{numpy},
             Certainty::certain,
             {Named{Named::As::numpy1_module, binary.path}}}};
  }
  return std::nullopt;
}

Problems judge_numpy_use(const WheelFacts& facts, const std::vector<const Binary*>& used,
                         const Pins& pins, const Environment& target, bool fails_anyway,
                         std::vector<Unread>& unread) {
  Problems problems;
  const auto numpy = numpy_2_beside(facts, target);
  for (const auto* binary : used) {
    const bool meets_numpy_2 = binary->python_module && binary->numpy != Binary::Numpy::any &&
                               brings_numpy_2(facts, target, pins);
    if (meets_numpy_2 && binary->numpy == Binary::Numpy::unread) {
      unread.push_back({NotRead::Part::numpy_use, binary->path});
    } else if (meets_numpy_2) {
      problems.push_back(
          {BuiltForNumpy1{}, Certainty::possible, {Named{Named::As::numpy1_module, binary->path}}});
    }
    if (binary->python_module && binary->numpy == Binary::Numpy::only_1 &&
        target.python->is_described() && target.package(k_numpy) == nullptr) {
      problems.push_back(
          {NeedsNumpy1{}, Certainty::remark, {Named{Named::As::numpy1_module, binary->path}}});
    }
    if (!numpy || !binary->library) {
      continue;
    }
    if (binary->numpy == Binary::Numpy::only_1 && !binary->python_module) {
      // A plain library may never import that interface, unless a module is built on it.
      const bool is_behind_module =
          std::ranges::any_of(used,
                              [&](const Binary* user) {
                                return user->python_module &&
                                       has(user->needed_names(), base_name(binary->path));
                              }) &&
          !target.requirements_on(k_numpy, facts.requires_dist()).empty();
      problems.push_back({BuiltForNumpy1{numpy},
                          is_behind_module ? Certainty::certain : Certainty::possible,
                          {Named{Named::As::numpy1_module, binary->path}}});
    } else if (binary->numpy == Binary::Numpy::unread && !fails_anyway) {
      unread.push_back({NotRead::Part::numpy_use, binary->path});
    }
  }
  return problems;
}

Problems judge_missing_modules(const WheelFacts& facts, const Pins& pins, const Knowledge& rules,
                               std::vector<Unread>& unread) {
  const auto files = would_be_modules(facts, rules);
  const bool lacks_all = lacks_all_binaries(facts, rules);
  if (files.empty() && !lacks_all) {
    return {};
  }
  if (!facts.code) {
    unread.push_back(
        {NotRead::Part::python_code, lacks_all ? "a compiled module" : files[0].name, false});
    return {};
  }
  if (lacks_all) {
    return judge_absent_modules(facts, pins, rules);
  }
  Problems problems;
  for (const auto& file : files) {
    const auto reach = reach_in(facts.code->imported, file.name);
    // Python passes over another system's module, and takes the source.
    if (file.reason == Reason::other_system && facts.code->with_source.contains(file.name)) {
      continue;
    }
    const bool is_all_it_has = facts.binary_list().empty() && reach != Reach::unseen;
    if (reach == Reach::surely) {
      problems.emplace_back(file, Certainty::certain);
    } else if (is_all_it_has || (reach == Reach::perhaps && file.reason != Reason::other_system)) {
      problems.emplace_back(file, Certainty::possible);
    }
  }
  constexpr size_t k_most = 3;
  std::ranges::stable_sort(problems, {}, &Problem::certainty);
  problems.erase(problems.begin() + static_cast<long>(std::min(problems.size(), k_most)),
                 problems.end());
  return problems;
}

}  // namespace whlfit
