#include "whlfit/rules/described_windows.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/stand_ins.hpp"
#include "whlfit/rules/torch.hpp"
#include "whlfit/rules/torch_history.hpp"
#include "whlfit/rules/windows.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace whlfit {
namespace {

/// A DLL that is taken to have whatever is asked of it.
class AssumedDll : public Library {
 public:
  std::optional<bool> exports(const SymbolQuery& /*query*/) const override { return true; }
  bool is_real() const override { return false; }
};

/// A CPU build's DLL, standing in for a GPU build's, which has some more names.
class BesideGpuPart : public HistoryLibrary {
 public:
  using HistoryLibrary::HistoryLibrary;

  std::optional<bool> exports(const SymbolQuery& query) const override {
    return HistoryLibrary::exports(query) == true ||
           (!is_on_record(query.name) && may_be_of_gpu_build(query.name));
  }
};

class DescribedWindows : public Overlay {
 public:
  DescribedWindows(const Environment& target, const Knowledge& rules)
      : Overlay(target.libraries, rules),
        m_sees_system(!target.loader.system_folder.empty()),
        m_has_driver(target.gpus),
        m_interpreter(target.python ? target.python->binary : "") {
    if (target.python && !(m_below && m_below->open(m_interpreter))) {
      m_python_dll = python_dll_of(target.python->abi);
    }
  }

 private:
  Made make(const std::string& path, const std::string& name) override {
    if (path == m_interpreter && !m_python_dll.empty()) {
      auto python = std::make_shared<AssumedDll>();
      python->linkage.needed = {m_python_dll};
      return python;
    }
    if (dir_name(path) != k_assumed_dlls) {
      return std::nullopt;
    }
    const bool is_pythons =
        !m_python_dll.empty() && (name == m_python_dll || name == "python3.dll");
    const bool is_usually_there =
        m_rules.windows.is_runtimes(name) || (m_has_driver && m_rules.cuda.is_driver_library(name));
    return is_pythons || m_rules.windows.is_systems(name) || (is_usually_there && !m_sees_system)
               ? std::make_shared<AssumedDll>()
               : nullptr;
  }

  bool m_sees_system;
  bool m_has_driver;
  std::string m_interpreter;
  std::string m_python_dll;  ///< Empty where the real one is at hand.
};

class WindowsTorch : public Overlay {
 public:
  WindowsTorch(const Environment& target, Torch torch, const Knowledge& rules)
      : Overlay(target.libraries, rules),
        m_torch(std::move(torch)),
        m_history(rules.history(System::windows)),
        m_build(*target.arch == "x86_64" ? m_history.stand_in_for(m_torch) : nullptr) {}

  /// Whatever torch is really in that folder does not count.
  Strings list(const std::string& folder) override {
    return is_under(normal_path(folder), m_torch.folder) ? Strings() : Overlay::list(folder);
  }

 private:
  Made make(const std::string& path, const std::string& name) override {
    if (!is_under(normal_path(path), m_torch.folder)) {
      return std::nullopt;
    }
    if (m_build == nullptr || normal_path(path) != m_torch.folder + "/lib/" + name) {
      return nullptr;
    }
    if (const auto* part = m_build->library(name)) {
      if (!m_rules.torch.is_library(name)) {
        return std::make_shared<AssumedDll>();
      }
      return m_torch.accelerator == Accelerator::cpu
                 ? std::make_shared<HistoryLibrary>(name, part->slot, m_history.symbols())
                 : std::make_shared<BesideGpuPart>(name, part->slot, m_history.symbols());
    }
    const bool is_gpu_part = m_rules.torch.is_library(name) &&
                             m_torch.accelerator != Accelerator::unknown &&
                             m_rules.torch.accelerator_of(name) == m_torch.accelerator;
    return is_gpu_part ? std::make_shared<AssumedDll>() : cuda_dll(name);
  }

  LibraryPtr cuda_dll(const std::string& name) const {
    const auto* known = m_rules.cuda.library(name);
    if (known == nullptr || !m_torch.cuda ||
        !(known->with_torch ? has(known->majors(name), (*m_torch.cuda)[0])
                            : has(m_rules.windows.cuda_in_torch, known->name))) {
      return nullptr;
    }
    return std::make_shared<AssumedDll>();
  }

  Torch m_torch;
  const TorchHistory& m_history;
  const RecordedTorch* m_build;
};

}  // namespace

void describe_windows(Environment& target, const Knowledge& rules) {
  if (target.python && (target.python->is_described() || target.python->binary.empty())) {
    target.python->binary = "/<environment>/python.exe";
  }
  target.libraries = std::make_shared<DescribedWindows>(target, rules);
}

std::shared_ptr<LibraryStore> with_windows_torch(const Environment& target, const Torch& torch,
                                                 const Knowledge& rules) {
  return std::make_shared<WindowsTorch>(target, torch, rules);
}

bool may_be_of_gpu_build(std::string_view symbol) {
  const auto name = lower(symbol);
  return contains(name, "cuda") || contains(name, "thcp");
}

Strings dlls_missed_by(const RecordedTorch& build, const Knowledge& rules) {
  const auto& windows = rules.windows;
  Strings missed;
  for (const auto& part : build.libraries) {
    for (const auto& name : part.needed) {
      if (build.library(name) == nullptr && !windows.is_systems(name) &&
          !windows.is_runtimes(name) && !is_python_dll(name) &&
          !matches_any(lower(name), windows.from_torchs_requirements)) {
        add_unique(missed, name);
      }
    }
  }
  return missed;
}

}  // namespace whlfit
