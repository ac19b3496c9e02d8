// Text on its way in from files that people saved, and on its way out to terminals and shells.

#pragma once

#include "whlfit/base/text.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace whlfit {

/// Turns a stream of UTF-8, or UTF-16 of either order with or without a BOM, into UTF-8.
class TextDecoder {
 public:
  /// The view lasts until the next call. The first piece decides the encoding.
  std::string_view decode(std::string_view bytes);

 private:
  enum class Encoding : uint8_t { undecided, utf8, utf16le, utf16be };
  Encoding m_encoding = Encoding::undecided;
  std::string m_pending;
  std::string m_output;
};

/// A whole file as UTF-8 with "\n" line ends and plain spaces.
std::string decode_text(std::string_view bytes);

void append_utf8(std::string& text, uint32_t code_point);

/// Valid UTF-8 in which control and direction characters are spelled out, as `\x1b`.
std::string printable(std::string_view text);

/// One word for a POSIX shell, quoted only where it has to be.
std::string shell_quote(std::string_view word);
std::string shell_command(const Strings& arguments);

std::string percent_decode(std::string_view text);
/// Encodes all but letters, digits and `-._~/`.
std::string percent_encode(std::string_view text);

}  // namespace whlfit
