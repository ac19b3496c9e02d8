// Small tools for strings and lists. Case, digits and white space are ASCII's, whatever the locale.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

using Strings = std::vector<std::string>;

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr bool is_alpha(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool is_alnum(char c) {
  return is_digit(c) || is_alpha(c);
}
constexpr bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}
constexpr char lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Range, typename Value>
bool has(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

template <typename T, typename Value>
void add_unique(std::vector<T>& list, Value&& value) {
  if (!has(list, value)) {
    list.emplace_back(std::forward<Value>(value));
  }
}

template <typename T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);
Strings words(std::string_view text);

/// The text before and after the first `separator`; all of it and nothing where there is none.
std::pair<std::string_view, std::string_view> cut(std::string_view text,
                                                  std::string_view separator);

/// The whole of `text` as a decimal number.
std::optional<uint64_t> to_number(std::string_view text);

/// Shell-style match, in which `*` crosses slashes.
bool glob_match(const std::string& pattern, const std::string& text);

size_t edit_distance(std::string_view a, std::string_view b);

std::string join(const Strings& parts, std::string_view separator);
/// "a, b and c", ending in "and 4 more" past `most` items.
std::string listed(const Strings& items, std::string_view conjunction = "and", size_t most = 8);
/// "1 symbol", "2 symbols", "2 libraries".
std::string counted(size_t count, std::string_view noun);
std::string human_size(uint64_t bytes);

}  // namespace whlfit
