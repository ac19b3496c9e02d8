// From a missing thing to its cause. `check` learns what is missing from the loader model and
// `explain` from a paste, and both come here. A target's torch or glibc may be unknown.

#pragma once

#include "whlfit/model/environment.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace whlfit {

/// `versions` are GLIBC_ names.
Finding glibc_too_old(const Strings& versions, const Environment& target);
/// `provider` is the copy of libstdc++ or libgcc that lacks them; it may be empty.
Finding libstdcxx_too_old(const Strings& versions, const std::string& provider,
                          const Environment& target);
Finding exec_stack_refused(const std::string& path);

Finding missing_library(const std::string& name, const Environment& target);

struct TorchNeeds {
  Strings symbols;  ///< Sorted.
  Strings libraries;
  std::optional<bool> cxx11_abi;

  /// Only through the C interface that torch keeps stable.
  bool stable() const;
};

/// Tells the C++ ABI from the release. `needs` is all that is known to be wanted, `missing` the
/// part that this torch lacks, and `nearest` gives what it has in a symbol's place.
Findings missing_torch_symbols(const TorchNeeds& needs, const Strings& missing,
                               const Environment& target,
                               const std::function<std::string(const std::string&)>& nearest);

/// Of `names`, the one that is most like `symbol`; empty where there are none.
std::string most_alike(const std::string& symbol, const Strings& names);

Finding missing_python_symbols(const Strings& symbols, const Environment& target);
Finding needs_cuda_torch(const Environment& target);
Finding other_cuda_major(uint64_t built_for, const Environment& target);
Finding other_cxx11_abi(bool built_with, const Environment& target);

}  // namespace whlfit
