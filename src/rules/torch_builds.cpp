#include "whlfit/rules/torch_builds.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

Torch describe_torch(const Version& version, const Platform& platform, const Knowledge& rules) {
  Torch torch;
  torch.version = version;
  torch.version.release.resize(std::max<size_t>(version.release.size(), 3));
  torch.described = true;

  const auto& arch = platform.arch;
  const bool is_windows = platform.system == System::windows;
  const auto* pypi = rules.history().pypi_build(version);
  const auto channel = cut(version.local, ".").first;
  if (const auto digits = channel.starts_with("cu") ? to_number(channel.substr(2)) : std::nullopt) {
    torch.cuda = cuda_from_digits(*digits);
  } else if (version.local.empty() && pypi != nullptr) {
    const bool has_cuda =
        !is_windows && (arch == "x86_64" || version >= rules.torch.aarch64_cuda_from);
    torch.cuda = has_cuda ? pypi->cuda : std::nullopt;
    torch.accelerator = Accelerator::cpu;
  }
  for (const auto kind : {Accelerator::cpu, Accelerator::rocm, Accelerator::xpu}) {
    if (channel.starts_with(name_of(kind))) {
      torch.accelerator = kind;
    }
  }
  if (torch.cuda) {
    torch.accelerator = Accelerator::cuda;
  }

  const auto traits = rules.torch.traits(version, torch.cuda, platform);
  const bool measured =
      pypi != nullptr && torch.cuda == pypi->cuda && arch == "x86_64" && !is_windows;
  torch.abi = is_windows ? std::nullopt : std::optional(traits.abi);
  torch.gpu_code = GpuCode::of(measured ? pypi->gpu_code : traits.gpu_code);
  // The rules know the GPUs of PyTorch's own ROCm builds, and AMD's have others.
  if (const auto* release = rules.torch.release(version); is_windows || release == nullptr ||
                                                          version.local != torch.channel() ||
                                                          !has(release->rocm, torch.rocm())) {
    torch.gpu_code.amd = {};
  }
  return torch;
}

Torch describe_cuda_torch(Version release, const Version& cuda, const Platform& platform,
                          const Knowledge& rules) {
  release.local = TorchBuild{.cuda = cuda}.channel();
  return describe_torch(release, platform, rules);
}

bool is_default_build(const TorchBuild& torch, const Platform& platform, const Knowledge& rules) {
  const auto plain = describe_torch(torch.version.without_local(), platform, rules);
  return plain.cuda == torch.cuda && plain.accelerator == torch.accelerator;
}

void read_torch_libraries(Torch& torch, LibraryStore& libraries, System system,
                          const Knowledge& rules) {
  const auto folder = torch.folder + "/lib/";
  if (const auto core = libraries.open(folder + rules.torch.core_library)) {
    // Its exports show the ABI. A wheel's exports are only hashed, so there its imports are used.
    std::vector<Import> own;
    for (const auto& name : core->exports_starting_with("_ZN3c10")) {
      own.push_back({name});
    }
    torch.abi = rules.torch.abi_of(own.empty() ? core->imports() : own);
  }
  if (torch.accelerator != Accelerator::unknown) {
    return;
  }
  torch.accelerator = Accelerator::cpu;
  for (const auto& [mark, accelerator] : rules.torch.accelerator_marks) {
    const auto part = libraries.open(
        folder + torch_file_on(system, replace_all(rules.torch.core_library, ".so", mark + ".so")));
    if (!part) {
      continue;
    }
    torch.accelerator = accelerator;
    for (const auto& name : part->linkage.needed) {
      if (const auto* known = rules.cuda.library(name); known != nullptr && known->runtime) {
        torch.cuda = Version::parse(cut(cut(as_soname(name), ".so.").second, ".").first);
      }
    }
  }
}

}  // namespace whlfit
