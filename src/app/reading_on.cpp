#include "whlfit/app/reading_on.hpp"

#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/io/url_secrets.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/overlay.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// Those with native code, since only they can fail to load.
std::vector<WheelFacts> installed_users_of(const WheelFacts& wheel, const Environment& target,
                                           const Knowledge& rules) {
  const auto name = wheel.name();
  const auto numpy = name == k_numpy ? wheel.version() : target.version_of(k_numpy);
  std::vector<WheelFacts> users;
  for (const auto& package : target.packages) {
    // The judge looks at torch whatever the wheels are.
    if (package.name == name || package.name == k_torch || package.site.empty() ||
        package.is_being_replaced || target.requirements_on(name, package.requires_dist).empty()) {
      continue;
    }
    try {
      if (auto facts = read_installed(package, numpy, target, rules);
          !facts.binary_list().empty()) {
        users.push_back(std::move(facts));
      }
    } catch (const Error&) {
      continue;  // It is broken already.
    }
  }
  return users;
}

/// Notes what installing the wheel would take out of the environment, and who would notice.
void note_replaced(WheelFacts& facts, const Environment& target, const Knowledge& rules) {
  const auto* installed = target.package(facts.name());
  if (!facts.binaries) {
    return;
  }
  if (installed == nullptr && facts.name() == k_numpy) {
    facts.dependents = installed_users_of(facts, target, rules);
  }
  if (installed == nullptr || installed->site.empty()) {
    return;
  }
  // Installers leave alone what a virtual environment only borrows from a lower layer.
  const auto files_that_go = [&](const Distribution& package) {
    const bool stays = target.python && target.python->is_virtual() &&
                       !is_under(package.site, target.python->prefix);
    return stays ? Strings() : native_files(package);
  };
  facts.replaces = files_that_go(*installed);
  facts.upgrades.clear();
  if (facts.name() == k_torch) {
    for (const auto& pin : applicable(facts.requires_dist(), target.markers())) {
      const auto have = target.version_of(pin.name);
      if (rules.cuda.is_package(pin.name) && have && !pin.specifier.allows(*have)) {
        facts.upgrades.push_back(pin.name);
        append(facts.replaces, files_that_go(*target.package(pin.name)));
      }
    }
  }
  if (!facts.replaces.empty() || !native_files(*installed).empty() || facts.name() == k_numpy) {
    facts.dependents = installed_users_of(facts, target, rules);
  }
}

bool read_code_of_dependents(WheelFacts& facts, const ReadRequest& request, const Judge& judge) {
  for (auto& dependent : facts.dependents) {
    if (request.code_of_dependents.contains(dependent.name())) {
      read_more_installed(*judge.target().package(dependent.name()), dependent,
                          {.python_code = true}, judge.rules());
    }
  }
  return !request.code_of_dependents.empty();
}

}  // namespace

Readable readable(WheelReader& reader, const Judge& judge) {
  note_replaced(reader.facts, judge.target(), judge.rules());
  return {&reader.facts, [&](const ReadRequest& request) {
            return read_code_of_dependents(reader.facts, request, judge) ||
                   reader.read_more(request);
          }};
}

Readable readable(WheelFacts& facts, const Distribution& package, const Judge& judge) {
  if (!facts.is_installed()) {
    note_replaced(facts, judge.target(), judge.rules());
  }
  return {&facts, [&](const ReadRequest& request) {
            return read_code_of_dependents(facts, request, judge) ||
                   read_more_installed(package, facts, request, judge.rules());
          }};
}

Readable without_reading_on(const WheelFacts* facts) {
  return {facts, [](const ReadRequest& /*request*/) { return false; }};
}

Assessment assess_reading_on(const std::vector<Readable>& wheels, const Judge& judge) {
  std::map<size_t, Problem> damaged;
  while (true) {
    Wheels sound;
    for (size_t index = 0; index < wheels.size(); ++index) {
      if (!damaged.contains(index)) {
        sound.push_back(wheels[index].facts);
      }
    }
    auto assessment = judge.assess(sound);
    for (const auto& [index, problem] : damaged) {
      assessment.wheels.insert(assessment.wheels.begin() + static_cast<long>(index), {{problem}});
    }

    bool changed = false;
    for (size_t index = 0; index < wheels.size(); ++index) {
      try {
        const auto& wanted = assessment.wheels[index].wanted;
        changed = (!wanted.empty() && wheels[index].read_more(wanted)) || changed;
      } catch (const Error& error) {
        damaged.emplace(index, problem_for(error));
        changed = true;
      }
    }
    if (!changed) {
      return assessment;
    }
  }
}

ListedFile named_wheel(const std::string& location, Network& network) {
  note_secrets_in(location);
  ListedFile listed{network.http.keep_credentials(location)};
  // A # can be part of a file's name.
  if (contains(location, "://") || (contains(location, "#sha256=") && !is_file(location))) {
    const auto given = lower(cut(cut(location, "#sha256=").second, "&").first);
    listed.sha256 = take_sha256(listed.url);
    // Installers refuse a hash that is cut short, and so does the reader.
    if (listed.sha256.empty()) {
      listed.sha256 = given;
    }
  }
  return listed;
}

WheelReader::Depth first_depth(const WheelReader& reader, const Settings& settings) {
  return settings.full || (settings.strict && !reader.is_remote()) ? WheelReader::Depth::full
                                                                   : WheelReader::Depth::ends;
}

}  // namespace whlfit
