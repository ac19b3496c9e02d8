#pragma once

#include "whlfit/gather/index/sources.hpp"
#include "whlfit/gather/project/project_file.hpp"
#include "whlfit/gather/target/gather.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// The command line, with the WHLFIT_* variables filled in.
struct Options {
  std::string command = "doctor";
  std::string action;  ///< Of `index` and `cache`.
  Strings inputs;
  Strings requirement_files;

  TargetOptions target;
  SourceOptions sources;
  Strings mirrors;
  Strings rules;
  bool offline = false;
  std::string cache_dir;
  double cache_gigabytes = 10;

  bool json = false;
  bool strict = false;
  bool quiet = false;
  bool verbose = false;
  std::string color = "auto";

  bool full = false;
  bool probe = false;
  bool really_import = false;
  Strings ignored;
  std::string format = "url";
  std::string folder = ".";
  std::string output;
  Selection selection;
  std::string to_torch;
  bool fix = false;
  bool yes = false;
  bool dry_run = false;
  bool recover = false;
  Strings allowed_publishers;
  Strings allowed_builds;
  bool break_system_packages = false;
  std::optional<int> device;
  bool no_python = false;
  bool missing = false;
};

/// Fills `options`, or returns the text to print in place of running a command: help, the version
/// or completions. Throws a usage Error, after which `command`, `action` and `json` are still set.
std::optional<std::string> parse_command_line(const Strings& arguments, Options& options);

}  // namespace whlfit
