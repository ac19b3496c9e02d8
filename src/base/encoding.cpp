// Unicode is RapidJSON's work, and none of its JSON is used. Its AutoUTFInputStream tells the
// encoding from the first four bytes, and its Transcoder converts. Percent codes are libcurl's.

#include "whlfit/base/encoding.hpp"

#include "whlfit/base/curl.hpp"

#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

using Utf8 = rapidjson::UTF8<>;
using CurlText = std::unique_ptr<char, void (*)(void*)>;

/// In bytes, in any of the encodings.
constexpr size_t k_longest_character = 4;
/// What RapidJSON reads as it opens a stream: a BOM and one unit.
constexpr size_t k_opening = 2 * k_longest_character;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names the members of a stream.
struct StringOutput {
  using Ch = char;
  void Put(char byte) { text += byte; }

  std::string& text;
};
// NOLINTEND(readability-identifier-naming)

bool steers_terminal(uint32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069);
}

std::string spelled_out(uint32_t value) {
  return value <= 0xFF ? fmt::format("\\x{:02x}", value) : fmt::format("\\u{:04x}", value);
}

}  // namespace

/// Feeds pieces that are pushed at us to a RapidJSON stream, which pulls, and reads one unit ahead.
class TextDecoder::Reader {
 public:
  enum class More : uint8_t { may_follow, none };

  std::string_view read(std::string_view bytes, More more) {
    if (m_units && reads_utf8()) {
      return bytes;
    }
    m_input.bytes.erase(0, std::exchange(m_input.position, 0));
    m_input.bytes += bytes;
    if (!m_units && more == More::may_follow && m_input.bytes.size() < k_opening) {
      return {};
    }
    if (!m_units) {
      m_units.emplace(m_input);
    }
    // UTF-8 needs no converting. The Transcoder would also drop what follows a stray byte.
    if (reads_utf8()) {
      return std::string_view(m_input.bytes).substr(m_input.position - 1);
    }
    const size_t held_back = more == More::none ? 0 : k_longest_character;
    m_text.clear();
    StringOutput output{m_text};
    while (m_input.position + held_back <= m_input.bytes.size()) {
      rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, Utf8>::Transcode(*m_units, output);
    }
    return m_text;
  }

 private:
  // NOLINTBEGIN(readability-identifier-naming): RapidJSON names the members of a stream.
  /// The bytes that have arrived. It counts reads past their end, which is how the end is noticed:
  /// RapidJSON's own streams end at a zero byte, which a log may hold anywhere.
  struct ByteInput {
    using Ch = char;
    char Take() { return at(position++); }
    const char* Peek4() {
      peeked = {at(position), at(position + 1), at(position + 2), at(position + 3)};
      return peeked.data();
    }
    char at(size_t index) const { return index < bytes.size() ? bytes[index] : ' '; }

    std::string bytes;
    size_t position = 0;
    std::array<char, 4> peeked{};
  };
  // NOLINTEND(readability-identifier-naming)

  bool reads_utf8() const { return m_units->GetType() == rapidjson::kUTF8; }

  ByteInput m_input;
  std::optional<rapidjson::AutoUTFInputStream<unsigned, ByteInput>> m_units;
  std::string m_text;
};

TextDecoder::TextDecoder() : m_reader(std::make_unique<Reader>()) {}
TextDecoder::~TextDecoder() = default;

std::string_view TextDecoder::decode(std::string_view bytes) {
  return m_reader->read(bytes, Reader::More::may_follow);
}

std::string_view TextDecoder::finish() {
  return m_reader->read({}, Reader::More::none);
}

std::string decode_text(std::string_view bytes) {
  // The decoder copies its first piece, so that is kept short.
  const auto start = bytes.substr(0, k_opening);
  TextDecoder decoder;
  std::string text(decoder.decode(start));
  text += decoder.decode(bytes.substr(start.size()));
  text += decoder.finish();
  return text;
}

std::string normalise_typed_text(std::string text) {
  constexpr auto k_no_break_space = "\xC2\xA0";
  constexpr auto k_inner_bom = "\xEF\xBB\xBF";  // Left where two files were joined.
  for (const auto& [from, to] :
       {std::pair{"\r\n", "\n"}, {"\r", "\n"}, {k_no_break_space, " "}, {k_inner_bom, ""}}) {
    if (contains(text, from)) {
      text = replace_all(text, from, to);
    }
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  rapidjson::MemoryStream input(bytes.data(), bytes.size());
  unsigned code_point = 0;
  while (input.Tell() < bytes.size()) {
    if (!Utf8::Decode(input, &code_point)) {
      return false;
    }
  }
  return true;
}

void append_utf8(std::string& text, uint32_t code_point) {
  StringOutput output{text};
  Utf8::Encode(output, code_point);
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    rapidjson::MemoryStream input(text.data(), text.size());
    unsigned code_point = 0;
    const bool valid = Utf8::Decode(input, &code_point);
    const size_t length = valid ? input.Tell() : 1;
    if (!valid) {
      result += spelled_out(static_cast<unsigned char>(text[0]));
    } else if (steers_terminal(code_point)) {
      result += spelled_out(code_point);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](char c) { return is_alnum(c) || contains("%+,-./:=@_", {&c, 1}); };
  if (!word.empty() && std::ranges::all_of(word, plain)) {
    return std::string(word);
  }
  return "'" + replace_all(printable(word), "'", "'\\''") + "'";
}

std::string shell_command(const Strings& arguments) {
  Strings quoted;
  for (const auto& argument : arguments) {
    quoted.push_back(shell_quote(argument));
  }
  return join(quoted, " ");
}

std::string percent_decode(std::string_view text) {
  if (!contains(text, "%")) {
    return std::string(text);
  }
  int size = 0;
  const CurlText decoded(
      curl().easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size),
      curl().free);
  if (!decoded) {
    throw std::bad_alloc();
  }
  return {decoded.get(), static_cast<size_t>(size)};
}

std::string percent_encode(std::string_view text) {
  if (text.empty()) {
    return {};  // libcurl takes a length of 0 to mean "up to the first zero byte".
  }
  const CurlText encoded(curl().easy_escape(nullptr, text.data(), static_cast<int>(text.size())),
                         curl().free);
  if (!encoded) {
    throw std::bad_alloc();
  }
  return replace_all(encoded.get(), "%2F", "/");
}

}  // namespace whlfit
