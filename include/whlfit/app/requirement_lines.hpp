// For `check -r`: the wheel that the installer would take for each line of the requirements files.
// A torch line is not fetched. It changes the target's torch instead.

#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/project/pins.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace whlfit {

/// One argument of `check`, or one line of a requirements file.
struct CheckInput {
  WheelReport report;
  Problems problems;
  std::unique_ptr<WheelReader> reader;  ///< Null where there is no wheel to judge.
  bool is_torch_line = false;
};

class RequirementLines {
 public:
  /// Gives the target the torch that installing them would leave.
  RequirementLines(const Strings& files, Environment& target, Services& services);

  /// Those that apply to the judge's target, which must have a Python, and that none of the `given`
  /// wheels meets. No wheel is read yet.
  std::vector<CheckInput> open(const Judge& judge, const Strings& given);
  /// A file may have been replaced or removed since its listing was cached. Returns whether it is
  /// worth opening the lines again.
  bool refresh_for(const std::vector<CheckInput>& inputs, const Environment& target);

 private:
  CheckInput open_line(const RequirementsFile::Line& line, const AskedVersions& asked,
                       const Judge& judge);
  CheckInput open_for_line(CheckInput line, ListedFile listed, const Judge& judge);
  CheckInput torch_line(CheckInput input, const Requirement& requirement, const Judge& judge) const;
  /// Where there is none, adds why to `problems`.
  std::optional<ListedFile> find_as_pip_would(const Requirement& requirement, const Judge& judge,
                                              Problems& problems);
  Problem lack_of_wheel(const Requirement& requirement, const ProjectListing& listing,
                        const Judge& judge) const;

  Services& m_services;
  const Knowledge& m_rules;
  RequirementsFile m_file;
  bool m_sees_all_listed = false;  ///< Its listings are all that the installer sees.
  std::optional<TorchBuild> m_torch_before;
  Problems m_torch_problems;  ///< Why it is unknown which torch the lines would install.
};

}  // namespace whlfit
