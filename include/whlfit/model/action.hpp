// An action is a change that would mend a problem. It says what changes, and render/ turns it into
// a command for the target's own installer.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace whlfit {

/// Have whlfit choose another wheel: `install` for a target at hand, and else `resolve`.
struct FindWheel {
  enum class Because : uint8_t {
    this_fails,
    absent,
    line_builds,
    other_version_fits,
    pin_broken,
    has_library
  };

  Because because = Because::this_fails;
  std::string package;  ///< A requirement, for `line_builds` and `pin_broken`.
  Version version;      ///< For `other_version_fits`.
  std::string along;    ///< For `pin_broken`: a requirement that must be met in the same install.
  std::optional<bool> is_private;  ///< Whether an index of a requirements file has wheels of it.
};

/// Put these very wheels in place, and then what they need, with torch held.
struct InstallWheels {
  struct Wheel {
    std::string name;
    Version version;
    std::string url;  ///< With its hash.
    Publication publication;
  };

  std::vector<Wheel> wheels;
  Strings dependencies;
  std::optional<Version> glibc_needed;  ///< Set where the target's glibc is unknown.
};

struct ChangePackages {
  enum class Aim : uint8_t { numpy_1, cuda_library, add_to_project, torchs_own_pins, fresh_copy };

  Aim aim = Aim::fresh_copy;
  Strings requirements;
  Strings removed;  ///< Taken out first.
};

struct ChangeTorch {
  enum class Aim : uint8_t { first_torch, cuda_build, has_wheel, suits_machine };

  Aim aim = Aim::first_torch;
  TorchBuild torch;
  std::string package;  ///< For `has_wheel`: the package, and its version that has one.
  Version version;
};

struct ChangePython {
  Python python;
  std::string package;
  Version version;
};

struct BuildFromSource {
  Requirement requirement;  ///< Has a URL where its name could lead to another index's package.
  std::optional<uint64_t> jobs;  ///< Nothing where it is not known to compile against torch.
  bool is_listed = true;         ///< Its sources are, where whlfit looked.
};

struct RebuildEditable {
  std::string folder;
  bool in_this_environment = false;  ///< Its build needs the packages that are there.
};

struct SetVariable {
  enum class Aim : uint8_t {
    drop_from_library_path,
    drop_from_preload,
    add_to_library_path,
    preload_right_copy,
    preload_condas_copy,
    enlarge_static_tls,
    share_torchs_symbols,
    allow_exec_stack
  };

  Aim aim = Aim::add_to_library_path;
  Strings entries;     ///< Those to add, or those that stay.
  uint64_t bytes = 0;  ///< How much more static thread-local storage than usual.
};

/// In place of a change to a package that an install into the site cannot reach.
struct MendOnPythonPath {
  std::string package;
  std::string folder;
};

struct RenameFile {
  std::string from;  ///< A path, or a URL to fetch.
  std::string to;
};

struct ClearExecStack {
  std::string path;
};

struct UpdateCondaLibstdcxx {
  std::string prefix;
};

/// Edit a project's requirements.
struct ChangeLines {
  struct Edit {
    std::string line;
    std::string to;  ///< Empty where it is to go.
  };
  std::vector<Edit> edits;
};

/// A step that only the user can take.
struct AskUser {
  enum class To : uint8_t {
    allow_third_party,
    go_without,
    rebuild_or_remove,
    see_gpu_problem,
    tell_torch,
    tell_python,
    run_doctor_for_package,
    run_doctor_for_torch,
    use_windows_wheel
  };

  To to = To::allow_third_party;
  std::string package;
};

using Action = std::variant<FindWheel, InstallWheels, ChangePackages, ChangeTorch, ChangePython,
                            BuildFromSource, RebuildEditable, SetVariable, MendOnPythonPath,
                            RenameFile, ClearExecStack, UpdateCondaLibstdcxx, AskUser, ChangeLines>;
using Actions = std::vector<Action>;

}  // namespace whlfit
