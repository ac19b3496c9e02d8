#include "whlfit/rules/torch_history.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/symbol_table.hpp"

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

const RecordedTorch::Part* RecordedTorch::library(std::string_view name) const {
  const auto found = std::ranges::find(libraries, library_key(name), &Part::name);
  return found == libraries.end() ? nullptr : &*found;
}

bool RecordedTorch::exports(SymbolTable::Slots slots) const {
  return std::ranges::any_of(
      libraries, [&](const Part& part) { return part.torchs_own && slots.has(part.slot); });
}

TorchHistory::TorchHistory(const JsonView& builds, std::string_view symbols, const CudaRules& cuda)
    : m_symbols(symbols) {
  size_t slot = 0;
  for (const auto& row : builds["builds"].items()) {
    RecordedTorch build{.version = version_at(row["version"]),
                        .from_pypi = row["origin"].text() == "pypi",
                        .cuda = optional_version(row["cuda"]),
                        .abi = abi_from_flag(row["cxx11_abi"].optional_flag()),
                        .gpu_code = row["gpu_code"].texts()};
    for (const auto& [name, needed] : row["libraries"].members()) {
      build.libraries.push_back({name, needed.texts(), slot++, cuda.library(name) == nullptr});
    }
    m_builds.push_back(std::move(build));
  }
  if (slot != m_symbols.slot_count()) {
    throw std::logic_error("torch's builds and symbols in rules/ are out of step");
  }
}

const RecordedTorch* TorchHistory::pypi_build(const Version& version) const {
  const auto plain = version.without_local();
  const auto found = std::ranges::find_if(m_builds, [&](const RecordedTorch& build) {
    return build.from_pypi && build.version == plain;
  });
  return found == m_builds.end() ? nullptr : &*found;
}

const RecordedTorch* TorchHistory::stand_in_for(const TorchBuild& torch) const {
  const auto plain = torch.version.without_local();
  const auto found = std::ranges::find_if(m_builds, [&](const RecordedTorch& build) {
    return build.version == plain &&
           (!build.abi || (build.abi == torch.abi && (build.cuda || !torch.cuda)));
  });
  return found == m_builds.end() ? nullptr : &*found;
}

RecordedTorches TorchHistory::builds_with(const Strings& symbol_names,
                                          const Strings& library_names) const {
  RecordedTorches result;
  for (const auto& build : m_builds) {
    if (std::ranges::all_of(library_names, [&](const std::string& name) {
          return build.library(name) != nullptr;
        })) {
      result.push_back(&build);
    }
  }
  for (size_t i = 0; i < symbol_names.size() && !result.empty(); ++i) {
    const auto slots = m_symbols.find(symbol_names[i]);
    std::erase_if(result, [&](const RecordedTorch* build) { return !build->exports(slots); });
  }
  return result;
}

Strings TorchHistory::releases() const {
  return releases_of(builds_with({}));
}

Strings releases_of(const RecordedTorches& builds) {
  Strings releases;
  for (const auto* build : builds) {
    add_unique(releases, build->version.minor().str());
  }
  return releases;
}

}  // namespace whlfit
