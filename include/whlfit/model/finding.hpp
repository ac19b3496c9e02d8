#pragma once

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// Causes before their consequences: findings of one severity are reported in this order.
enum class Code : uint8_t {
  usage,
  input_unreadable,
  system_error,
  wheel_corrupt,
  no_wheel,
  wheel_name,
  wheel_tag,
  wheel_metadata,
  driver_mismatch,
  torch_not_cuda,
  glibc_too_old,
  libstdcxx_too_old,
  exec_stack,
  library_shadowed,
  python_abi,
  torch_abi,
  torch_mismatch,
  cuda_runtime,
  package_missing,
  library_missing,
  symbol_missing,
  numpy_abi,
  windows_dll,
  driver_too_old,
  gpu_arch,
  wheel_mislabelled,
  torch_untested,
  torch_replaced,
  version_conflict,
  build_memory,
  build_compiler,
  build_toolkit,
  build_isolation,
  build_download,
  build_failed,
  no_gpu,
  probe_failed,
  install_failed,
  source_unavailable,
  yanked,
  unverified,
  third_party,
};

enum class Severity : uint8_t { error, warning, note };

/// Worst last. `none` is for input that could not be read.
enum class Verdict : uint8_t { fits, risky, unknown, incompatible, none };

struct Fix {
  std::string description;
  std::string command;

  bool operator==(const Fix&) const = default;
};

struct Finding {
  Code code = Code::usage;
  Severity severity = Severity::error;
  std::string message;
  Strings evidence;
  std::vector<Fix> fixes;
  /// A warning that a deciding fact cannot be had. It makes the verdict `unknown`.
  bool undecided = false;
  /// No other wheel of the package can cure it.
  bool final = false;
};

using Findings = std::vector<Finding>;

Finding undecided(Code code, std::string message, Strings evidence = {},
                  std::vector<Fix> fixes = {});
Finding finding_for(const Error& error);

std::string_view name_of(Code code);
std::string_view name_of(Severity severity);
std::string_view name_of(Verdict verdict);
std::optional<Code> code_named(std::string_view name);

/// Sorts root cause first, and merges findings that say the same.
void put_in_order(Findings& findings);
Verdict verdict_of(const Findings& findings);
bool has_code(const Findings& findings, Code code);
/// Null when there is none.
const Finding* first_error(const Findings& findings);

}  // namespace whlfit
