// What resolve, download and install print on standard output, for another tool to take.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace whlfit {

enum class AnswerFormat : uint8_t { url, requirement, uv, dockerfile };

/// Every result must have a choice.
Strings answer_lines(const ResolveReport& report, AnswerFormat format, const UvTables& has_already,
                     const Knowledge& rules);

/// The answer of `download`.
Strings downloaded_paths(const ResolveReport& report);

/// The answer of `install`: what it installed, or for a dry run the commands.
Strings installed_or_planned(const InstallReport& report);

/// A heading, and a line for each.
Strings change_lines(const Changes& changes);

std::string_view phase_line(Phase phase);

/// What is put to the user before a third party's wheel is installed.
std::string consent_question(const Candidate& candidate);

}  // namespace whlfit
