// Text on its way in from files that people saved, and on its way out to terminals and shells.

#pragma once

#include "whlfit/base/text.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace whlfit {

/// Turns UTF-8, UTF-16 or UTF-32 into UTF-8, piece by piece and without its BOM. The wider forms
/// need no BOM if they start with ASCII. Bytes that are not valid UTF-8 stay as they are, for
/// `printable` to spell out, and half a surrogate pair is dropped. No input is an error.
class TextDecoder {
 public:
  TextDecoder();
  ~TextDecoder();

  /// Pieces may be cut anywhere. The view lasts until the next call, and no longer than `bytes`.
  std::string_view decode(std::string_view bytes);
  /// The last few characters, which `decode` holds back.
  std::string_view finish();

 private:
  class Reader;
  std::unique_ptr<Reader> m_reader;
};

/// A whole file through a TextDecoder.
std::string decode_text(std::string_view bytes);

/// Gives "\n" line ends and plain spaces to UTF-8 that a person typed, or copied from a web page.
std::string normalise_typed_text(std::string text);

bool is_utf8(std::string_view bytes);

/// `code_point` is at most 0x10FFFF.
void append_utf8(std::string& text, uint32_t code_point);

/// Valid UTF-8 in which control and direction characters are spelled out, as `\x1b`.
std::string printable(std::string_view text);

/// One word for a POSIX shell, quoted only where it has to be.
std::string shell_quote(std::string_view word);
std::string shell_command(const Strings& arguments);

/// A `%` that starts no code stays as it is.
std::string percent_decode(std::string_view text);
/// Encodes all but letters, digits and `-._~/`.
std::string percent_encode(std::string_view text);

}  // namespace whlfit
