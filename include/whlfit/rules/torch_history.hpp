// Which real torch build exports which symbol and library. tools/torch_history.py writes the data.
//
// It dates a binary, since few releases have all the symbols that an extension needs, and it
// stands in for a torch that is only described.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/symbol_table.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct RecordedTorch {
  struct Part {
    std::string name;
    Strings needed;
    size_t slot = 0;
    bool torchs_own = true;  ///< False for the CUDA runtime, which is recorded beside torch.
  };

  Version version;
  bool from_pypi = false;
  std::optional<Version> cuda;
  std::optional<StringAbi> abi;  ///< Windows has no such choice.
  Strings gpu_code;
  std::vector<Part> libraries;

  /// Null where it has none of that name.
  const Part* library(std::string_view name) const;
  bool exports(SymbolTable::Slots slots) const;
};

using RecordedTorches = std::vector<const RecordedTorch*>;

class TorchHistory {
 public:
  /// `symbols` must outlive it.
  TorchHistory(const JsonView& builds, std::string_view symbols, const CudaRules& cuda);

  /// Oldest first.
  const std::vector<RecordedTorch>& builds() const { return m_builds; }
  const SymbolTable& symbols() const { return m_symbols; }
  /// Whether any build exports it.
  bool knows(std::string_view symbol) const { return !m_symbols.find(symbol).bits.empty(); }

  /// Null where there is none.
  const RecordedTorch* pypi_build(const Version& version) const;
  /// A build of this very release and C++ ABI, which has CUDA libraries if `torch` has. For
  /// Windows there are only CPU builds, and those stand in for all.
  const RecordedTorch* stand_in_for(const TorchBuild& torch) const;
  /// The builds that have all of these.
  RecordedTorches builds_with(const Strings& symbol_names, const Strings& library_names = {}) const;
  /// Every minor release on record, oldest first.
  Strings releases() const;

 private:
  std::vector<RecordedTorch> m_builds;
  SymbolTable m_symbols;
};

/// Minor releases, such as "2.4", oldest first.
Strings releases_of(const RecordedTorches& builds);

}  // namespace whlfit
