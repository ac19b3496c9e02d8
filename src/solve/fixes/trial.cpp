#include "whlfit/solve/fixes/trial.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/packages.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace whlfit {

namespace {

class Trial {
 public:
  Trial(const Environment& target, const Knowledge& rules) : m_target(target), m_rules(rules) {}

  std::optional<Action> operator()(ChangeTorch change) const {
    const auto& torch = change.torch;
    if (change.aim == ChangeTorch::Aim::first_torch) {
      return change;
    }
    const bool is_same = m_target.torch && m_target.torch->version.base() == torch.version.base() &&
                         m_target.torch->channel() == torch.channel();
    const bool has_no_cuda = m_target.has_amd_gpu() || m_target.system == System::macos;
    if (is_same || (torch.cuda && has_no_cuda) ||
        !suits_machine(describe_torch(torch.version, m_target.platform(), m_rules), m_target,
                       m_rules)) {
      return std::nullopt;
    }
    change.dependents = built_on_torch();
    change.along = m_target.pasted || m_target.is_windows() ? followers_of(change) : Strings();
    for (const auto& pin : Pins(m_target).on(std::string(k_torch))) {
      if (!pin.allowed.allows(torch.version)) {
        add_unique(change.refusers, pin.installed);
      }
    }
    return change;
  }

  std::optional<Action> operator()(ChangePackages change) const {
    using Aim = ChangePackages::Aim;
    // The others put back what a package itself requires.
    if (!has(std::array{Aim::numpy_1, Aim::for_this_torch, Aim::for_cuda, Aim::as_rules_say},
             change.aim)) {
      return change;
    }
    if (!m_target.pasted) {
      std::erase_if(change.removed,
                    [&](const std::string& name) { return m_target.package(name) == nullptr; });
    }
    // Another build of the same version is a change too.
    bool changes = change.aim == Aim::for_this_torch || !change.removed.empty() ||
                   has(change.options, "--upgrade") || has(change.options, "--force-reinstall");
    for (const auto& line : change.requirements) {
      const auto requirement = Requirement::parse(line);
      if (breaks_a_pin(requirement, change) ||
          (line != k_torch && requirement.name == k_torch && !keeps_kind_of_torch(change))) {
        return std::nullopt;
      }
      changes = changes || (line != k_torch && !is_installed(requirement));
    }
    return changes ? std::optional(std::move(change)) : std::nullopt;
  }

  std::optional<Action> operator()(const FindWheel& find) const {
    const bool is_refused = find.because == FindWheel::Because::pin_broken &&
                            !find.package.empty() &&
                            breaks_a_pin(Requirement::parse(find.package), {});
    return find.package.empty() || is_refused ? std::nullopt : std::optional(find);
  }

  template <typename Other>
  std::optional<Action> operator()(const Other& action) const {
    return action;
  }

 private:
  bool is_installed(const Requirement& requirement) const {
    const auto have = m_target.version_of(requirement.name);
    return have && requirement.extras.empty() && requirement.specifier.allows(*have);
  }

  /// The default index has a CUDA build for Linux and a CPU build for Windows, and no index has
  /// every nightly or a container's own.
  bool keeps_kind_of_torch(const ChangePackages& change) const {
    const auto* installed = m_target.package(k_torch);
    if ((m_target.torch && m_target.torch->version.is_prerelease()) ||
        (installed != nullptr && installed->installer == "conda")) {
      return false;
    }
    const bool may_be_other_build =
        m_target.torch &&
        (m_target.is_windows() || !is_default_build(*m_target.torch, m_target.platform(), m_rules));
    return has(change.options, "--index-url") || (!m_target.has_amd_gpu() && !may_be_other_build);
  }

  /// A pin that is broken already, or whose owner changes too, does not count.
  bool breaks_a_pin(const Requirement& requirement, const ChangePackages& change) const {
    const auto have = m_target.version_of(requirement.name);
    const auto& changed = change.requirements;
    return std::ranges::any_of(Pins(m_target, &m_rules).on(requirement.name), [&](const auto& pin) {
      auto both = pin.allowed;
      both.add(requirement.specifier);
      return !both.can_be_met() && (!have || pin.allowed.allows(*have)) &&
             !has(change.removed, pin.installed) &&
             std::ranges::find(changed, pin.installed, project_required_by) == changed.end();
    });
  }

  /// Pure Python that takes any torch stays as it is, but only its files would tell it apart.
  Strings built_on_torch() const {
    Strings names;
    for (const auto& package : m_target.packages) {
      const auto& lines = package.requires_dist;
      if (package.name != k_torch &&
          (m_rules.is_bound_to_torch(package.name) ||
           std::ranges::find(lines, k_torch, project_required_by) != lines.end())) {
        names.push_back(package.name);
      }
    }
    return names;
  }

  /// A paste seldom names torchvision and torchaudio, which nearly all have and which would break.
  Strings followers_of(const ChangeTorch& change) const {
    Strings lines;
    for (const auto& package : m_rules.packages) {
      const bool is_there = (package.comes_with_torch && m_target.pasted) ||
                            m_target.package(package.name) != nullptr;
      if (const auto release = package.release_for(change.torch.version);
          release && package.follows_torch && is_there) {
        // Where several releases take that torch, its index has the right one.
        const auto row = package.torch_for.find(release->pinned().value_or(Version()));
        const bool is_open = row != package.torch_for.end() && !row->second.pinned();
        lines.push_back(package.name + (is_open ? "" : release->str()));
      }
    }
    return lines;
  }

  const Environment& m_target;
  const Knowledge& m_rules;
};

}  // namespace

QuotedFix fix_from(const PackageRules::Advice& advice, const Environment& target,
                   const Knowledge& rules) {
  return advice.torch && !suits_machine(describe_torch(*advice.torch, target.platform(), rules),
                                        target, rules)
             ? QuotedFix{advice.otherwise}
             : advice.fix;
}

Actions those_that_hold(const Actions& actions, const Environment& target, const Knowledge& rules) {
  Actions kept;
  for (const auto& action : actions) {
    if (auto tried = std::visit(Trial(target, rules), action)) {
      kept.push_back(std::move(*tried));
    }
  }
  return kept;
}

}  // namespace whlfit
