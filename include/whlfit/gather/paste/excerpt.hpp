#pragma once

#include "whlfit/base/encoding.hpp"

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// Keeps what matters of a log of any size, in one pass and bounded memory: its start, its end, and
/// the lines around each anchor. A short text is kept whole.
class Excerpt {
 public:
  /// Anchors are found whatever their case, and even where white space has been added or lost.
  explicit Excerpt(const Strings& anchors);

  /// The next piece, in any encoding that TextDecoder reads.
  void add(std::string_view bytes);
  /// As UTF-8.
  std::string finish();

 private:
  void build_automaton();
  uint32_t state_at(size_t position) const;
  void scan(size_t end);
  void keep_around(size_t position, uint32_t anchor);
  void keep(size_t begin, size_t end);

  TextDecoder m_decoder;
  std::array<uint8_t, 256> m_classes{};
  size_t m_class_count = 2;
  std::vector<uint32_t> m_next;    ///< By state, then class. States are multiples of m_class_count.
  std::vector<uint32_t> m_anchor;  ///< By state: 1 + the anchor that ends there, or 0.
  Strings m_anchors;
  size_t m_longest_anchor = 0;

  std::string m_buffer;
  size_t m_scanned = 0;
  size_t m_kept_to = 0;
  uint32_t m_state = 0;
  std::vector<std::set<size_t>> m_seen;  ///< By anchor: hashes of the lines kept for it.
  std::string m_kept;
};

}  // namespace whlfit
