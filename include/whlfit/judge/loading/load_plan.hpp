// The part that each of a package's libraries plays, going by the files alone. Whether they open is
// the loader's question.
//
// Libraries whose paths differ only in their numbers are a family, of which the package picks one.
// Where that number is a version of torch or CUDA, the target says which.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

enum class Role : uint8_t {
  own,          ///< The package imports or opens it, if anything does.
  dependency,   ///< A sibling needs it.
  chosen,       ///< The member of its family that is for this target.
  variant,      ///< One of a family of which the package picks one that loads.
  passed_over,  ///< A member for another torch or CUDA.
  optional,     ///< A member for another Python, or the rules say so.
  program,      ///< Not loaded into Python at all.
};

struct LoadStep {
  const Binary* binary = nullptr;
  Role role = Role::own;
  bool is_needed = false;  ///< By a sibling, whatever its role.
  std::string family;      ///< What its members' paths have in common. Empty where it has none.
  bool is_by_gpu = false;  ///< Its family has a member for each GPU, CUDA or torch.
};

struct LoadPlan {
  std::vector<LoadStep> steps;  ///< One for each of the binaries, in their order.
  Problems gaps;                ///< Families that have no member for the target.
  bool follows_torch = false;   ///< A family has a member for each torch.
};

/// Whether the package takes its CUDA from torch. It is told the library that this decides.
using UsesTorch = std::function<bool(const Binary&)>;

LoadPlan plan_loading(const WheelFacts& facts, const Environment& target,
                      const UsesTorch& uses_torch, const Knowledge& rules);

/// Where a variable has the package take a library that fails, and not the one that it would have
/// chosen, the variable is the fault.
void blame_variable(Problems& problems);

/// 2.8 for `torch-2.8/libops.so` or `libops_torch28.so`.
std::optional<Version> torch_named_in(const std::string& path);

/// 7.14 for `libops_rocm714.so`.
std::optional<Version> rocm_named_in(const std::string& path);

/// The highest that is not later than `have`, or else the lowest. There must be one.
Version nearest_of(const std::set<Version>& versions, const Version& have);

/// "714" for 7.14, as a library's name has it.
std::string digits_of(const Version& toolkit);

/// "cp312" for `_C.cpython-312-x86_64-linux-gnu.so`; empty for a module that any Python finds.
std::string module_abi(std::string_view path);

/// Whether the target's Python looks for a module under a name with this ending.
bool is_found_by_python(std::string_view path, const Environment& target);

}  // namespace whlfit
