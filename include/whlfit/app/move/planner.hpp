// Plans a move of torch, of what is built on it, or of both.

#pragma once

#include "whlfit/app/install.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/solve/resolver.hpp"

#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace whlfit {

/// Whether another torch may not have that fault.
bool is_about_torch(Code code);

class MovePlanner {
 public:
  /// Reads the installed packages that are bound to torch. Those that are `ignored` stay out of it.
  MovePlanner(Environment target, const Strings& ignored, Services& services);

  /// The installed packages that would not work with that torch, or with the present one.
  Strings failing_with(const std::optional<Torch>& torch) const;

  struct Outcome {
    std::optional<Move> move;
    Strings blockers;
    Findings findings;   ///< Why there is none.
    Strings own_builds;  ///< Among the blockers.
  };

  /// Moves `failing` to wheels for that torch, each in its own version where it has one.
  /// `also` are further packages to install. With `only_newer` none goes to an older version.
  Outcome plan(const std::optional<Torch>& torch, const Strings& failing,
               const std::vector<Requirement>& also, bool only_newer);

  /// The builds that it could move to, newest first, and within a release the nearest to its own.
  std::vector<Torch> torches(const Specifier& asked) const;

  /// Throws a usage Error where pip must not replace this torch.
  void require_movable_torch() const;
  bool can_move_torch() const;

  /// What the installer's own settings allow of torch.
  const Specifier& constraint() const { return m_constraints.at(std::string(k_torch)); }
  bool has_users() const { return !m_users.empty(); }
  const Environment& target() const { return m_target; }

 private:
  Environment target_with(const std::optional<Torch>& torch, const Strings& moving) const;

  std::vector<Requirement> overwritten_needs(const Candidate& torch) const;

  Environment m_target;
  Services& m_services;
  const Knowledge& m_rules;
  Resolver m_resolver;
  std::map<std::string, Specifier, std::less<>> m_constraints;  ///< The installer's.
  std::vector<std::pair<const Distribution*, std::shared_ptr<WheelFacts>>> m_users;  ///< Of torch.
};

}  // namespace whlfit
