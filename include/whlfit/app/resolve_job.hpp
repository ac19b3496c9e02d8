#pragma once

#include "whlfit/app/resolve.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/resolver.hpp"

#include <vector>

namespace whlfit {

/// The first step of resolve, download and install, with what the later ones need of it.
struct ResolveJob {
  /// Throws a usage Error where no requirement applies to the target.
  ResolveJob(const ResolveRequest& request, Environment target, Services& all_services);

  /// For wheels that have been chosen already.
  ResolveJob(ResolveReport chosen, std::vector<Requirement> lines, Services& all_services);

  /// Fills the report. With a `watcher`, each likely wheel is downloaded as it is chosen.
  void choose(const ResolveRequest& request, const FavouriteWatcher& watcher = {});

  /// Whether the report, as it stands, would make the command succeed.
  bool passes_so_far() const;
  /// The same, were it not for what a download would settle.
  bool is_worth_fetching() const;

  Services& services;
  RequirementsFile requirements;
  std::optional<TorchOutOfRange> torch_out_of_range;
  Judge judge;
  Resolver resolver;
  std::vector<Requirement> wanted;  ///< In the order of the report's results.
  ResolveReport report;
};

/// Adds them to the findings of the whole run, with their fixes.
void add_findings(ResolveReport& report, const Problems& problems, const Knowledge& rules);

/// The target with the torch that installing the lines would leave.
Environment with_torch_of(const RequirementsFile& requirements, const Environment& target,
                          Services& services);

/// Tells the target which packages the lines name, with which extras and in which versions.
void note_asked_for(Environment& target, const RequirementsFile& requirements);

}  // namespace whlfit
