#include "whlfit/app/install/step_back.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/footprint.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

Strings files_of_module(const std::string& module, const std::string& site) {
  const auto path = join_path(site, replace_all(module, ".", "/"));
  return {path + ".py", path + "/__init__.py"};
}

/// The staged files and folders that a traceback speaks of, in its order.
Strings places_in(const std::string& traceback, const std::string& site) {
  Strings places;
  for (auto rest = cut(traceback, site + "/").second; !rest.empty();
       rest = cut(rest, site + "/").second) {
    places.push_back(join_path(site, rest.substr(0, rest.find_first_of("\"'):\n"))));
  }
  static const Regex missing(R"(No module named '(?<parent>[\w.]+)\.\w+'\s*\z)");
  if (const auto match = missing.search(traceback)) {
    append(places, files_of_module((*match)["parent"], site));
  }
  return places;
}

const Incoming* last_owner_of(const Strings& places, const Plan& plan) {
  for (const auto& place : places | std::views::reverse) {
    const auto owner = std::ranges::find_if(
        plan.packages, [&](const Incoming& package) { return has(package.files, place); });
    if (owner != plan.packages.end()) {
      return &*owner;
    }
  }
  return nullptr;
}

/// The dependency that lacks the attribute which the traceback misses. Null where the plan has an
/// upper bound on it, since it may then be too old as well as too new.
const Incoming* one_that_lacks_a_name(const std::string& traceback, const Plan& plan,
                                      const InstallWork& work) {
  static const Regex missing(R"(module '(?<module>[\w.]+)' has no attribute .*\s*\z)");
  const auto match = missing.search(traceback);
  const auto* owner =
      match ? last_owner_of(files_of_module((*match)["module"], work.stage.site()), plan) : nullptr;
  if (owner == nullptr || !owner->change.is_dependency) {
    return nullptr;
  }
  const auto far_future = Version::of({1'000'000'000});
  for (const auto& user : plan.packages) {
    for (const auto& need :
         work.target().requirements_on(owner->change.name, user.staged.requires_dist)) {
      if (!need.specifier.allows(far_future)) {
        return nullptr;
      }
    }
  }
  return owner;
}

/// The package whose new version lacks the top-level module that the traceback misses.
const Incoming* one_that_dropped_it(const std::string& traceback, const Plan& plan,
                                    const Destination& destination) {
  for (const auto& [module, owner] : modules_that_go(plan.footprint, destination.site)) {
    if (trim(traceback).ends_with("No module named '" + module + "'")) {
      return plan.package(owner);
    }
  }
  return nullptr;
}

/// Null unless the plan replaces just one of the packages that it requires.
const Incoming* replaced_under(const Distribution& user, const Plan& plan,
                               const Environment& target) {
  const auto is_used = [&](const Incoming& package) {
    return !package.change.from.empty() &&
           !target.requirements_on(package.change.name, user.requires_dist).empty();
  };
  return std::ranges::count_if(plan.packages, is_used) == 1
             ? &*std::ranges::find_if(plan.packages, is_used)
             : nullptr;
}

/// Its major version, or its minor one where the major is 0 or the installed one's.
Version series_of(const Version& version, const std::optional<Version>& installed) {
  const bool is_new_major = version[0] > (installed ? (*installed)[0] : 0);
  return is_new_major ? Version::of({version[0]}) : version.minor();
}

bool choose_again(size_t index, ResolveJob& job) {
  auto& result = job.report.results[index];
  auto next = job.resolver.resolve(job.wanted[index], job.judge, {});
  if (!next.chosen || verdict_of(next.findings) > Verdict::risky) {
    return false;
  }
  next.requirement = result.requirement;
  result = std::move(next);
  return true;
}

}  // namespace

std::optional<HeldBack> blame_for(const ImportFailure& failure, const Plan& plan,
                                  const InstallWork& work) {
  const bool is_installed_user = plan.package(failure.package) == nullptr;
  const auto* blamed = one_that_dropped_it(failure.error, plan, work.destination);
  if (blamed == nullptr) {
    blamed = one_that_lacks_a_name(failure.error, plan, work);
  }
  if (blamed == nullptr) {
    blamed = last_owner_of(places_in(failure.error, work.stage.site()), plan);
  }
  if (blamed == nullptr && is_installed_user) {
    blamed = replaced_under(*work.target().package(failure.package), plan, work.target());
  }
  if (blamed == nullptr || !(blamed->change.is_dependency || is_installed_user)) {
    return std::nullopt;
  }
  return HeldBack{blamed->change.name, blamed->change.to, failure.package};
}

bool step_back(const HeldBack& blamed, ResolveJob& job) {
  const auto& target = job.judge.target();
  const auto version = Version::parse(blamed.version);
  if (!version) {
    return false;
  }
  const auto installed = target.version_of(blamed.package);
  auto older = compared_with("<", series_of(*version, installed));
  std::optional<size_t> named;
  for (size_t index = 0; index < job.wanted.size(); ++index) {
    const auto& chosen = job.report.results[index].chosen.value().candidate.file();
    if (chosen.name == blamed.package) {
      named = index;
    } else {
      job.wanted[index].specifier.add(compared_with("==", chosen.version));
    }
  }
  if (!named) {
    job.requirements.constraints.push_back({.name = blamed.package, .specifier = older});
    return true;
  }
  if (installed) {
    older.add(compared_with(">", *installed));
  }
  job.wanted[*named].specifier.add(older);
  return job.wanted[*named].url.empty() && choose_again(*named, job);
}

}  // namespace whlfit
