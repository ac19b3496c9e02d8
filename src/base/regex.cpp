// PCRE2 gives up on a whole text when one place in it takes too much work, and does not say which.
// The text is then gone through again line by line, so that a monstrous line costs only itself.

#include "whlfit/base/regex.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"

#include <fmt/format.h>
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint32_t k_most_groups = 64;
constexpr uint32_t k_work_limit = 200'000;
/// Reaching the limit takes milliseconds, so after this many lines the rest are skipped unseen.
constexpr size_t k_most_lines_given_up = 50;

PCRE2_SPTR units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

struct Scratch {
  Scratch() { pcre2_set_match_limit(context.get(), k_work_limit); }
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data{
      pcre2_match_data_create(k_most_groups, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
  size_t lines_skipped = 0;
};

Scratch& scratch() {
  thread_local Scratch instance;
  return instance;
}

bool gave_up(int status) {
  return status < 0 && status != PCRE2_ERROR_NOMATCH;
}

/// PCRE2's status for a match that starts between `from` and `last_start`. It may end anywhere.
int match_between(const pcre2_code* code, std::string_view text, size_t from, size_t last_start) {
  auto& own = scratch();
  pcre2_set_offset_limit(own.context.get(), last_start);
  const int status =
      pcre2_match(code, units(text), text.size(), from, 0, own.data.get(), own.context.get());
  pcre2_set_offset_limit(own.context.get(), PCRE2_UNSET);
  return status;
}

int match_line_by_line(const pcre2_code* code, std::string_view text, size_t from) {
  for (size_t given_up = 0; from <= text.size() && given_up < k_most_lines_given_up;) {
    const size_t line_end = std::min(text.find('\n', from), text.size());
    const int status = match_between(code, text, from, line_end);
    if (status >= 0) {
      return status;
    }
    if (gave_up(status)) {
      ++given_up;
      ++scratch().lines_skipped;
    }
    from = line_end + 1;
  }
  return PCRE2_ERROR_NOMATCH;
}

/// Nothing where PCRE2 gives up.
std::optional<std::string> substitute(const pcre2_code* code, std::string_view text,
                                      std::string_view replacement) {
  auto& own = scratch();
  constexpr uint32_t k_options =
      PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH;
  std::string result;
  size_t size = text.size() + 1;
  int status = PCRE2_ERROR_NOMEMORY;
  // The first attempt says how much room the second needs.
  for (int attempt = 0; attempt < 2 && status == PCRE2_ERROR_NOMEMORY; ++attempt) {
    result.resize(size);
    status = pcre2_substitute(code, units(text), text.size(), 0, k_options, own.data.get(),
                              own.context.get(), units(replacement), replacement.size(),
                              reinterpret_cast<PCRE2_UCHAR*>(result.data()), &size);
  }
  if (status < 0) {
    return std::nullopt;
  }
  result.resize(size);
  return result;
}

}  // namespace

Regex::Regex(std::string_view pattern, Use use) {
  int error = 0;
  size_t offset = 0;
  m_code.reset(pcre2_compile(units(pattern), pattern.size(),
                             PCRE2_DUPNAMES | PCRE2_MULTILINE | PCRE2_USE_OFFSET_LIMIT, &error,
                             &offset, nullptr),
               pcre2_code_free);
  if (!m_code) {
    std::array<PCRE2_UCHAR, 200> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    fail_unreadable(fmt::format("the pattern '{}' is wrong at character {}: {}", pattern, offset,
                                reinterpret_cast<const char*>(message.data())));
  }
  if (use == Use::heavy) {
    pcre2_jit_compile(m_code.get(), PCRE2_JIT_COMPLETE);
  }
}

size_t Regex::lines_skipped() {
  return scratch().lines_skipped;
}

std::optional<Match> Regex::search(std::string_view text, size_t from) const {
  int status = match_between(m_code.get(), text, from, PCRE2_UNSET);
  if (gave_up(status)) {
    status = match_line_by_line(m_code.get(), text, from);
  }
  if (status < 0) {
    return std::nullopt;
  }
  // 0 is a match with more groups than there is room for.
  const size_t used = status == 0 ? k_most_groups : static_cast<size_t>(status);
  const size_t* spans = pcre2_get_ovector_pointer(scratch().data.get());
  Match match{spans[0], spans[1], {}};

  uint32_t names = 0;
  uint32_t row_size = 0;
  PCRE2_SPTR row = nullptr;
  pcre2_pattern_info(m_code.get(), PCRE2_INFO_NAMECOUNT, &names);
  pcre2_pattern_info(m_code.get(), PCRE2_INFO_NAMEENTRYSIZE, &row_size);
  pcre2_pattern_info(m_code.get(), PCRE2_INFO_NAMETABLE, static_cast<void*>(&row));
  for (; names > 0; --names, row += row_size) {
    const size_t group = row[0] * 256U + row[1];
    if (group < used && spans[2 * group] != PCRE2_UNSET) {
      match.groups.emplace(reinterpret_cast<const char*>(row + 2),
                           text.substr(spans[2 * group], spans[2 * group + 1] - spans[2 * group]));
    }
  }
  return match;
}

std::vector<Match> Regex::search_all(std::string_view text, size_t most) const {
  std::vector<Match> matches;
  for (size_t from = 0; from <= text.size() && matches.size() < most;) {
    auto match = search(text, from);
    if (!match) {
      break;
    }
    from = std::max(match->end, from + 1);
    matches.push_back(std::move(*match));
  }
  return matches;
}

std::string Regex::replace(std::string_view text, std::string_view replacement) const {
  if (auto whole = substitute(m_code.get(), text, replacement)) {
    return std::move(*whole);
  }
  Strings lines;
  size_t given_up = 0;
  for (const auto line : split(text, '\n')) {
    const auto replaced = given_up < k_most_lines_given_up
                              ? substitute(m_code.get(), line, replacement)
                              : std::nullopt;
    given_up += replaced ? 0 : 1;
    lines.push_back(replaced.value_or(std::string(line)));
  }
  scratch().lines_skipped += given_up;
  return join(lines, "\n");
}

}  // namespace whlfit
