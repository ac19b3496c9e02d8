#include "whlfit/base/regex.hpp"

#include "whlfit/base/error.hpp"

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

PCRE2_SPTR units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

struct Scratch {
  Scratch() { pcre2_set_match_limit(context.get(), 200'000); }
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data{
      pcre2_match_data_create(k_most_groups, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

Scratch& scratch() {
  thread_local Scratch instance;
  return instance;
}

}  // namespace

Regex::Regex(std::string_view pattern, bool hot) {
  int error = 0;
  size_t offset = 0;
  m_code.reset(pcre2_compile(units(pattern), pattern.size(), PCRE2_DUPNAMES | PCRE2_MULTILINE,
                             &error, &offset, nullptr),
               pcre2_code_free);
  if (!m_code) {
    std::array<PCRE2_UCHAR, 200> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    fail_unreadable(fmt::format("the pattern '{}' is wrong at character {}: {}", pattern, offset,
                                reinterpret_cast<const char*>(message.data())));
  }
  if (hot) {
    pcre2_jit_compile(m_code.get(), PCRE2_JIT_COMPLETE);
  }
}

std::optional<Match> Regex::search(std::string_view text, size_t from) const {
  const auto& [data, context] = scratch();
  const int used =
      pcre2_match(m_code.get(), units(text), text.size(), from, 0, data.get(), context.get());
  if (used <= 0) {
    return std::nullopt;
  }
  const size_t* spans = pcre2_get_ovector_pointer(data.get());
  Match match{spans[0], spans[1], {}};

  uint32_t names = 0;
  uint32_t row_size = 0;
  PCRE2_SPTR row = nullptr;
  pcre2_pattern_info(m_code.get(), PCRE2_INFO_NAMECOUNT, &names);
  pcre2_pattern_info(m_code.get(), PCRE2_INFO_NAMEENTRYSIZE, &row_size);
  pcre2_pattern_info(m_code.get(), PCRE2_INFO_NAMETABLE, static_cast<void*>(&row));
  for (; names > 0; --names, row += row_size) {
    const size_t group = row[0] * 256U + row[1];
    if (group < static_cast<size_t>(used) && spans[2 * group] != PCRE2_UNSET) {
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
  const auto& [data, context] = scratch();
  constexpr uint32_t k_options =
      PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH;
  std::string result;
  size_t size = text.size() + 1;
  int status = PCRE2_ERROR_NOMEMORY;
  for (int attempt = 0; attempt < 2 && status == PCRE2_ERROR_NOMEMORY; ++attempt) {
    result.resize(size);
    status = pcre2_substitute(m_code.get(), units(text), text.size(), 0, k_options, data.get(),
                              context.get(), units(replacement), replacement.size(),
                              reinterpret_cast<PCRE2_UCHAR*>(result.data()), &size);
  }
  if (status < 0) {
    return std::string(text);
  }
  result.resize(size);
  return result;
}

}  // namespace whlfit
