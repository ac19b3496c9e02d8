#include "whlfit/base/inflate.hpp"

#include "whlfit/base/bytes.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace whlfit {

Inflater::Inflater() : m_state(std::make_unique_for_overwrite<inflate_state>()) {
  isal_inflate_init(m_state.get());
}

Inflater::Inflater(BlockStart start, std::string_view window) : Inflater() {
  isal_inflate_set_dict(m_state.get(), reinterpret_cast<uint8_t*>(const_cast<char*>(window.data())),
                        static_cast<uint32_t>(window.size()));
  m_state->read_in = start.bits;
  m_state->read_in_length = start.bit_count;
}

Inflater::Inflater(const Inflater& other)
    : m_state(std::make_unique<inflate_state>(*other.m_state)) {}
Inflater::~Inflater() = default;

Inflater& Inflater::operator=(const Inflater& other) {
  if (this != &other) {
    *m_state = *other.m_state;
  }
  return *this;
}

size_t Inflater::inflate(std::string_view& input, std::span<char> output) {
  const auto offered = static_cast<uint32_t>(std::min<uint64_t>(input.size(), k_gib));
  m_state->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(input.data()));
  m_state->avail_in = offered;
  m_state->next_out = reinterpret_cast<uint8_t*>(output.data());
  m_state->avail_out = static_cast<uint32_t>(output.size());
  if (isal_inflate(m_state.get()) < 0) {
    fail_corrupt("its compressed data is damaged");
  }
  // At the end of a stream ISA-L hands back bytes that it had read ahead, even an earlier call's.
  input.remove_prefix(offered - std::min(m_state->avail_in, offered));
  return output.size() - m_state->avail_out;
}

bool Inflater::finished() const {
  return m_state->block_state == ISAL_BLOCK_FINISH;
}

bool Inflater::is_between_blocks() const {
  return m_state->block_state == ISAL_BLOCK_NEW_HDR || m_state->block_state == ISAL_BLOCK_HDR;
}

uint32_t update_crc32(uint32_t crc, std::string_view bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace whlfit
