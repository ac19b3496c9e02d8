// Whether a package's libraries load: its load plan, tried step by step on the loader.
//
// Each library is opened in a fresh copy of a Python that has imported torch. Three things make
// that more than one call:
//
// - Packages load some of their libraries by hand, with ctypes, before the one that needs them. So
//   where a sibling has what is missing, and the package's code names it, that is loaded first.
// - A library that a dependency will bring, or that comes with the driver, is not held against it.
// - Whether a library that fails matters depends on the others. A plug-in may fail, and so may all
//   variants but one.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <map>
#include <span>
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
  std::map<const Binary*, std::string> families;  ///< Of the variants.
  /// All that is missing for the required ones, less what installing or a GPU will bring.
  LoadResult failures;
  Problems remarks;
  std::vector<Unread> unread;
};

/// The wheel must have been laid over `target`. `dependencies` are the packages that installing it
/// brings.
PackageImport import_package(const WheelFacts& facts, const Startup& startup,
                             const Environment& target, std::span<const std::string> dependencies,
                             const Knowledge& rules);

}  // namespace whlfit
