// Proves a plan by real imports, from the stage and then in place.
//
// What was asked for must import, with its compiled parts. So must a dependency that the judge
// doubts or that imports now, and each installed package that imports now and rests on something
// that changes. Any other dependency with compiled parts only earns a warning, since its user may
// never import it.

#pragma once

#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/imports.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace whlfit {

class Proof {
 public:
  Proof(const Plan& plan, const InstallWork& work);

  /// Throws InstallStopped for a failure that would be the same in place.
  void from_stage();
  /// The import that has stopped the install, if one has.
  const std::optional<ImportFailure>& fatal() const { return m_fatal; }

  /// Throws InstallStopped where a staged file was not installed. It is the last look at the stage.
  void compare_with_stage();

  /// Throws InstallStopped for any failure. Returns the warnings and notes of both passes.
  Problems in_place();

 private:
  PackageImports imports_of(const Incoming& package, Importer::From from) const;
  std::vector<PackageImports> imports_of_users() const;
  bool imports_now(PackageImports imports) const;
  bool may_be_the_stages_fault(const ImportFailure& failure) const;
  void weigh_failures(const PackageImports& imports, const std::vector<ImportFailure>& failures);
  void require_files_in_place() const;

  const Plan& m_plan;
  const InstallWork& m_work;
  Importer m_importer;
  std::vector<Distribution> m_packages;  ///< The staged ones, and then those installed now.
  std::set<std::string> m_needed;        ///< Dependencies that must import.
  std::set<std::string> m_open;          ///< Dependencies that the stage could not clear.
  /// Installed packages that import now, and not from the stage.
  std::vector<PackageImports> m_users;
  std::vector<PackageImports> m_new;  ///< The new packages to import in place.
  Problems m_problems;
  std::optional<ImportFailure> m_fatal;
};

}  // namespace whlfit
