#include "whlfit/gather/target/described.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

/// A library known by its name, and by how the names of its exports begin.
class NamedLibrary : public Library {
 public:
  NamedLibrary(const std::string& name, Strings prefixes) : m_prefixes(std::move(prefixes)) {
    linkage.soname = name;
  }

  std::optional<bool> exports(const SymbolQuery& query) const override {
    if (query.version.starts_with("GLIBC_")) {
      return false;
    }
    return std::ranges::any_of(
               m_prefixes,
               [&](const std::string& prefix) { return query.name.starts_with(prefix); }) &&
           !is_torch_symbol(query.name);
  }
  bool is_real() const override { return false; }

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
    return has(std::array{"GLIBCXX", "CXXABI", "GCC", "GOMP", "OMP", "ZLIB"},
               cut(query.version, "_").first);
  }
};

class DescribedGlibc : public Library {
 public:
  DescribedGlibc(const std::string& name, Version release, LibraryPtr at_hand)
      : m_release(std::move(release)), m_at_hand(std::move(at_hand)) {
    linkage.soname = name;
  }

  bool has_version(const std::string& name) const override {
    const auto release = system_rules().glibc_release(name);
    return release ? *release <= m_release : name == "GLIBC_PRIVATE";
  }
  std::optional<bool> exports(const SymbolQuery& query) const override {
    if (!query.version.empty()) {
      return query.version.starts_with("GLIBC_") && has_version(std::string(query.version));
    }
    if (m_at_hand) {
      return m_at_hand->exports(query);
    }
    return query.name.starts_with("_Z") || is_python_symbol(query.name) ||
                   is_torch_symbol(query.name)
               ? std::optional(false)
               : std::nullopt;
  }
  bool is_real() const override { return false; }

 private:
  Version m_release;
  LibraryPtr m_at_hand;
};

class HistoryLibrary : public Library {
 public:
  HistoryLibrary(const std::string& name, size_t slot) : m_slot(slot) { linkage.soname = name; }

  std::optional<bool> exports(const SymbolQuery& query) const override {
    return table().find(query.name).has(m_slot);
  }
  Strings exports_starting_with(std::string_view prefix) const override {
    auto names = table().starting_with(prefix, 200);
    std::erase_if(names, [&](const std::string& name) { return !table().find(name).has(m_slot); });
    return names;
  }
  bool is_real() const override { return false; }

 private:
  static const SymbolTable& table() { return TorchHistory::get().symbols(); }
  size_t m_slot;
};

/// Answers for some paths itself, with one object for each file name, and passes on the rest.
class Overlay : public LibraryStore {
 public:
  using Made = std::optional<LibraryPtr>;  ///< Nothing for a path that is not the overlay's.

  explicit Overlay(std::shared_ptr<LibraryStore> below) : m_below(std::move(below)) {}

  LibraryPtr open(const std::string& path) override {
    const std::string name(base_name(path));
    const auto made = make(path, name);
    if (!made) {
      return m_below ? m_below->open(path) : nullptr;
    }
    return *made ? m_made.try_emplace(name, *made).first->second : nullptr;
  }
  Strings cached(const std::string& name) override {
    return m_below ? m_below->cached(name) : Strings();
  }

 protected:
  virtual Made make(const std::string& path, const std::string& name) = 0;

  std::shared_ptr<LibraryStore> m_below;

 private:
  std::map<std::string, LibraryPtr> m_made;
};

class DescribedSystem : public Overlay {
 public:
  DescribedSystem(const Environment& target, Described described)
      : Overlay(target.system_known ? target.libraries : nullptr),
        m_glibc(described.glibc ? target.libc : std::nullopt),
        m_interpreter(described.python ? target.python.value().binary : "") {}

  Strings cached(const std::string& name) override {
    auto paths = Overlay::cached(name);
    return paths.empty() && make(k_folder + name, name) ? Strings{k_folder + name} : paths;
  }

 private:
  static constexpr const char* k_folder = "/<system>/";

  Made make(const std::string& path, const std::string& name) override {
    if (path == m_interpreter) {
      auto python = std::make_shared<NamedLibrary>(name, Strings{"Py", "_Py"});
      // Extensions count on these, which were apart from libc until glibc 2.34.
      python->linkage.needed = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0",
                                "libutil.so.1"};
      return python;
    }
    const auto& rules = system_rules();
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
      return std::make_shared<DescribedGlibc>(name, *m_glibc, at_hand);
    }
    // A described Python gets what every manylinux system has, where this machine lacks it.
    if (at_hand || m_interpreter.empty()) {
      return std::nullopt;
    }
    return std::make_shared<CompilerRuntime>(name, base->second);
  }

  std::optional<Version> m_glibc;
  std::string m_interpreter;
};

class DescribedTorch : public Overlay {
 public:
  DescribedTorch(std::shared_ptr<LibraryStore> below, Torch torch)
      : Overlay(std::move(below)),
        m_torch(std::move(torch)),
        m_build(TorchHistory::get().stand_in_for(m_torch)) {}

 private:
  Made make(const std::string& path, const std::string& name) override {
    // torch bundles OpenMP and makes it global, and extensions use it without linking to it.
    if (name.starts_with("libgomp") && is_under(normal_path(path), m_torch.folder)) {
      return std::make_shared<CompilerRuntime>(name,
                                               system_rules().base_libraries.at("libgomp.so.1"));
    }
    const auto* cuda = cuda_rules().library(name);
    if (cuda == nullptr && !is_torch_library(name)) {
      return std::nullopt;
    }
    // This machine's own CUDA and torch say nothing about the one described.
    const auto normal = normal_path(path);
    if (m_build == nullptr) {
      return nullptr;
    }
    if (cuda != nullptr) {
      return is_under(normal, dir_name(m_torch.folder) + "/nvidia") ||
                     is_under(normal, m_torch.folder)
                 ? cuda_library(*cuda, name)
                 : nullptr;
    }
    const auto* part = m_build->library(name);
    if (part == nullptr || normal != m_torch.folder + "/lib/" + name || !belongs(name)) {
      return nullptr;
    }
    auto library = std::make_shared<HistoryLibrary>(name, part->slot);
    library->linkage.rpath = {"$ORIGIN"};
    for (const auto& needed : part->needed) {
      if (const auto own = for_this_cuda(needed); !own.empty()) {
        add_unique(library->linkage.needed, own);
      }
    }
    if (name == "libc10_cuda.so" || name == "libtorch_global_deps.so") {
      if (const auto runtime = for_this_cuda("libcudart.so"); !runtime.empty()) {
        add_unique(library->linkage.needed, runtime);
      }
    }
    return library;
  }

  bool belongs(const std::string& name) const {
    return m_torch.cuda || (!contains(name, "cuda") && !contains(name, "nvshmem"));
  }

  /// What the stand-in build's need becomes in the described one; empty where it falls away.
  std::string for_this_cuda(const std::string& name) const {
    const auto* cuda = cuda_rules().library(name);
    if (cuda == nullptr) {
      const bool system = has(system_rules().glibc_libraries, name) ||
                          system_rules().base_libraries.contains(name) ||
                          name.starts_with("libgomp");
      return (system && !name.starts_with("ld-")) || (is_torch_library(name) && belongs(name))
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
    const auto needed_by_torch = [&](const TorchBuild::Part& part) {
      return has(part.needed, name);
    };
    const bool present = known.with_torch
                             ? has(known.majors(name), (*m_torch.cuda)[0])
                             : std::ranges::any_of(m_build->libraries, needed_by_torch);
    if (!present) {
      return nullptr;
    }
    for (const auto& build : TorchHistory::get().builds()) {
      if (const auto* part = build.library(name); part != nullptr && build.cuda == m_torch.cuda) {
        return std::make_shared<HistoryLibrary>(name, part->slot);
      }
    }
    auto library = std::make_shared<NamedLibrary>(name, known.symbols);
    library->linkage.rpath = {"$ORIGIN"};
    for (const auto& needed : known.needs) {
      if (const auto own = for_this_cuda(needed); !own.empty()) {
        library->linkage.needed.push_back(own);
      }
    }
    return library;
  }

  Torch m_torch;
  const TorchBuild* m_build;
};

}  // namespace

void describe_libraries(Environment& target, Described described) {
  if (described.python) {
    target.python.value().binary = "/<environment>/bin/python";
    // This shell's loader variables are not those of a Python that runs elsewhere.
    if (target.origin("python") != "profile") {
      target.library_path = target.preload = {};
    }
  }
  if (described.glibc || described.python) {
    target.libraries = std::make_shared<DescribedSystem>(target, described);
  }
  if (target.torch && target.torch->described) {
    target = with_described_torch(target, *target.torch);
  }
}

Environment with_described_torch(Environment target, Torch torch) {
  torch.folder = target.site() + "/torch";
  target.libraries = std::make_shared<DescribedTorch>(target.libraries, torch);
  target.torch = std::move(torch);
  std::erase_if(target.packages, [](const Distribution& package) {
    return package.name == "torch" || package.name.starts_with("nvidia-");
  });
  return target;
}

}  // namespace whlfit
