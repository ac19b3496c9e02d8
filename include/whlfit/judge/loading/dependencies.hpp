// Libraries that a package takes from the packages which it requires, installed or not.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <map>
#include <optional>
#include <span>
#include <string>

namespace whlfit {

struct LentLibrary {
  std::string path;
  std::string module;  ///< The top-level one of the package that has it.
  std::string inside;  ///< Its path from site-packages.
};

using LentLibraries = std::multimap<std::string, LentLibrary>;  ///< By file name.

/// Of those that are there and are not `coming` anew, and of what they require in turn. Those of
/// its extras count too.
LentLibraries libraries_of_dependencies(const WheelFacts& facts,
                                        std::span<const std::string> coming,
                                        const Environment& target);

/// Those that the rules give to the package, or that are named after it, as `_cffi_backend` is
/// after cffi and `zmq` after pyzmq.
Strings modules_surely_imported_of(const PythonCode& code, const std::string& package,
                                   const Knowledge& rules);

/// Whether the code names the library, imports something that loads it, or opens libraries by hand
/// at all.
bool leads_to(const PythonCode& code, const LentLibrary& library, const Knowledge& rules);

/// Which package has the library, by the rules, its name or the folders searched: one of `coming`,
/// which are yet to be installed, or a dependency whose files are not at hand. Empty where none is
/// seen to.
std::string package_bringing(const LoadResult::MissingLibrary& missing, const WheelFacts& facts,
                             std::span<const std::string> coming, const Environment& target,
                             const Knowledge& rules);

/// The one of NVIDIA's packages that is coming, and whose copy the loader will then take in place
/// of `object`. Empty where there is none, or where `start` has loaded that library already.
std::string package_replacing(const LoadedObject& object, const Process& start,
                              std::span<const std::string> coming, const Environment& target,
                              const Knowledge& rules);

/// A requirement that the target does not meet, on a package that is named after the library.
std::optional<Requirement> unmet_lender_of(const std::string& library, const WheelFacts& facts,
                                           const Environment& target, const Knowledge& rules);

/// Whether the search for it passes through a folder of another package in `site` than its user's.
bool searches_other_packages(const LoadResult::MissingLibrary& missing, const std::string& site);

}  // namespace whlfit
