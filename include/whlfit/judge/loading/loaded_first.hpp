// Packages load some libraries by hand before the one that needs them. So where a sibling, a
// dependency or CUDA has what a trial lacks, and the package's code leads to that, it goes first.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/dependencies.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/trials.hpp"
#include "whlfit/model/platform.hpp"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

class LoadedFirst : ImportScene {
 public:
  /// `trials` must stay where they are.
  LoadedFirst(const std::vector<Trial>& trials, const Process& usual_start,
              const ImportScene& scene, CodeOnDemand& code);

  /// The path of one more library for a trial that failed from `start`. Empty where there is none.
  std::string next_for(const Trial& trial, const Process& start, const Strings& loaded);

  /// By file name or soname.
  bool is_sibling(const std::string& name) const { return m_by_name.contains(library_key(name)); }
  /// No other library can stand in for torch or Python.
  bool may_come_from_another(const LoadResult::MissingSymbol& missing) const;
  /// Whether all that it lacks could come from a library that its code opens globally.
  bool may_share_symbols(const Trial& trial);

 private:
  bool may_be_loaded_first(const Trial& trial);
  bool comes_with_other(const Trial& wanted, const Trial& asking);
  bool gets_symbols_from_its_opener(const Trial& trial);
  std::vector<const LentLibrary*> lenders_for(const Trial& trial);
  std::string sibling_for(const Trial& trial, const Strings& loaded);
  std::string borrowed_for(const Trial& trial, const Strings& loaded);
  std::string cuda_library_for(const Trial& trial, const Process& start, const Strings& loaded);

  const std::vector<Trial>& m_trials;
  const Process& m_usual_start;
  CodeOnDemand& m_code;
  std::map<std::string, const Trial*, std::less<>> m_by_name;
  std::map<const Trial*, std::vector<const LoadedObject*>> m_scopes;
  std::optional<LentLibraries> m_borrowed;
};

}  // namespace whlfit
