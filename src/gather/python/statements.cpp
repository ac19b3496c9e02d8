#include "whlfit/gather/python/statements.hpp"

#include "whlfit/base/text.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_tab_width = 8;
/// A longer statement is a table of data.
constexpr size_t k_most_tokens = 4000;
constexpr auto k_block_words =
    std::to_array<std::string_view>({"if", "elif", "else", "try", "except", "finally", "with",
                                     "for", "while", "def", "class", "async"});

/// A table, since this is asked of nearly every byte.
constexpr auto k_in_word = [] {
  std::array<bool, 256> table{};
  for (size_t c = 0; c < table.size(); ++c) {
    table.at(c) = c > 127 || c == '_' || is_alnum(static_cast<char>(c));
  }
  return table;
}();

bool is_in_word(char c) {
  return k_in_word.at(static_cast<unsigned char>(c));
}

class StatementSplitter {
 public:
  explicit StatementSplitter(std::string_view source)
      : m_source(source.starts_with("\xEF\xBB\xBF") ? source.substr(3) : source) {}

  std::vector<PythonStatement> run() && {
    start_line();
    while (m_at < m_source.size()) {
      step();
    }
    end_statement();
    return std::move(m_statements);
  }

 private:
  using Kind = PythonToken::Kind;

  void skip_to_line_end() { m_at = std::min(m_source.find('\n', m_at), m_source.size()); }

  void start_line() {
    size_t at = m_at;
    size_t indent = 0;
    for (; at < m_source.size() && (m_source[at] == ' ' || m_source[at] == '\t'); ++at) {
      indent += m_source[at] == '\t' ? k_tab_width - (indent % k_tab_width) : 1;
    }
    m_at = at;
    m_indent = indent;
  }

  void add(Kind kind, size_t start, size_t end) {
    if (m_tokens.size() < k_most_tokens) {
      m_tokens.push_back({kind, m_source.substr(start, end - start)});
    }
  }

  void end_statement() {
    if (!std::ranges::all_of(m_tokens,
                             [](const auto& token) { return token.kind == Kind::text; })) {
      m_statements.push_back({m_indent, m_tokens});
    }
    m_tokens.clear();
  }

  /// Whether an odd number of backslashes comes before that place.
  bool is_escaped(size_t at) const {
    return (at - m_source.find_last_not_of('\\', at - 1)) % 2 == 0;
  }

  /// The first of that text from `at` on, and before `end`, that no backslash takes.
  size_t find_unescaped(std::string_view text, size_t at, size_t end) const {
    const auto part = m_source.substr(0, end);
    for (; (at = part.find(text, at)) != std::string_view::npos; ++at) {
      const bool ends_windows_line = text == "\n" && part[at - 1] == '\r';
      if (!is_escaped(ends_windows_line ? at - 1 : at)) {
        return at;
      }
    }
    return end;
  }

  void read_string() {
    const auto rest = m_source.substr(m_at);
    const auto quotes =
        rest.substr(0, rest.starts_with(R"(""")") || rest.starts_with("'''") ? 3 : 1);
    const size_t start = m_at + quotes.size();
    size_t end = find_unescaped(quotes, start, m_source.size());
    if (quotes.size() == 1) {
      end = find_unescaped("\n", start, end);
    }
    add(Kind::text, start, end);
    m_at = end + (m_source.substr(end).starts_with(quotes) ? quotes.size() : 0);
  }

  void read_word() {
    const auto rest = m_source.substr(m_at);
    const auto word = std::string_view(rest.begin(), std::ranges::find_if_not(rest, is_in_word));
    const auto after = rest.substr(word.size());
    const bool is_prefix = (after.starts_with('"') || after.starts_with('\'')) &&
                           word.size() <= 2 && word != "if" && word != "in" && word != "or";
    if (!is_prefix) {
      add(Kind::word, m_at, m_at + word.size());
    }
    m_at += word.size();
  }

  void read_sign() {
    const char c = m_source[m_at++];
    const bool ends_head = c == ':' && !m_source.substr(m_at).starts_with('=') &&
                           !m_tokens.empty() && m_tokens[0].kind == Kind::word &&
                           has(k_block_words, m_tokens[0].text);
    if (m_depth == 0 && (c == ';' || ends_head)) {
      end_statement();
      m_indent += ends_head ? 1 : 0;
      return;
    }
    if (c == '(' || c == '[' || c == '{') {
      ++m_depth;
    } else if ((c == ')' || c == ']' || c == '}') && m_depth > 0) {
      --m_depth;
    }
    add(Kind::sign, m_at - 1, m_at);
  }

  void step() {
    const char c = m_source[m_at];
    if (c == '\n' && m_depth == 0) {
      ++m_at;
      end_statement();
      start_line();
    } else if (is_space(c)) {
      ++m_at;
    } else if (c == '#') {
      skip_to_line_end();
    } else if (c == '\\') {
      skip_to_line_end();
      ++m_at;
    } else if (c == '"' || c == '\'') {
      read_string();
    } else if (is_in_word(c)) {
      read_word();
    } else {
      read_sign();
    }
  }

  std::string_view m_source;
  size_t m_at = 0;
  size_t m_indent = 0;
  size_t m_depth = 0;
  std::vector<PythonToken> m_tokens;
  std::vector<PythonStatement> m_statements;
};

}  // namespace

std::vector<PythonStatement> python_statements(std::string_view source) {
  return StatementSplitter(source).run();
}

bool has_token(PythonTokens tokens, std::string_view code) {
  return std::ranges::any_of(tokens, [&](const PythonToken& token) { return token.is(code); });
}

}  // namespace whlfit
