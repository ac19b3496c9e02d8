// What the loader model needs to know of a shared library, wherever the answers come from:
// the disk, a wheel, a saved profile or the torch history.

#pragma once

#include "whlfit/base/text.hpp"

#include <cstdint>
#include <memory>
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

  bool operator==(const Import&) const = default;
};

/// The ELF header and dynamic segment, decoded.
struct Linkage {
  std::string machine;  ///< "x86_64", "aarch64", or words for anything else. Empty fits any.
  bool program = false;
  bool exec_stack = false;
  bool no_default_folders = false;
  std::string interpreter;
  std::string soname;
  Strings needed;
  Strings rpath;
  std::optional<Strings> runpath;  ///< Even an empty one switches RPATH off.
  std::vector<VersionNeed> versions;
  Strings defined_versions;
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
  /// An empty `version` is a definition that satisfies a reference to any version.
  void add(std::string_view name, std::string_view version, bool is_default);
  /// Call after the last add.
  void seal();
  bool contains(const SymbolQuery& query) const;

  std::string encode() const;
  static ExportSet decode(std::string_view text);

 private:
  std::vector<uint64_t> m_hashes;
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
  /// For showing a near miss. Empty where names are not kept.
  virtual Strings exports_starting_with(std::string_view /*prefix*/) const { return {}; }
  virtual std::optional<ExportSet> export_set() const { return std::nullopt; }
  /// False for a library that is only described, whose own needs are taken as met.
  virtual bool is_real() const { return true; }

  Linkage linkage;

 protected:
  mutable std::vector<Import> m_imports;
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

 private:
  std::optional<ExportSet> m_exports;
};

using LibraryPtr = std::shared_ptr<const Library>;

/// A file system, as the loader sees it.
class LibraryStore {
 public:
  LibraryStore() = default;
  LibraryStore(const LibraryStore&) = delete;
  LibraryStore& operator=(const LibraryStore&) = delete;
  virtual ~LibraryStore() = default;

  /// Null where there is no file. One file gives one object, by whatever path.
  virtual LibraryPtr open(const std::string& path) = 0;
  /// The paths that ld.so.cache gives for a name.
  virtual Strings cached(const std::string& name) = 0;
};

}  // namespace whlfit
