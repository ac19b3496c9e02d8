#include "whlfit/rules/torch_history.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

const TorchBuild::Part* TorchBuild::library(std::string_view name) const {
  const auto found = std::ranges::find(libraries, name, &Part::name);
  return found == libraries.end() ? nullptr : &*found;
}

bool TorchBuild::exports(SymbolTable::Slots slots) const {
  return std::ranges::any_of(libraries, [&](const Part& part) {
    return slots.has(part.slot) && !part.name.starts_with("libcudart");
  });
}

TorchHistory::TorchHistory() : m_symbols(embedded("rules/torch-symbols.bin")) {
  const std::string name = "rules/torch-builds.json";
  size_t slot = 0;
  for (const auto& row : JsonView::parse(embedded(name), name)["builds"].items()) {
    TorchBuild build{Version::require(row["version"].text()), row["origin"].text(),
                     optional_version(row["cuda"]), row["cxx11_abi"].flag(),
                     row["gpu_code"].texts()};
    for (const auto& [library, needed] : row["libraries"].members()) {
      build.libraries.push_back({library, needed.texts(), slot++});
    }
    m_builds.push_back(std::move(build));
  }
  if (slot != m_symbols.slot_count()) {
    throw std::logic_error("torch-builds.json and torch-symbols.bin are out of step");
  }
}

const TorchHistory& TorchHistory::get() {
  static const TorchHistory history;
  return history;
}

const TorchBuild* TorchHistory::pypi_build(const Version& version) const {
  const auto plain = version.without_local();
  const auto found = std::ranges::find_if(m_builds, [&](const TorchBuild& build) {
    return build.origin == "pypi" && build.version == plain;
  });
  return found == m_builds.end() ? nullptr : &*found;
}

const TorchBuild* TorchHistory::stand_in_for(const Torch& torch) const {
  const auto plain = torch.version.without_local();
  const auto found = std::ranges::find_if(m_builds, [&](const TorchBuild& build) {
    return build.version == plain && build.cxx11_abi == torch.cxx11_abi &&
           (build.cuda || !torch.cuda);
  });
  return found == m_builds.end() ? nullptr : &*found;
}

TorchBuilds TorchHistory::builds_with(const Strings& symbol_names,
                                      const Strings& library_names) const {
  TorchBuilds result;
  for (const auto& build : m_builds) {
    if (std::ranges::all_of(library_names, [&](const std::string& name) {
          return build.library(name) != nullptr;
        })) {
      result.push_back(&build);
    }
  }
  for (size_t i = 0; i < symbol_names.size() && !result.empty(); ++i) {
    const auto slots = m_symbols.find(symbol_names[i]);
    std::erase_if(result, [&](const TorchBuild* build) { return !build->exports(slots); });
  }
  return result;
}

Strings releases_of(const TorchBuilds& builds) {
  Strings releases;
  for (const auto* build : builds) {
    add_unique(releases, build->version.minor().str());
  }
  return releases;
}

std::string describe_releases(const Strings& releases) {
  const auto all = releases_of(TorchHistory::get().builds_with({}));
  Strings runs;
  for (size_t first = 0; first < all.size(); ++first) {
    if (!has(releases, all[first])) {
      continue;
    }
    size_t last = first;
    while (last + 1 < all.size() && has(releases, all[last + 1])) {
      ++last;
    }
    if (last == first) {
      runs.push_back(all[first]);
    } else if (last + 1 == all.size()) {
      runs.push_back(all[first] + " or later");
    } else {
      runs.push_back(all[first] + " to " + all[last]);
    }
    first = last;
  }
  return listed(runs, "or");
}

Torch describe_torch(const Version& version, const std::string& arch) {
  Torch torch{.version = version, .described = true};
  torch.version.release.resize(std::max<size_t>(version.release.size(), 3));
  const auto* pypi = TorchHistory::get().pypi_build(version);
  const auto channel = cut(version.local, ".").first;
  if (const auto digits = channel.starts_with("cu") ? to_number(channel.substr(2)) : std::nullopt) {
    torch.cuda = *digits < 20 ? Version::of({*digits}) : Version::of({*digits / 10, *digits % 10});
  } else if (version.local.empty() && pypi != nullptr) {
    const bool has_cuda = arch == "x86_64" || version >= torch_rules().aarch64_cuda_from;
    torch.cuda = has_cuda ? pypi->cuda : std::nullopt;
    torch.accelerator = "cpu";
  }
  for (const char* kind : {"cpu", "rocm", "xpu"}) {
    if (channel.starts_with(kind)) {
      torch.accelerator = kind;
    }
  }
  if (torch.cuda) {
    torch.accelerator = "cuda";
  }

  const auto traits = torch_rules().traits(version, torch.cuda, arch);
  torch.cxx11_abi = traits.cxx11_abi;
  const bool measured = pypi != nullptr && torch.cuda == pypi->cuda && arch == "x86_64";
  torch.gpu_code = GpuCode::of(measured ? pypi->gpu_code : traits.gpu_code);
  return torch;
}

std::string channel_of(const Torch& torch) {
  if (torch.cuda) {
    return fmt::format("cu{}{}", (*torch.cuda)[0], (*torch.cuda)[1]);
  }
  return torch.version.local.starts_with("rocm") ? torch.version.local : torch.accelerator;
}

bool is_default_build(const Torch& torch, const std::string& arch) {
  const auto plain = describe_torch(torch.version.without_local(), arch);
  return plain.cuda == torch.cuda && plain.accelerator == torch.accelerator;
}

}  // namespace whlfit
