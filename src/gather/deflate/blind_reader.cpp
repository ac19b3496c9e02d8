#include "whlfit/gather/deflate/blind_reader.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_blind_piece = 224 * k_kib;

/// The two made-up windows. BlindPiece::at turns their bytes at `place` into k_first_unknown +
/// place.
const std::pair<std::string, std::string>& made_up_windows() {
  static const auto windows = [] {
    std::pair<std::string, std::string> both;
    for (size_t byte = k_first_unknown; byte < k_first_unknown + k_deflate_window; ++byte) {
      both.first += static_cast<char>(byte);
      both.second += static_cast<char>(byte ^ byte >> 8U);
    }
    return both;
  }();
  return windows;
}

}  // namespace

Window::Window() : m_bytes(k_deflate_window) {
  std::iota(m_bytes.begin(), m_bytes.end(), k_first_unknown);
}

void Window::fill_from(const Window& earlier) {
  for (auto& byte : m_bytes) {
    byte = earlier.look_up(byte);
  }
}

BlindReader::BlindReader(ByteSource& stream, BlockStart start, uint64_t end)
    : m_stream(stream),
      m_consumed(start.byte),
      m_end(end),
      m_first_bytes(made_up_windows().first),
      m_second_bytes(made_up_windows().second),
      m_first(start, m_first_bytes),
      m_second(std::in_place, start, m_second_bytes) {
  m_first_bytes.resize(k_deflate_window + k_blind_piece);
  m_second_bytes.resize(k_deflate_window + k_blind_piece);
}

bool BlindReader::advance() {
  for (auto* bytes : {&m_first_bytes, &m_second_bytes}) {
    std::memmove(bytes->data(), &(*bytes)[m_piece_size], k_deflate_window);
  }
  // Nothing unknown can come of a known window, so one pass does from there on.
  if (BlindPiece{m_first_bytes, m_second_bytes}.is_known(0, k_deflate_window)) {
    m_second.reset();
  }
  for (m_piece_size = 0; m_piece_size < k_blind_piece && !m_first.finished();) {
    const uint64_t left = m_end - m_consumed;
    auto input = left == 0 ? "" : m_stream.chunk(m_consumed, std::min(left, k_mib)).substr(0, left);
    const size_t offered = input.size();
    const size_t at = k_deflate_window + m_piece_size;
    if (auto same_input = input; m_second) {
      m_second->inflate(same_input, std::span(m_second_bytes).subspan(at));
    }
    const size_t count = m_first.inflate(input, std::span(m_first_bytes).subspan(at));
    m_consumed += offered - input.size();
    m_piece_size += count;
    if (count == 0 && offered == input.size()) {
      break;
    }
  }
  m_produced += m_piece_size;
  return m_piece_size > 0;
}

BlindPiece BlindReader::piece() const {
  const std::string_view second = m_second ? m_second_bytes : m_first_bytes;
  return {std::string_view(m_first_bytes).substr(k_deflate_window, m_piece_size),
          second.substr(k_deflate_window, m_piece_size)};
}

bool BlindReader::ended_well() const {
  return m_consumed == m_end &&
         (m_end == m_stream.size() ? m_first.finished() : m_first.is_between_blocks());
}

Window BlindReader::last_window() const {
  const BlindPiece all{m_first_bytes, m_second ? m_second_bytes : m_first_bytes};
  std::vector<BlindByte> bytes(k_deflate_window);
  for (size_t place = 0; place < bytes.size(); ++place) {
    bytes[place] = all.at(m_piece_size + place);
  }
  return Window(std::move(bytes));
}

}  // namespace whlfit
