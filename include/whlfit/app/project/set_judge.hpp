// Judges a complete set of packages as installed together.

#pragma once

#include "whlfit/app/project/job.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/model/report.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct Judged {
  std::string name;
  std::optional<Candidate> wheel;  ///< The one that an installer would take.
  Problems problems;
  WheelDetails details;
};

struct JudgedSet {
  std::vector<Judged> packages;  ///< In the order of the set.
  Problems environment;
};

class SetJudge {
 public:
  explicit SetJudge(const ProjectJob& job) : m_job(job) {}

  /// Leaves each package the wheels that the target can take, best first, and reads the sources of
  /// one that has none.
  void complete(PackageSet& set) const;

  /// `target` must have the set's torch. Of `chosen`, all that is needed has been read.
  JudgedSet judge(const PackageSet& set, Environment target, const std::vector<Resolution>& chosen);

 private:
  const ProjectJob& m_job;
  std::map<std::string, WheelReader> m_readers;  ///< By URL.
};

/// For a package that must be built.
Problem about_build(const LockedPackage& package, bool may_have_wheel);

}  // namespace whlfit
