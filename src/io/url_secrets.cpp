#include "whlfit/io/url_secrets.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/secrets.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/file.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

/// A shorter one could be any word of a report, so it is hidden only with what surrounds it.
constexpr size_t k_shortest_alone = 8;
constexpr size_t k_shortest_unnamed = 16;

bool is_named_as_secret(std::string_view name) {
  constexpr std::array k_words{"token", "pass", "secret", "key", "auth", "sig", "cred"};
  return std::ranges::any_of(k_words,
                             [&](const char* word) { return contains(lower(name), word); });
}

/// Stricter than for a query, where GIT_AUTHOR_NAME and CACHE_KEY do not occur.
bool is_secret_variable(const std::string& name, const std::string& value) {
  static const Regex words(
      "(?i)token|secret|passw|cred|(api|access|private)_?key|(^|_)(pass|pat|auth)(_|$)|"
      "(?<!cache)_key$");
  // Artifactory calls a repository's name its key.
  static const Regex of_place("(?i)(repo|repository|project)_key$");
  static const Regex plain_name(R"(\A(?>[a-z]+\d{0,3}|[A-Z]+)([-_.](?>[a-z]+\d{0,3}|\d+))*\z)");
  const auto word = words.search(name);
  return word && !(of_place.search(name) && word->end == name.size() && plain_name.search(value));
}

/// In names, letters of one case and digits come in runs. In a random text they do not.
bool looks_random(std::string_view word) {
  const auto kind = [](char c) { return is_digit(c) ? 0 : 1 + static_cast<int>(lower(c) == c); };
  std::array<bool, 3> has_kind{};
  size_t changes = 0;
  for (size_t at = 0; at < word.size(); ++at) {
    has_kind.at(static_cast<size_t>(kind(word[at]))) = true;
    changes += at > 0 && kind(word[at]) != kind(word[at - 1]) ? 1 : 0;
  }
  static const Regex of_words(R"(\A(?>[A-Z]?[a-z]{3,}|[A-Z]?[a-z]{1,2}\d{2,3}|\d{1,4})+\z)");
  const size_t share = word.size() >= k_shortest_unnamed ? 3 : 2;
  return word.size() >= 10 && std::ranges::all_of(word, is_alnum) && !has(has_kind, false) &&
         share * changes >= word.size() && !of_words.search(word);
}

/// The pieces between dashes and underscores.
Strings pieces_of(std::string_view text) {
  return words(replace_all(replace_all(text, "-", " "), "_", " "));
}

bool has_long_piece(std::string_view text) {
  return std::ranges::any_of(pieces_of(text), [](const auto& piece) { return piece.size() >= 12; });
}

bool is_long_code(std::string_view text) {
  return text.size() >= k_shortest_unnamed && std::ranges::count_if(text, is_digit) > 2;
}

/// An index of nightly builds is often named by its commit, which has 40 digits.
bool is_hex_token(std::string_view word) {
  static const Regex hex(R"((?i)\A(?![0-9a-f]{40}\z)[0-9a-f]{32,}\z)");
  return hex.search(word).has_value();
}

void note_token(std::string_view token) {
  for (const auto& form : {std::string(token), percent_decode(token)}) {
    if (form.size() >= k_shortest_alone) {
      note_secret(form);
    }
  }
}

void note_query(std::string_view query) {
  for (const auto pair : split(query, '&')) {
    const auto [name, value] = cut(pair, "=");
    const auto token = contains(pair, "=") ? value : name;
    if ((is_named_as_secret(name) && !value.empty()) || looks_random(join(pieces_of(token), "")) ||
        (token.size() >= k_shortest_unnamed && has_long_piece(token))) {
      note_secret(std::string(pair), value.empty() ? "****" : std::string(name) + "=****");
      note_token(token);
    }
  }
}

/// An index may sort its projects by their first letters. Only a file's name follows one.
bool is_project_under_t(const std::vector<std::string_view>& parts, size_t at) {
  const bool is_last = at + 1 == parts.size() || (at + 2 == parts.size() && parts.back().empty());
  return parts[at].starts_with('t') && !is_long_code(parts[at]) &&
         (is_last || lower(parts.back()).starts_with(pieces_of(lower(parts[at])).at(0)));
}

void note_path(std::string_view path) {
  const auto parts = split(path, '/');
  // Files are often kept in folders that are named by their hashes.
  const bool names_file = !parts.empty() && contains(parts.back(), ".");
  for (size_t at = 1; at < parts.size(); ++at) {
    const bool is_announced =
        parts[at - 1] == "token" || (parts[at - 1] == "t" && !is_project_under_t(parts, at));
    if (!parts[at].ends_with(".whl") && (is_announced || (!names_file && is_hex_token(parts[at])) ||
                                         std::ranges::any_of(pieces_of(parts[at]), looks_random))) {
      note_token(parts[at]);
    }
  }
}

}  // namespace

void note_secrets_in(std::string_view text) {
  const auto [before, whole] = cut(text, "://");
  static const Regex login_without_scheme(R"(\A(?!file:|github:)[^/:@]+:[^/].*@)");
  if (const auto login = whole.empty() ? login_without_scheme.search(text) : std::nullopt) {
    note_secret(std::string(text.substr(0, login->end)), "");
  }
  if (whole.empty() || before.ends_with("file")) {
    return;
  }
  const auto start = whole.substr(0, whole.find_first_of("/?#"));
  const size_t end_of_login = (has_unescaped_login(text) ? whole : start).rfind('@') + 1;
  if (end_of_login > 0 && !has_only_ssh_user(text)) {
    note_secret("://" + std::string(whole.substr(0, end_of_login)), "://");
  }
  const auto rest = cut(whole.substr(end_of_login), "#").first;
  const auto [path, query] = cut(rest, "?");
  note_path(path);
  note_query(query);
  for (const auto& name : variable_names()) {
    const auto value = read_variable(name);
    if (contains(cut(rest, "/").second, value) &&
        (is_secret_variable(name, value) || (is_named_as_secret(name) && is_long_code(value)))) {
      note_token(value);
    }
  }
}

}  // namespace whlfit
