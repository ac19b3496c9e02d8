#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct SiteContents {
  std::string site;
  std::vector<Distribution> packages;
};

/// The packages on a sys.path, however they were installed. Of two with one name, the first counts,
/// or within one folder the one whose files are there. The site of `known` is not read again.
std::vector<Distribution> find_distributions(const Strings& paths, SiteContents known = {},
                                             const FileSystemPtr& disk = {});

/// Those in one folder, even where two have one name.
std::vector<Distribution> every_distribution_in(const std::string& site,
                                                const FileSystemPtr& disk = {});

/// The absolute paths of all that its installer put in place.
Strings recorded_files(const Distribution& package);
/// False where its RECORD gives no size for the file.
bool has_other_size_than_recorded(const Distribution& package, const std::string& path);
/// The absolute paths of a package's shared libraries, in an editable one's sources too.
Strings native_files(const Distribution& package);

/// Whether the libraries are read for their GPU code and their use of NumPy too.
enum class ReadScope : uint8_t { links_only, all };

/// The facts about an installed package, as for a wheel. It has no binaries if it is pure Python.
/// Safe across threads. Throws a corrupt Error for a library that cannot be decoded.
/// Its use of NumPy is read only where `numpy`, the version that it is to run with, is 2 or later.
WheelFacts read_installed(const Distribution& package, const std::optional<Version>& numpy,
                          const Environment& target, const Knowledge& rules,
                          ReadScope scope = ReadScope::all);

/// Whether the package's Python code has an import of one of these top-level modules.
bool imports_any(const Distribution& package, const Strings& modules);

/// The modules that people import of a package whose sources lie outside its site.
Strings editable_main_modules(const Distribution& package, const Knowledge& rules);

/// Returns whether the facts have changed.
bool read_more_installed(const Distribution& package, WheelFacts& facts, const ReadRequest& request,
                         const Knowledge& rules);

}  // namespace whlfit
