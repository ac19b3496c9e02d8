// The result of each command. Text and JSON are two views of these.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

struct WheelReport {
  std::string location;  ///< Or the line of a requirements file, with `place`.
  std::string name;
  std::string version;
  Findings findings;
  WheelDetails details;
  std::string place;        ///< "requirements.txt:12", where no wheel stands for the line.
  bool is_ignored = false;  ///< It does not count towards the report's verdict.
};

/// The GPUs that torch and every package can run on.
struct ServedTogether {
  struct Limit {
    std::string package;
    std::vector<int> gpus;  ///< Those that it lacks.
    bool is_sure = true;    ///< False where only a part of one container was read.
  };

  std::vector<int> gpus;  ///< 90 for sm_90.
  Strings amd_gpus;
  Strings cards;
  uint64_t driver = 0;  ///< The oldest branch; 0 where unknown.
  std::string driver_set_by;
  std::vector<Limit> narrowed_by;
  bool is_complete = true;  ///< False where some GPU code was only sampled, or not read.
};

/// Several packages were built for one torch, which is not the installed one.
struct TorchMove {
  Version from;
  Strings packages;
};

struct CheckReport {
  Environment target;
  Findings findings;
  std::vector<WheelReport> wheels;
  std::vector<Unchecked> not_checked;
  std::optional<ServedTogether> serves;
};

/// `wheels` has every package that the project's installer would take.
struct ProjectReport : CheckReport {
  std::string path;
  std::map<std::string, BuildKind> built;
  std::optional<Change> torch_change;
};

struct DoctorReport : CheckReport {
  bool packages_named = false;
  std::optional<Action> one_cure;  ///< Where several packages are mended by one command.
  std::optional<ProbeResults> probe;
  std::optional<TorchMove> torch_move;
  bool is_torch_ignored = false;
};

struct InspectedWheel {
  WheelFacts facts;
  Findings findings;
  Strings torch_releases;
  bool uses_torch = false;
  bool stable_abi = false;
};

struct InspectReport {
  std::vector<InspectedWheel> wheels;
};

struct Choice {
  Candidate candidate;  ///< With all the facts that were read of it.
  std::string url;      ///< Where to fetch it: after mirrors, without a fragment.
  WheelDetails details;
  Strings extras;
  std::string path;  ///< Once downloaded.

  /// "name @ URL#sha256=…"
  Requirement as_requirement() const;
};

struct Rejection {
  std::string url;
  Problem reason;
  Version version;
  uint64_t torch_distance = 0;
  bool opened = false;  ///< It was turned down for its content.
};

struct Resolution {
  std::string requirement;
  Findings findings;
  std::vector<Rejection> rejected;
  std::vector<Outage> outages;   ///< Of sources that were not needed for the choice.
  std::optional<Choice> chosen;  ///< Only where the findings are `fits` or `risky`.
};

struct ResolveReport {
  Environment target;  ///< With the suggested torch, where there was none.
  Findings findings;
  std::vector<Resolution> results;
  /// Lines of a file that an installer does better with than a URL would.
  Strings plain_lines;
};

/// What a pyproject.toml has already, so that more can be put at its end.
struct UvTables {
  bool has_settings = false;
  bool has_sources = false;
  bool requires_torch = true;
  std::map<std::string, std::string> sources;  ///< By package: its index's name, where it has one.
  std::map<std::string, std::string> index_names;  ///< By URL.
};

/// `results` has torch and the packages that are bound to it first, and then all others.
struct LockReport : ResolveReport {
  size_t chosen_count = 0;
  PackageSet packages;
  std::string index;  ///< The one that the project names, for the packages that come from it.
  LockFormat format = LockFormat::requirements;
  bool has_overrides = false;
  std::optional<ServedTogether> serves;
};

struct InstallReport : ResolveReport {
  std::optional<std::vector<Strings>> plan;  ///< The commands, for --dry-run.
  Changes changes;                           ///< All that was planned, whether or not it stands.
  bool is_move = false;  ///< Of `upgrade` or `doctor --fix`, and one that has worked.
};

struct ProbeReport {
  ProbeResults results;
  Findings findings;
};

struct DatedSymbol {
  std::string mangled;
  Strings torch_releases;
};

struct ExplainedPackage {
  std::string name;  ///< Empty where the paste does not tell.
  std::string version;
  Findings findings;
};

struct ExplainReport {
  Environment target;
  std::vector<ExplainedPackage> packages;  ///< None where nothing is recognised.
  std::vector<DatedSymbol> symbols;
  /// Facts in the paste that an Environment has no place for, such as "nvcc" and "os".
  std::map<std::string, std::string> other_facts;
  bool empty_input = false;
  bool partly_searched = false;  ///< A pattern gave up on some line.
};

/// The copy of libstdc++ that a Python which has imported torch gets.
struct StandardLibrary {
  std::string path;
  std::string glibcxx;
  std::string cxxabi;
};

struct EnvReport {
  Environment target;
  Findings findings;
  std::optional<StandardLibrary> libstdcxx;
  SavedFiles files;  ///< Filled in only where a profile is asked for.
};

/// Which combinations of package version, torch, CUDA and Python have a wheel.
struct Matrix {
  struct Cell {
    Version version;
    Version torch;
    Version cuda;
    Version python;
    bool has_wheel = false;
    bool is_target = false;
  };

  std::string package;
  std::vector<Cell> cells;        ///< Only those for which torch itself has a build.
  std::optional<Version> newest;  ///< Of the versions that have a wheel in some cell.
  std::optional<Version>
      for_newer_torch;  ///< An older version that serves a newer torch than that.
};

enum class IndexAction : uint8_t { list, matrix, update, export_file };
std::string_view name_of(IndexAction action);

struct IndexReport {
  IndexAction action = IndexAction::list;
  Environment target;
  Findings findings;
  std::vector<std::pair<std::string, size_t>> counts;  ///< By package; unnamed for "all".
  std::vector<Candidate> wheels;
  std::vector<Matrix> matrices;
  bool only_missing = false;  ///< The matrices hold only the cells that have no wheel.
  std::string exported;       ///< The text of an export that has no file to go to.
};

struct CacheReport {
  std::string action;
  std::string folder;  ///< Empty where there is no home to keep one in.
  uint64_t limit = 0;
  uint64_t wheels = 0;
  uint64_t wheel_bytes = 0;
  uint64_t entries = 0;  ///< Listings, and facts about wheels.
  uint64_t entry_bytes = 0;
  uint64_t removed_bytes = 0;
  uint64_t layers = 0;  ///< Of images, of which what was learnt is kept.
  uint64_t layer_bytes = 0;

  uint64_t bytes() const { return wheel_bytes + entry_bytes + layer_bytes; }
};

/// A run that could not go on.
struct FailureReport {
  Findings findings;
};

/// The report's own, then each wheel's or requirement's.
std::vector<Verdict> verdicts_in(const CheckReport& report);
std::vector<Verdict> verdicts_in(const ResolveReport& report);
Verdict verdict_of(const CheckReport& report);
Verdict verdict_of(const ResolveReport& report);
std::vector<Unchecked> not_checked(const ResolveReport& report);

}  // namespace whlfit
