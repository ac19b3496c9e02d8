#include "whlfit/judge/left_open.hpp"

#include "whlfit/judge/checks/windows.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/rules/systems.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace whlfit {

bool can_compare_with_torch(const TorchNeeds& needs, const WheelWork& work) {
  if (!work.target.torch || !work.target.torch->described) {
    return static_cast<bool>(work.target.torch);
  }
  const auto kind = work.target.torch->accelerator;
  const bool needs_unrecorded_part =
      (kind == Accelerator::rocm || kind == Accelerator::xpu) &&
      std::ranges::any_of(needs.libraries, [&](const std::string& name) {
        return work.rules.torch.accelerator_of(name) == kind;
      });
  const bool has_history = work.target.is_linux() || *work.target.arch == "x86_64";
  return has_history &&
         work.rules.history(work.target.system).stand_in_for(*work.target.torch) != nullptr &&
         !needs_unrecorded_part;
}

void leave_gpu_dlls_open(const TorchNeeds& needs, PackageImport& import, WheelWork& work) {
  work.problems.push_back(gpu_part_not_compared(needs, work.facts, work.target, work.rules));
  work.details.not_checked.push_back(Unchecked::torch);
  for (auto& result : import.libraries) {
    const auto binary = std::ranges::find(*work.facts.binaries, result.path, &Binary::path);
    if (result.loads == true &&
        needs_unrecorded_dlls(torch_needs({&*binary}, work.facts, work.rules), work.target,
                              work.rules)) {
      result.loads.reset();
    }
  }
}

void leave_torch_open(const TorchNeeds& needs, PackageImport& import, WheelWork& work) {
  std::vector<Evidence> evidence;
  if (const auto releases = releases_with(needs, work.rules);
      !releases.empty() && !needs.symbols.empty()) {
    evidence.emplace_back(TorchReleases{TorchReleases::Of::wheel, releases});
  }
  if (work.target.torch) {
    work.problems.emplace_back(TorchNotOnRecord{*work.target.torch, work.name_vouches()},
                               Certainty::open, evidence);
  } else {
    // Nothing is about to be installed beside an installed package, so there torch is simply
    // missing.
    work.problems.emplace_back(NoTorch{work.facts.is_installed()},
                               work.facts.is_installed() ? Certainty::certain : Certainty::open,
                               evidence);
  }
  work.details.not_checked.push_back(Unchecked::torch);

  const auto comes_with_torch = [&](const std::string& name) {
    return work.rules.torch.is_library(name) || work.rules.cuda.library(name) != nullptr ||
           (!work.target.torch && work.rules.rocm.is_library(name));
  };
  import.failures.symbols.clear();
  import.failures.undecided.clear();
  std::erase_if(import.failures.libraries,
                [&](const auto& missing) { return comes_with_torch(missing.name); });
  for (auto& library : import.libraries) {
    if (library.loads == false && library.missing_versions.empty() &&
        std::ranges::all_of(library.missing_libraries, comes_with_torch)) {
      library.loads.reset();
    }
    std::erase_if(library.missing_symbols,
                  [&](const std::string& name) { return work.rules.torch.is_symbol(name); });
  }
  import.remarks.clear();
  std::erase_if(import.unread,
                [](const Unread& one) { return one.part != NotRead::Part::python_code; });
}

void leave_musl_open(PackageImport& import, WheelWork& work) {
  const bool for_glibc = std::ranges::any_of(import.used, [](const Binary* binary) {
    return binary->library && std::ranges::any_of(binary->library->linkage.versions,
                                                  is_glibc_version, &VersionNeed::name);
  });
  if (for_glibc) {
    work.problems.emplace_back(NeedsGlibcSystem{}, Certainty::certain);
  } else if (!import.used.empty()) {
    work.problems.emplace_back(MuslNotModelled{}, Certainty::open);
  }
  import.failures = {};
  std::erase_if(import.remarks, [](const Problem& remark) { return remark.is_about_parts(); });
  import.unread.clear();
  for (auto& library : import.libraries) {
    library = {library.path, library.required};
  }
}

}  // namespace whlfit
