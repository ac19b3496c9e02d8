// A complete set of packages, as a lock file holds it.

#pragma once

#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/version.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// What building a package from its sources takes.
enum class BuildKind : uint8_t { unknown, python, native, cuda };

/// What a source archive tells without being built.
struct SourceFacts {
  BuildKind kind = BuildKind::unknown;
  bool imports_torch = false;  ///< Its build script does, and its build does not ask for torch.
  std::optional<Strings> requires_dist;
};

struct LockedPackage {
  enum class From : uint8_t {
    index,  ///< An installer finds it by its name.
    url,    ///< One wheel or source archive.
    repository,
    folder,
    installed,  ///< The copy in the environment stays.
  };

  std::string name;  ///< Empty for a line that gives only a place.
  std::optional<Version> version;
  From from = From::index;
  Listing wheels;
  ListedFile sources;  ///< An archive, or the repository or folder. Its URL may be empty.
  std::string commit;
  std::string subdirectory;  ///< Of an archive.
  bool is_editable = false;
  /// Its file's name has a label that its metadata may lack, so installers take it only by URL.
  bool is_labelled = false;
  SourceFacts build;  ///< Where it has no wheel.

  bool is_built() const { return wheels.empty() && from != From::installed; }
  bool has_hash() const {
    return std::ranges::any_of(wheels, [](const ListedFile& one) { return !one.sha256.empty(); }) ||
           (wheels.empty() && !sources.sha256.empty());
  }
};

using PackageSet = std::vector<LockedPackage>;

/// Null where it is not in the set.
inline const LockedPackage* find_package(const PackageSet& set, std::string_view name) {
  const auto found = std::ranges::find(set, name, &LockedPackage::name);
  return found == set.end() ? nullptr : &*found;
}

enum class LockFormat : uint8_t { requirements, pylock };

}  // namespace whlfit
