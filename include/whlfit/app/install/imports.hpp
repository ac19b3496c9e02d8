// Real imports, by the target's own Python, in a child process.

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct ImportStep {
  enum class Kind : uint8_t {
    module,   ///< What people import.
    library,  ///< Only opened, since a package may swallow its own load errors.
    part,     ///< A compiled module inside a package.
  };
  Kind kind = Kind::module;
  std::string module;
  std::string path;  ///< Where it must be found. Empty where any copy will do.
};

struct PackageImports {
  std::string package;
  std::vector<ImportStep> steps;
};

struct ImportFailure {
  std::string package;
  ImportStep step;
  std::string error;   ///< A traceback, or the last words of the process.
  std::string ending;  ///< Set where the process crashed or hung.
  std::string found;   ///< Set where the name leads to another copy.
};

/// The modules that people import of a package, whose `files` lie in `site`: those that are named
/// like it where there are any, and else all. A namespace stands for the packages in it.
std::vector<ImportStep> main_modules(const std::string& package, const Strings& files,
                                     const std::string& site, const Knowledge& rules);

/// `a.b._C` for `a/b/_C.abi3.so`; empty where no import can name the file.
std::string module_name(std::string_view path);

class Importer {
 public:
  enum class From : uint8_t { environment, stage };

  Importer(const Environment& target, const Destination& destination, const Stage& stage,
           const Watcher& watcher)
      : m_target(target), m_destination(destination), m_stage(stage), m_watcher(watcher) {}

  /// One process imports them all, and a package that fails there is tried again by itself.
  /// No bytecode is written.
  std::vector<ImportFailure> failures(const std::vector<PackageImports>& packages, From from) const;

 private:
  /// Returns the number of packages that were tried, which is less than all after a crash.
  size_t try_together(std::span<const PackageImports> packages, From from,
                      std::vector<ImportFailure>& failures) const;

  const Environment& m_target;
  const Destination& m_destination;
  const Stage& m_stage;
  const Watcher& m_watcher;
};

}  // namespace whlfit
