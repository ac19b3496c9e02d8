#include "whlfit/pep/requirement.hpp"

#include "whlfit/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

bool is_name_character(char c) {
  return is_alnum(c) || c == '-' || c == '_' || c == '.';
}

}  // namespace

std::string normal_name(std::string_view name) {
  std::string result;
  for (const char c : name) {
    if (c != '-' && c != '_' && c != '.') {
      result += lower(c);
    } else if (!result.ends_with('-')) {
      result += '-';
    }
  }
  return result;
}

std::string project_required_by(std::string_view line) {
  line = trim(line);
  return normal_name({line.begin(), std::ranges::find_if_not(line, is_name_character)});
}

bool is_project_name(std::string_view name) {
  return !name.empty() && is_alnum(name.front()) && is_alnum(name.back()) &&
         std::ranges::all_of(name, is_name_character);
}

Requirement Requirement::parse(std::string_view text) {
  const auto fail = [text](std::string_view why) {
    throw Error(Error::Kind::unreadable,
                fmt::format("'{}' is not a valid requirement: {}", trim(text).substr(0, 200), why),
                "Write a name, with or without a version: flash-attn, or 'flash-attn>=2.7'.");
  };
  Requirement result;
  auto rest = trim(text);
  const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, is_name_character));
  if (!is_project_name(name)) {
    fail("it does not start with a package name");
  }
  result.name = normal_name(name);
  rest = trim(rest.substr(name.size()));

  if (rest.starts_with('[')) {
    if (!contains(rest, "]")) {
      fail("its '[' is not closed");
    }
    const auto [extras, after] = cut(rest.substr(1), "]");
    for (const auto& extra : words(replace_all(extras, ",", " "))) {
      if (!is_project_name(extra)) {
        fail("an extra is not a name");
      }
      result.extras.push_back(normal_name(extra));
    }
    rest = trim(after);
  }

  if (rest.starts_with('@')) {
    rest = trim(rest.substr(1));
    result.url = rest.substr(0, rest.find_first_of(" \t"));
    rest = trim(rest.substr(result.url.size()));
    if (result.url.ends_with(';')) {
      result.url.pop_back();
    } else if (rest.starts_with(';')) {
      rest.remove_prefix(1);
    } else if (result.url.empty() || !rest.empty()) {
      fail("a URL must follow '@', with no spaces in it");
    }
    result.marker = trim(rest);
  } else {
    auto [versions, marker] = cut(rest, ";");
    versions = trim(versions);
    if (versions.starts_with('(') && versions.ends_with(')')) {
      versions = versions.substr(1, versions.size() - 2);
    }
    if (const auto specifier = Specifier::parse(versions)) {
      result.specifier = *specifier;
    } else {
      fail(fmt::format("'{}' is not a version specifier", versions.substr(0, 100)));
    }
    result.marker = trim(marker);
  }
  evaluate_marker(result.marker, {});
  return result;
}

std::string Requirement::str() const {
  return name + (extras.empty() ? "" : "[" + join(extras, ",") + "]") +
         (url.empty() ? specifier.str() : " @ " + url);
}

std::vector<Requirement> applicable(const Strings& lines, const MarkerEnvironment& environment) {
  std::vector<Requirement> result;
  for (const auto& line : lines) {
    try {
      if (auto requirement = Requirement::parse(line); requirement.applies(environment)) {
        result.push_back(std::move(requirement));
      }
    } catch (const Error&) {
      continue;
    }
  }
  return result;
}

}  // namespace whlfit
