#pragma once

#include "whlfit/io/process.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// Imports what was just installed, each in a child process, and runs its smoke test where there is
/// a GPU.
Problems prove(const std::vector<const Choice*>& choices, Environment target,
               const Knowledge& rules);

/// With the last lines that the child wrote as evidence.
Problem step_failed(InstallStepFailed::Step step, const Outcome& outcome,
                    const std::string& package = {});

}  // namespace whlfit
