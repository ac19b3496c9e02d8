// What packages.json, modules.json and publishers.json in rules/ know. docs/rules.md describes the
// keys.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/toolchain.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

struct Publisher {
  struct Index {
    std::string url;  ///< May hold {channel}, such as cu128, and the like.
    Strings packages;
    Strings channels;  ///< Oldest first. Empty where it has each of torch's own.
    Specifier torch;
    bool is_flat = false;
    bool is_reserve = false;  ///< Asked only where the usual sources have nothing that fits.
    /// Patterns of its files' URLs, each with the versions to try.
    std::vector<std::pair<std::string, Strings>> files;
    std::string only_for;  ///< "linux", "windows" or "rocm".

    bool serves(const Environment& target) const;
  };
  /// Conditions, then the facts that hold where all are met.
  struct Build {
    std::string package;
    Specifier versions;
    Specifier release;
    Specifier torch;
    Specifier cuda;
    std::string platform;
    BuildKnowledge facts;
  };
  /// Whether torch210 in a name is 2.10 or 2.1.0.
  enum class Dotless : uint8_t { minor, patch };

  std::string name;
  Strings urls;
  Strings official_for;
  std::vector<Index> indexes;
  std::vector<Build> builds;
  Dotless dotless_torch = Dotless::minor;
  bool label_in_path = false;
  bool abi_follows_torch = false;
  bool forbidden_means_missing = false;
  bool built_in = false;

  bool is_official_for(std::string_view project) const;

  static Publisher read(const JsonView& row);
};

struct PackageRules {
  struct GpuLimit {
    Specifier versions;
    int lowest = 0;
    int highest = 0;  ///< 0 for none.
    std::string reason;
    bool only_backward = false;  ///< The forward pass runs all the same.
  };

  /// Another project, or an empty one, that has its name on the default index.
  struct Impostor {
    Specifier versions;
    std::string what;  ///< Empty for a placeholder.
  };

  /// Its own code stops at any other version of a package that is there.
  struct VersionLimit {
    Specifier versions;
    Requirement accepts;
    std::string reason;
    std::string unless_set;  ///< A variable that switches the check off.
  };

  /// Its value, such as 128, names the one of its libraries that it then loads.
  struct LibraryVariable {
    Specifier versions;
    std::string name;
    bool is_for_rocm = false;
    bool counts_if_empty = false;
    bool is_refused = false;  ///< With any value, it loads none.
  };

  /// How it is built from source.
  struct Build {
    std::string from;          ///< Where the default index lacks its sources.
    bool is_on_index = false;  ///< The default index has its sources.
    bool without_torch = false;
    Strings helpers;
    Strings variables;
    std::string architectures_variable;
    uint64_t gigabytes_per_job = 4;
    BuildTime takes = BuildTime::unknown;
    std::vector<GpuLimit> gpus;  ///< What its build script can compile for.

    bool has_known_sources() const { return is_on_index || !from.empty(); }
  };

  std::string name;
  Strings modules;
  Strings names_in_errors;  ///< More modules of it, which are never imported to test it.
  Strings optional;         ///< Patterns of libraries that it can do without.
  Strings chosen_by_gpu;    ///< And of those that it uses only on the GPUs which they serve.
  /// From this release on, it makes do with its library for the nearest CUDA or ROCm.
  std::optional<Version> takes_nearest_from;
  std::vector<LibraryVariable> library_variables;
  std::optional<Version> unused_from_torch;  ///< With which it loads none of its libraries.
  std::vector<GpuLimit> gpu_limits;
  std::vector<VersionLimit> version_limits;
  Strings opens_libraries;       ///< The system's, by name, as it is imported.
  std::string opens_unless_set;  ///< A variable that tells it where those are.
  bool needs_nvcc = false;
  /// A package beside which a part of this one fails, unless a third is there too.
  struct Clash {
    Specifier versions;
    std::string package;
    std::string unless;
    std::string reason;
  };
  std::vector<Clash> fails_beside;
  Strings prebuilt_in;     ///< Packages that bring its compiled part.
  Specifier prebuilt_for;  ///< Its versions that use those.
  bool needs_cuda = false;
  bool also_uses_cpu = false;
  bool follows_torch = false;
  bool comes_with_torch = false;  ///< PyTorch's own install command brings it.
  bool source_only = false;
  bool on_default_index = false;
  std::optional<Specifier> compiled;  ///< The versions of which no pure Python wheel is whole.
  std::optional<Impostor> impostor;
  /// What some versions require from another source, for when their metadata is not at hand.
  std::vector<std::pair<Specifier, std::string>> needs;
  /// What some versions import and do not require.
  std::vector<std::pair<Specifier, std::string>> undeclared;
  Build build;
  std::string alternative;
  struct Advice {
    QuotedFix fix;
    std::optional<Version> torch;  ///< The one that its command goes to.
    std::string otherwise;         ///< For a machine that this torch does not suit.
  };
  std::map<std::string, Advice> advice_on;  ///< By "linux", "windows", "macos" or "rocm".
  std::map<Version, Specifier> torch_for;
  /// By torch's minor release, for a package that does not say which torch it is built for.
  std::map<Version, Specifier> versions_for_torch;
  std::map<uint64_t, std::string> builds_for_cuda;  ///< A requirement for each CUDA major.

  /// The versions that probes/attention_smoke.py can try; nothing for a package that it lacks.
  std::optional<Specifier> smoke_test;

  /// Whether a pure Python build of that version is the impostor.
  bool is_impostor(const Version& version) const {
    return impostor && impostor->versions.allows(version);
  }
  bool has_placeholder() const { return impostor && impostor->what.empty(); }

  bool is_prebuilt_in(const Environment& target) const;
  /// Whether it has a name for each CUDA, as CuPy does, so that none of them serves another GPU.
  bool is_named_for_cuda() const;
  /// Null where there is none for that kind of machine.
  const Advice* advice_for(const Environment& target) const;
  /// Its newest release that goes with that torch, as far as the two tables tell.
  std::optional<Specifier> release_for(const Version& torch) const;

  /// Null where that release has none.
  const LibraryVariable* library_variable(const std::optional<Version>& version,
                                          bool is_for_rocm) const;

  static PackageRules read(const JsonView& row);
};

/// A package whose modules others import, often without requiring it.
struct ModuleOwner {
  /// Dotted names that its releases lack from one on, and perhaps only until another.
  struct Dropped {
    Version from;
    std::optional<Version> until;
    std::string module;  ///< That the names are in. Empty for top-level modules.
    Strings names;
  };

  std::string name;
  Strings modules;  ///< Beside the one of its name.
  std::vector<Dropped> dropped;

  static ModuleOwner read(const JsonView& row);
};

/// Which of pip and uv stop at a flaw in a wheel's packaging.
struct InstallerRefusal {
  std::optional<Specifier> pip;  ///< The versions that do; nothing where none does.
  std::optional<Specifier> uv;
};

}  // namespace whlfit
