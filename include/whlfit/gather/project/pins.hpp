// What a project's requirements and lock file ask for on one target.

#pragma once

#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// All that the lines and constraints ask of each package.
class AskedVersions {
 public:
  AskedVersions(const RequirementsFile& requirements, const Environment& target);
  Specifier of(std::string_view project) const;
  const auto& all() const { return m_by_project; }

 private:
  std::map<std::string, Specifier, std::less<>> m_by_project;
};

/// Empty where no constraint ties the project to a file.
std::string url_in_constraints(const RequirementsFile& requirements, const std::string& project,
                               const Environment& target);

/// One requirement for each package, without torch unless that is all that is asked for.
std::vector<Requirement> wanted_requirements(const RequirementsFile& requirements,
                                             const Environment& target);

/// The target with the torch that the requirements pin, from the channel that the installer has.
/// One that has no torch takes that of the nearest uv.lock. A torch from an option stays.
Environment with_pinned_torch(Environment target, const RequirementsFile& requirements,
                              const std::function<InstallerSettings()>& installer,
                              const Knowledge& rules);

/// The one of torch's own indexes that the installer is kept to, such as "cu128". Else empty.
std::string torch_channel_of(const RequirementsFile& requirements,
                             const InstallerSettings& settings);

}  // namespace whlfit
