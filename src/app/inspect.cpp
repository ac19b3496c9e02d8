#include "whlfit/app/inspect.hpp"

#include "whlfit/app/reading_on.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

bool is_library_file(const std::string& location) {
  if (!is_file(location) || location.ends_with(".whl")) {
    return false;
  }
  FileSource file(location);
  return has_library_name(location) || has_dll_name(location) ||
         (file.size() >= 4 && ElfLayout::is_elf(file.read(0, 4)));
}

WheelFacts read_library(const std::string& path) {
  FileSource file(path);
  try {
    auto binary = read_binary(file, path);
    if (!binary) {
      fail_corrupt("it is an object file or GPU code, not a library");
    }
    if (!binary->damage.empty()) {
      fail_corrupt(binary->damage);
    }
    const bool is_dll = PeLayout::is_pe(file.read(0, 2));
    if (!is_dll && !ElfLayout(file).decodable()) {
      fail_corrupt(fmt::format("it is for {}, and only 64-bit little-endian files are read",
                               binary->library->linkage.machine));
    }
    return {.location = path,
            .binaries = {{std::move(*binary)}, Origin::content},
            .system = is_dll ? System::windows : System::gnu_linux};
  } catch (const Error& error) {
    fail_unreadable(fmt::format("{} cannot be read as a library: {}", path, error.what()));
  }
}

WheelFacts read_wheel(const std::string& location, Services& services) {
  auto& network = services.network({});
  WheelReader reader(network, named_wheel(location, network), services.rules(), System::gnu_linux);
  reader.read(std::max(first_depth(reader, services.settings), WheelReader::Depth::programs));
  return std::move(reader.facts);
}

/// Finds the torch releases that have all that it needs.
void date(InspectedWheel& wheel, const Knowledge& rules) {
  Problems unread;
  std::vector<const Binary*> used;
  for (const auto& step : plan_loading(wheel.facts, {}, {}, rules).steps) {
    if (!step.binary->library) {
      unread.emplace_back(NotRead{NotRead::Part::library, step.binary->path, {Gap::too_large}},
                          Certainty::open);
    } else if (step.role != Role::optional && step.role != Role::program) {
      used.push_back(step.binary);
    }
  }
  const auto needs = torch_needs(used, wheel.facts, rules);
  wheel.findings = weigh_all(unread, Purpose::check);
  wheel.uses_torch = !needs.symbols.empty();
  wheel.stable_abi = needs.stable;
  if (wheel.uses_torch) {
    wheel.torch_releases = releases_with(needs, rules);
  }
}

}  // namespace

InspectReport inspect(const Strings& locations, Services& services) {
  if (locations.empty()) {
    fail_usage("inspect needs a wheel, its URL, or a library");
  }
  InspectReport report;
  for (const auto& location : locations) {
    auto& wheel = report.wheels.emplace_back(WheelFacts{.location = shown_url(location)});
    try {
      wheel.facts =
          is_library_file(location) ? read_library(location) : read_wheel(location, services);
      date(wheel, services.rules());
    } catch (const Error& error) {
      wheel.findings = weigh_all({problem_for_input(error)}, Purpose::check);
    }
  }
  return report;
}

}  // namespace whlfit
