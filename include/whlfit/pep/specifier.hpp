#pragma once

#include "whlfit/pep/version.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// A PEP 440 specifier set such as ">=2.4,<3". The empty set allows everything.
class Specifier {
 public:
  static std::optional<Specifier> parse(std::string_view text);

  /// Pre-releases are judged like any version: leaving them out is the resolver's choice.
  bool allows(const Version& version) const;
  /// Whether a clause names a pre-release, which asks for them.
  bool mentions_prerelease() const;
  /// The version in an `==` clause without a wildcard.
  std::optional<Version> pinned() const;
  /// The minor release that an `==` or `~=` clause confines it to: 2.4 for "==2.4.*".
  std::optional<Version> pinned_minor() const;

  /// Whether it allows that version, and an `==` or `<=` clause names it as the last.
  bool ends_at(const Version& version) const;
  /// Whether it allows all versions from some point on, and so whatever is the newest.
  bool is_open_ended() const;
  /// Whether any version at all would meet it.
  bool can_be_met() const;
  bool empty() const { return m_clauses.empty(); }
  std::string str() const;
  void add(const Specifier& other);

 private:
  struct Clause {
    std::string op;
    std::string text;
    Version version;
    bool wildcard = false;

    bool allows(const Version& candidate) const;
  };
  std::vector<Clause> m_clauses;
};

/// One such as "<2.5", which leaves out the version's local part.
Specifier compared_with(std::string_view sign, const Version& version);

}  // namespace whlfit
