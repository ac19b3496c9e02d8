// A model of glibc's dynamic loader. It follows dlopen with RTLD_NOW step by step, but carries on
// after a failure, so that every cause is found and not only the first.

#pragma once

#include "whlfit/model/environment.hpp"

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace whlfit {

/// A place where the loader looks, and what sent it there.
struct SearchStep {
  std::string source;  ///< "RPATH of libtorch_cuda.so", "LD_LIBRARY_PATH", "ld.so.cache".
  std::string path;
  LibraryPtr found;  ///< May be for another processor, and so passed over.
};

struct LoadedObject {
  std::string path;
  LibraryPtr library;
  std::string found_by;
  const LoadedObject* loader = nullptr;  ///< Whose need brought it in; null for one opened by path.
  std::vector<const LoadedObject*> needed;

  std::string name() const;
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
  /// Without those that a missing library or version accounts for.
  std::vector<MissingSymbol> symbols;
  /// Symbols that only a library whose exports are unknown could supply.
  std::vector<MissingSymbol> undecided;
  std::vector<const LoadedObject*> exec_stack;
  /// Damaged, or opened by path though built for another processor.
  std::vector<const LoadedObject*> unloadable;
  /// The opened library and all that it needs, breadth first.
  std::vector<const LoadedObject*> scope;

  bool fails() const {
    return !libraries.empty() || !versions.empty() || !symbols.empty() || !exec_stack.empty() ||
           !unloadable.empty();
  }
  void add(const LoadResult& other);
};

/// The libraries in one Python process. A copy goes its own way, which is how each extension is
/// tried from the same starting point. Results stay valid while any copy exists.
class Process {
 public:
  struct Mode {
    bool global = false;
    /// Without this only libraries are looked for, not versions and symbols.
    bool verify = true;
  };

  /// Starts the interpreter: its own libraries and LD_PRELOAD are loaded, and global.
  Process(const Environment& target, std::shared_ptr<LibraryStore> store);

  LoadResult open(const std::string& path, Mode mode);

  /// Every place where `requester` would look for `name`, in order, whether or not it is loaded.
  std::vector<SearchStep> search(const std::string& name, const LoadedObject& requester,
                                 bool stop_at_first) const;
  const LoadedObject* loaded(const std::string& name) const;
  const std::vector<const LoadedObject*>& objects() const { return m_objects; }
  LibraryStore& store() const { return *m_shared->store; }
  bool fits_machine(const Library& library) const;

 private:
  struct Shared {
    const Environment& target;
    std::shared_ptr<LibraryStore> store;
    std::deque<LoadedObject> objects;
    /// For a library whose symbols all resolved: the libraries that supplied them.
    std::map<const Library*, std::set<const Library*>> providers;
  };

  const LoadedObject* add(const SearchStep& step, const LoadedObject* loader);
  const LoadedObject* require(const std::string& name, LoadedObject& requester, LoadResult& result);
  void load_needs(size_t first_new, LoadResult& result);
  void verify(const LoadedObject& object, LoadResult& result);
  void verify_symbols(const LoadedObject& object, LoadResult& result);
  std::string expand(const std::string& entry, const LoadedObject& owner) const;

  std::shared_ptr<Shared> m_shared;
  std::vector<const LoadedObject*> m_objects;
  std::vector<const LoadedObject*> m_global;
  std::map<std::string, const LoadedObject*> m_names;
  Strings m_default_folders;
};

}  // namespace whlfit
