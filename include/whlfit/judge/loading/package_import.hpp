// Whether a package's libraries load, and what that means for its import: its load plan, tried step
// by step on the loader, and then weighed.

#pragma once

#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/trials.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <map>
#include <string>
#include <vector>

namespace whlfit {

/// A fact that the verdict depends on, and that has not been read.
struct Unread {
  NotRead::Part part = NotRead::Part::library;
  std::string path;
  /// If not, what is known is enough to go by where the rest would take a large download.
  bool decides = true;
};

struct PackageImport {
  std::vector<LibraryResult> libraries;
  std::vector<const Binary*> used;  ///< The required ones, and the variants that load.
  std::map<const Binary*, std::string> families;  ///< Of the variants that stand in for each other.
  /// All that is missing for the required ones, less what installing or a GPU will bring.
  LoadResult failures;
  Problems flaws;    ///< Why required modules cannot be imported, whether or not they link.
  Problems remarks;  ///< Those about the parts that fail are among them.
  std::vector<Unread> unread;
  bool starts_with_torch = false;
  bool meets_torch = false;  ///< Or some library was tried after it all the same.
};

PackageImport import_package(const ImportScene& scene);

}  // namespace whlfit
