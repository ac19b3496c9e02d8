// How the steps of an install are shown, and how they stop.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

/// Whoever shows the install. Each function must be set.
struct Watcher {
  std::function<void(Phase)> on_phase;
  std::function<void(const Changes&)> on_plan;
  /// Many times a second while a child runs, with the last line that it wrote.
  std::function<void(std::string_view)> on_tick;
};

/// Thrown by a step that ends the install, so that those around it can tidy up or undo.
struct InstallStopped : std::exception {
  explicit InstallStopped(Problem why) : problem(std::move(why)) {}
  Problem problem;
};

void stop_if_interrupted();

/// Both wait under the watcher's eyes, and throw InstallStopped where an interrupt ended the child.
Outcome wait_watched(Child& child, std::chrono::seconds limit, const Watcher& watcher);
Outcome run_watched(const Strings& command, const Variables& variables, std::chrono::seconds limit,
                    const Watcher& watcher);

/// The end of what a child wrote.
std::vector<Evidence> last_lines(std::string_view text, size_t most);

}  // namespace whlfit
