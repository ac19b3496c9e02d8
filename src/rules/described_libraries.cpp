#include "whlfit/rules/described_libraries.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/described_windows.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/stand_ins.hpp"
#include "whlfit/rules/symbol_table.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

/// A library known by its name, and by how the names of its exports begin.
class NamedLibrary : public Library {
 public:
  NamedLibrary(const std::string& name, Strings prefixes, const Knowledge& rules)
      : m_rules(rules), m_prefixes(std::move(prefixes)) {
    linkage.soname = name;
  }

  std::optional<bool> exports(const SymbolQuery& query) const override {
    return !is_glibc_version(query.version) && starts_with_any(query.name, m_prefixes) &&
           !m_rules.torch.is_symbol(query.name);
  }
  bool is_real() const override { return false; }

 protected:
  const Knowledge& m_rules;

 private:
  Strings m_prefixes;
};

/// The loader checks versions first, so a versioned symbol is there if its version is.
class CompilerRuntime : public NamedLibrary {
 public:
  using NamedLibrary::NamedLibrary;

  std::optional<bool> exports(const SymbolQuery& query) const override {
    if (query.version.empty()) {
      return NamedLibrary::exports(query);
    }
    return has(m_rules.system.base_versions, cut(query.version, "_").first);
  }
};

/// The libstdc++ of a distribution that --os names.
class NamedStandardLibrary : public CompilerRuntime {
 public:
  NamedStandardLibrary(NamedSystem system, const Knowledge& rules)
      : CompilerRuntime(k_libstdcxx, rules.system.base_libraries.at(k_libstdcxx), rules),
        m_system(std::move(system)) {}

  bool has_version(const std::string& name) const override {
    const auto [family, number] = cut(name, "_");
    return Version::parse(number) <= (family == "GLIBCXX" ? m_system.glibcxx : m_system.cxxabi);
  }

  std::optional<bool> exports(const SymbolQuery& query) const override {
    return has_version(std::string(query.version)) ? CompilerRuntime::exports(query) : false;
  }

 private:
  NamedSystem m_system;
};

class DescribedGlibc : public Library {
 public:
  DescribedGlibc(const std::string& name, Version release, LibraryPtr at_hand,
                 const Knowledge& rules)
      : m_rules(rules), m_release(std::move(release)), m_at_hand(std::move(at_hand)) {
    linkage.soname = name;
  }

  bool has_version(const std::string& name) const override {
    const auto release = m_rules.system.glibc_release(name);
    return release ? *release <= m_release : name == "GLIBC_PRIVATE";
  }
  std::optional<bool> exports(const SymbolQuery& query) const override {
    if (!query.version.empty()) {
      return is_glibc_version(query.version) && has_version(std::string(query.version));
    }
    if (m_at_hand) {
      return m_at_hand->exports(query);
    }
    const bool foreign = query.name.starts_with("_Z") || is_python_symbol(query.name) ||
                         m_rules.torch.is_symbol(query.name);
    return foreign ? std::optional(false) : std::nullopt;
  }
  bool is_real() const override { return false; }

 private:
  const Knowledge& m_rules;
  Version m_release;
  LibraryPtr m_at_hand;
};

class DescribedSystem : public Overlay {
 public:
  DescribedSystem(const Environment& target, Described described, const Knowledge& rules)
      : Overlay(target.loader.system_known ? target.libraries : nullptr, rules),
        m_glibc(described.glibc ? target.glibc() : std::nullopt),
        m_interpreter(described.python ? target.python->binary : ""),
        m_os(target.os),
        m_is_image(target.image.has_value()) {}

  Strings cached(const std::string& name) override {
    auto paths = m_os && name == k_libstdcxx ? Strings() : Overlay::cached(name);
    return paths.empty() && make(k_folder + name, name) ? Strings{k_folder + name} : paths;
  }

 private:
  static constexpr const char* k_folder = "/<system>/";

  Made make(const std::string& path, const std::string& name) override {
    if (path == m_interpreter) {
      auto python = std::make_shared<NamedLibrary>(name, Strings{"Py", "_Py"}, m_rules);
      python->linkage.needed = m_rules.system.interpreter_libraries;
      return python;
    }
    const auto& rules = m_rules.system;
    const auto base = rules.base_libraries.find(name);
    const bool of_glibc = m_glibc && has(rules.glibc_libraries, name);
    if (!of_glibc && base == rules.base_libraries.end()) {
      return std::nullopt;
    }
    const auto at_hand = m_below ? m_below->open(path) : nullptr;
    if (!at_hand && !path.starts_with(k_folder)) {
      return std::nullopt;
    }
    if (of_glibc) {
      return std::make_shared<DescribedGlibc>(name, *m_glibc, at_hand, m_rules);
    }
    // A copy that conda or a wheel brings is not the system's.
    if (m_os && name == k_libstdcxx &&
        starts_with_any(normal_path(path), {k_folder, "/lib", "/usr/lib"}) &&
        !contains(path, "-packages/")) {
      return std::make_shared<NamedStandardLibrary>(*m_os, m_rules);
    }
    // A described Python gets what every manylinux system has, where this machine lacks it. To an
    // image it adds only what a Python itself needs.
    if (at_hand || m_interpreter.empty() || (m_is_image && name != "libz.so.1")) {
      return std::nullopt;
    }
    return std::make_shared<CompilerRuntime>(name, base->second, m_rules);
  }

  std::optional<Version> m_glibc;
  std::string m_interpreter;
  std::optional<NamedSystem> m_os;
  bool m_is_image;
};

class DescribedTorch : public Overlay {
 public:
  DescribedTorch(std::shared_ptr<LibraryStore> below, Torch torch, const Knowledge& rules)
      : Overlay(std::move(below), rules),
        m_torch(std::move(torch)),
        m_build(rules.history().stand_in_for(m_torch)) {}

 private:
  Made make(const std::string& path, const std::string& name) override {
    // torch bundles OpenMP and makes it global, and extensions use it without linking to it.
    if (name.starts_with("libgomp") && is_under(normal_path(path), m_torch.folder)) {
      return std::make_shared<CompilerRuntime>(
          name, m_rules.system.base_libraries.at("libgomp.so.1"), m_rules);
    }
    const auto* cuda = m_rules.cuda.library(name);
    if (cuda == nullptr && !m_rules.torch.is_library(name)) {
      return std::nullopt;
    }
    const auto normal = normal_path(path);
    const auto site = dir_name(m_torch.folder);
    const bool with_torch =
        is_under(normal, m_rules.cuda.folder_in(site)) || is_under(normal, m_torch.folder);
    // A copy that another package bundles stays. This machine's own CUDA and torch say nothing
    // about the one described.
    if (cuda != nullptr && !with_torch && is_under(normal, site)) {
      return std::nullopt;
    }
    if (m_build == nullptr || !with_torch) {
      return nullptr;
    }
    if (cuda != nullptr) {
      return cuda_library(*cuda, name);
    }
    const auto* part = m_build->library(name);
    if (part == nullptr || normal != m_torch.folder + "/lib/" + name || !belongs(name)) {
      return nullptr;
    }
    auto library = std::make_shared<HistoryLibrary>(name, part->slot, m_rules.history().symbols());
    library->linkage.rpath = {"$ORIGIN"};
    for (const auto& needed : part->needed) {
      if (const auto own = for_this_cuda(needed); !own.empty()) {
        add_unique(library->linkage.needed, own);
      }
    }
    // Some recorded builds link the CUDA runtime statically, and PyTorch's own bring it.
    const bool brings_runtime = name == m_rules.torch.global_library ||
                                m_rules.torch.accelerator_of(name) == Accelerator::cuda;
    for (const auto& known : m_rules.cuda.libraries) {
      if (const auto runtime =
              brings_runtime && known.runtime ? for_this_cuda(known.name + ".so") : "";
          !runtime.empty()) {
        add_unique(library->linkage.needed, runtime);
      }
    }
    return library;
  }

  bool belongs(const std::string& name) const {
    return m_torch.cuda || m_rules.torch.accelerator_of(name) != Accelerator::cuda;
  }

  /// What the stand-in build's need becomes in the described one; empty where it falls away.
  std::string for_this_cuda(const std::string& name) const {
    const auto* cuda = m_rules.cuda.library(name);
    if (cuda == nullptr) {
      const bool system = has(m_rules.system.glibc_libraries, name) ||
                          m_rules.system.base_libraries.contains(name) ||
                          name.starts_with("libgomp");
      return (system && !name.starts_with("ld-")) ||
                     (m_rules.torch.is_library(name) && belongs(name))
                 ? name
                 : "";
    }
    if (!m_torch.cuda) {
      return {};
    }
    const auto names = cuda->sonames.find((*m_torch.cuda)[0]);
    if (names != cuda->sonames.end()) {
      return names->second.back();
    }
    return cuda->sonames.empty() ? name : "";
  }

  LibraryPtr cuda_library(const CudaLibrary& known, const std::string& name) const {
    if (!m_torch.cuda) {
      return nullptr;
    }
    const auto needed_by_torch = [&](const RecordedTorch::Part& part) {
      return has(part.needed, name);
    };
    const bool present = known.with_torch
                             ? has(known.majors(name), (*m_torch.cuda)[0])
                             : std::ranges::any_of(m_build->libraries, needed_by_torch);
    if (!present) {
      return nullptr;
    }
    for (const auto& build : m_rules.history().builds()) {
      if (const auto* part = build.library(name); part != nullptr && build.cuda == m_torch.cuda) {
        return std::make_shared<HistoryLibrary>(name, part->slot, m_rules.history().symbols());
      }
    }
    auto library = std::make_shared<NamedLibrary>(name, known.symbols, m_rules);
    library->linkage.rpath = {"$ORIGIN"};
    for (const auto& needed : known.needs) {
      if (const auto own = for_this_cuda(needed); !own.empty()) {
        library->linkage.needed.push_back(own);
      }
    }
    return library;
  }

  Torch m_torch;
  const RecordedTorch* m_build;
};

}  // namespace

void describe_libraries(Environment& target, Described described, const Knowledge& rules) {
  if (target.is_windows()) {
    describe_windows(target, rules);
    described = {};
  }
  if (described.python) {
    target.python->binary = "/<environment>/bin/python";
    // This shell's loader variables are not those of a Python that runs elsewhere.
    if (target.python.origin() != Origin::profile && !target.image) {
      target.loader.library_path.clear();
      target.loader.preload.clear();
    }
  }
  if (described.glibc || described.python) {
    target.libraries = std::make_shared<DescribedSystem>(target, described, rules);
  }
  if (target.torch && target.torch->described) {
    target = with_described_torch(target, *target.torch, target.torch.origin(), rules);
  }
}

Environment with_described_torch(Environment target, Torch torch, Origin origin,
                                 const Knowledge& rules) {
  torch.folder = target.site() + "/torch";
  for (const auto& library : rules.cuda.libraries) {
    if (target.is_linux() && torch.cuda && library.preloaded_from &&
        torch.version >= *library.preloaded_from && library.sonames.contains((*torch.cuda)[0])) {
      add_unique(torch.preloads, rules.cuda.folder_in(target.site()) + "/lib/" +
                                     library.sonames.at((*torch.cuda)[0]).back());
    }
  }
  target.libraries = target.is_windows()
                         ? with_windows_torch(target, torch, rules)
                         : std::make_shared<DescribedTorch>(target.libraries, torch, rules);
  target.torch = {std::move(torch), origin};
  std::erase_if(target.packages, [&](const Distribution& package) {
    return package.name == k_torch || rules.cuda.is_package(package.name);
  });
  return target;
}

}  // namespace whlfit
