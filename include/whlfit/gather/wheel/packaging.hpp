// Finds what pip or uv would refuse in a wheel's layout and metadata.
//
// The installers disagree: uv mends some old requirement lines, pip stopped taking them in 24.1,
// and each checks files that the other ignores. So the kinds of flaw are cut along those lines, and
// rules/installers.json says who refuses each kind. The line is where the real installers draw it,
// which is often not where the specifications do.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct WheelLayout {
  std::optional<WheelName> file;  ///< Without it, nothing is compared with the file's name.
  Strings members;                ///< Every file in the zip directory.
  Strings folders;                ///< Every folder there, with its slash.
  std::string info_folder;        ///< "demo-1.0.dist-info": the one whose METADATA was read.
  Strings requires_dist;
  std::string requires_python;
  std::string wheel_file;    ///< The text of WHEEL.
  std::string entry_points;  ///< The text of entry_points.txt; empty where there is none.
  bool metadata_is_utf8 = true;
};

/// The first flaw of each kind, since an installer stops at one. Reads nothing and does not throw.
std::vector<PackagingFlaw> packaging_flaws(const WheelLayout& wheel);

Strings tags_in_wheel_file(std::string_view text);

}  // namespace whlfit
