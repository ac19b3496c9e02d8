#include "whlfit/gather/python/source_file.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/borrowings.hpp"
#include "whlfit/gather/python/callables.hpp"
#include "whlfit/gather/python/conditions.hpp"
#include "whlfit/gather/python/patches.hpp"
#include "whlfit/gather/python/statements.hpp"
#include "whlfit/model/python_code.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr int k_most_nesting = 100;
constexpr size_t k_most_heirs = 8;
constexpr size_t k_most_calls = 20'000;
constexpr auto k_openers = std::to_array<std::string_view>(
    {"CDLL", "PyDLL", "WinDLL", "LoadLibrary", "dlopen", "load_library", "load_op_library"});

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

bool has_statement(Statements block, std::string_view word) {
  return std::ranges::any_of(block, [&](const auto& one) { return one.tokens[0].is(word); });
}

bool has_any_word(PythonTokens tokens, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return has_token(tokens, word); });
}

bool catches_opening(PythonTokens handler) {
  return has_token(handler, "OSError");
}

/// Whether the handler catches what a library that fails to load in `tried` raises.
bool catches_failure(PythonTokens handler, Statements tried) {
  if (handler.size() == 1 || has_token(handler, "Exception") ||
      has_token(handler, "BaseException")) {
    return true;
  }
  const bool opens = std::ranges::any_of(
      tried, [](const PythonStatement& one) { return has_any_word(one.tokens, k_openers); });
  const bool imports = has_statement(tried, "import") || has_statement(tried, "from");
  return (has_token(handler, "ImportError") && !opens) ||
         ((catches_opening(handler) || has_token(handler, "RuntimeError")) && (opens || !imports));
}

bool always_stops(Statements block) {
  return std::ranges::any_of(clauses_of(block), [](const Clause& one) {
    return one.is("raise") || (one.body.empty() && has_token(one.head, "exit"));
  });
}

/// Whether it names a relative or private module, on which its `else` then depends.
bool tries_own_module(Statements tried) {
  return std::ranges::any_of(tried, [](const PythonStatement& one) {
    return (one.tokens.size() > 1 && one.tokens[0].is("from") && one.tokens[1].is(".")) ||
           std::ranges::any_of(one.tokens,
                               [](const auto& token) { return token.text.starts_with('_'); });
  });
}

/// Calling one runs none of it.
bool is_generator(Statements body) {
  return std::ranges::any_of(clauses_of(body), [](const Clause& one) {
    return !one.is("def") && (has_token(one.head, "yield") || has_statement(one.body, "yield"));
  });
}

/// How surely a call gets past the decorators so far, to what is defined next.
Reach cap_behind(const Clause& clause, Reach so_far) {
  const auto is_plain = [](const PythonToken& token) {
    return contains(token.text, "cache") || token.is("staticmethod") || token.is("classmethod");
  };
  if (!clause.is("@")) {
    return Reach::surely;
  }
  return std::ranges::any_of(clause.head, is_plain) ? so_far : Reach::perhaps;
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

struct ListedName {
  std::string name;
  std::string alias;
};

/// `a.b` as `c`, and `d`, for `(a.b as c, d)`.
std::vector<ListedName> listed_names(PythonTokens tokens) {
  std::vector<ListedName> names;
  while (!tokens.empty()) {
    const bool is_alias = tokens[0].is("as");
    tokens = tokens.subspan(1);
    if (auto name = take_name(tokens); !name.empty() && !is_alias) {
      names.push_back({std::move(name)});
    } else if (is_alias && !names.empty()) {
      names.back().alias = std::move(name);
    }
  }
  return names;
}

/// Those of the standard library's ways to a DLL that are not Python's usual search.
DllFolders dll_folders_in(Statements all) {
  const auto has_any = [&](const std::vector<std::string_view>& words) {
    return std::ranges::any_of(
        all, [&](const PythonStatement& one) { return has_any_word(one.tokens, words); });
  };
  const bool adds = has_any({"add_dll_directory", "AddDllDirectory", "SetDllDirectoryW"});
  if (has_any({"find_library", "winmode"}) || (adds && has_any({"environ", "getenv", "which"}))) {
    return DllFolders::from_variables;
  }
  return adds ? DllFolders::own : DllFolders::none;
}

class SourceWalker {
 public:
  SourceWalker(const LibraryNames& libraries, System system, bool skims = false)
      : m_libraries(libraries), m_system(system), m_skims(skims) {}

  SourceFile run(Statements all, const SourceFile::Calls& called) && {
    walk(all, Reach::surely, 0);
    for (const auto& [name, call] : called) {
      m_opened = Reach::unseen;
      follow_call(name, {}, call.reach, 0);
      for (const auto& [stem, reach] : m_opened == Reach::unseen ? Reaches() : call.libraries) {
        raise_reach(m_file.libraries, stem, std::min(reach, m_opened));
      }
    }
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
  void note_import(Reaches& kind, std::string_view name, Reach reach) {
    raise_reach(kind, name, reach);
    raise_reach(m_file.openings, name, std::min(reach, m_past_opening));
  }

  void read_import(PythonTokens tokens, Reach reach) {
    if (tokens[0].is("import")) {
      for (const auto& [name, alias] : listed_names(tokens)) {
        note_import(m_file.modules, name, reach);
        const auto whole = alias.empty() ? std::string(cut(name, ".").first) : name;
        m_callables.add_import(alias.empty() ? whole : alias, whole, reach);
      }
      return;
    }
    tokens = tokens.subspan(1);
    const auto module = take_name(tokens);
    note_import(m_file.modules, module, reach);
    if (!tokens.empty() && tokens.back().is("*") && reach > Reach::later) {
      m_callables.add_star_import(module);
    }
    for (const auto& [name, alias] : listed_names(tokens)) {
      const auto whole = module + (module.ends_with('.') ? "" : ".") + name;
      note_import(m_file.members, whole, reach);
      m_callables.add_import(alias.empty() ? name : alias, whole, reach);
    }
  }

  void read_call(std::string_view name, PythonTokens arguments, Reach reach) {
    const auto opening = std::min(reach, m_past_opening);
    if (has(k_openers, name)) {
      m_file.opens = std::max(m_file.opens, opening);
      m_opens = std::max(m_opens, opening);
      m_opened = std::max(m_opened, opening);
    } else if (contains(name, "load") || name == "spec_from_file_location") {
      // Such as a helper from another file.
      m_opens = std::max(m_opens, std::min(opening, Reach::perhaps));
    }
    // A function of that name may be the package's own, and catch what fails.
    if (!m_skims && (name == "import_module" || name == "__import__") && arguments.size() > 1 &&
        arguments[0].kind == PythonToken::Kind::text &&
        (arguments[1].is(")") || arguments[1].is(","))) {
      note_import(m_file.modules, arguments[0].text, reach);
    }
  }

  void note_call_of_import(const std::string& name, PythonTokens arguments, Reach reach) {
    auto& call = m_file.calls[name];
    call.reach = std::max(call.reach, reach);
    if (!arguments.empty() && arguments[0].kind == PythonToken::Kind::text) {
      m_libraries.find_in(arguments[0].text, std::min(reach, Reach::perhaps), call.libraries,
                          call.libraries);
    }
  }

  void walk_call(const Callables::Meaning& callee, Reach reach, int depth) {
    auto& function = *callee.function;
    if (auto& walked = function.walked[callee.self];
        walked < reach && function.walked.size() <= k_most_heirs && ++m_calls < k_most_calls) {
      walked = reach;
      auto* const outer = m_callables.scope;
      const auto opened = std::exchange(m_opened, Reach::unseen);
      m_callables.enter_call(callee);
      walk(function.body, reach, depth + 1);
      m_callables.scope = outer;
      function.opens = std::max(function.opens, std::exchange(m_opened, opened));
    }
    m_opened = std::max(m_opened, std::min(reach, function.opens));
  }

  void follow_call(std::string_view name, PythonTokens arguments, Reach reach, int depth) {
    for (const auto& callee : m_callables.callees(name)) {
      const auto surest = std::min(reach, callee.reach);
      if (!callee.imported.empty()) {
        note_call_of_import(callee.imported, arguments, std::min(surest, m_past_opening));
      } else if (callee.function != nullptr && surest > Reach::later) {
        walk_call(callee, surest, depth);
      }
    }
  }

  /// Notes the names that were last given to the variables in a statement.
  void read_variables(PythonTokens tokens, Reach reach) {
    for (const auto& word : tokens) {
      const auto value = m_variables.find(word.text);
      for (const auto& token : value == m_variables.end() ? PythonTokens() : value->second) {
        if (token.kind == PythonToken::Kind::text) {
          m_libraries.find_in(token.text, reach, m_exact, m_loose);
        }
      }
    }
  }

  void read_expressions(PythonTokens tokens, Reach reach, int depth) {
    if (reach > Reach::later && std::ranges::any_of(tokens.subspan(1), [](const auto& token) {
          return token.is("if") || token.is("and") || token.is("or") || token.is("lambda");
        })) {
      reach = std::min(reach, Reach::perhaps);
    }
    if (m_skims && reach == Reach::surely) {
      note_borrowings(tokens, m_callables, m_file.borrowings);
    }
    // A name that is only put by may never be opened.
    const bool opens = reach > Reach::later && has_any_word(tokens, k_openers);
    const auto naming = std::min({reach, m_past_opening, opens ? Reach::surely : Reach::perhaps});
    if (opens) {
      read_variables(tokens, naming);
    } else if (reach > Reach::later && tokens.size() > 2 && tokens[1].is("=")) {
      // One that is set under a condition may hold any of its values.
      m_variables[tokens[0].text] = reach == Reach::surely ? tokens : PythonTokens();
    }
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at].kind == PythonToken::Kind::text) {
        m_libraries.find_in(tokens[at].text, naming, m_exact, m_loose);
      } else if (at > 0 && tokens[at].is("(")) {
        read_call(tokens[at - 1].text, tokens.subspan(at + 1), reach);
        if (reach > Reach::later && !tokens[0].is("class")) {
          follow_call(name_called_at(tokens, at), tokens.subspan(at + 1), reach, depth);
        }
      }
    }
    if (reach > Reach::later) {
      m_callables.assign(tokens, reach);
    }
  }

  /// How surely a failure in the `try` at the start of `clauses` gets past its handlers.
  Reach past_handlers(std::span<const Clause> clauses,
                      const std::function<bool(PythonTokens handler)>& catches) const {
    const auto may_stop = [&](const PythonStatement& statement) {
      return statement.tokens[0].is("raise") ||
             std::ranges::any_of(
                 m_callables.callees(statement.tokens[0].text), [](const auto& one) {
                   return one.function != nullptr && always_stops(one.function->body);
                 });
    };
    Reach reach = Reach::surely;
    for (size_t at = 1; at < clauses.size() && clauses[at].is("except"); ++at) {
      if (const auto& [head, body] = clauses[at]; !always_stops(body)) {
        const bool carries_on = catches(head) && std::ranges::none_of(body, may_stop);
        reach = std::min(reach, carries_on ? Reach::guarded : Reach::perhaps);
      }
    }
    return reach;
  }

  /// For a branch of an `if`. `rest` is how surely it is tested, and then how surely the next is.
  Reach take_branch(const Clause& clause, Reach& rest) const {
    const auto holds = clause.is("else") ? true : holds_on_import(clause.head.subspan(1), m_system);
    if (!holds) {
      return rest = std::min(rest, Reach::perhaps);
    }
    return *holds ? std::exchange(rest, Reach::unseen) : Reach::unseen;
  }

  /// `rest` is for the `elif`, `else` or `except` that may follow.
  Reach reach_of_body(std::span<const Clause> clauses, Reach reach, Reach& rest) const {
    const auto& clause = clauses[0];
    if (clause.is("if")) {
      rest = reach;
    }
    if (clause.is("if") || clause.is("elif") || clause.is("else")) {
      return take_branch(clause, rest);
    }
    if (clause.is("try") && reach > Reach::later) {
      const auto tried = past_handlers(
          clauses, [&](PythonTokens handler) { return catches_failure(handler, clause.body); });
      rest =
          std::min(reach, tries_own_module(clause.body) ? tried : std::max(tried, Reach::perhaps));
      return std::min(reach, tried);
    }
    if (clause.is("except") || (clause.is("with") && has_token(clause.head, "suppress"))) {
      return std::min(reach, Reach::guarded);
    }
    // A package's own context manager may be there to swallow a failed import.
    const bool may_swallow = m_skims && !has_token(clause.head, "catch_warnings");
    if (clause.is("class") || (clause.is("with") && !may_swallow) || clause.is("finally")) {
      return reach;
    }
    return rest = std::min(reach, Reach::perhaps);
  }

  void define(const Clause& function, Reach reach, Reach cap, int depth) {
    const auto& [head, body] = function;
    if (head.size() < 4) {
      return;
    }
    if (reach > Reach::later && function.is("def")) {
      // Under a decorator, a generator is most likely a context manager.
      const bool waits = cap == Reach::surely && is_generator(body);
      m_callables.add_function(head, body, reach, waits ? Reach::later : cap);
    }
    if (m_skims && reach == Reach::surely) {
      note_borrowings(head, m_callables, m_file.borrowings);
    } else if (!m_skims && m_defined.insert(head.data()).second) {
      walk(body, Reach::later, depth + 1);
    }
  }

  void walk_body(std::span<const Clause> clauses, Reach reach, Reach cap, int depth) {
    const auto before = std::pair(m_past_opening, m_callables.scope);
    if (clauses[0].is("try")) {
      m_past_opening = std::min(m_past_opening, past_handlers(clauses, catches_opening));
    } else if (clauses[0].is("class") && clauses[0].head.size() > 1 && reach > Reach::later) {
      m_callables.enter_class(clauses[0].head, reach, cap);
    }
    walk(clauses[0].body, reach, depth + 1);
    std::tie(m_past_opening, m_callables.scope) = before;
  }

  void walk(Statements block, Reach reach, int depth) {
    if (reach == Reach::unseen || depth > k_most_nesting) {
      return;
    }
    const auto clauses = clauses_of(block);
    Reach rest = reach;
    Reach decorated = Reach::surely;
    for (size_t at = 0; at < clauses.size(); ++at) {
      const auto& clause = clauses[at];
      const auto cap = std::exchange(decorated, cap_behind(clause, decorated));
      if (clause.is("import") || clause.is("from")) {
        read_import(clause.head, reach);
      } else if (clause.is("def") || clause.is("async")) {
        define(clause, reach, cap, depth);
      } else {
        read_expressions(clause.head, reach, depth);
        const auto inner = clause.body.empty()
                               ? Reach::unseen
                               : reach_of_body(std::span(clauses).subspan(at), reach, rest);
        walk_body(std::span(clauses).subspan(at), inner, cap, depth);
        if (inner != Reach::unseen && !clause.is("class") && has_statement(clause.body, "return")) {
          reach = std::min(reach, Reach::perhaps);
        }
      }
    }
  }

  const LibraryNames& m_libraries;
  System m_system;
  bool m_skims;
  SourceFile m_file;
  Reaches m_exact;
  Reaches m_loose;
  Reach m_opens = Reach::unseen;
  Reach m_past_opening = Reach::surely;  ///< Of the `try` statements around the present one.
  Callables m_callables;
  Reach m_opened = Reach::unseen;  ///< In the call that is being followed.
  size_t m_calls = 0;
  std::map<std::string_view, PythonTokens> m_variables;
  std::set<const PythonToken*> m_defined;
};

}  // namespace

SourceFile read_source_file(std::string_view source, const LibraryNames& libraries, System system,
                            const SourceFile::Calls& called) {
  const auto statements = python_statements(source);
  auto file = SourceWalker(libraries, system).run(statements, called);
  file.patches = patches_in(statements);
  file.dll_folders = system == System::windows ? dll_folders_in(statements) : DllFolders::none;
  return file;
}

SourceFile skim_source_file(std::string_view source, System system) {
  return SourceWalker({}, system, true).run(python_statements(source), {});
}

}  // namespace whlfit
