#include "whlfit/judge/checks/borrowings.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/missing_dependencies.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"

#include <algorithm>
#include <set>
#include <string>

namespace whlfit {

namespace {

bool uses(const Borrowings& borrowings, const std::string& name) {
  const auto inside = borrowings.names.lower_bound(name + ".");
  return !borrowings.assigned.contains(name) &&
         (borrowings.names.contains(name) ||
          (inside != borrowings.names.end() && inside->starts_with(name + ".")));
}

Strings dropped_names_used(const Borrowings& borrowings, const ModuleOwner::Dropped& dropped) {
  Strings used;
  for (const auto& last : dropped.names) {
    if (auto name = dropped.module.empty() ? last : dropped.module + "." + last;
        uses(borrowings, name)) {
      used.push_back(std::move(name));
    }
  }
  return used;
}

/// The releases of `owner` that have all that is used.
Specifier releases_for(const Borrowings& borrowings, const ModuleOwner& owner) {
  Specifier releases;
  for (const auto& dropped : owner.dropped) {
    if (!dropped_names_used(borrowings, dropped).empty()) {
      releases = Specifier::parse("<" + dropped.from.str()).value();
      break;
    }
  }
  return releases;
}

/// Its name is empty where no rule says.
ModuleOwner owner_of(const std::string& module, const Knowledge& rules) {
  const auto found = std::ranges::find_if(rules.module_owners, [&](const ModuleOwner& owner) {
    return owner.name == normal_name(module) || has(owner.modules, module);
  });
  return found != rules.module_owners.end() ? *found : ModuleOwner{rules.package_of_module(module)};
}

}  // namespace

Problems judge_dropped_names(const WheelFacts& facts, const Pins& pins, const Environment& target,
                             const Knowledge& rules) {
  Problems problems;
  for (const auto& owner : rules.module_owners) {
    const auto have = owner.dropped.empty() || facts.borrowings.names.empty()
                          ? std::nullopt
                          : pins.version_of(owner.name);
    if (!have || owner.name == facts.name()) {
      continue;
    }
    Strings names;
    for (const auto& dropped : owner.dropped) {
      if (have->base() >= dropped.from && (!dropped.until || have->base() < *dropped.until)) {
        append(names, dropped_names_used(facts.borrowings, dropped));
      }
    }
    const auto is_met = [&](const Requirement& one) { return one.specifier.allows(*have); };
    // An installer would replace a release that the wheel refuses.
    if (!names.empty() &&
        (facts.is_installed() ||
         std::ranges::all_of(target.requirements_on(owner.name, facts.requires_dist()), is_met))) {
      const PinBroken pin{facts.name(), owner.name, releases_for(facts.borrowings, owner), *have};
      problems.emplace_back(UsesDroppedName{pin, names}, facts.borrowings.steers_imports
                                                             ? Certainty::possible
                                                             : Certainty::certain);
    }
  }
  return problems;
}

Problems judge_undeclared_imports(const WheelFacts& facts, const Problems& known, const Pins& pins,
                                  const Environment& target, const Knowledge& rules) {
  const auto& borrowings = facts.borrowings;
  // What is in a zip file on the path is not known. Python's own is listed, and seldom there.
  const auto is_archive = [](const std::string& path) {
    return path.ends_with(".egg") || path.ends_with(".whl") || path.ends_with(".pex");
  };
  if (target.python->built_in.empty() || has_failure(known) ||
      has_code(known, Code::package_missing) ||
      std::ranges::any_of(target.python->paths, is_archive)) {
    return {};
  }
  std::set<std::string> modules;
  for (const auto& name : borrowings.names) {
    modules.emplace(cut(name, ".").first);
  }
  // setuptools puts its own copies of some packages on the path.
  const bool is_steered =
      borrowings.steers_imports || std::ranges::any_of(modules, [&](const auto& one) {
        return pins.stays("setuptools") && owner_of(one, rules).name == "setuptools";
      });
  Problems problems;
  for (const auto& module : modules) {
    if (module == "__main__" || has(target.python->built_in, module) ||
        is_on_path(module, target) || target.libraries->is_hooked(module, target.site())) {
      continue;
    }
    const auto owner = owner_of(module, rules);
    // An installed owner may serve it by a hook.
    if (!owner.name.empty() && !pins.stays(owner.name)) {
      problems.emplace_back(
          ImportsUndeclared{module, owner.name + releases_for(borrowings, owner).str()},
          is_steered ? Certainty::possible : Certainty::certain);
    } else if (owner.name.empty() && !is_steered) {
      // Another package may bring it in a way that no file shows.
      problems.emplace_back(ImportsUndeclared{module}, Certainty::possible);
    }
  }
  return problems;
}

}  // namespace whlfit
