#include "whlfit/app/install/watch.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <ranges>
#include <string_view>
#include <vector>

namespace whlfit {

void stop_if_interrupted() {
  if (DeferredInterrupts::pending()) {
    throw InstallStopped({Interrupted{}, Certainty::observed});
  }
}

Outcome wait_watched(Child& child, std::chrono::seconds limit, const Watcher& watcher) {
  auto outcome = child.wait(limit, [&](const Outcome& so_far) {
    const auto text = trim(so_far.out.empty() ? so_far.err : so_far.out);
    watcher.on_tick(trim(text.substr(text.find_last_of("\r\n") + 1)));
  });
  stop_if_interrupted();
  return outcome;
}

Outcome run_watched(const Strings& command, const Variables& variables, std::chrono::seconds limit,
                    const Watcher& watcher) {
  stop_if_interrupted();
  Child child(command, variables);
  return wait_watched(child, limit, watcher);
}

std::vector<Evidence> last_lines(std::string_view text, size_t most) {
  constexpr size_t k_longest = 600;
  auto lines = split(text, '\n');
  std::erase_if(lines, [](std::string_view line) { return std::ranges::none_of(line, is_alnum); });
  std::vector<Evidence> evidence;
  for (const auto line : lines | std::views::drop(std::max(lines.size(), most) - most)) {
    evidence.emplace_back(
        Named{Named::As::text, without_credentials(trim(line)).substr(0, k_longest)});
  }
  return evidence;
}

}  // namespace whlfit
