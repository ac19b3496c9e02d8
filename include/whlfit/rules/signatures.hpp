// What rules/signatures.json knows: error messages, and what each one means.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/reported_failure.hpp"

#include <string>

namespace whlfit {

struct Signature {
  std::string id;
  Strings anchors;
  std::string pattern;
  std::string context;  ///< A pattern that must match too, anywhere in the paste.
  ReportedFailure::Kind kind = ReportedFailure::Kind::known;
  KnownError words;  ///< Its texts may hold {group}.
  std::string package;
  bool symptom = false;  ///< Reported only where no cause is found.

  static Signature read(const JsonView& row);
};

}  // namespace whlfit
