// Each of a package's libraries, tried on the loader in a fresh copy of a Python process. That has
// imported torch only if the package uses it. Two things make a trial more than one call:
//
// - Other libraries may have to be loaded first: see loaded_first.hpp.
// - A library that a dependency will bring, or that comes with the driver, is not held against it.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whlfit {

/// A package where it would be imported. The wheel must have been laid over `target`.
struct ImportScene {
  const WheelFacts& facts;
  const Startup& startup;
  const Environment& target;
  std::span<const std::string> dependencies;  ///< The packages that installing it brings.
  const Knowledge& rules;

  std::string path_of(const Binary& binary) const { return facts.path_in(target.site(), binary); }
};

/// The package's Python code. It is read only once something has depended on it, which this notes.
class CodeOnDemand {
 public:
  explicit CodeOnDemand(const WheelFacts& facts) : m_facts(facts) {}

  /// Null where it has not been read. `path` is the library that depends on it.
  const PythonCode* get(const std::string& path);
  /// By an import, or by its name in a string. Nothing where the code has not been read.
  std::optional<Reach> reach_of(const Binary& binary);
  /// Empty where nothing was asked of code that is unread.
  const std::string& wanted_for() const { return m_wanted_for; }

 private:
  const WheelFacts& m_facts;
  std::string m_wanted_for;
};

/// One step of the plan, and how it went.
struct Trial : LoadStep {
  LoadResult result;                                ///< Without the libraries that are excused.
  Strings missing_libraries;                        ///< With them.
  std::map<std::string, std::string> out_of_reach;  ///< From library to the package that brings it.
  std::vector<Trial*> brings;   ///< The siblings that it needs, directly or not.
  Strings awaited;              ///< Packages that are not installed yet.
  std::optional<Problem> flaw;  ///< Why Python cannot import it, though it links.
  /// A library that it finds only where the user imports torch first.
  std::string only_with_torch;
  bool after_torch = false;  ///< Though the package is not tied to torch.
  bool awaits_driver = false;
  bool after_siblings = false;
  bool loads_through_sibling = false;
  bool awaits_reading = false;  ///< A library that was not read may give it what it lacks.

  bool fails() const { return (result.fails() && !loads_through_sibling) || flaw; }
};

/// In the order of the steps. They point to each other, so the list must not be copied.
std::vector<Trial> try_libraries(const std::vector<LoadStep>& steps, bool uses_torch,
                                 const ImportScene& scene, CodeOnDemand& code);

}  // namespace whlfit
