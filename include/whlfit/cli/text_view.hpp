// The pieces of reports that several commands show.

#pragma once

#include "whlfit/cli/options.hpp"
#include "whlfit/cli/terminal.hpp"
#include "whlfit/model/report.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// The verdict, then what it is about.
void show_verdict(Terminal& terminal, Verdict verdict, std::string_view subject);
/// Under --quiet, notes are left out, except the one about a third party.
void show_findings(Terminal& terminal, const Findings& findings, const Options& options,
                   size_t indent = 2);
void show_fix(Terminal& terminal, const Fix& fix, size_t indent, bool alternative = false);

/// A label and its value, in two columns.
void show_fact(Terminal& terminal, std::string_view label, std::string_view value,
               size_t indent = 0);
/// The target's facts, grouped by where they came from.
void show_target(Terminal& terminal, const Environment& target, const Strings& not_checked = {});

void show_wheel(Terminal& terminal, const WheelResult& wheel, std::string_view subject,
                const Options& options);
void show_devices(Terminal& terminal, const ProbeReport& report);
/// What was chosen and why, or why nothing was.
void show_resolutions(Terminal& terminal, const ResolveReport& report, const Options& options);

std::string describe(const Driver& driver);
/// "2 x NVIDIA H100 (sm_90)"
std::string describe(const std::vector<Gpu>& gpus);

}  // namespace whlfit
