#include "whlfit/judge/loading/importance.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/trials.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using Trials = std::vector<const Trial*>;

Trials those(const Trials& trials, const std::function<bool(const Trial&)>& test) {
  Trials found;
  std::ranges::copy_if(trials, std::back_inserter(found),
                       [&](const Trial* trial) { return test(*trial); });
  return found;
}

bool all_fail(const Trials& trials) {
  return !trials.empty() && std::ranges::all_of(trials, &Trial::fails);
}

class TrialScales : ImportScene {
 public:
  TrialScales(const std::vector<Trial>& trials, bool declares_torch, const ImportScene& scene,
              CodeOnDemand& code)
      : ImportScene(scene),
        m_trials(trials),
        m_code(code),
        m_declares_torch(declares_torch),
        m_weights(trials.size(), Importance::none) {
    for (const auto& trial : trials) {
      const auto& own = trial.binary->library;
      const bool is_test_input =
          own && own->linkage.damaged && rules.is_among_test_files(trial.binary->path);
      if (trial.role <= Role::variant && !is_test_input && !is_leftover(trial)) {
        m_counted.push_back(&trial);
      }
    }
    m_heads = those(m_counted, [](const Trial& trial) { return trial.role != Role::dependency; });
    m_heads = m_heads.empty() ? m_counted : m_heads;
    m_modules = those(m_heads, [](const Trial& trial) { return trial.binary->python_module; });
    for (const auto* trial : m_heads) {
      m_family_loads[trial->family] |= !trial->fails();
    }
    std::map<std::string, bool> loads;
    for (const auto* trial : m_heads) {
      if (trial->binary->python_module || links_torch(*trial)) {
        loads[trial->role == Role::variant ? trial->family : trial->binary->path] |=
            !trial->fails();
      }
    }
    m_most_modules_fail =
        2 * std::ranges::count(loads | std::views::values, false) > std::ssize(loads);
  }

  std::vector<Importance> run() && {
    for (const auto* trial : m_heads) {
      raise(*trial, trial->fails() ? weigh_failure(*trial) : weigh_success(*trial));
    }
    for (const auto& trial : m_trials) {
      if (trial.role == Role::passed_over && trial.fails() && import_of(trial) == Reach::surely) {
        raise(trial, Importance::required);
      } else if (trial.role <= Role::variant && trial.fails() && is_leftover(trial)) {
        const bool may_be_opened = !trial.binary->python_module && opens_one_in_vain();
        raise(trial, may_be_opened ? Importance::doubtful : Importance::plug_in);
      }
    }
    require_core();
    require_way_to_gpu();
    for (const auto* trial : m_counted) {
      // One that only a failing part needs may be opened by hand too.
      if (trial->role == Role::dependency && weight_of(*trial) == Importance::none &&
          (trial->fails() ? reach_of(*trial) == Reach::surely : links_torch(*trial))) {
        raise(*trial, Importance::required);
      }
    }
    return std::move(m_weights);
  }

 private:
  Importance& weight_of(const Trial& trial) {
    return m_weights[static_cast<size_t>(&trial - m_trials.data())];
  }

  void raise(const Trial& trial, Importance weight) {
    weight_of(trial) = std::max(weight_of(trial), weight);
    if (weight >= Importance::variant) {
      for (const auto* sibling : trial.brings) {
        weight_of(*sibling) = std::max(weight_of(*sibling), weight);
      }
    }
  }

  /// While the code is unread nothing is held against the package, whose verdict then stays open.
  Reach reach_of(const Trial& trial) {
    return m_code.reach_of(*trial.binary).value_or(Reach::later);
  }

  /// Sources hold old builds and other people's tools, so such a file counts only where it is used.
  bool is_leftover(const Trial& trial) {
    const auto& binary = *trial.binary;
    const auto* code = binary.is_stray ? m_code.get(binary.path) : nullptr;
    if (code == nullptr) {
      return binary.is_stray;
    }
    // Any setup.py names its modules.
    const auto named = reach_in(code->named, library_stem(binary.path));
    return !code->imported.contains(binary.path) && named < Reach::guarded &&
           (binary.python_module || named == Reach::unseen || code->opens == Reach::unseen);
  }

  /// By its own name, and not by one that is computed.
  Reach import_of(const Trial& trial) {
    const auto* code = trial.binary->python_module ? m_code.get(trial.binary->path) : nullptr;
    return code == nullptr ? Reach::unseen : reach_in(code->imported, trial.binary->path);
  }

  bool one_loads(const std::function<bool(const Trial&)>& test) const {
    return std::ranges::any_of(m_heads,
                               [&](const Trial* other) { return !other->fails() && test(*other); });
  }

  /// Whether code that asks for it by name may get another file, which loads.
  bool has_namesake(const Trial& trial) const {
    const auto& own = *trial.binary;
    const auto name = base_name(own.path);
    // Python takes the longest of its own endings. Any other is for the package to find.
    const auto ending = cut(name, ".").second;
    const bool is_taken = is_found_by_python(own.path, target) &&
                          (target.is_windows() || ending.starts_with("cpython-") ||
                           ending == "abi3.so" || ending == "so");
    return one_loads([&](const Trial& other) {
      const auto& path = other.binary->path;
      return library_stem(path) == library_stem(name) &&
             (!own.python_module || (dir_name(path) == dir_name(own.path) &&
                                     (!is_taken || path.size() > own.path.size())));
    });
  }

  /// Whether the package picks among its family, and one loads. A public module is picked by the
  /// user.
  bool has_stand_in(const Trial& trial) {
    const auto& binary = *trial.binary;
    const bool is_public = binary.python_module && !base_name(binary.path).starts_with('_');
    return trial.role == Role::variant && m_family_loads[trial.family] &&
           (trial.is_by_gpu || !is_public) && import_of(trial) == Reach::unseen &&
           reach_of(trial) < Reach::surely;
  }

  /// Whether nothing imports it, and it is in none of the packages that people import.
  bool lies_apart(const Trial& trial) {
    const auto name = module_name(installed_path(trial.binary->path));
    return facts.code && contains(name, ".") && import_of(trial) == Reach::unseen &&
           std::ranges::none_of(facts.code->main_modules, [&](const std::string& main) {
             return cut(main, ".").first == cut(name, ".").first;
           });
  }

  /// Whether the import opens a library by hand, and none that the code names would load.
  bool opens_one_in_vain() {
    return facts.code && facts.code->opens >= Reach::perhaps && !one_loads([&](const Trial& other) {
             return !other.binary->python_module && reach_of(other) != Reach::unseen;
           });
  }

  bool links_torch(const Trial& trial) const {
    return trial.binary->library && rules.torch.is_linked_by(*trial.binary->library);
  }

  bool lacks_torch(const Trial& trial) const {
    const auto& result = trial.result;
    return std::ranges::any_of(result.libraries,
                               [&](const auto& one) { return rules.torch.is_library(one.name); }) ||
           std::ranges::any_of(result.symbols, [&](const auto& one) {
             return rules.torch.is_symbol(one.symbol.name) ||
                    rules.torch.is_library(one.symbol.library);
           });
  }

  bool is_built_on(std::string_view package, const Trial& asking) {
    if (package == k_torch ? m_declares_torch
                           : !target.requirements_on(package, facts.requires_dist()).empty()) {
      return true;
    }
    const auto* code = m_code.get(asking.binary->path);
    return code != nullptr && reach_in(code->outside, package) == Reach::surely;
  }

  Importance weigh_success(const Trial& trial) {
    if (!trial.binary->damage.empty() && reach_of(trial) == Reach::unseen) {
      return Importance::none;
    }
    return trial.role == Role::variant ? Importance::variant : Importance::required;
  }

  /// One that lacks other libraries too is likely an extra, which would fail with any torch.
  bool lacks_more(const Trial& trial) const {
    return std::ranges::any_of(trial.result.libraries, [&](const auto& one) {
      return !rules.torch.is_library(one.name) && rules.cuda.library(one.name) == nullptr;
    });
  }

  /// A package that is built on torch reaches Intel's GPUs only through an XPU torch.
  bool is_for_intel_gpus(const Trial& trial) const {
    return m_declares_torch && target.torch && target.torch->accelerator != Accelerator::xpu &&
           std::ranges::any_of(trial.result.libraries, [&](const auto& one) {
             return matches_any(library_key(one.name), rules.torch.xpu_runtimes);
           });
  }

  bool lacks_own_file(const Trial& trial) const {
    return std::ranges::any_of(trial.result.libraries, [&](const auto& one) {
      return std::ranges::find(facts.gone, one.name, base_name) != facts.gone.end();
    });
  }

  bool is_mismatch(const Trial& trial) {
    if (trial.flaw) {
      return trial.flaw->is<BuiltForNumpy1>() && is_built_on(k_numpy, trial);
    }
    return links_torch(trial) && lacks_torch(trial) && !lacks_more(trial) &&
           is_built_on(k_torch, trial);
  }

  /// Of two libraries for this very torch one loads, and the other lacks only CUDA's part.
  bool is_extra_beside_chosen(const Trial& trial) {
    const auto is_for_cuda = [&](const LoadResult::MissingLibrary& missing) {
      return rules.cuda.library(missing.name) != nullptr ||
             rules.torch.accelerator_of(missing.name) == Accelerator::cuda;
    };
    const auto& result = trial.result;
    return !target.gpus && !trial.flaw && result.symbols.empty() && !result.libraries.empty() &&
           std::ranges::all_of(result.libraries, is_for_cuda) &&
           one_loads([](const Trial& other) { return other.role == Role::chosen; }) &&
           reach_of(trial) < Reach::perhaps;
  }

  Importance weigh_failure(const Trial& trial) {
    // Its Python code need not be read for this.
    if (m_heads.size() == 1 && m_declares_torch && links_torch(trial)) {
      return Importance::required;
    }
    if (trial.role == Role::chosen && is_extra_beside_chosen(trial)) {
      return Importance::doubtful;
    }
    if (trial.role == Role::chosen || is_mismatch(trial)) {
      return Importance::required;
    }
    const auto reach = reach_of(trial);
    const bool is_module = trial.binary->python_module;
    const bool gives_way_to_source = trial.flaw && facts.code &&
                                     facts.code->with_source.contains(trial.binary->path) &&
                                     !is_found_by_python(trial.binary->path, target);
    if (has_namesake(trial)) {
      return !is_module && reach >= Reach::perhaps ? Importance::doubtful : Importance::none;
    }
    if (gives_way_to_source || has_stand_in(trial)) {
      return Importance::none;
    }
    if (reach == Reach::surely ||
        (is_module && reach != Reach::guarded && m_most_modules_fail && lacks_own_file(trial))) {
      return Importance::required;
    }
    // Whatever asks for it may make torch's symbols global first.
    if (lacks_torch(trial) && !links_torch(trial) && reach <= Reach::guarded) {
      return Importance::plug_in;
    }
    // Compiled modules import each other unseen. One that lacks only a library is likely an extra.
    const bool is_unsound = !trial.flaw && trial.result.libraries.empty() && !lacks_torch(trial);
    const bool lacks_every_python = trial.flaw && trial.role == Role::variant;
    if (lacks_every_python && reach != Reach::guarded && !trial.flaw->is<BuiltForNumpy1>()) {
      return Importance::required;
    }
    if (reach == Reach::perhaps ||
        (!is_module && reach == Reach::later && !links_torch(trial) && opens_one_in_vain()) ||
        (is_module && reach != Reach::guarded && (is_unsound || m_most_modules_fail) &&
         !lies_apart(trial))) {
      return Importance::doubtful;
    }
    return (is_module || reach != Reach::unseen) && !is_for_intel_gpus(trial) ? Importance::part
                                                                              : Importance::plug_in;
  }

  /// Of each family, the member that comes nearest to loading speaks for it.
  void raise_all(const Trials& trials, Importance weight) {
    // A stray module for another Python is not what is wrong.
    const auto found = those(
        trials, [&](const Trial& trial) { return is_found_by_python(trial.binary->path, target); });
    std::map<std::string, Trials> families;
    for (const auto* trial : found.empty() ? trials : found) {
      if (weight_of(*trial) != Importance::none) {
        families[trial->role == Role::variant ? trial->family : trial->binary->path].push_back(
            trial);
      }
    }
    for (const auto& [family, members] : families) {
      const auto* nearest = std::ranges::min(members, {}, distance_from_loading);
      for (const auto* member : members) {
        weight_of(*member) = member == nearest ? weight_of(*member) : Importance::none;
      }
      raise(*nearest, weight);
    }
  }

  static std::tuple<bool, size_t> distance_from_loading(const Trial* trial) {
    return {trial->flaw.has_value(), trial->result.libraries.size()};
  }

  void require_core() {
    auto core = m_modules.empty() ? m_heads : m_modules;
    const auto of_torch = those(m_heads, [&](const Trial& trial) { return links_torch(trial); });
    if (all_fail(of_torch) && is_built_on(k_torch, *of_torch[0])) {
      // With no torch or a wrong one all of them fail, which says nothing against the extras.
      const auto plain = those(of_torch, [&](const Trial& trial) { return !lacks_more(trial); });
      if (!target.torch && !plain.empty()) {
        return;
      }
      raise_all(plain.empty() ? of_torch : plain, Importance::required);
      const auto is_found = [&](const Trial* trial) {
        return is_found_by_python(trial->binary->path, target);
      };
      const bool one_is_found = std::ranges::any_of(plain, is_found);
      std::erase_if(core, [&](const Trial* trial) {
        return links_torch(*trial) &&
               ((!plain.empty() && lacks_more(*trial)) || (one_is_found && !is_found(trial)));
      });
    }
    if (!all_fail(core) || std::ranges::all_of(core, [&](const Trial* trial) {
          return weight_of(*trial) == Importance::required;
        })) {
      return;
    }
    // What the others need may be the very thing that the package is there for.
    if (m_modules.empty() && !all_fail(m_counted)) {
      raise_all(those(core, [&](const Trial& trial) { return reach_of(trial) != Reach::unseen; }),
                Importance::required);
      return;
    }
    // Such a package has a slower way, or a library that it opens by hand.
    const bool may_carry_on =
        std::ranges::all_of(core,
                            [&](const Trial* trial) {
                              return trial->binary->python_module &&
                                     reach_of(*trial) == Reach::guarded;
                            }) ||
        std::ranges::any_of(m_heads, [&](const Trial* trial) {
          return !trial->fails() && (links_torch(*trial) || reach_of(*trial) >= Reach::guarded);
        });
    const auto is_stray = [&](const Trial* trial) {
      return trial->flaw && reach_of(*trial) <= Reach::guarded && !all_fail(m_heads);
    };
    if (!may_carry_on || !std::ranges::all_of(core, is_stray)) {
      raise_all(core, may_carry_on ? Importance::doubtful : Importance::required);
    }
  }

  void require_way_to_gpu() {
    const auto ways = those(m_counted, [&](const Trial& trial) {
      const auto& code = trial.binary->gpu_code;
      return target.has_only_amd_gpus() ? !code.amd.is_absent() : code.may_have_nvidias();
    });
    if (all_fail(ways) && (target.is_meant_for_gpu() || target.has_only_amd_gpus())) {
      raise(*std::ranges::min(ways, {}, distance_from_loading),
            target.has_any_gpu() ? Importance::required : Importance::doubtful);
    }
  }

  const std::vector<Trial>& m_trials;
  CodeOnDemand& m_code;
  bool m_declares_torch;
  std::vector<Importance> m_weights;
  Trials m_counted;
  Trials m_heads;  ///< Those that Python itself imports or opens.
  Trials m_modules;
  bool m_most_modules_fail = false;
  std::map<std::string, bool> m_family_loads;
};

}  // namespace

std::vector<Importance> weigh_trials(const std::vector<Trial>& trials, bool declares_torch,
                                     const ImportScene& scene, CodeOnDemand& code) {
  return TrialScales(trials, declares_torch, scene, code).run();
}

}  // namespace whlfit
