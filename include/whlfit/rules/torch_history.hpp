#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/rules/symbol_table.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct TorchBuild {
  struct Part {
    std::string name;
    Strings needed;
    size_t slot = 0;
  };

  Version version;
  std::string origin;  ///< "pypi" or "conda-forge".
  std::optional<Version> cuda;
  bool cxx11_abi = false;
  Strings gpu_code;
  std::vector<Part> libraries;

  const Part* library(std::string_view name) const;
  bool exports(SymbolTable::Slots slots) const;
};

using TorchBuilds = std::vector<const TorchBuild*>;

/// Which real torch build exports which symbol and library. tools/torch_history.py writes it.
class TorchHistory {
 public:
  static const TorchHistory& get();

  /// Oldest first.
  const std::vector<TorchBuild>& builds() const { return m_builds; }
  const SymbolTable& symbols() const { return m_symbols; }

  const TorchBuild* pypi_build(const Version& version) const;
  /// A build of this very release and C++ ABI, which has CUDA libraries if `torch` has.
  const TorchBuild* stand_in_for(const Torch& torch) const;
  /// The builds that have all of these.
  TorchBuilds builds_with(const Strings& symbol_names, const Strings& library_names = {}) const;

 private:
  TorchHistory();

  std::vector<TorchBuild> m_builds;
  SymbolTable m_symbols;
};

/// Minor releases, such as "2.4", oldest first.
Strings releases_of(const TorchBuilds& builds);
/// "2.0 to 2.2", "2.3 or 2.4", "2.10 or later".
std::string describe_releases(const Strings& releases);

/// The torch that `--torch 2.4.0+cu121` means. With no local part it is PyPI's build.
Torch describe_torch(const Version& version, const std::string& arch);
/// The name of torch's own index for its build: "cu121", "cpu", "rocm6.3".
std::string channel_of(const Torch& torch);
/// Whether this is the build that a plain `pip install torch==VERSION` gives.
bool is_default_build(const Torch& torch, const std::string& arch);

}  // namespace whlfit
