// The rules that users can add to: publishers, packages, GPUs and error signatures.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/pep/specifier.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct Publisher {
  struct Index {
    std::string url;  ///< May hold {channel}, such as cu128, and {torch}.
    Strings packages;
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

  std::string name;
  Strings urls;
  Strings official_for;
  std::vector<Index> indexes;
  std::vector<Build> builds;
  std::string dotless_torch;  ///< Whether torch210 is "minor" (2.10) or "patch" (2.1.0).
  bool label_in_path = false;
  bool abi_follows_torch = false;
  bool forbidden_means_missing = false;
  bool built_in = false;
};

struct PackageRules {
  struct GpuLimit {
    Specifier versions;
    int lowest = 0;
    int highest = 0;
    std::string reason;
  };

  std::string name;
  Strings modules;
  Strings optional;
  std::vector<GpuLimit> gpu_limits;
  bool needs_cuda = false;
  bool follows_torch = false;
  bool source_only = false;
  bool on_default_index = false;
  Strings build_variables;
  std::string architectures_variable;
  uint64_t gigabytes_per_job = 4;
  std::string alternative;
  std::map<Version, Specifier> torch_for;
};

struct Signature {
  std::string id;
  Strings anchors;
  std::string pattern;
  std::string context;  ///< A pattern that must match too, anywhere in the paste.
  std::string reason;   ///< Names the reasoning that takes the match further, if any.
  Finding finding;      ///< Its texts may hold {group}.
  std::string package;
  bool symptom = false;  ///< Reported only where no cause is found.
  bool offers_wheel = false;
};

class Catalogue {
 public:
  /// A user's entries come before the built-in ones. Call before any look-up.
  static void add_user_file(const std::string& path);
  static const Catalogue& get();
  /// Parses and validates one file.
  void add(const JsonView& file, bool built_in);

  const std::vector<Publisher>& publishers() const { return m_publishers; }
  const Publisher* publisher_of(std::string_view url) const;
  /// The project's own, whose grammar a copy of unknown origin most likely follows.
  const Publisher* own_publisher_of(std::string_view package) const;
  /// Defaults for a package that has no entry.
  const PackageRules& package(std::string_view name) const;
  /// The package that an import name such as flash_attn_2_cuda belongs to; empty where no rule
  /// says.
  std::string package_of_module(std::string_view module) const;
  /// The GPUs named in a text, in order.
  std::vector<Gpu> gpus_in(std::string_view text) const;
  Strings gpu_names() const;
  /// Only `explain` needs the built-in ones, so they are read here.
  std::vector<Signature> signatures() const;

 private:
  std::vector<Publisher> m_publishers;
  std::vector<PackageRules> m_packages;
  std::vector<Gpu> m_gpus;
  std::vector<Signature> m_signatures;
};

Specifier specifier_at(const JsonView& json);
Code code_at(const JsonView& json);

}  // namespace whlfit
