// Has uv or pip resolve all that whlfit does not choose itself.
//
// Each choice goes to it as a wheel that holds only metadata, so it fetches none of them. So does a
// package that has only sources, once the program has stopped at its build.

#pragma once

#include "whlfit/app/project/job.hpp"
#include "whlfit/app/project/resolver_program.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/metadata.hpp"
#include "whlfit/pep/requirement.hpp"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// A package whose version and requirements are settled.
struct Fixed {
  LockedPackage package;
  Strings requires_dist;
};

/// Its metadata must have been read.
Fixed fixed_by_url(const Candidate& wheel);

struct RestQuestion {
  std::vector<Requirement> lines;
  std::vector<Requirement> constraints;
  std::vector<Fixed> fixed;    ///< Taken wherever it is needed.
  std::vector<Fixed> at_hand;  ///< Installed, and so taken where it will do.
  std::map<std::string, Version> preferred;
};

struct RestAnswer {
  PackageSet packages;
  std::optional<Problem> failure;
  std::string said;  ///< The program's own reason.

  /// Whether that reason names the package.
  bool mentions(const std::string& package) const;
  /// Whether it says that it has found no version of the package at all.
  bool lacks(const std::string& package) const;
};

class RestResolver {
 public:
  /// With `for_lock`, torch's own indexes are left out where they are only extra ones.
  RestResolver(const ProjectJob& job, bool for_lock);

  RestAnswer resolve(RestQuestion question);

  /// Those of the last answer.
  const Indexes& indexes() const { return m_indexes.at(m_last); }

 private:
  ResolverInput input_for(const RestQuestion& question, const std::string& folder) const;
  bool learn_from(const std::string& error, const RestQuestion& question);
  std::optional<Outage> outage_behind(const std::string& error) const;
  RestAnswer answer_from(ResolverOutput output, const RestQuestion& question,
                         const std::string& folder) const;
  std::optional<Fixed> sources_of(const std::string& name, const Version& version) const;
  std::string cache_key() const;
  RestAnswer resolve_fixed(const RestQuestion& question);

  const ProjectJob& m_job;
  InstallerSettings m_settings;
  Installer m_program = resolver_at_hand();
  std::vector<Indexes> m_indexes;
  size_t m_last = 0;
  std::vector<Fixed> m_sources;  ///< On an index.
  /// By URL: lines that the program cannot read without a build.
  std::map<std::string, Fixed> m_places;
};

/// For a line that names an archive of sources or a repository.
bool names_sources(const Requirement& line);

}  // namespace whlfit
