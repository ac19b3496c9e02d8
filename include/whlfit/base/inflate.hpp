#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

struct inflate_state;  // NOLINT(readability-identifier-naming): ISA-L's name.

namespace whlfit {

/// A raw deflate stream, through ISA-L. A copy is a checkpoint from which inflating can go on.
class Inflater {
 public:
  Inflater();
  Inflater(const Inflater& other);
  Inflater& operator=(const Inflater& other);
  ~Inflater();

  /// Takes what it can from the front of `input`, and returns how many bytes it wrote.
  size_t inflate(std::string_view& input, std::span<char> output);
  bool finished() const;

 private:
  std::unique_ptr<inflate_state> m_state;
};

uint32_t update_crc32(uint32_t crc, std::string_view bytes);

}  // namespace whlfit
