#include "whlfit/gather/python/callables.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/statements.hpp"
#include "whlfit/model/python_code.hpp"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_parts = 8;
constexpr size_t k_longest_name = 300;
constexpr size_t k_most_meanings = 4;
constexpr size_t k_most_stars = 16;
constexpr int k_most_bases = 20;

using Meaning = Callables::Meaning;
using Meanings = Callables::Meanings;

/// The place of the bracket that the one at `closing` ends, or 0.
size_t opening_of(PythonTokens tokens, size_t closing) {
  size_t at = closing;
  for (int depth = 1; at > 0 && depth > 0;) {
    --at;
    depth += tokens[at].is(")") ? 1 : 0;
    depth -= tokens[at].is("(") ? 1 : 0;
  }
  return at;
}

std::string dotted(std::string_view first, std::string_view rest) {
  const bool is_joined = first.empty() || first.ends_with('.') || rest.empty();
  return std::string(first) + (is_joined ? "" : ".") + std::string(rest);
}

/// Of several none is sure.
Meanings as_choice(Meanings meanings) {
  meanings.resize(std::min(meanings.size(), k_most_meanings));
  for (auto& meaning : meanings) {
    meaning.reach = meanings.size() > 1 ? std::min(meaning.reach, Reach::perhaps) : meaning.reach;
  }
  return meanings;
}

/// `steps` bounds the search through the bases.
Meanings members_of(const Meaning& owner, std::string_view name, int& steps) {
  if (!owner.imported.empty()) {
    return {{.imported = dotted(owner.imported, name), .reach = owner.reach}};
  }
  if (owner.type == nullptr || --steps < 0) {
    return {};
  }
  Meanings members;
  if (const auto own = owner.type->names.find(name);
      !owner.is_super && own != owner.type->names.end()) {
    members = own->second;
  } else {
    // A base from another file may or may not have it, so the search goes on behind one.
    for (const auto& base : owner.type->bases) {
      const auto inherited = members_of(base, name, steps);
      append(members, inherited);
      if (!inherited.empty() && inherited.back().imported.empty()) {
        break;
      }
    }
  }
  for (auto& member : members) {
    member.self = member.function != nullptr ? owner.self : member.self;
    member.reach = std::min(member.reach, owner.reach);
  }
  return as_choice(std::move(members));
}

Meanings members_of(const Meanings& owners, std::string_view name) {
  Meanings members;
  int steps = k_most_bases;
  for (const auto& owner : owners) {
    append(members, members_of(owner, name, steps));
  }
  return as_choice(std::move(members));
}

/// The first word of each parameter or base in the head of a `def` or `class`, by its place.
std::vector<size_t> items_in(PythonTokens head) {
  std::vector<size_t> places;
  int depth = 0;
  for (size_t at = 2; at + 1 < head.size(); ++at) {
    depth += head[at].is("(") || head[at].is("[") ? 1 : 0;
    depth -= head[at].is(")") || head[at].is("]") ? 1 : 0;
    if (depth == 1 && (head[at].is("(") || head[at].is(",")) &&
        head[at + 1].kind == PythonToken::Kind::word) {
      places.push_back(at + 1);
    }
  }
  return places;
}

}  // namespace

std::string name_called_at(PythonTokens tokens, size_t bracket) {
  std::string name;
  for (size_t end = bracket, parts = 0; parts < k_most_parts; ++parts) {
    if (end == 0 || tokens[end - 1].kind != PythonToken::Kind::word) {
      break;
    }
    name = dotted(tokens[end - 1].text, name);
    if (end < 3 || !tokens[end - 2].is(".")) {
      return name;
    }
    end = tokens[end - 3].is(")") ? opening_of(tokens, end - 3) : end - 2;
  }
  return {};
}

void Callables::bind(std::string_view name, const Meanings& meanings, Reach reach) {
  if (reach <= Reach::later) {
    return;
  }
  auto& known = (has(scope->globals, name) ? m_module : *scope).names[std::string(name)];
  if (reach == Reach::surely) {
    known.clear();
  }
  append(known, meanings);
  known = as_choice(std::move(known));
}

void Callables::add_import(std::string_view local, std::string whole, Reach reach) {
  if (whole.size() < k_longest_name) {
    bind(local, {{.imported = std::move(whole)}}, reach);
  }
}

void Callables::add_star_import(std::string module) {
  if (module.size() < k_longest_name && m_stars.size() < k_most_stars) {
    m_stars.push_back(std::move(module));
  }
}

void Callables::add_function(PythonTokens head, std::span<const PythonStatement> body, Reach reach,
                             Reach cap) {
  bind(head[1].text,
       {{.function = &m_functions.emplace_back(Function{head, body, scope}), .reach = cap}}, reach);
}

void Callables::enter_class(PythonTokens head, Reach reach, Reach cap) {
  auto& type = m_scopes.emplace_back(Scope{scope, true});
  for (size_t end : items_in(head)) {
    while (end + 2 < head.size() && head[end + 1].is(".")) {
      end += 2;
    }
    if (type.bases.size() < k_most_meanings) {
      append(type.bases, meanings_of(name_called_at(head, end + 1)));
    }
  }
  bind(head[1].text, {{.type = &type, .self = &type, .reach = cap}}, reach);
  scope = &type;
}

void Callables::enter_call(const Meaning& callee) {
  const auto& function = *callee.function;
  scope = &m_scopes.emplace_back(Scope{function.home});
  for (const size_t at : items_in(function.head)) {
    const auto name = function.head[at].text;
    auto& meanings = scope->names[std::string(name)];
    if (callee.self != nullptr && (name == "self" || name == "cls")) {
      meanings = {{.type = callee.self, .self = callee.self}};
      scope->names["super"] = {{.type = function.home, .self = callee.self, .is_super = true}};
    }
  }
}

void Callables::assign(PythonTokens statement, Reach reach) {
  for (const auto& word : statement[0].is("global") ? statement : PythonTokens()) {
    scope->globals.push_back(word.text);
  }
  const auto sign = std::ranges::find_if(statement, [](const auto& one) { return one.is("="); });
  const auto place = static_cast<size_t>(sign - statement.begin());
  if (place + 1 >= statement.size() || place == 0 || !(place == 1 || statement[1].is(":"))) {
    return;
  }
  const auto name = statement[0].text;
  const auto value = statement.subspan(place + 1);
  // A wrapper calls what it wraps.
  if (std::ranges::any_of(value, [&](const PythonToken& token) { return token.is(name); })) {
    return;
  }
  const size_t end = value.back().is(")") ? opening_of(value, value.size() - 1) : value.size();
  auto made = meanings_of(name_called_at(value, end));
  std::erase_if(made, [&](const Meaning& meaning) {
    return (meaning.function != nullptr && end < value.size()) ||
           meaning.imported.size() >= k_longest_name;
  });
  bind(name, made, reach);
}

Meanings Callables::meanings_of(std::string_view name) const {
  const auto parts = split(name, '.');
  const auto* in = scope;
  // The names of a class are not seen from its methods.
  while (in != nullptr && ((in->is_class && in != scope) || !in->names.contains(parts[0]))) {
    in = in->outer;
  }
  auto meanings = in == nullptr ? Meanings() : in->names.find(parts[0])->second;
  for (const auto& module : in == nullptr && !name.empty() ? m_stars : Strings()) {
    meanings.push_back({.imported = dotted(module, parts[0])});
  }
  for (const auto part : std::span(parts).subspan(1)) {
    meanings = members_of(meanings, part);
  }
  return meanings;
}

std::string Callables::imported_as(std::string_view name) const {
  const auto [first, rest] = cut(name, ".");
  const auto meanings = meanings_of(first);
  // A star import is only a guess at where a name is from.
  const auto is_starred = [&](const std::string& module) {
    return dotted(module, first) == meanings[0].imported;
  };
  if (meanings.size() != 1 || meanings[0].imported.empty() ||
      std::ranges::any_of(m_stars, is_starred)) {
    return {};
  }
  return dotted(meanings[0].imported, rest);
}

Meanings Callables::callees(std::string_view name) const {
  Meanings callees;
  for (const auto& meaning : meanings_of(name)) {
    append(callees, meaning.type != nullptr ? members_of({meaning}, "__new__") : Meanings());
    append(callees,
           meaning.type != nullptr ? members_of({meaning}, "__init__") : Meanings{meaning});
  }
  return callees;
}

}  // namespace whlfit
