// A model of glibc's dynamic loader. It follows dlopen with RTLD_NOW step by step, but carries on
// after a failure, so that every cause is found and not only the first.
//
// Take an extension, _C.so, that needs libc10.so and libcudart.so.12 and has no search path:
//
// 1. Libraries. A name that is loaded already is taken without a search. So libc10.so is found
//    after `import torch`, and not before. Any other name is looked for in the RPATHs,
//    LD_LIBRARY_PATH, the RUNPATH, ld.so.cache and the default folders. The first file for this
//    processor wins, however old it is. Its own needs are loaded in the same way, breadth first.
// 2. Refusals. Each new library may be turned down for what it is: see refusals.hpp.
// 3. Versions. If _C.so wants GLIBC_2.32 of libc.so.6, the libc.so.6 in use must define it.
// 4. Symbols. Each must be exported by a global library, such as Python itself, or by one that
//    _C.so needs, directly or not. A loaded libtorch_cpu.so helps only if it is one of those.
//
// Windows' loader takes the same steps, but looks in other places, and binds each import to the one
// DLL that it names. windows_loader.cpp has those two parts.
//
// Files come from a LibraryStore, so these steps serve a disk, a wheel, a profile or a description.

#pragma once

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace whlfit {

/// A place where the loader looks, and what sent it there.
struct SearchStep {
  SearchRule rule;
  std::string path;
  LibraryPtr found;  ///< May be for another processor, and so passed over.
};

struct LoadedObject {
  std::string path;
  LibraryPtr library;
  SearchRule found_by;
  const LoadedObject* loader = nullptr;  ///< Whose need brought it in; null for one opened by path.
  std::vector<const LoadedObject*> needed;
  std::string key;  ///< Under which Windows finds it again.

  std::string name() const { return std::string(base_name(path)); }
};

struct LoadResult {
  struct MissingLibrary {
    std::string name;
    const LoadedObject* needed_by;
    std::vector<SearchStep> search;
  };
  struct MissingVersion {
    std::string name;
    const LoadedObject* needed_by;
    const LoadedObject* provider;
  };
  struct MissingSymbol {
    Import symbol;
    const LoadedObject* needed_by;
  };

  std::vector<MissingLibrary> libraries;
  std::vector<MissingVersion> versions;
  /// Without those that a missing version accounts for, or that a missing library could supply.
  std::vector<MissingSymbol> symbols;
  /// Symbols that only a library whose exports are unknown could supply.
  std::vector<MissingSymbol> undecided;
  /// Not all are failures: some depend on a fact of the machine that is unknown.
  Problems refusals;
  /// The opened library and all that it needs, breadth first.
  std::vector<const LoadedObject*> scope;

  bool fails() const {
    return !libraries.empty() || !versions.empty() || !symbols.empty() || has_failure(refusals);
  }
  void add(const LoadResult& other);
};

/// The libraries in one Python process. A copy goes its own way, which is how each extension is
/// tried from the same starting point. Results stay valid while any copy exists. Copies share their
/// memory, so they must all stay on one thread.
class Process {
 public:
  struct Mode {
    bool global = false;
    /// Without this only libraries are looked for, not versions and symbols.
    bool verify = true;
  };

  /// Starts the interpreter: its own libraries and LD_PRELOAD are loaded, and global. `target` must
  /// have a Python and libraries.
  Process(const Environment& target, const Knowledge& rules);

  /// The libraries and versions that the interpreter itself lacks.
  LoadResult start_failures() const;

  /// The same process on other files, which must not differ in any that it has loaded.
  Process on(std::shared_ptr<LibraryStore> store) const;

  /// Throws a corrupt Error where the needs have no end.
  LoadResult open(const std::string& path, Mode mode);

  /// As os.add_dll_directory does.
  void add_dll_folder(const std::string& folder);

  /// Every place where `requester` would look for `name`, in order, whether or not it is loaded.
  std::vector<SearchStep> search(const std::string& name, const LoadedObject& requester) const;
  /// The file that such a search ends at.
  std::optional<SearchStep> find(const std::string& name, const LoadedObject& requester) const;

  /// By soname, path, or the name under which it was needed. Null where there is none.
  const LoadedObject* loaded(const std::string& name) const;
  const std::vector<const LoadedObject*>& objects() const { return m_objects; }
  LibraryStore& store() const { return *m_store; }
  bool fits_machine(const Library& library) const;
  bool is_windows() const { return m_shared->machine.is_windows(); }

 private:
  struct Shared {
    Environment machine;  ///< Only what steers the loader.
    const Knowledge& rules;
    Strings default_folders;
    std::deque<LoadedObject> objects;
    LoadResult start;
    /// For a library whose symbols all resolved: the libraries that supplied them.
    std::map<LibraryPtr, std::set<const Library*>> providers;
  };
  struct Named {
    std::string_view name;
    const LoadedObject* object;
  };
  struct Searches {
    /// By the requester's path and the name.
    std::unordered_map<std::string, std::optional<SearchStep>> ends;
    /// For each folder, the names of its DLLs by their keys.
    std::unordered_map<std::string, std::unordered_map<std::string, std::string>> dlls;
  };
  /// Is given each place in turn, and returns true to stop there.
  using Visitor = std::function<bool(SearchStep)>;

  void walk_search(const std::string& name, const LoadedObject& requester,
                   const Visitor& visit) const;
  void walk_dll_search(const std::string& name, const LoadedObject& requester,
                       const Visitor& visit) const;
  std::string dll_in(const std::string& folder, const std::string& name) const;
  void verify_dll(const LoadedObject& object, LoadResult& result) const;
  Strings paths_in(const std::string& folder, const std::string& name) const;
  std::string expand(const std::string& entry, const LoadedObject& owner) const;
  bool ends_search(const SearchStep& step) const;

  void add_name(std::string_view name, const LoadedObject* object);
  const LoadedObject* add(const SearchStep& step, const LoadedObject* loader);
  const LoadedObject* require(const std::string& name, LoadedObject& requester, LoadResult& result);
  void load_needs(size_t first_new, LoadResult& result);
  void verify(std::span<const LoadedObject* const> fresh, LoadResult& result);
  void verify_versions(const LoadedObject& object, LoadResult& result) const;
  void verify_symbols(std::vector<const LoadedObject*> objects, LoadResult& result);

  std::shared_ptr<Shared> m_shared;
  std::shared_ptr<LibraryStore> m_store;
  std::shared_ptr<Searches> m_searches = std::make_shared<Searches>();  ///< On that store.
  std::vector<const LoadedObject*> m_objects;
  std::vector<const LoadedObject*> m_global;
  /// Sorted, and flat since a copy is made for each library that is tried. The names lie in what is
  /// shared.
  std::vector<Named> m_names;
  uint64_t m_static_tls_used = 0;
  Strings m_dll_folders;
};

}  // namespace whlfit
