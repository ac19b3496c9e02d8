#include "whlfit/judge/checks/borrowings.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/missing_dependencies.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"

#include <algorithm>
#include <set>
#include <string>

namespace whlfit {

namespace {

bool uses(const Borrowings& borrowings, const std::string& name) {
  const auto inside = borrowings.lower_bound(name + ".");
  return borrowings.contains(name) ||
         (inside != borrowings.end() && inside->starts_with(name + "."));
}

/// Null until its code is read, which is asked for only where there is something to excuse.
const Patches* patches_of(const WheelFacts& facts, const std::string& name,
                          std::vector<Unread>& unread) {
  if (!facts.code) {
    unread.push_back({NotRead::Part::python_code, name, false});
  }
  return facts.code ? &facts.code->patches : nullptr;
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
                             const Knowledge& rules, std::vector<Unread>& unread) {
  Problems problems;
  for (const auto& owner : rules.module_owners) {
    const auto have = facts.borrowings.empty() ? std::nullopt : pins.version_of(owner.name);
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
    if (names.empty() ||
        (!facts.is_installed() &&
         !std::ranges::all_of(target.requirements_on(owner.name, facts.requires_dist()), is_met))) {
      continue;
    }
    const auto* patches = patches_of(facts, owner.name, unread);
    std::erase_if(names, [&](const std::string& name) {
      return patches == nullptr || patches->attributes.contains(name.substr(name.rfind('.') + 1)) ||
             is_on_path(name, target);
    });
    if (!names.empty()) {
      const PinBroken pin{facts.name(), owner.name, releases_for(facts.borrowings, owner), *have};
      const bool may_be_patched = patches->steers_imports || patches->attributes.contains("*");
      problems.emplace_back(UsesDroppedName{pin, names},
                            may_be_patched ? Certainty::possible : Certainty::certain);
    }
  }
  return problems;
}

Problems judge_undeclared_imports(const WheelFacts& facts, const Pins& pins,
                                  const Environment& target, const Knowledge& rules,
                                  std::vector<Unread>& unread) {
  // What is in a zip file on the path is not known. Python's own is listed, and seldom there.
  const auto is_archive = [](const std::string& path) {
    return path.ends_with(".egg") || path.ends_with(".whl") || path.ends_with(".pex");
  };
  if (target.python->built_in.empty() || std::ranges::any_of(target.python->paths, is_archive)) {
    return {};
  }
  std::set<std::string> modules;
  for (const auto& name : facts.borrowings) {
    modules.emplace(cut(name, ".").first);
  }
  // setuptools puts its own copies of some packages on the path.
  const auto is_of_setuptools = [&](const std::string& module) {
    return pins.stays("setuptools") && owner_of(module, rules).name == "setuptools";
  };
  Problems problems;
  for (const auto& module : modules) {
    if (module == "__main__" || has(target.python->built_in, module) ||
        is_on_path(module, target) || target.libraries->is_hooked(module, target.site())) {
      continue;
    }
    // An installed owner may serve it by a hook.
    const auto owner = owner_of(module, rules);
    const auto* patches = pins.stays(owner.name) ? nullptr : patches_of(facts, module, unread);
    if (patches == nullptr) {
      continue;
    }
    const bool is_steered =
        patches->steers_imports || std::ranges::any_of(modules, is_of_setuptools);
    if (!owner.name.empty()) {
      problems.emplace_back(
          ImportsUndeclared{module, owner.name + releases_for(facts.borrowings, owner).str()},
          is_steered ? Certainty::possible : Certainty::certain);
    } else if (!is_steered) {
      // Another package may bring it in a way that no file shows.
      problems.emplace_back(ImportsUndeclared{module}, Certainty::possible);
    }
  }
  // With no Python code in front of it, a module has nobody to catch its failure.
  const auto needs_numpy = [](const Binary& binary) {
    return binary.imports_absent_numpy && is_public_top_module(binary.path);
  };
  if (std::ranges::any_of(facts.binary_list(), needs_numpy) &&
      !modules.contains(std::string(k_numpy)) && !is_on_path(std::string(k_numpy), target)) {
    problems.emplace_back(ImportsUndeclared{std::string(k_numpy), std::string(k_numpy)},
                          Certainty::possible);
  }
  return problems;
}

}  // namespace whlfit
