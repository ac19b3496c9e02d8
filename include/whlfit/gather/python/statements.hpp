// Python source as statements and their tokens, which is all that following imports takes. It
// accepts any bytes, and the syntax of any Python.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace whlfit {

struct PythonToken {
  enum class Kind : uint8_t { word, text, sign };

  Kind kind = Kind::sign;
  std::string_view text;  ///< Of a string, what lies between its quotes.

  /// In line, the comparison with a constant takes no call.
  [[gnu::always_inline]] bool is(std::string_view code) const {
    return text == code && kind != Kind::text;
  }
};

using PythonTokens = std::span<const PythonToken>;

/// A word or a sign, outside strings.
bool has_token(PythonTokens tokens, std::string_view code);

/// A simple statement, or the head of a block. `if a: b; c` is three, of which two are indented.
struct PythonStatement {
  size_t indent = 0;
  std::vector<PythonToken> tokens;  ///< Never empty. They point into the source.
};

/// Without comments and docstrings.
std::vector<PythonStatement> python_statements(std::string_view source);

}  // namespace whlfit
