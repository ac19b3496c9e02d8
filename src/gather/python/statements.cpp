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

bool is_in_word(char c) {
  return is_alnum(c) || c == '_' || static_cast<unsigned char>(c) > 127;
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
    for (m_indent = 0; m_at < m_source.size() && (m_source[m_at] == ' ' || m_source[m_at] == '\t');
         ++m_at) {
      m_indent += m_source[m_at] == '\t' ? k_tab_width - (m_indent % k_tab_width) : 1;
    }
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

  void read_string() {
    const auto rest = m_source.substr(m_at);
    const auto quotes =
        rest.substr(0, rest.starts_with(R"(""")") || rest.starts_with("'''") ? 3 : 1);
    const size_t start = m_at + quotes.size();
    size_t end = start;
    for (; end < m_source.size(); ++end) {
      const char c = m_source[end];
      if (c == '\\') {
        end += m_source.substr(end + 1).starts_with("\r\n") ? 2 : 1;
      } else if ((c == '\n' && quotes.size() == 1) ||
                 (c == quotes[0] && m_source.substr(end).starts_with(quotes))) {
        break;
      }
    }
    end = std::min(end, m_source.size());
    add(Kind::text, start, end);
    m_at = end + (m_source.substr(end).starts_with(quotes) ? quotes.size() : 0);
  }

  void read_word() {
    const size_t start = m_at;
    while (m_at < m_source.size() && is_in_word(m_source[m_at])) {
      ++m_at;
    }
    const bool is_prefix = m_at < m_source.size() && contains("\"'", m_source.substr(m_at, 1)) &&
                           m_at - start <= 2 && m_source.substr(start, 2) != "if" &&
                           m_source.substr(start, 2) != "in" && m_source.substr(start, 2) != "or";
    if (!is_prefix) {
      add(Kind::word, start, m_at);
    }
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

}  // namespace whlfit
