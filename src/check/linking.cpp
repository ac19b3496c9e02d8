#include "whlfit/check/linking.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/check/import_torch.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

class WheelOverlay : public LibraryStore {
 public:
  WheelOverlay(std::shared_ptr<LibraryStore> below, const std::string& site,
               const std::vector<const WheelFacts*>& wheels)
      : m_below(std::move(below)) {
    for (const auto* wheel : wheels) {
      for (const auto& path : wheel->replaces) {
        m_files[path] = nullptr;
      }
    }
    for (const auto* wheel : wheels) {
      for (const auto& binary : wheel->binaries) {
        const auto path = normal_path(join_path(site, installed_path(binary.path)));
        m_files[path] = binary.elf ? binary.elf
                                   : std::make_shared<RecordedLibrary>(
                                         Linkage(), std::vector<Import>(), std::nullopt);
        m_folders.insert(dir_name(path));
      }
    }
  }

  LibraryPtr open(const std::string& path) override {
    const auto normal = normal_path(path);
    if (const auto own = m_files.find(normal); own != m_files.end()) {
      return own->second;
    }
    // A path that climbs out of a folder which does not exist yet cannot be followed on disk.
    return m_below->open(m_folders.contains(normal_path(cut(path, "/../").first)) ? normal : path);
  }

  Strings cached(const std::string& name) override { return m_below->cached(name); }

 private:
  std::shared_ptr<LibraryStore> m_below;
  std::map<std::string, LibraryPtr> m_files;
  std::set<std::string> m_folders;
};

template <typename Missing, typename Name>
Strings distinct(const std::vector<Missing>& list, const Name& name) {
  std::set<std::string> names;
  for (const auto& missing : list) {
    names.insert(name(missing));
  }
  return {names.begin(), names.end()};
}

class WheelLinker {
 public:
  WheelLinker(const WheelFacts& facts, const Starts& starts, const Environment& target,
              const Strings& coming)
      : m_facts(facts),
        m_starts(starts),
        m_target(target),
        m_coming(coming),
        m_roles(assign_roles(facts, target)),
        m_trials(facts.binaries.size()) {
    for (size_t i = 0; i < m_trials.size(); ++i) {
      const auto& binary = facts.binaries[i];
      m_by_name.emplace(base_name(binary.path), i);
      if (binary.elf) {
        m_by_name.emplace(binary.elf->linkage.soname, i);
        m_by_library.emplace(binary.elf.get(), i);
      }
    }
  }

  Linking run() {
    for (size_t i = 0; i < m_trials.size(); ++i) {
      if (m_facts.binaries[i].elf && m_roles[i].kind != Role::Kind::program &&
          m_roles[i].kind != Role::Kind::dependency) {
        try_loading(i);
      }
    }
    for (size_t i = 0; i < m_trials.size(); ++i) {
      if (m_facts.binaries[i].elf && m_roles[i].kind == Role::Kind::dependency) {
        try_loading(i);
      }
    }
    settle_roles();
    for (size_t i = 0; i < m_trials.size(); ++i) {
      if (m_roles[i].kind != Role::Kind::program) {
        report(i);
      }
    }
    add_notes();
    return std::move(m_linking);
  }

 private:
  struct Trial {
    LoadResult result;
    Strings missing_libraries;  ///< With those that are excused.
    bool awaits_package = false;
    bool after_siblings = false;
    bool required = false;
    bool loaded_by_sibling = false;
  };

  std::string path_of(size_t index) const {
    const auto& path = m_facts.binaries[index].path;
    return normal_path(m_facts.installed_in.empty()
                           ? join_path(m_target.site(), installed_path(path))
                           : join_path(m_facts.installed_in, path));
  }

  /// The sibling that would supply what is missing, if the package's own code loads it first.
  std::optional<size_t> hand_loaded_sibling(const LoadResult& result,
                                            const std::vector<size_t>& loaded) {
    std::vector<size_t> candidates;
    for (const auto& missing : result.libraries) {
      if (const auto sibling = m_by_name.find(missing.name); sibling != m_by_name.end()) {
        candidates.push_back(sibling->second);
      }
    }
    if (!result.symbols.empty() && m_trials.size() < 500) {
      const SymbolQuery query(result.symbols[0].symbol.name, result.symbols[0].symbol.version);
      for (const auto& [library, index] : m_by_library) {
        if (library->exports(query).value_or(false)) {
          candidates.push_back(index);
        }
      }
    }
    for (const size_t index : candidates) {
      if (!has(loaded, index) && (may_be_named(index) || is_reached_by_module(index, loaded[0]))) {
        return index;
      }
    }
    return std::nullopt;
  }

  /// Until the package's code has been searched, which this asks for, it may.
  bool may_be_named(size_t index) {
    const auto& binary = m_facts.binaries[index];
    if (binary.mention == Binary::Mention::unsearched) {
      m_linking.wants.mentions.insert(binary.path);
    }
    return binary.mention == Binary::Mention::unsearched ||
           binary.mention == Binary::Mention::exact;
  }

  /// A library that another module finds by itself is loaded once the package has imported that
  /// module.
  bool is_reached_by_module(size_t wanted, size_t asking) {
    for (size_t i = 0; i < m_trials.size(); ++i) {
      if (i == asking || !m_facts.binaries[i].python_module || i == wanted) {
        continue;
      }
      const auto [reached, is_new] = m_reached.try_emplace(i);
      if (is_new) {
        reached->second = Process(m_starts.with_torch).open(path_of(i), {.verify = false}).scope;
      }
      if (std::ranges::find(reached->second, m_facts.binaries[wanted].elf,
                            &LoadedObject::library) != reached->second.end() &&
          may_be_named(i)) {
        return true;
      }
    }
    return false;
  }

  void try_loading(size_t index) {
    auto& trial = m_trials[index];
    std::vector<size_t> first{index};
    for (size_t round = 0; round < 20; ++round) {
      Process process = m_starts.with_torch;
      trial.result = {};
      for (const size_t sibling : first | std::views::reverse) {
        trial.result.add(process.open(path_of(sibling), {.global = sibling != index}));
      }
      const auto sibling = trial.result.fails() && !trial.loaded_by_sibling
                               ? hand_loaded_sibling(trial.result, first)
                               : std::nullopt;
      if (!sibling) {
        break;
      }
      first.push_back(*sibling);
      trial.after_siblings = true;
    }
    // A dependency inherits its user's search path, so it may load there and not alone.
    for (const auto* object : trial.result.scope) {
      if (const auto sibling = m_by_library.find(object->library.get());
          sibling != m_by_library.end() && sibling->second != index && !trial.result.fails() &&
          m_roles[sibling->second].kind == Role::Kind::dependency) {
        m_trials[sibling->second].loaded_by_sibling = true;
      }
    }
    trial.missing_libraries =
        distinct(trial.result.libraries, [](const auto& missing) { return missing.name; });
    if (m_facts.binaries[index].inferred && rests_on_hints(m_facts.binaries[index], trial.result)) {
      m_linking.wants.whole.insert(m_facts.binaries[index].path);
    }
    std::erase_if(trial.result.libraries, [&](const LoadResult::MissingLibrary& missing) {
      return is_excused(missing, trial);
    });
  }

  /// Whether the verdict could change if the inferred needs and search path were wrong.
  bool rests_on_hints(const Binary& binary, const LoadResult& result) const {
    const auto& process = m_starts.with_torch;
    const auto anywhere = [&](const Import& symbol) {
      return std::ranges::any_of(process.objects(), [&](const LoadedObject* object) {
        return object->library->exports(SymbolQuery(symbol.name)).value_or(false);
      });
    };
    const auto settles = [&](const LoadResult::MissingSymbol& missing) {
      return is_torch_symbol(missing.symbol.name) && !anywhere(missing.symbol);
    };
    if (std::ranges::any_of(result.symbols, settles) ||
        std::ranges::any_of(result.versions, [](const auto& missing) {
          return missing.name.starts_with("GLIBC_");
        })) {
      return false;
    }

    const auto& link = binary.elf->linkage;
    const auto doubtful = [&](const std::string& name) {
      const bool certain =
          std::ranges::find(link.versions, name, &VersionNeed::library) != link.versions.end();
      return process.loaded(name) == nullptr && !(certain && !link.runpath) &&
             !(is_torch_library(name) && (!m_target.torch || !m_target.torch->cuda));
    };
    return binary.unexplained_strings || !result.symbols.empty() ||
           std::ranges::any_of(link.needed, doubtful);
  }

  bool is_excused(const LoadResult::MissingLibrary& missing, Trial& trial) {
    const auto& name = missing.name;
    if (cuda_rules().is_driver_library(name) &&
        (m_target.gpus.empty() || m_target.origin("gpus") == "option")) {
      return true;
    }
    // torch brings its own, and what it brings is known only once it is chosen.
    const auto* cuda = cuda_rules().library(name);
    if (is_torch_library(name)) {
      return false;
    }
    const auto stem = normal_name(cut(name.substr(name.starts_with("lib") ? 3 : 0), ".").first);
    for (const auto& package : m_coming) {
      const auto major = to_number(package.substr(package.rfind('u') + 1));  // nvidia-cublas-cu12
      const bool by_rule =
          cuda != nullptr && (package.starts_with(cuda->package) || package == "cuda-toolkit") &&
          (!major || cuda->majors(name).empty() || has(cuda->majors(name), *major));
      const auto in_package = [&](const SearchStep& step) {
        const auto top =
            normal_name(cut(cut(normal_path(step.path), m_target.site() + "/").second, "/").first);
        return top == package || top == package + "-libs";
      };
      if (!by_rule && !(stem.size() > 2 && contains("-" + package + "-", "-" + stem + "-")) &&
          package != "lib" + stem && std::ranges::none_of(missing.search, in_package)) {
        continue;
      }
      trial.awaits_package = true;
      add_unique(m_awaited, package);
      return true;
    }
    return false;
  }

  void require(size_t index) {
    if (std::exchange(m_trials[index].required, true)) {
      return;
    }
    for (const auto* object : m_trials[index].result.scope) {
      if (const auto sibling = m_by_library.find(object->library.get());
          sibling != m_by_library.end() && sibling->second != index) {
        m_trials[sibling->second].required = true;
      }
    }
  }

  void settle_roles() {
    std::map<std::string, std::vector<size_t>> families;
    bool any_sound = false;
    for (size_t i = 0; i < m_trials.size(); ++i) {
      const auto kind = m_roles[i].kind;
      const bool fails = m_trials[i].result.fails();
      any_sound = any_sound || (kind != Role::Kind::program && kind != Role::Kind::optional &&
                                (kind == Role::Kind::required || !fails));
      if (kind == Role::Kind::variant) {
        families[m_roles[i].family].push_back(i);
      }
    }
    for (size_t i = 0; i < m_trials.size(); ++i) {
      const auto kind = m_roles[i].kind;
      const bool fails = m_trials[i].result.fails() && !m_trials[i].loaded_by_sibling;
      const bool unsearched = m_facts.binaries[i].mention == Binary::Mention::unsearched;
      if (kind == Role::Kind::unreferenced && fails && unsearched) {
        m_linking.wants.mentions.insert(m_facts.binaries[i].path);
      }
      // A torch extension that only optional siblings need is still the package's core.
      const bool uses_torch =
          m_facts.binaries[i].elf &&
          std::ranges::any_of(m_facts.binaries[i].elf->linkage.needed, is_torch_library);
      if (kind == Role::Kind::required ||
          (kind == Role::Kind::unreferenced && (!any_sound || unsearched)) ||
          (kind == Role::Kind::dependency && (!any_sound || uses_torch))) {
        require(i);
      }
    }
    for (const auto& [family, members] : families) {
      const auto best = std::ranges::min(members, {}, [&](size_t i) {
        return m_trials[i].result.libraries.size() + (m_trials[i].result.fails() ? 1 : 0);
      });
      if (m_trials[best].result.fails()) {
        require(best);
      }
    }
  }

  void report(size_t index) {
    const auto& binary = m_facts.binaries[index];
    const auto& trial = m_trials[index];
    LibraryResult library{binary.path, trial.required, std::nullopt, binary.inferred};
    const bool usable =
        trial.required || (m_roles[index].kind == Role::Kind::variant && !trial.result.fails());
    if (usable) {
      m_linking.required.push_back(&binary);
    }
    if (trial.loaded_by_sibling && trial.result.fails()) {
      library.loads = true;
    } else if (binary.elf) {
      library.missing_libraries = trial.missing_libraries;
      library.missing_versions =
          distinct(trial.result.versions, [](const auto& missing) { return missing.name; });
      library.missing_symbols =
          distinct(trial.result.symbols, [](const auto& missing) { return missing.symbol.name; });
      const bool lacks_driver = !trial.missing_libraries.empty() && !trial.awaits_package;
      if (trial.result.fails() || (lacks_driver && m_target.origin("gpus") != "option" &&
                                   !m_target.python.value().executable.empty())) {
        library.loads = false;
      } else if (trial.missing_libraries.empty() && trial.result.undecided.empty()) {
        library.loads = true;
      }
      library.standalone = library.loads == true && !trial.after_siblings;
      if (trial.required) {
        m_linking.failures.add(trial.result);
      } else if (trial.result.fails()) {
        m_failing_optional.emplace_back(base_name(binary.path));
      }
      if (trial.required && lacks_driver && !trial.result.fails()) {
        m_needs_driver = true;
      }
    }
    m_linking.libraries.push_back(std::move(library));
    if (trial.required && binary.python_module && !trial.result.fails()) {
      note_import_order(index);
    }
  }

  /// A module in a package comes after the package's own `import torch`; one at the top does not.
  void note_import_order(size_t index) {
    const auto path = installed_path(m_facts.binaries[index].path);
    if (!m_target.torch || contains(path, "/")) {
      return;
    }
    if (const auto alone = Process(m_starts.bare).open(path_of(index), {.verify = false});
        !alone.libraries.empty() && m_trials[index].missing_libraries.empty()) {
      m_linking.notes.push_back(
          {Code::library_missing, Severity::note,
           fmt::format("import torch before {}, which does not find {} by itself",
                       cut(path, ".").first, alone.libraries[0].name)});
    }
  }

  void add_notes() {
    auto& notes = m_linking.notes;
    if (!m_awaited.empty()) {
      notes.push_back({Code::package_missing, Severity::note,
                       fmt::format("it needs libraries from {}, which installing it brings",
                                   listed(m_awaited, "and", 3))});
    }
    if (m_needs_driver) {
      notes.push_back(
          {Code::library_missing, Severity::note,
           "it needs the NVIDIA driver's libraries, so it imports only on a machine with a GPU"});
    }
    if (!m_failing_optional.empty() && m_facts.installed_in.empty()) {
      notes.push_back({Code::library_missing, Severity::note,
                       fmt::format("{} that it may never use would not load: {}",
                                   counted(m_failing_optional.size(), "optional library"),
                                   listed(m_failing_optional, "and", 2))});
    }
  }

  const WheelFacts& m_facts;
  const Starts& m_starts;
  const Environment& m_target;
  const Strings& m_coming;
  std::vector<Role> m_roles;
  std::vector<Trial> m_trials;
  std::map<std::string, size_t, std::less<>> m_by_name;
  std::map<const Library*, size_t> m_by_library;
  std::map<size_t, std::vector<const LoadedObject*>> m_reached;
  Strings m_awaited;
  Strings m_failing_optional;
  bool m_needs_driver = false;
  Linking m_linking;
};

}  // namespace

Starts::Starts(const Environment& target, std::shared_ptr<LibraryStore> store, bool verify_torch)
    : bare(target, std::move(store)), with_torch(bare) {
  if (target.torch) {
    torch_result = import_torch(with_torch, target, verify_torch);
  }
}

std::shared_ptr<LibraryStore> with_wheels(std::shared_ptr<LibraryStore> below,
                                          const std::string& site,
                                          const std::vector<const WheelFacts*>& wheels) {
  return std::make_shared<WheelOverlay>(std::move(below), site, wheels);
}

Linking link_wheel(const WheelFacts& facts, const Starts& starts, const Environment& target,
                   const Strings& coming) {
  return WheelLinker(facts, starts, target, coming).run();
}

}  // namespace whlfit
