// Why an import fails, or a package does not work, other than that a library does not load.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// It has a library for each of some versions of torch or CUDA, and none for the target's.
struct NoVariant {
  bool of_torch = false;
  Code code = of_torch ? Code::torch_mismatch : Code::cuda_runtime;
  std::vector<Version> versions;
  Version wanted;
  bool of_rocm = false;
  std::optional<Version> taken;  ///< The one that it is known to load instead.
  std::string variable;          ///< Set where that, and not torch, names the library.
  std::string value;

  bool operator==(const NoVariant&) const = default;
};

struct ModuleMissing {
  static constexpr Code k_code = Code::module_missing;
  enum class Reason : uint8_t { no_file, not_a_library, other_system, no_entry_point };

  Reason reason = Reason::no_file;
  std::string name;  ///< The module's where it has no file, and else the file's.
};

/// Two packages install the same module, as onnxruntime and onnxruntime-gpu do.
struct ModuleOverwritten {
  static constexpr Code k_code = Code::module_missing;
  std::string package;
  std::string path;
  std::string by;
};

/// Whether the library links is known only once that package is there.
struct AwaitsDependency {
  static constexpr Code k_code = Code::unverified;
  Strings packages;
  bool is_judged_again = false;  ///< Once an installer has brought them.
};

/// An installed package requires it, and surely imports it, links to it or has it for a part.
struct DependencyMissing {
  static constexpr Code k_code = Code::package_missing;
  std::string requirement;
  std::string module;
  std::string library;
};

/// What an editable install points to is not there.
struct SourcesGone {
  static constexpr Code k_code = Code::module_missing;
  std::string folder;
};

/// Between two packages as they are installed, of which the required one has native code.
struct PinBroken {
  static constexpr Code k_code = Code::version_conflict;
  std::string user;
  std::string package;
  Specifier allowed;
  Version have;
  bool is_of_wheel = false;  ///< That version is the wheel's, and is not installed yet.
  /// Set where `user` is a wheel, and `package` its other half. The two must change together.
  std::optional<Version> user_version;

  bool operator==(const PinBroken& other) const {
    return user == other.user && package == other.package && allowed.str() == other.allowed.str();
  }
};

/// The rules know that the package's own code stops at that version of another.
struct RefusesVersion {
  static constexpr Code k_code = Code::version_conflict;
  PinBroken pin;
  std::string reason;
};

/// Its import takes a name from another package, whose installed release lacks that.
struct UsesDroppedName {
  static constexpr Code k_code = Code::version_conflict;
  PinBroken pin;
  Strings names;
};

/// Its import needs a module that it does not require, and that is nowhere on the path.
struct ImportsUndeclared {
  static constexpr Code k_code = Code::package_missing;
  std::string module;
  std::string requirement;  ///< That would bring it. Empty where no rule says.
};

struct CompilesWithoutNvcc {
  static constexpr Code k_code = Code::build_toolkit;
};

/// It was really imported.
struct ImportRaised {
  static constexpr Code k_code = Code::import_failed;
  Strings modules;
  std::string ending;  ///< Set where the process did not live to report it.
};

/// A team's list may serve several environments, so this is no fault.
struct IgnoresAbsentPackage {
  static constexpr Code k_code = Code::package_missing;
  std::string name;
  std::string meant;  ///< An installed one that it may stand for, or empty.
};

using ImportingCauses =
    CauseList<NoVariant, ModuleMissing, ModuleOverwritten, AwaitsDependency, DependencyMissing,
              PinBroken, RefusesVersion, CompilesWithoutNvcc, ImportRaised, IgnoresAbsentPackage,
              SourcesGone, UsesDroppedName, ImportsUndeclared>;

}  // namespace whlfit
