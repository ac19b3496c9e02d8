// What a call in one Python file leads to: a function or method of that file, or a name that it
// imported. Names are looked up through their scopes, as Python does.

#pragma once

#include "whlfit/gather/python/statements.hpp"
#include "whlfit/model/python_code.hpp"

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// `a.b` for the bracket at `bracket` in `a.b(` or `a().b(`. Empty where no name leads up to it.
std::string name_called_at(PythonTokens tokens, size_t bracket);

class Callables {
 public:
  struct Scope;

  struct Function {
    PythonTokens head;
    std::span<const PythonStatement> body;
    Scope* home = nullptr;
    std::map<const Scope*, Reach> walked;  ///< By the class of `self`.
    Reach opens = Reach::unseen;           ///< As far as it was walked.
  };

  /// One thing that a name may stand for: a function, a class or an object of one, or an import.
  struct Meaning {
    Function* function = nullptr;
    Scope* type = nullptr;  ///< Where members are looked up.
    Scope* self = nullptr;
    bool is_super = false;
    std::string imported;
    Reach reach = Reach::surely;  ///< Less where the name may stand for something else.
  };
  using Meanings = std::vector<Meaning>;

  struct Scope {
    Scope* outer = nullptr;
    bool is_class = false;
    std::map<std::string, Meanings, std::less<>> names;
    Meanings bases;
    std::vector<std::string_view> globals;
  };

  /// The one that names are now bound in. The caller puts it back after a body.
  Scope* scope = &m_module;

  // `reach` is that of the statement. One that is not sure adds to what the name may mean.
  void add_import(std::string_view local, std::string whole, Reach reach);
  void add_star_import(std::string module);
  /// `cap` is for a decorator, which may do anything.
  void add_function(PythonTokens head, std::span<const PythonStatement> body, Reach reach,
                    Reach cap);
  /// Makes the class the present scope.
  void enter_class(PythonTokens head, Reach reach, Reach cap);
  void enter_call(const Meaning& callee);
  /// For any statement. One like `name = Class(...)` makes an object.
  void assign(PythonTokens statement, Reach reach);

  /// The functions and imports that a call of the dotted name may run.
  Meanings callees(std::string_view name) const;
  /// "numpy.int" for `np.int`. Empty unless the name surely stands for an import.
  std::string imported_as(std::string_view name) const;

 private:
  void bind(std::string_view name, const Meanings& meanings, Reach reach);
  Meanings meanings_of(std::string_view name) const;

  Scope m_module;
  std::deque<Scope> m_scopes;
  std::deque<Function> m_functions;
  std::vector<std::string> m_stars;  ///< The modules of which it imports everything.
};

}  // namespace whlfit
