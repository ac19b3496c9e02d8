// What rules/signatures/ knows: error messages, and what each one means. docs/rules.md describes
// the keys.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/specifier.hpp"

#include <string>
#include <vector>

namespace whlfit {

struct Signature {
  /// A fix, and where it applies.
  struct Fix {
    KnownFix fix;
    std::string when;
    std::string unless;
    std::vector<System> systems;
    Strings packages;
    Strings except;
    Specifier python;
    Specifier torch;
  };

  std::string id;
  Strings anchors;
  std::string pattern;
  std::string context;  ///< A pattern that must match too, anywhere in the paste.
  std::string unless;   ///< And one that must not.
  ReportedFailure::Kind kind = ReportedFailure::Kind::known;
  KnownError words;  ///< Without its fixes. Its texts may hold {group}.
  std::vector<Fix> fixes;
  std::string package;
  bool symptom = false;  ///< Reported only where no cause is found.
  bool alone = false;    ///< Whatever else is found follows from it.
  bool of_known_module = false;
  bool is_users = false;

  /// All of them, to be changed or checked.
  std::vector<std::string*> patterns();

  static Signature read(const JsonView& row);
};

}  // namespace whlfit
