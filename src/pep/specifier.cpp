// Version specifiers such as ">=2.4,<3", by PEP 440.

#include "whlfit/pep/specifier.hpp"

#include "whlfit/base/text.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

bool has_prefix(const Version& version, const Version& prefix, size_t length) {
  for (size_t i = 0; i < length; ++i) {
    if (version[i] != prefix[i]) {
      return false;
    }
  }
  return version.epoch == prefix.epoch;
}

/// "<2.0" is not meant to let 2.0rc1 in.
bool is_below(const Version& version, const Version& bound) {
  if (bound.is_prerelease() || !version.is_prerelease()) {
    return version < bound;
  }
  Version earliest = bound;
  earliest.dev = 0;
  return version < earliest;
}

/// ">2.0" is not meant to let 2.0.post1 or 2.0+local in.
bool is_above(const Version& version, const Version& bound) {
  Version plain = version.without_local();
  if (!bound.post && !bound.dev && plain.post) {
    plain.post.reset();
    plain.dev.reset();
  }
  return plain > bound;
}

}  // namespace

std::optional<Specifier> Specifier::parse(std::string_view text) {
  Specifier result;
  for (auto part : split(text, ',')) {
    part = trim(part);
    if (part.empty()) {
      continue;
    }
    Clause clause;
    clause.op = part.substr(0, part.find_first_not_of("<>=!~"));
    clause.text = trim(part.substr(clause.op.size()));
    if (!has(Strings{"==", "!=", "<", "<=", ">", ">=", "~=", "==="}, clause.op)) {
      return std::nullopt;
    }
    const bool equality = clause.op == "==" || clause.op == "!=";
    clause.wildcard = equality && clause.text.ends_with(".*");
    const auto version =
        Version::parse(clause.text.substr(0, clause.text.size() - (clause.wildcard ? 2 : 0)));
    if (clause.op != "===" && (!version || (!equality && !version->local.empty()) ||
                               (clause.wildcard && *version != version->base()) ||
                               (clause.op == "~=" && version->release.size() < 2))) {
      return std::nullopt;
    }
    clause.version = version.value_or(Version());
    result.m_clauses.push_back(std::move(clause));
  }
  return result;
}

bool Specifier::Clause::allows(const Version& candidate) const {
  const std::string_view sign = op;  // Compared in line, since each listed wheel asks this.
  if (sign == "===") {
    return candidate.str() == lower(text);
  }
  if (sign == "<") {
    return is_below(candidate, version);
  }
  if (sign == ">") {
    return is_above(candidate, version);
  }
  if (version.local.empty() && !candidate.local.empty()) {
    return allows(candidate.without_local());
  }
  if (sign == "<=") {
    return candidate <= version;
  }
  if (sign == ">=") {
    return candidate >= version;
  }
  if (sign == "~=") {
    return candidate >= version && has_prefix(candidate, version, version.release.size() - 1);
  }
  return (sign == "==") ==
         (wildcard ? has_prefix(candidate, version, version.release.size()) : candidate == version);
}

bool Specifier::allows(const Version& version) const {
  return std::ranges::all_of(m_clauses,
                             [&](const Clause& clause) { return clause.allows(version); });
}

bool Specifier::mentions_prerelease() const {
  return std::ranges::any_of(m_clauses, [](const Clause& clause) {
    return clause.op != "!=" && clause.version.is_prerelease();
  });
}

std::optional<Version> Specifier::pinned() const {
  for (const auto& clause : m_clauses) {
    if (clause.op.starts_with("==") && !clause.wildcard && !clause.version.release.empty()) {
      return clause.version;
    }
  }
  return std::nullopt;
}

std::optional<Version> Specifier::pinned_minor() const {
  for (const auto& clause : m_clauses) {
    const size_t given = clause.version.release.size();
    if ((clause.op.starts_with("==") && given >= 2) || (clause.op == "~=" && given >= 3)) {
      return clause.version.minor();
    }
  }
  return std::nullopt;
}

bool Specifier::ends_at(const Version& version) const {
  return allows(version) && std::ranges::any_of(m_clauses, [&](const Clause& clause) {
           return (clause.op.starts_with("==") || clause.op == "<=") && !clause.wildcard &&
                  clause.version.without_local() == version.without_local();
         });
}

bool Specifier::is_open_ended() const {
  return std::ranges::all_of(m_clauses, [](const Clause& clause) {
    return clause.op.starts_with('>') || clause.op == "!=";
  });
}

std::string Specifier::str() const {
  Strings parts;
  for (const auto& clause : m_clauses) {
    parts.push_back(clause.op + clause.text);
  }
  return join(parts, ",");
}

void Specifier::add(const Specifier& other) {
  append(m_clauses, other.m_clauses);
}

/// What it allows starts at zero, at a clause's version, just above that, or where a series ends.
bool Specifier::can_be_met() const {
  return allows(Version::of({0})) || std::ranges::any_of(m_clauses, [&](const Clause& clause) {
           auto above = clause.version.base();
           auto next = above;
           above.release.resize(above.release.size() + 4);
           ++above.release.back();
           if (!next.release.empty()) {
             ++next.release.back();
           }
           auto later_post = clause.version.without_local();
           later_post.post = later_post.post.value_or(0) + 1;
           return allows(clause.version) || allows(above) || allows(next) || allows(later_post);
         });
}

Specifier compared_with(std::string_view sign, const Version& version) {
  return Specifier::parse(std::string(sign) + version.without_local().str()).value();
}

}  // namespace whlfit
