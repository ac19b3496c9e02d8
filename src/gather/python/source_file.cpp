#include "whlfit/gather/python/source_file.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/conditions.hpp"
#include "whlfit/gather/python/statements.hpp"
#include "whlfit/model/python_code.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr int k_most_nesting = 100;
constexpr auto k_openers = std::to_array<std::string_view>(
    {"CDLL", "PyDLL", "LoadLibrary", "dlopen", "load_library", "load_op_library"});
constexpr auto k_load_errors = std::to_array<std::string_view>(
    {"ImportError", "OSError", "RuntimeError", "Exception", "BaseException"});

using Statements = std::span<const PythonStatement>;

/// A statement, and the body that it heads.
struct Clause {
  PythonTokens head;
  Statements body;

  bool is(std::string_view word) const { return head[0].is(word); }
};

std::vector<Clause> clauses_of(Statements block) {
  std::vector<Clause> clauses;
  for (size_t at = 0; at < block.size();) {
    size_t end = at + 1;
    while (end < block.size() && block[end].indent > block[at].indent) {
      ++end;
    }
    clauses.push_back({block[at].tokens, block.subspan(at + 1, end - at - 1)});
    at = end;
  }
  return clauses;
}

bool has_word(PythonTokens tokens, std::string_view word) {
  return std::ranges::any_of(tokens, [&](const PythonToken& token) { return token.is(word); });
}

bool has_statement(Statements block, std::string_view word) {
  return std::ranges::any_of(block, [&](const auto& one) { return one.tokens[0].is(word); });
}

/// How surely a failure to load gets past the handlers at the start of `clauses`.
Reach past_handlers(std::span<const Clause> clauses) {
  Reach reach = Reach::surely;
  for (size_t at = 0; at < clauses.size() && clauses[at].is("except"); ++at) {
    const auto& [head, body] = clauses[at];
    if (std::ranges::any_of(clauses_of(body), [](const Clause& one) { return one.is("raise"); })) {
      continue;
    }
    const bool catches = head.size() == 1 || std::ranges::any_of(k_load_errors, [&](auto name) {
                           return has_word(clauses[at].head, name);
                         });
    reach =
        std::min(reach, catches && !has_statement(body, "raise") ? Reach::guarded : Reach::perhaps);
  }
  return reach;
}

/// Takes a dotted name off the front.
std::string take_name(PythonTokens& tokens) {
  std::string name;
  for (; !tokens.empty() && !tokens[0].is("import"); tokens = tokens.subspan(1)) {
    const bool may_be_word = name.empty() || name.ends_with('.');
    if (!tokens[0].is(".") && !(may_be_word && tokens[0].kind == PythonToken::Kind::word)) {
      break;
    }
    name += tokens[0].text;
  }
  return name;
}

/// `a.b` and `d` for `(a.b as c, d)`.
Strings listed_names(PythonTokens tokens) {
  Strings names;
  while (!tokens.empty()) {
    const bool is_alias = tokens[0].is("as");
    tokens = tokens.subspan(1);
    if (auto name = take_name(tokens); !name.empty() && !is_alias) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

class SourceWalker {
 public:
  explicit SourceWalker(const LibraryNames& libraries) : m_libraries(libraries) {}

  SourceFile run(Statements all) && {
    walk(all, Reach::surely, 0);
    // A name alone loads nothing.
    for (const auto& [stem, reach] : m_exact) {
      raise_reach(m_file.libraries, stem, std::min(reach, std::max(m_opens, Reach::later)));
    }
    for (const auto& [stem, reach] : m_file.opens == Reach::unseen ? Reaches() : m_loose) {
      raise_reach(m_file.libraries, stem, std::min({reach, m_opens, Reach::perhaps}));
    }
    return std::move(m_file);
  }

 private:
  struct Function {
    Statements body;
    Reach walked = Reach::later;
  };

  void read_import(PythonTokens tokens, Reach reach) {
    if (tokens[0].is("import")) {
      for (const auto& name : listed_names(tokens)) {
        raise_reach(m_file.modules, name, reach);
      }
      return;
    }
    tokens = tokens.subspan(1);
    const auto module = take_name(tokens);
    raise_reach(m_file.modules, module, reach);
    for (const auto& name : listed_names(tokens)) {
      raise_reach(m_file.members, module + (module.ends_with('.') ? "" : ".") + name, reach);
    }
  }

  void read_call(std::string_view name, PythonTokens arguments, Reach reach, int depth) {
    if (has(k_openers, name)) {
      m_file.opens = std::max(m_file.opens, reach);
      m_opens = std::max(m_opens, reach);
    } else if (contains(name, "load")) {
      // Such as a helper from another file.
      m_opens = std::max(m_opens, std::min(reach, Reach::perhaps));
    }
    if ((name == "import_module" || name == "__import__") && arguments.size() > 1 &&
        arguments[0].kind == PythonToken::Kind::text &&
        (arguments[1].is(")") || arguments[1].is(","))) {
      raise_reach(m_file.modules, arguments[0].text, reach);
    }
    if (const auto own = m_functions.find(name);
        own != m_functions.end() && own->second.walked < reach) {
      own->second.walked = reach;
      walk(own->second.body, reach, depth + 1);
    }
  }

  void read_expressions(PythonTokens tokens, Reach reach, int depth) {
    if (reach > Reach::later && std::ranges::any_of(tokens.subspan(1), [](const auto& token) {
          return token.is("if") || token.is("and") || token.is("or") || token.is("lambda");
        })) {
      reach = std::min(reach, Reach::perhaps);
    }
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at].kind == PythonToken::Kind::text) {
        m_libraries.find_in(tokens[at].text, reach, m_exact, m_loose);
      } else if (at > 0 && tokens[at].is("(")) {
        read_call(tokens[at - 1].text, tokens.subspan(at + 1), reach, depth);
      }
    }
  }

  /// For a branch of an `if`. `rest` is how surely it is tested, and then how surely the next is.
  static Reach take_branch(const Clause& clause, Reach& rest) {
    const auto holds = clause.is("else") ? true : holds_on_import(clause.head.subspan(1));
    if (!holds) {
      return rest = std::min(rest, Reach::perhaps);
    }
    return *holds ? std::exchange(rest, Reach::unseen) : Reach::unseen;
  }

  /// `rest` is for the `elif`, `else` or `except` that may follow.
  static Reach reach_of_body(std::span<const Clause> clauses, Reach reach, Reach& rest) {
    const auto& clause = clauses[0];
    if (clause.is("if")) {
      rest = reach;
    }
    if (clause.is("if") || clause.is("elif") || clause.is("else")) {
      return take_branch(clause, rest);
    }
    if (clause.is("try")) {
      return rest = std::min(reach, past_handlers(clauses.subspan(1)));
    }
    if (clause.is("except") || (clause.is("with") && has_word(clause.head, "suppress"))) {
      return std::min(reach, Reach::guarded);
    }
    if (clause.is("class") || clause.is("with") || clause.is("finally")) {
      return reach;
    }
    return rest = std::min(reach, Reach::perhaps);
  }

  void walk(Statements block, Reach reach, int depth) {
    if (reach == Reach::unseen || depth > k_most_nesting) {
      return;
    }
    const auto clauses = clauses_of(block);
    Reach rest = reach;
    for (size_t at = 0; at < clauses.size(); ++at) {
      const auto& clause = clauses[at];
      if (clause.is("import") || clause.is("from")) {
        read_import(clause.head, reach);
      } else if (clause.is("def") || clause.is("async")) {
        if (clause.head.size() > 1 && m_defined.insert(clause.head.data()).second) {
          m_functions[clause.head[1].text] = {clause.body};
          walk(clause.body, Reach::later, depth + 1);
        }
      } else {
        read_expressions(clause.head, reach, depth);
        const auto inner = clause.body.empty()
                               ? Reach::unseen
                               : reach_of_body(std::span(clauses).subspan(at), reach, rest);
        walk(clause.body, inner, depth + 1);
        if (inner != Reach::unseen && !clause.is("class") && has_statement(clause.body, "return")) {
          reach = std::min(reach, Reach::perhaps);
        }
      }
    }
  }

  const LibraryNames& m_libraries;
  SourceFile m_file;
  Reaches m_exact;
  Reaches m_loose;
  Reach m_opens = Reach::unseen;
  std::map<std::string_view, Function> m_functions;
  std::set<const PythonToken*> m_defined;
};

bool is_in_file_name(char c) {
  return is_alnum(c) || c == '_' || c == '-' || c == '+';
}

}  // namespace

void LibraryNames::add(std::string_view path) {
  const std::string stem(library_stem(path));
  // A number at its end is often filled in, as in f"libtorio_ffmpeg{version}".
  const auto start = stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  const auto [first, last] = m_stems.equal_range(stem);
  if (std::none_of(first, last, [&](const auto& entry) { return entry.second == stem; })) {
    m_stems.emplace(stem, stem);
    if (start != stem && !start.empty()) {
      m_stems.emplace(start + "{", stem);
      m_stems.emplace(start + "%", stem);
    }
  }
}

void LibraryNames::find_in(std::string_view text, Reach reach, Reaches& exact,
                           Reaches& loose) const {
  const auto note = [&](std::string_view word, Reaches& found, Reach how) {
    const auto [first, last] = m_stems.equal_range(word);
    std::for_each(first, last, [&](const auto& entry) { raise_reach(found, entry.second, how); });
  };
  if (text.size() < 100 && !contains(text, " ")) {
    note("lib" + std::string(text), loose, reach);
  }
  if (text.ends_with("*.so") || text.ends_with("*.so*")) {
    for (const auto& [written, stem] : m_stems) {
      raise_reach(loose, stem, std::min(reach, Reach::later));
    }
  }
  // With a space it is a message, unless that lies in a field of an f-string.
  if (contains(text.substr(0, text.find('{')), " ")) {
    return;
  }
  for (size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && is_in_file_name(text[end])) {
      ++end;
    }
    note(text.substr(start, end - start), exact, reach);
    if (end < text.size() && (text[end] == '{' || text[end] == '%')) {
      note(text.substr(start, end + 1 - start), exact, std::min(reach, Reach::later));
    }
  }
}

SourceFile read_source_file(std::string_view source, const LibraryNames& libraries) {
  return SourceWalker(libraries).run(python_statements(source));
}

}  // namespace whlfit
