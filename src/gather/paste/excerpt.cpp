// A build log can be gigabytes long, and the patterns that explain it are too slow for that. Each
// pattern names a few plain words, its anchors. One automaton looks for all of them at once, and
// only the lines round them are kept for the patterns.
//
// It is Aho-Corasick, at one table look-up a byte. One alternation of the anchors in PCRE2's JIT
// is over 30 times slower, since an anchor may start with most letters.

#include "whlfit/gather/paste/excerpt.hpp"

#include "whlfit/base/bytes.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_kept_whole = 256 * k_kib;
constexpr size_t k_head = 32 * k_kib;
constexpr size_t k_tail = 64 * k_kib;
constexpr size_t k_before = 1500;
constexpr size_t k_after = 2500;
constexpr size_t k_lines_per_anchor = 8;
/// Class 0 is white space, which changes no state; class 1 is whatever no anchor holds.
constexpr uint8_t k_other = 1;
constexpr uint32_t k_hit = 1U << 31U;

}  // namespace

Excerpt::Excerpt(const Strings& anchors) : m_anchors(anchors), m_seen(anchors.size()) {}

/// Aho-Corasick, with the failure links folded into the table.
void Excerpt::build_automaton() {
  const auto index = [](char c) { return static_cast<unsigned char>(lower(c)); };
  for (size_t c = 0; c < m_classes.size(); ++c) {
    m_classes.at(c) = is_space(static_cast<char>(c)) ? 0 : k_other;
  }
  for (const char c : join(m_anchors, "")) {
    if (m_classes.at(index(c)) == k_other) {
      m_classes.at(index(c)) = static_cast<uint8_t>(m_class_count++);
    }
  }
  for (char c = 'A'; c <= 'Z'; ++c) {
    m_classes.at(static_cast<size_t>(c)) = m_classes.at(index(c));
  }

  m_next.assign(m_class_count, 0);
  std::map<uint32_t, uint32_t> ends;
  for (uint32_t anchor = 0; anchor < m_anchors.size(); ++anchor) {
    uint32_t state = 0;
    for (const char c : join(words(m_anchors[anchor]), "")) {
      const size_t slot = state + m_classes.at(index(c));
      if (m_next[slot] == 0) {
        m_next[slot] = static_cast<uint32_t>(m_next.size());
        m_next.resize(m_next.size() + m_class_count);
      }
      state = m_next[slot];
    }
    ends[state] = anchor + 1;
    m_longest_anchor = std::max(m_longest_anchor, m_anchors[anchor].size());
  }
  m_anchor.assign(m_next.size() / m_class_count, 0);
  for (std::deque<std::pair<uint32_t, uint32_t>> queue{{0, 0}}; !queue.empty(); queue.pop_front()) {
    const auto [state, fallback] = queue.front();
    m_anchor[state / m_class_count] =
        ends.contains(state) ? ends[state] : m_anchor[fallback / m_class_count];
    m_next[state] = state;
    for (size_t kind = 1; kind < m_class_count; ++kind) {
      const uint32_t inherited = state == 0 ? 0 : m_next[fallback + kind];
      if (m_next[state + kind] == 0) {
        m_next[state + kind] = inherited;
      } else {
        queue.emplace_back(m_next[state + kind], inherited);
      }
    }
  }
  for (size_t slot = 0; slot < m_next.size(); ++slot) {
    if (slot % m_class_count != 0 && m_anchor[m_next[slot] / m_class_count] != 0) {
      m_next[slot] |= k_hit;
    }
  }
}

void Excerpt::add(std::string_view bytes) {
  m_buffer += m_decoder.decode(bytes);
  if (m_buffer.size() < k_kept_whole) {
    return;
  }
  if (m_next.empty()) {
    build_automaton();
    keep(0, k_head);
  }
  scan(m_buffer.size() - k_tail);
  const size_t dropped = m_scanned - 2 * k_before;
  m_buffer.erase(0, dropped);
  m_scanned -= dropped;
  m_kept_to -= std::min(m_kept_to, dropped);
}

/// The state after the bytes before `position`. It depends on no more of them than an anchor has.
uint32_t Excerpt::state_at(size_t position) const {
  const auto class_at = [&](size_t at) { return m_classes.at(static_cast<uint8_t>(m_buffer[at])); };
  size_t from = position;
  for (size_t letters = 0; from > m_scanned && letters < m_longest_anchor;) {
    letters += class_at(--from) != 0 ? 1 : 0;
  }
  uint32_t state = from == m_scanned ? m_state : 0;
  for (; from < position; ++from) {
    state = m_next[state + class_at(from)] & ~k_hit;
  }
  return state;
}

void Excerpt::scan(size_t end) {
  // This loop sees every byte of the log, so it does without bounds checks.
  const uint32_t* next = m_next.data();
  const uint8_t* classes = m_classes.data();
  const auto* text = reinterpret_cast<const unsigned char*>(m_buffer.data());
  std::vector<std::pair<size_t, uint32_t>> hits;
  const auto noted = [&](uint32_t state, size_t at) {
    if ((state & k_hit) != 0) {
      hits.emplace_back(at, m_anchor[(state & ~k_hit) / m_class_count] - 1);
    }
    return state & ~k_hit;
  };
  // Each look-up waits for the one before, so the two halves are scanned side by side.
  const size_t half = (end - m_scanned) / 2;
  const size_t middle = end - half;
  uint32_t early = m_state;
  uint32_t late = state_at(middle);
  size_t at = m_scanned;
  for (size_t ahead = middle; ahead < end; ++at, ++ahead) {
    early = next[early + classes[text[at]]];
    late = next[late + classes[text[ahead]]];
    if (((early | late) & k_hit) != 0) [[unlikely]] {
      early = noted(early, at);
      late = noted(late, ahead);
    }
  }
  if (at < middle) {
    noted(next[early + classes[text[at]]], at);
  }
  std::ranges::sort(hits);
  for (const auto& [position, anchor] : hits) {
    keep_around(position, anchor);
  }
  m_state = late;
  m_scanned = end;
}

void Excerpt::keep_around(size_t position, uint32_t anchor) {
  auto& seen = m_seen[anchor];
  if (seen.size() == k_lines_per_anchor) {
    return;
  }
  // Ranks repeat a line with other numbers in it, and should not use up the allowance.
  size_t hash = 0;
  const auto text = std::string_view(m_buffer);
  for (size_t at = position; at > 0 && position - at < 80 && text[at] != '\n'; --at) {
    hash = is_digit(text[at]) ? hash : hash * 31 + static_cast<size_t>(text[at]);
  }
  for (const char c : cut(text.substr(position, 80), "\n").first) {
    hash = is_digit(c) ? hash : hash * 31 + static_cast<size_t>(c);
  }
  if (seen.insert(hash).second) {
    keep(position - std::min(position, k_before), position + k_after);
  }
}

/// Whole lines where they are of a usual length, so that no name is cut in half.
void Excerpt::keep(size_t begin, size_t end) {
  const auto text = std::string_view(m_buffer);
  end = std::min(end, text.size());
  end += text.substr(end, k_before).find('\n') + 1;
  if (const size_t line = text.substr(begin, k_before / 2).find('\n');
      begin > 0 && line != std::string_view::npos) {
    begin += line + 1;
  }
  if (begin > m_kept_to || (m_kept_to == 0 && !m_kept.empty())) {
    m_kept += "\n\n";
  }
  begin = std::max(begin, m_kept_to);
  if (begin >= end) {
    return;
  }
  m_kept += text.substr(begin, end - begin);
  m_kept_to = end;
}

std::string Excerpt::finish() {
  m_buffer += m_decoder.finish();
  if (m_next.empty()) {
    return std::move(m_buffer);
  }
  scan(m_buffer.size());
  keep(m_buffer.size() - k_tail, m_buffer.size());
  return std::move(m_kept);
}

}  // namespace whlfit
