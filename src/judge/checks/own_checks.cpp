#include "whlfit/judge/checks/own_checks.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/python_code.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>

namespace whlfit {

namespace {

/// Such a build does not open it by name. auditwheel puts a hash into the name of its copy.
bool holds_or_links(const WheelFacts& facts, std::string_view library) {
  const auto is_it = [&](std::string_view path) {
    return base_name(path).starts_with(cut(library_stem(library), "*").first);
  };
  return std::ranges::any_of(facts.binary_list(), [&](const Binary& binary) {
    return is_it(binary.path) || std::ranges::any_of(binary.needed_names(), is_it);
  });
}

/// A name with a `*` is one that the package searches for, as ctypes.util.find_library does.
bool can_open(const std::string& name, const Process& python, const Environment& target) {
  const auto& program = *python.objects()[0];
  if (!contains(name, "*")) {
    return python.find(name, program).has_value();
  }
  return std::ranges::any_of(python.search(name, program), [&](const SearchStep& step) {
    return step.found ||
           std::ranges::any_of(target.libraries->list(dir_name(step.path)),
                               [&](const auto& file) { return matches_any(file, {name}); });
  });
}

}  // namespace

Problems judge_refused_versions(const WheelFacts& facts, const Pins& pins,
                                const Environment& target, const Knowledge& rules) {
  Problems problems;
  for (const auto* limit : version_limits_of(facts.name(), facts.version(), target, rules)) {
    const auto& [name, allowed] = std::tie(limit->accepts.name, limit->accepts.specifier);
    if (const auto have = pins.version_of(name); have && !allowed.allows(*have)) {
      problems.emplace_back(RefusesVersion{{facts.name(), name, allowed, *have}, limit->reason},
                            Certainty::certain);
    }
  }
  return problems;
}

Problems judge_run_time_needs(const WheelFacts& facts, const Startup& startup,
                              const Environment& target, const Knowledge& rules) {
  const auto& package = rules.package(facts.name());
  const bool takes_prebuilt = !package.prebuilt_in.empty() &&
                              (!facts.version() || package.prebuilt_for.allows(*facts.version()));
  if (takes_prebuilt && package.is_prebuilt_in(target)) {
    return {};
  }
  Problems problems;
  const bool can_tell = target.is_linux() && !startup.bare.objects().empty() &&
                        !has(target.switches, package.opens_unless_set);
  for (const auto& entry : can_tell ? package.opens_libraries : Strings()) {
    const auto names = split(entry, '|');
    const auto is_there = [&](std::string_view name) {
      return holds_or_links(facts, name) || can_open(std::string(name), startup.bare, target);
    };
    if (std::ranges::none_of(names, is_there)) {
      const std::string name(names.at(0));
      const auto prebuilt = takes_prebuilt ? package.prebuilt_in[0] : "";
      problems.push_back(target.loader.system_known
                             ? Problem(LibraryNotFound{.name = name, .prebuilt_in = prebuilt},
                                       Certainty::certain, {Circumstance::opened_by_name})
                             : Problem(LibraryNotOnRecord{name}, Certainty::open));
    }
  }
  if (package.needs_nvcc && facts.binary_list().empty() && target.is_meant_for_gpu() &&
      !target.nvcc) {
    problems.emplace_back(CompilesWithoutNvcc{},
                          target.nvcc.why_unknown() ? Certainty::remark : Certainty::possible);
  }
  return problems;
}

}  // namespace whlfit
