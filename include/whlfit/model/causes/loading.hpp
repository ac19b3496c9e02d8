// Why a library does not load.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

struct GlibcTooOld {
  static constexpr Code k_code = Code::glibc_too_old;
  std::string version_name;        ///< "GLIBC_2.32"
  std::optional<Version> release;  ///< The first glibc that has it.

  bool operator==(const GlibcTooOld&) const = default;
};

/// The rules know only which glibc it was built on.
struct GlibcMayBeTooOld {
  static constexpr Code k_code = Code::glibc_too_old;
  Version built_on;
};

struct LibstdcxxTooOld {
  static constexpr Code k_code = Code::libstdcxx_too_old;
  std::string version_name;  ///< Empty where only a symbol is known to be missing.
  std::string provider;      ///< The copy that lacks it; may be empty.
  std::string better_copy;   ///< One that has it, and is hidden.
  std::string needed_by;     ///< The path of the library that failed, where a paste gives it.

  bool operator==(const LibstdcxxTooOld&) const = default;
};

/// The glibc is described, so its libstdc++ can only be guessed.
struct LibstdcxxUsuallyTooOld {
  static constexpr Code k_code = Code::libstdcxx_too_old;
  Strings version_names;
};

struct ExecStackRefused {
  static constexpr Code k_code = Code::exec_stack;
  std::string path;
};

/// The loader refuses it for what it is, whatever else is there.
struct LibraryRefused {
  static constexpr Code k_code = Code::library_refused;
  enum class Reason : uint8_t {
    static_tls,  ///< `needed` and `available` are bytes.
    misaligned,
    page_size,  ///< `needed` is the largest page that suits it, and `available` the system's.
    isa_level,  ///< `needed` and `available` are levels; the latter is 0 where unknown.
    sanitizer,
    program,
    no_dlopen,
  };

  Reason reason = Reason::misaligned;
  std::string path;
  uint64_t needed = 0;
  uint64_t available = 0;

  bool operator==(const LibraryRefused&) const = default;
};

struct WrongProcessor {
  static constexpr Code k_code = Code::wheel_tag;
  std::string machine;

  bool operator==(const WrongProcessor&) const = default;
};

struct LibraryDamaged {
  static constexpr Code k_code = Code::library_missing;
  std::string path;

  bool operator==(const LibraryDamaged&) const = default;
};

/// An installed package whose libraries cannot be decoded.
struct PackageDamaged {
  static constexpr Code k_code = Code::library_missing;
  std::string name;
  std::string version;
  std::string detail;
};

struct RecordedFilesGone {
  static constexpr Code k_code = Code::module_missing;
  std::string name;
  std::string version;
  Strings paths;
};

/// An installed package loads now, and would fail with this code beside the new wheel.
struct BreaksInstalled {
  Code code = Code::symbol_missing;
  std::string name;
  std::string version;
};

struct LibraryNotFound {
  static constexpr Code k_code = Code::library_missing;
  std::string name;
  std::string copy_at;      ///< A suitable copy in a place where the loader does not look.
  Strings others;           ///< More that are simply not there.
  std::string lost_by;      ///< The package that had installed it, where it is that one's own.
  std::string comes_with;   ///< A requirement that is not met, on the package that has it.
  std::string prebuilt_in;  ///< A package that may be installed in place of the system's.

  bool operator==(const LibraryNotFound&) const = default;
};

/// Whether a described machine has it cannot be told.
struct LibraryNotOnRecord {
  static constexpr Code k_code = Code::library_missing;
  std::string name;
};

/// A dependency will bring it, to a place where the library that needs it does not look.
struct LibraryOutOfReach {
  static constexpr Code k_code = Code::library_missing;
  std::string name;
  std::string package;
};

/// One of torch's libraries, which is there once torch has been imported.
struct TorchNotImported {
  static constexpr Code k_code = Code::library_missing;
  std::string library;

  bool operator==(const TorchNotImported&) const = default;
};

/// A wrong copy is found before the right one.
struct LibraryShadowed {
  static constexpr Code k_code = Code::library_shadowed;
  std::string path;
  SearchRule found_by;
  std::string better_copy;
};

/// Python finds the package in a folder of PYTHONPATH, and never gets to the site's copy.
struct HiddenByPythonPath {
  static constexpr Code k_code = Code::library_shadowed;
  std::string package;
  std::string folder;
};

/// A library other than glibc and the compiler's lacks a version, and no better copy is known.
struct VersionMissing {
  static constexpr Code k_code = Code::symbol_missing;
  std::string library;
  Strings version_names;
};

/// Neither torch's nor Python's.
struct SymbolsMissing {
  static constexpr Code k_code = Code::symbol_missing;
  std::string needed_by;  ///< Empty where a paste names the symbol.
  size_t count = 0;

  bool operator==(const SymbolsMissing&) const = default;
};

/// Only a library whose exports are unknown could supply them.
struct SymbolsNotOnRecord {
  static constexpr Code k_code = Code::unverified;
  std::string example;
};

/// A paste shows that an older copy of a library was loaded than the one intended.
struct OlderLibraryLoaded {
  Code code = Code::library_shadowed;
  std::string library;
  std::string version_name;  ///< What it lacks; empty where that is a CUDA library's symbol.

  bool operator==(const OlderLibraryLoaded&) const = default;
};

struct PythonLibraryMissing {
  static constexpr Code k_code = Code::python_abi;
  std::string name;
};

struct PythonSymbolsMissing {
  static constexpr Code k_code = Code::python_abi;

  bool operator==(const PythonSymbolsMissing&) const = default;
};

struct ModuleForOtherPython {
  static constexpr Code k_code = Code::python_abi;
  std::string abi;

  bool operator==(const ModuleForOtherPython&) const = default;
};

struct BuiltForNumpy1 {
  static constexpr Code k_code = Code::numpy_abi;
  std::optional<Version> have;  ///< Nothing where NumPy 2 is only about to be installed.

  bool operator==(const BuiltForNumpy1&) const = default;
};

/// On a described target, whose NumPy is not known.
struct NeedsNumpy1 {
  static constexpr Code k_code = Code::numpy_abi;
  bool operator==(const NeedsNumpy1&) const = default;
};

/// Its metadata asks for another NumPy major than the installed one.
struct RequiresOtherNumpy {
  static constexpr Code k_code = Code::numpy_abi;
  std::string requirement;
  Version have;
};

struct MuslNotModelled {
  static constexpr Code k_code = Code::unverified;
};

struct DependenciesBringLibraries {
  static constexpr Code k_code = Code::package_missing;
  Strings packages;
};

struct ImportsOnlyWithDriver {
  static constexpr Code k_code = Code::library_missing;
};

struct OptionalLibrariesFail {
  static constexpr Code k_code = Code::library_missing;
  Strings names;
};

/// A top-level module has no `import torch` of its package before it.
struct ImportTorchFirst {
  static constexpr Code k_code = Code::library_missing;
  std::string module;
  std::string library;
};

using LoadingCauses =
    CauseList<GlibcTooOld, GlibcMayBeTooOld, LibstdcxxTooOld, LibstdcxxUsuallyTooOld,
              ExecStackRefused, LibraryRefused, WrongProcessor, LibraryDamaged, PackageDamaged,
              RecordedFilesGone, BreaksInstalled, LibraryNotFound, LibraryNotOnRecord,
              LibraryOutOfReach, TorchNotImported, LibraryShadowed, HiddenByPythonPath,
              VersionMissing, SymbolsMissing, SymbolsNotOnRecord, OlderLibraryLoaded,
              PythonLibraryMissing, PythonSymbolsMissing, ModuleForOtherPython, BuiltForNumpy1,
              NeedsNumpy1, RequiresOtherNumpy, MuslNotModelled, DependenciesBringLibraries,
              ImportsOnlyWithDriver, OptionalLibrariesFail, ImportTorchFirst>;

}  // namespace whlfit
