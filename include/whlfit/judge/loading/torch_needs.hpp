// What a binary needs of torch, and why a torch that lacks it does: the release, the C++ ABI or
// both.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct TorchNeeds {
  Strings symbols;  ///< Sorted.
  Strings libraries;
  std::optional<StringAbi> abi;
  bool stable = false;  ///< It uses only the C interface that torch keeps across releases.
  System system = System::gnu_linux;
  std::map<std::string, std::string> dlls;  ///< On Windows, the one that each symbol is asked of.

  bool empty() const { return symbols.empty() && libraries.empty(); }
};

/// What `used` need of torch, leaving out what the wheel's own libraries supply.
TorchNeeds torch_needs(const std::vector<const Binary*>& used, const WheelFacts& facts,
                       const Knowledge& rules);

/// Those that it asks of the DLLs which only a GPU build has. No build on record has these.
Strings symbols_of_gpu_dlls(const TorchNeeds& needs, const Knowledge& rules);

/// The recorded builds that have all that can be compared of it.
RecordedTorches builds_with(const TorchNeeds& needs, const Knowledge& rules);

/// The minor releases of which some recorded build has all of it.
Strings releases_with(const TorchNeeds& needs, const Knowledge& rules);

/// Gives what torch has in place of a symbol; empty where it has nothing like it.
using NearestSymbol = std::function<std::string(const std::string&)>;

/// `missing` are among `needs.symbols`. The target may have no torch.
Problems explain_torch_symbols(const TorchNeeds& needs, const Strings& missing,
                               const NearestSymbol& nearest, const Environment& target,
                               const Knowledge& rules);

}  // namespace whlfit
