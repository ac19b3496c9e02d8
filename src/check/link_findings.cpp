#include "whlfit/check/link_findings.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/mapped_library.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_shown = 3;

/// One line for each source of folders, in the loader's order.
Strings describe_search(const std::vector<SearchStep>& steps) {
  Strings lines;
  for (size_t first = 0, end = 0; first < steps.size(); first = end) {
    Strings folders;
    for (end = first; end < steps.size() && steps[end].source == steps[first].source; ++end) {
      add_unique(folders, normal_path(dir_name(steps[end].path)) +
                              (steps[end].found ? fmt::format(" (the copy there is for {})",
                                                              steps[end].found->linkage.machine)
                                                : ""));
    }
    lines.push_back(
        steps[first].source == "default folders"
            ? "not in ld.so.cache or the default folders"
            : fmt::format("not in {}: {}", steps[first].source, listed(folders, "or", 4)));
  }
  return lines;
}

class Explainer {
 public:
  Explainer(const LoadResult& result, const Process& process, const Environment& target)
      : m_result(result), m_process(process), m_target(target) {}

  Findings run(const TorchNeeds& needs) {
    for (const auto* object : m_result.unloadable) {
      add_unloadable(*object);
    }
    for (const auto* object : m_result.exec_stack) {
      m_findings.push_back(exec_stack_refused(normal_path(object->path)));
    }
    add_libraries();
    add_versions();
    add_symbols(needs);
    if (!m_result.undecided.empty()) {
      m_findings.push_back(undecided(
          Code::unverified, "it needs symbols from libraries whose contents are not at hand",
          {"such as " + signature_of(m_result.undecided[0].symbol.name)},
          {{"Run the check on that machine itself."}}));
    }
    return std::move(m_findings);
  }

 private:
  void add_unloadable(const LoadedObject& object) {
    const auto& machine = object.library->linkage.machine;
    if (machine == MappedLibrary::k_damaged) {
      m_findings.push_back(
          {Code::library_missing,
           Severity::error,
           fmt::format("{} is damaged, or not a library", normal_path(object.path)),
           {},
           {{"Reinstall the package that it belongs to."}}});
    } else {
      m_findings.push_back({Code::wheel_tag,
                            Severity::error,
                            fmt::format("built for {}; this is {}", machine, m_target.arch),
                            {"the ELF header of " + object.name() + " says so"}});
    }
  }

  void add_libraries() {
    const bool lacks_cuda_torch =
        std::ranges::any_of(m_result.libraries,
                            [](const auto& missing) { return is_torch_library(missing.name); }) &&
        m_target.torch && !m_target.torch->cuda;
    std::set<std::string> seen;
    for (const auto& [name, needed_by, search] : m_result.libraries) {
      const bool of_cuda = cuda_rules().library(name) != nullptr;
      if (!seen.insert(name).second || seen.size() > 20) {
        continue;
      }
      auto finding = lacks_cuda_torch && of_cuda ? needs_cuda_torch(m_target)
                                                 : missing_library(name, m_target);
      if (!m_target.system_known && !of_cuda && !is_torch_library(name)) {
        finding = undecided(
            Code::library_missing,
            fmt::format("it needs {}, and whether the described machine has that is unknown",
                        name));
      }
      finding.evidence.push_back(fmt::format("{} needs {}", needed_by->name(), name));
      if (finding.code == Code::library_missing || finding.code == Code::cuda_runtime) {
        append(finding.evidence, describe_search(search));
      }
      if (const auto copy =
              other_copy(name, *needed_by, nullptr, [](const Library&) { return true; });
          !copy.empty() && finding.code == Code::library_missing) {
        finding.evidence.push_back("a copy is at " + copy + ", where the loader does not look");
        finding.fixes = {
            {"Put its folder on the loader's path.",
             fmt::format("export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
                         shell_quote(dir_name(copy)))}};
      }
      m_findings.push_back(std::move(finding));
    }
  }

  void add_versions() {
    std::map<std::string, std::vector<const LoadResult::MissingVersion*>> by_provider;
    for (const auto& missing : m_result.versions) {
      by_provider[missing.name.starts_with("GLIBC_") ? "glibc" : missing.provider->path].push_back(
          &missing);
    }
    for (const auto& [key, group] : by_provider) {
      const auto& provider = *group[0]->provider;
      Strings names;
      for (const auto* missing : group) {
        add_unique(names, missing->name);
      }
      const bool of_compiler =
          provider.name().starts_with("libstdc++") || provider.name().starts_with("libgcc_s");
      Finding finding{Code::symbol_missing, Severity::error,
                      fmt::format("the {} in use is too old: it lacks version {}", provider.name(),
                                  listed(names))};
      if (key == "glibc") {
        finding = glibc_too_old(names, m_target);
      } else if (of_compiler) {
        finding = libstdcxx_too_old(names, provider.path, m_target);
      }
      finding.evidence.push_back(fmt::format("{} needs {}{}", group[0]->needed_by->name(),
                                             listed(names),
                                             symbols_of_version(*group[0]->needed_by, names)));
      if (key != "glibc") {
        finding.evidence.push_back(
            fmt::format("in use: {}, from {}", normal_path(provider.path), provider.found_by));
        const auto better =
            other_copy(provider.name(), *group[0]->needed_by, &provider, [&](const Library& copy) {
              return !copy.linkage.defined_versions.empty() &&
                     std::ranges::all_of(
                         names, [&](const std::string& name) { return copy.has_version(name); });
            });
        if (!better.empty()) {
          auto cause = shadowed(provider, better, m_target);
          if (of_compiler) {
            finding.fixes.insert(finding.fixes.begin(), cause.fixes.begin(), cause.fixes.end());
            finding.final = true;
            m_findings.push_back(finding);
          } else {
            cause.evidence.push_back(finding.evidence.front());
          }
          finding = std::move(cause);
        }
      }
      m_findings.push_back(std::move(finding));
    }
  }

  static std::string symbols_of_version(const LoadedObject& object, const Strings& versions) {
    Strings names;
    for (const auto& symbol : object.library->imports()) {
      if (has(versions, symbol.version) && names.size() < 50) {
        names.push_back(signature_of(symbol.name));
      }
    }
    return names.empty() ? "" : ", for " + listed(names, "and", k_shown);
  }

  void add_symbols(const TorchNeeds& needs) {
    Strings of_torch;
    Strings of_python;
    std::vector<const LoadResult::MissingSymbol*> others;
    std::set<std::string_view> seen;
    for (const auto& missing : m_result.symbols) {
      const auto& name = missing.symbol.name;
      if (!seen.insert(name).second) {
        continue;
      }
      if (is_python_symbol(name)) {
        of_python.push_back(name);
      } else if (is_torch_symbol(name) && std::ranges::binary_search(needs.symbols, name)) {
        of_torch.push_back(name);
      } else {
        others.push_back(&missing);
      }
    }
    if (!of_python.empty()) {
      m_findings.push_back(missing_python_symbols(of_python, m_target));
    }
    if (!of_torch.empty()) {
      add_torch_symbols(needs, of_torch);
    }
    if (!others.empty()) {
      add_other_symbols(others);
    }
  }

  void add_torch_symbols(const TorchNeeds& needs, const Strings& missing) {
    const auto exporter = [&](const std::string& symbol) {
      return std::ranges::find_if(m_process.objects(), [&](const LoadedObject* object) {
        return is_torch_library(object->name()) &&
               object->library->exports(SymbolQuery(symbol)).value_or(false);
      });
    };
    if (std::ranges::all_of(missing, [&](const std::string& symbol) {
          return exporter(symbol) != m_process.objects().end();
        })) {
      m_findings.push_back(
          {Code::symbol_missing,
           Severity::error,
           fmt::format("it uses {} without linking to it", (*exporter(missing[0]))->name()),
           {"wants " + signature_of(missing[0])},
           {{"Have torch share its symbols with all libraries.",
             "export TORCH_USE_RTLD_GLOBAL=1"}}});
      return;
    }
    append(m_findings,
           missing_torch_symbols(needs, missing, m_target, [&](const std::string& symbol) {
             const auto prefix = overload_prefix(symbol);
             Strings names;
             for (const auto* object : m_result.scope) {
               if (!prefix.empty() && is_torch_library(object->name())) {
                 append(names, object->library->exports_starting_with(prefix));
               }
             }
             return most_alike(symbol, names);
           }));
  }

  void add_other_symbols(const std::vector<const LoadResult::MissingSymbol*>& missing) {
    const auto& [first, needed_by] = *missing[0];
    Finding finding{Code::symbol_missing, Severity::error,
                    fmt::format("{} needs {} that no library here has", needed_by->name(),
                                counted(missing.size(), "symbol"))};
    const SymbolQuery query(first.name, first.version);
    for (const auto* object : m_result.scope) {
      const auto better = other_copy(object->name(), *needed_by, object, [&](const Library& copy) {
        return copy.exports(query).value_or(false);
      });
      if (better.empty()) {
        continue;
      }
      finding = shadowed(*object, better, m_target);
      break;
    }
    if (const auto* runtime = m_process.loaded(first.version);
        finding.code == Code::symbol_missing && runtime != nullptr &&
        cuda_rules().library(first.version) != nullptr) {
      finding.code = Code::cuda_runtime;
      finding.message =
          fmt::format("{} needs a newer {} than the one in use", needed_by->name(), first.version);
      finding.evidence.push_back("in use: " + normal_path(runtime->path));
    }
    for (const auto* entry : missing | std::views::take(k_shown)) {
      finding.evidence.push_back(
          fmt::format("{} wants {}{}", entry->needed_by->name(), signature_of(entry->symbol.name),
                      entry->symbol.version.empty() ? "" : ", version " + entry->symbol.version));
    }
    m_findings.push_back(std::move(finding));
  }

  /// A suitable copy of a library other than the one in use: further down the search, in the
  /// Python's own lib folder, or in one of the nvidia-* wheels.
  std::string other_copy(const std::string& name, const LoadedObject& requester,
                         const LoadedObject* in_use,
                         const std::function<bool(const Library&)>& suits) const {
    Strings paths;
    if (const auto* cuda = cuda_rules().library(name)) {
      // A wrong copy in the nvidia-* wheels is mended there, not covered up with a system CUDA.
      if (in_use != nullptr && is_under(normal_path(in_use->path), m_target.site() + "/nvidia")) {
        return {};
      }
      const auto component =
          replace_all(cuda->package.substr(std::string_view("nvidia-").size()), "-", "_");
      const auto major = m_target.torch && m_target.torch->cuda ? (*m_target.torch->cuda)[0] : 0;
      for (const auto& site : m_target.python.value().paths) {
        for (const auto& folder : {component, fmt::format("cu{}", major)}) {
          paths.push_back(fmt::format("{}/nvidia/{}/lib/{}", site, folder, name));
        }
      }
    }
    if (const auto& prefix = m_target.python.value().base_prefix; !prefix.empty()) {
      paths.push_back(fmt::format("{}/lib/{}", prefix, name));
    }
    for (const auto& step : m_process.search(name, requester, false)) {
      paths.push_back(step.path);
    }
    for (const auto& path : paths) {
      if (const auto copy = m_process.store().open(path);
          copy && copy->is_real() && m_process.fits_machine(*copy) &&
          (in_use == nullptr || copy != in_use->library) && suits(*copy)) {
        return normal_path(path);
      }
    }
    return {};
  }

  const LoadResult& m_result;
  const Process& m_process;
  const Environment& m_target;
  Findings m_findings;
};

}  // namespace

TorchNeeds torch_needs(const std::vector<const Library*>& libraries,
                       const std::vector<const Library*>& siblings) {
  std::set<std::string> symbols;
  std::set<bool> abis;
  TorchNeeds needs;
  for (const auto* library : libraries) {
    const size_t before = symbols.size();
    for (const auto& symbol : library->imports()) {
      if (symbol.weak || !is_torch_symbol(symbol.name)) {
        continue;
      }
      const SymbolQuery query(symbol.name);
      if (std::ranges::none_of(siblings, [&](const Library* sibling) {
            return sibling->exports(query).value_or(false);
          })) {
        symbols.insert(symbol.name);
      }
    }
    for (const auto& name : library->linkage.needed) {
      if (is_torch_library(name) && std::ranges::none_of(siblings, [&](const Library* sibling) {
            return sibling->linkage.soname == name;
          })) {
        add_unique(needs.libraries, name);
      }
    }
    if (const auto abi =
            symbols.size() > before ? cxx11_abi_of(library->imports()) : std::nullopt) {
      abis.insert(*abi);
    }
  }
  needs.symbols.assign(symbols.begin(), symbols.end());
  if (abis.size() == 1) {
    needs.cxx11_abi = *abis.begin();
  }
  return needs;
}

Findings link_findings(const LoadResult& result, const Process& process, const Environment& target,
                       const TorchNeeds& needs) {
  return Explainer(result, process, target).run(needs);
}

Finding shadowed(const LoadedObject& loaded, const std::string& better, const Environment& target) {
  const auto winner = normal_path(loaded.path);
  Finding finding{
      Code::library_shadowed,
      Severity::error,
      fmt::format("the wrong {} is found first", loaded.name()),
      {fmt::format("in use: {}, from {}", winner, loaded.found_by), "hidden by it: " + better}};
  const bool by_path = loaded.found_by == "LD_LIBRARY_PATH";
  if (by_path || loaded.found_by == "LD_PRELOAD") {
    Strings kept = by_path ? target.library_path : target.preload;
    std::erase_if(kept, [&](const std::string& entry) {
      return by_path ? normal_path(entry) == dir_name(winner) : base_name(entry) == loaded.name();
    });
    finding.fixes.push_back({fmt::format("Take it off {}.", loaded.found_by),
                             kept.empty() ? "unset " + loaded.found_by
                                          : fmt::format("export {}={}", loaded.found_by,
                                                        shell_quote(join(kept, ":")))});
  } else {
    finding.fixes.push_back(
        {"Have the right copy loaded first.",
         fmt::format("export LD_PRELOAD={}${{LD_PRELOAD:+:$LD_PRELOAD}}", shell_quote(better))});
  }
  return finding;
}

}  // namespace whlfit
