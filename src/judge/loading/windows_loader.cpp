// Where Windows looks for a DLL on behalf of Python 3.8 and later, and how it binds imports.
//
// A DLL that is loaded already is taken by its name, in any case. Any other is looked for in the
// folder of the file that Python opened, in Python's own, in those that were added, and in
// System32. PATH and the current folder play no part.

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/described_windows.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

void Process::add_dll_folder(const std::string& folder) {
  add_unique(m_dll_folders, folder);
}

/// A mounted disk may tell capitals from small letters, though Windows does not.
std::string Process::dll_in(const std::string& folder, const std::string& name) const {
  const auto [names, is_new] = m_searches->dlls.try_emplace(folder);
  for (auto& file : is_new ? store().list(folder) : Strings()) {
    auto key = lower(file);
    names->second.emplace(std::move(key), std::move(file));
  }
  const auto found = names->second.find(lower(name));
  return join_path(folder, found == names->second.end() ? lower(name) : found->second);
}

void Process::walk_dll_search(const std::string& name, const LoadedObject& requester,
                              const Visitor& visit) const {
  using Kind = SearchRule::Kind;
  const auto& loader = m_shared->machine.loader;
  const auto* opened = &requester;
  while (opened->loader != nullptr) {
    opened = opened->loader;
  }
  std::vector<std::pair<SearchRule, Strings>> places{
      {{Kind::dll_folder, opened->name()}, {dir_name(opened->path)}},
      {{Kind::python_folder}, {dir_name(m_objects.front()->path)}},
      {{Kind::added_folder}, m_dll_folders},
      {{Kind::added_folder}, loader.library_path}};
  // The loader resolves an API set itself, even where a file has its name.
  if (m_shared->rules.windows.is_api_set(name) || name.find_first_of("/\\") != std::string::npos) {
    places.clear();
  }
  places.push_back({{Kind::system_folder}, {k_assumed_dlls, loader.system_folder}});
  for (const auto& [rule, folders] : places) {
    for (const auto& folder : folders) {
      if (const auto path = folder.empty() ? "" : dll_in(folder, replace_all(name, "/", "\\"));
          !path.empty() && visit({rule, path, store().open(path)})) {
        return;
      }
    }
  }
}

void Process::verify_dll(const LoadedObject& object, LoadResult& result) const {
  std::string_view asked;
  const LoadedObject* provider = nullptr;
  for (const auto& symbol : object.library->imports()) {
    // The imports from one DLL come together.
    if (symbol.library != asked) {
      asked = symbol.library;
      provider = loaded(symbol.library);
    }
    // A DLL that is missing or unloadable is a failure already.
    if (provider == nullptr || !fits_machine(*provider->library)) {
      continue;
    }
    if (const auto has_it = provider->library->exports(SymbolQuery(symbol.name)); has_it != true) {
      (has_it ? result.symbols : result.undecided).push_back({symbol, &object});
    }
  }
  const auto& rules = m_shared->rules;
  const auto* runtime = loaded(rules.windows.mutex_dll);
  if (runtime != nullptr && has(object.needed, runtime) &&
      rules.windows.needs_new_runtime(object.library->linkage) &&
      rules.windows.is_old_runtime(runtime->library->linkage)) {
    // torch locks a mutex as it loads. Another DLL may never come to one.
    result.refusals.push_back(
        {CppRuntimeTooOld{normal_path(runtime->path), runtime->library->linkage.file_version},
         rules.torch.is_library(object.key) ? Certainty::certain : Certainty::possible});
  }
}

}  // namespace whlfit
