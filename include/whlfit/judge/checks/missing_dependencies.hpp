// What an installed package requires, cannot do without, and does not have.

#pragma once

#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// Whichever package brought it, as tensorflow-cpu does tensorflow.
bool is_on_path(const std::string& module, const Environment& target);

/// As pyqt5-sip is of pyqt5, eccodeslib of eccodes, and libcudf-cu12 of cudf-cu12.
bool is_named_as_part(const std::string& name, const std::string& whole);

/// Sure only for a module that the import needs, and that no import hook could supply.
Problems judge_missing_dependencies(const WheelFacts& facts, const Pins& pins,
                                    const Environment& target, const Knowledge& rules,
                                    std::vector<Unread>& unread);

}  // namespace whlfit
