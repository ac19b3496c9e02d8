// Versions and their order, by PEP 440.

#include "whlfit/pep/version.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

bool is_separator(char c) {
  return c == '.' || c == '-' || c == '_';
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) {
    return false;
  }
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<uint64_t> take_number(std::string_view& text, std::string_view prefix = {}) {
  if (!text.starts_with(prefix)) {
    return std::nullopt;
  }
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin() + prefix.size(), text.end(), value);
  if (error != std::errc()) {
    return std::nullopt;
  }
  text = {end, text.end()};
  return value;
}

/// Reads a part such as ".post1", "-rc.2" or "dev", spelled as one of `labels`.
std::optional<std::pair<std::string_view, uint64_t>> take_labelled(
    std::string_view& text, std::initializer_list<std::string_view> labels) {
  auto rest = text.substr(!text.empty() && is_separator(text[0]) ? 1 : 0);
  for (const auto label : labels) {
    if (!take(rest, label)) {
      continue;
    }
    text = rest.substr(!rest.empty() && is_separator(rest[0]) ? 1 : 0);
    return std::pair{label, take_number(text).value_or(0)};
  }
  return std::nullopt;
}

bool is_numeric(std::string_view part) {
  return std::ranges::all_of(part, is_digit);
}

std::optional<std::string> normal_local(std::string text) {
  std::ranges::replace_if(text, is_separator, '.');
  std::string result;
  for (auto part : split(text, '.')) {
    if (part.empty() || !std::ranges::all_of(part, is_alnum)) {
      return std::nullopt;
    }
    if (is_numeric(part)) {
      part.remove_prefix(std::min(part.find_first_not_of('0'), part.size() - 1));
    }
    result.append(result.empty() ? "" : ".").append(part);
  }
  return result;
}

std::weak_ordering compare_local(std::string_view a, std::string_view b) {
  // Numbers sort above words, and by value.
  const auto key = [](std::string_view part) {
    return std::pair{is_numeric(part) ? part.size() : 0, part};
  };
  while (!a.empty() && !b.empty()) {
    const auto [a_part, a_rest] = cut(a, ".");
    const auto [b_part, b_rest] = cut(b, ".");
    if (a_part != b_part) {
      return key(a_part) <=> key(b_part);
    }
    a = a_rest;
    b = b_rest;
  }
  return a.size() <=> b.size();
}

auto suffix_key(const Version& version) {
  // 1.0.dev1 < 1.0a1 < 1.0 < 1.0.post1
  const char stage = version.dev && !version.post ? '0' : 'z';
  return std::tuple{version.pre.value_or(std::pair{stage, 0}), version.post, !version.dev,
                    version.dev};
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  const std::string lowered = lower(trim(text));
  std::string_view rest = lowered;
  take(rest, "v");
  Version version;
  auto number = take_number(rest);
  if (number && take(rest, "!")) {
    version.epoch = *number;
    number = take_number(rest);
  }
  if (!number) {
    return std::nullopt;
  }
  version.release.reserve(3);
  for (; number; number = take_number(rest, ".")) {
    version.release.push_back(*number);
  }

  if (const auto part =
          take_labelled(rest, {"alpha", "a", "beta", "b", "preview", "pre", "c", "rc"})) {
    version.pre = {std::min(part->first[0], 'c') == 'c' ? 'r' : part->first[0], part->second};
  }
  version.post = take_number(rest, "-");
  if (!version.post) {
    if (const auto part = take_labelled(rest, {"post", "rev", "r"})) {
      version.post = part->second;
    }
  }
  if (const auto part = take_labelled(rest, {"dev"})) {
    version.dev = part->second;
  }
  if (rest.empty()) {
    return version;
  }

  auto label = take(rest, "+") ? normal_local(std::string(rest)) : std::nullopt;
  if (!label) {
    return std::nullopt;
  }
  version.local = std::move(*label);
  return version;
}

Version Version::require(std::string_view text, std::string_view what) {
  auto version = parse(text);
  if (!version) {
    fail_unreadable(fmt::format("'{}' is not a valid {}", text, what));
  }
  return std::move(*version);
}

Version Version::of(std::vector<uint64_t> release) {
  Version version;
  version.release = std::move(release);
  return version;
}

Version Version::without_local() const {
  return {.epoch = epoch, .release = release, .pre = pre, .post = post, .dev = dev};
}

Version Version::base() const {
  Version version = of(release);
  version.epoch = epoch;
  return version;
}

std::string Version::str() const {
  std::string text = epoch > 0 ? fmt::format("{}!", epoch) : "";
  text += fmt::format("{}", fmt::join(release, "."));
  if (pre) {
    text += fmt::format("{}{}{}", pre->first, pre->first == 'r' ? "c" : "", pre->second);
  }
  if (post) {
    text += fmt::format(".post{}", *post);
  }
  if (dev) {
    text += fmt::format(".dev{}", *dev);
  }
  return local.empty() ? text : text + "+" + local;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
  if (epoch != other.epoch) {
    return epoch <=> other.epoch;
  }
  for (size_t i = 0; i < std::max(release.size(), other.release.size()); ++i) {
    if ((*this)[i] != other[i]) {
      return (*this)[i] <=> other[i];
    }
  }
  if (const auto order = suffix_key(*this) <=> suffix_key(other); std::is_neq(order)) {
    return order;
  }
  return compare_local(local, other.local);
}

}  // namespace whlfit
