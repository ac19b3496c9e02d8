// What the loader model needs to know of a shared library, wherever the answers come from:
// the disk, a wheel, a saved profile or the torch history.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

struct VersionNeed {
  std::string library;
  std::string name;
  bool weak = false;

  bool operator==(const VersionNeed&) const = default;
};

struct Import {
  std::string name;
  std::string version;
  bool weak = false;
  std::string library;  ///< The DLL that must have it. There the name may be a number, as "#115".

  bool operator==(const Import&) const = default;
};

/// The headers and the dynamic segment of an ELF file, decoded, or as much as a DLL has of that.
struct Linkage {
  std::string machine;   ///< "x86_64", "aarch64", or words for anything else. Empty fits any.
  bool damaged = false;  ///< Not a sound library. The loader stops at it, and looks no further.
  bool program = false;
  bool exec_stack = false;
  bool no_default_folders = false;
  bool no_dlopen = false;
  std::string interpreter;
  std::string soname;
  Strings needed;
  Strings filters;      ///< DT_FILTER: libraries that stand behind its exports, and must be there.
  Strings auxiliaries;  ///< DT_AUXILIARY: the same, where they are there.
  Strings rpath;
  std::optional<Strings> runpath;  ///< Even an empty one switches RPATH off.
  std::vector<VersionNeed> versions;
  Strings defined_versions;
  /// The largest page size at which its segments can be mapped; 0 where any will do.
  uint64_t largest_page = 0;
  /// Bytes of its own thread-local storage that must lie in the block which glibc sets aside when a
  /// program starts.
  uint64_t static_tls = 0;
  int isa_level = 0;  ///< 3 where it is marked as needing x86-64-v3.

  // Of a DLL.
  std::optional<Version> file_version;  ///< Read only of Python and of the C++ runtime.
  /// Its linker's version, where it locks mutexes and never has the C++ runtime set one up.
  std::optional<Version> own_mutexes_by;
};

/// What sends the loader to a place.
struct SearchRule {
  enum class Kind : uint8_t {
    own_path,
    preload,
    rpath,
    library_path,
    runpath,
    cache,
    default_folders,
    // Windows' own.
    dll_folder,
    python_folder,
    added_folder,
    system_folder
  };

  Kind kind = Kind::own_path;
  std::string owner;  ///< The library whose RPATH, RUNPATH or folder it is.

  bool operator==(const SearchRule&) const = default;
};

/// A symbol to look for, hashed once for all the libraries in a scope.
struct SymbolQuery {
  explicit SymbolQuery(std::string_view symbol, std::string_view symbol_version = {});

  std::string_view name;
  std::string_view version;
  uint32_t gnu_hash;
};

uint32_t gnu_hash(std::string_view name);

/// Exported symbols as 40-bit hashes. Profiles store them, so the hash function must never change.
class ExportSet {
 public:
  static uint64_t hash_of(std::string_view name);
  /// An empty `version` is a definition that satisfies a reference to any version.
  void add(uint64_t name_hash, std::string_view version, bool is_default);
  void reserve(size_t symbols) { m_hashes.reserve(2 * symbols); }
  /// Call after the last add.
  void seal();
  bool contains(const SymbolQuery& query) const;

  std::string encode() const;
  static ExportSet decode(std::string_view text);

 private:
  std::vector<uint64_t> m_hashes;
};

class Library;

/// The look-up of one library's imports, as far as it has come.
struct WantedSymbols {
  std::vector<SymbolQuery> open;          ///< They last as long as that library.
  std::vector<const Library*> providers;  ///< Of the others.

  void look_in(const Library& library);
};

class Library {
 public:
  Library() = default;
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  /// Nothing where it cannot be known.
  virtual std::optional<bool> exports(const SymbolQuery& query) const = 0;
  /// As for glibc, a library that defines no versions passes for all.
  virtual bool has_version(const std::string& name) const {
    return linkage.defined_versions.empty() || has(linkage.defined_versions, name);
  }
  virtual const std::vector<Import>& imports() const { return m_imports; }
  /// Its imports, less the weak ones. They last as long as it does.
  const std::vector<SymbolQuery>& strong_imports() const { return queries().strong; }
  /// Whether it imports the symbol, weakly or not.
  bool refers_to(std::string_view symbol) const;
  /// Its strong imports, less those that it knows `scope` to export.
  virtual WantedSymbols wanted_symbols(const std::vector<const Library*>& scope) const;
  /// Takes out those that it is known to export.
  virtual void strike_exports(std::vector<SymbolQuery>& queries) const;
  /// For showing a near miss. Empty where names are not kept.
  virtual Strings exports_starting_with(std::string_view /*prefix*/) const { return {}; }
  virtual std::optional<ExportSet> export_set() const { return std::nullopt; }
  /// The part that holds its strings; empty unless it is installed. Throws a corrupt Error for a
  /// damaged file.
  virtual std::string_view constants() const { return {}; }
  /// False for a library that is only described, whose own needs are taken as met.
  virtual bool is_real() const { return true; }

  /// True for a wheel's library that was not read, and so may need and offer anything.
  virtual bool is_unread() const { return false; }

  Linkage linkage;

 protected:
  /// Is given a name and a version, which last as long as the library, and whether it is weak.
  using ImportVisitor = std::function<void(std::string_view, std::string_view, bool)>;
  virtual void each_import(const ImportVisitor& visit) const;

  mutable std::vector<Import> m_imports;

 private:
  struct Queries {
    std::vector<SymbolQuery> strong;
    std::vector<SymbolQuery> weak;
  };
  const Queries& queries() const;

  mutable std::mutex m_making_queries;
  mutable std::optional<Queries> m_queries;
};

/// A library of which only the decoded facts are at hand.
class RecordedLibrary : public Library {
 public:
  RecordedLibrary(Linkage recorded, std::vector<Import> imports, std::optional<ExportSet> exports)
      : m_exports(std::move(exports)) {
    linkage = std::move(recorded);
    m_imports = std::move(imports);
  }

  std::optional<bool> exports(const SymbolQuery& query) const override {
    return m_exports ? std::optional(m_exports->contains(query)) : std::nullopt;
  }
  std::optional<ExportSet> export_set() const override { return m_exports; }

  /// A file that is no sound library.
  static std::shared_ptr<const Library> damaged() {
    return std::make_shared<RecordedLibrary>(Linkage{.damaged = true}, std::vector<Import>(),
                                             ExportSet());
  }

  /// A file that is there, and of which nothing else is known.
  static std::shared_ptr<const Library> unknown() {
    return std::make_shared<RecordedLibrary>(Linkage(), std::vector<Import>(), std::nullopt);
  }

 private:
  std::optional<ExportSet> m_exports;
};

using LibraryPtr = std::shared_ptr<const Library>;

struct Distribution;

/// A file system, as the loader sees it. Safe across threads.
class LibraryStore {
 public:
  LibraryStore() = default;
  LibraryStore(const LibraryStore&) = delete;
  LibraryStore& operator=(const LibraryStore&) = delete;
  virtual ~LibraryStore() = default;

  /// Null where there is no file. One file gives one object, by whatever path.
  virtual LibraryPtr open(const std::string& path) = 0;
  /// The paths that ld.so.cache gives for a name, or a pattern of names.
  virtual Strings cached(const std::string& name) = 0;
  /// The names in a folder; none where it is not there.
  virtual Strings list(const std::string& folder) = 0;
  /// The paths of a package's libraries. Nothing where its files are not at hand.
  virtual std::optional<Strings> libraries_of(const Distribution& /*package*/) {
    return std::nullopt;
  }
  /// Whether an editable install's import hook in `site` may supply the top-level module.
  virtual bool is_hooked(const std::string& /*module*/, const std::string& /*site*/) {
    return false;
  }
};

/// The names in `folder` that lead to the keys of `files`, which are normal paths.
Strings names_in(const std::map<std::string, LibraryPtr>& files, const std::string& folder);

/// From library name to paths, best first.
using LoaderCache = std::map<std::string, Strings, std::less<>>;

/// `name` may be a pattern.
Strings cached_paths(const LoaderCache& cache, const std::string& name);

/// What a profile keeps of a file system.
struct SavedFiles {
  struct File {
    LibraryPtr library;
    Strings paths;
    bool fails = false;  ///< Its own needs are not met, so they are kept too.
  };

  std::vector<File> libraries;
  LoaderCache cache;
  Strings other_files;  ///< Libraries of which only the path is kept.
};

}  // namespace whlfit
