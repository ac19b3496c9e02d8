// Real imports, by the target's own Python, in a child process. No bytecode is written.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whlfit {

struct ImportStep {
  enum class Kind : uint8_t {
    module,   ///< What people import.
    library,  ///< Only opened, since a package may swallow its own load errors.
    part,     ///< A compiled module inside a package.
    front,    ///< Another package's, which people import first. Its errors are not these.
  };
  Kind kind = Kind::module;
  std::string module;
  std::string path;  ///< Where it must be found. Empty where any copy will do.

  /// The module's name, or the library's.
  std::string subject() const;
};

struct PackageImports {
  std::string package;
  std::vector<ImportStep> steps;
};

struct ImportFailure {
  std::string package;
  ImportStep step;
  std::string error;             ///< A traceback, or the last words of the process.
  std::string ending;            ///< Set where the process crashed or hung.
  std::string found;             ///< Set where the name leads to another copy.
  bool is_its_packages = false;  ///< For a part: the package that holds it failed first.
};

/// The modules that people import of a package, whose `files` lie in `site`.
std::vector<ImportStep> main_modules(const std::string& package, const Strings& files,
                                     const std::string& site, const Knowledge& rules);

/// Their names, for a package that is in place, editable or not.
Strings main_modules_of(const Distribution& package, const Knowledge& rules);

/// Imports the one of `all` that `package` is the compiled half of, as psycopg-binary is of
/// psycopg. Such a half may refuse to be imported first.
std::vector<ImportStep> front_of(const std::string& package, const std::vector<Distribution>& all,
                                 const Knowledge& rules);

/// For a compiled module at `inside`, in `site`. Nothing for one that no import can name, or that
/// only the package's own tests import.
std::optional<ImportStep> part_at(const std::string& inside, const std::string& site,
                                  const Knowledge& rules);

/// Whether it failed only for want of a GPU, on a machine that has none.
bool wants_gpu(const ImportFailure& failure, const Environment& target, const Knowledge& rules);

struct ImportRun {
  const Python& python;
  std::string folder;  ///< For its own files.
  std::function<Outcome(const Strings&, const Variables&)> run;
  // For packages that are not installed yet: a folder that takes the place of a site.
  std::string site;
  std::string stage;
  Strings path_files;
};

/// In one process. Returns the number of packages that were tried, which is less than all after a
/// crash.
size_t import_together(std::span<const PackageImports> packages, const ImportRun& run,
                       std::vector<ImportFailure>& failures);

}  // namespace whlfit
