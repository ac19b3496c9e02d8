// The results of each command. Text and JSON are two views of these.

#pragma once

#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct LibraryResult {
  std::string path;
  bool required = true;
  std::optional<bool> loads;
  bool inferred = false;
  Strings missing_libraries;
  Strings missing_versions;
  Strings missing_symbols;
  bool standalone = false;  ///< It loads by itself, with no sibling loaded first.
};

struct WheelResult {
  std::string location;
  std::string name;
  std::string version;
  Findings findings;
  std::vector<LibraryResult> libraries;
  Strings not_checked;
  std::string serves;  ///< Which GPUs and drivers, in words.
  bool partly_read = false;
};

struct CheckReport {
  Environment target;
  Findings findings;
  std::vector<WheelResult> wheels;
  Strings not_checked;
};

struct InspectedWheel {
  WheelFacts facts;
  Findings findings;
  Strings torch_releases;
  bool uses_torch = false;
  bool stable_abi = false;
};

enum class Evidence : uint8_t { name, metadata, binary };

struct Choice {
  Candidate candidate;
  std::string url;  ///< Where to fetch it: after mirrors, without a fragment.
  Evidence evidence = Evidence::name;
  std::string path;  ///< Once downloaded.
  Strings not_checked;
  std::string serves;
  Strings requires_dist;
  Strings extras;
  /// Known once the whole wheel is checked.
  Strings modules;
  std::vector<LibraryResult> libraries;
};

struct Rejection {
  std::string url;
  Finding reason;
  Version version;
  uint64_t torch_distance = 0;
  bool opened = false;  ///< Its name passed, and its content did not.
};

struct Resolution {
  std::string requirement;
  Findings findings;
  std::vector<Rejection> rejected;
  std::optional<Choice> chosen;
  Findings outages;  ///< Of sources that the choice did without.
};

struct ResolveReport {
  Environment target;
  Findings findings;
  std::vector<Resolution> results;
  /// Where there was no torch: the build chosen to go with the wheels, which `target` then
  /// describes.
  bool torch_suggested = false;
};

struct ProbeTest {
  std::string name;
  std::string outcome;  ///< "passed", "failed" or "skipped".
  std::optional<double> largest_error;
  std::optional<double> tolerance;
  double milliseconds = 0;
  std::string detail;
};

struct ProbedDevice {
  int index = 0;
  Gpu gpu;
  uint64_t memory = 0;
  std::vector<ProbeTest> tests;
};

struct ProbeReport {
  Driver driver;
  std::vector<ProbedDevice> devices;
  Findings findings;
};

struct DatedSymbol {
  std::string mangled;
  std::string demangled;
  Strings torch_releases;
};

struct ExplainReport {
  Environment target;
  Findings findings;
  std::vector<DatedSymbol> symbols;
  /// Facts in the paste that a Environment has no place for, such as "nvcc" and "os".
  std::map<std::string, std::string> other_facts;
};

Verdict verdict_of(const CheckReport& report);
Verdict verdict_of(const ResolveReport& report);
Strings not_checked(const ResolveReport& report);

}  // namespace whlfit
