#include "whlfit/base/encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

/// The code point at the start of `text` and its length, which is 0 where it is not UTF-8.
std::pair<uint32_t, size_t> next_code_point(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) {
    return {first, 1};
  }
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length < 2 || length > 4 || length > text.size()) {
    return {first, 0};
  }
  uint32_t value = first & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0U) != 0x80) {
      return {first, 0};
    }
    value = value << 6U | (next & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> k_smallest{0, 0, 0x80, 0x800, 0x10000};
  const bool valid =
      value >= k_smallest.at(length) && value <= 0x10FFFF && (value & ~0x7FFU) != 0xD800;
  return {valid ? value : first, valid ? length : 0};
}

bool steers_terminal(uint32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::string_view TextDecoder::decode(std::string_view bytes) {
  if (m_encoding == Encoding::undecided) {
    const auto zeros_from = [&](size_t i) {
      return bytes.size() >= 4 && bytes[i] == 0 && bytes[i + 2] == 0 && bytes[1 - i] != 0;
    };
    m_encoding = Encoding::utf8;
    if (bytes.starts_with("\xFF\xFE") || zeros_from(1)) {
      m_encoding = Encoding::utf16le;
    } else if (bytes.starts_with("\xFE\xFF") || zeros_from(0)) {
      m_encoding = Encoding::utf16be;
    } else if (bytes.starts_with("\xEF\xBB\xBF")) {
      bytes.remove_prefix(3);
    }
  }
  if (m_encoding == Encoding::utf8) {
    return bytes;
  }

  m_pending += bytes;
  m_output.clear();
  const size_t low = m_encoding == Encoding::utf16le ? 0 : 1;
  const auto unit = [&](size_t at) -> uint32_t {
    return static_cast<unsigned char>(m_pending[at + low]) +
           256U * static_cast<unsigned char>(m_pending[at + 1 - low]);
  };
  size_t at = 0;
  for (; at + 2 <= m_pending.size(); at += 2) {
    uint32_t value = unit(at);
    if ((value & 0xFC00U) == 0xD800) {
      if (at + 4 > m_pending.size()) {
        break;
      }
      at += 2;
      value = 0x10000 + ((value & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    if (value != 0xFEFF) {
      append_utf8(m_output, value);
    }
  }
  m_pending.erase(0, at);
  return m_output;
}

std::string decode_text(std::string_view bytes) {
  TextDecoder decoder;
  std::string text(decoder.decode(bytes));
  for (const auto& [from, to] : {std::pair{"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}}) {
    if (contains(text, from)) {
      text = replace_all(text, from, to);
    }
  }
  return text;
}

void append_utf8(std::string& text, uint32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  unsigned more = 1 + (code_point >= 0x800 ? 1 : 0) + (code_point >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xFF80U >> more) | (code_point >> (6 * more)));
  while (more-- > 0) {
    text += static_cast<char>(0x80U | ((code_point >> (6 * more)) & 0x3FU));
  }
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto [value, length] = next_code_point(text);
    if (length > 0 && !steers_terminal(value)) {
      result += text.substr(0, length);
    } else if (value <= 0xFF) {
      result += fmt::format("\\x{:02x}", value);
    } else {
      result += fmt::format("\\u{:04x}", value);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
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
  std::string result;
  result.reserve(text.size());
  for (size_t at = 0; (at = text.find('%')) != std::string_view::npos;) {
    const auto digits = text.substr(at + 1, 2);
    unsigned value = 0;
    const bool valid = digits.size() == 2 &&
                       std::from_chars(digits.begin(), digits.end(), value, 16).ptr == digits.end();
    result.append(text.substr(0, at)) += valid ? static_cast<char>(value) : '%';
    text.remove_prefix(at + (valid ? 3 : 1));
  }
  return result.append(text);
}

std::string percent_encode(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (is_alnum(c) || contains("-._~/", {&c, 1})) {
      result += c;
    } else {
      result += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return result;
}

}  // namespace whlfit
