#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/pep/marker.hpp"
#include "whlfit/pep/specifier.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// The PEP 503 form of a project's name: "Flash_Attn" is "flash-attn".
std::string normal_name(std::string_view name);
bool is_project_name(std::string_view name);
/// The normalised name that a requirement starts with, which is faster than parsing all of it.
std::string project_required_by(std::string_view line);

/// A PEP 508 requirement.
struct Requirement {
  std::string name;  ///< Normalised.
  Strings extras;
  Specifier specifier;
  std::string url;
  std::string marker;

  /// Throws an Error that says what is wrong with it.
  static Requirement parse(std::string_view text);

  bool applies(const MarkerEnvironment& environment) const {
    return evaluate_marker(marker, environment);
  }
  /// Without its marker.
  std::string str() const;
};

/// Those of `lines` that parse and apply. Installers, too, pass over bad lines in old metadata.
std::vector<Requirement> applicable(const Strings& lines, const MarkerEnvironment& environment);

}  // namespace whlfit
