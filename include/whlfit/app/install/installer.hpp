// The environment's own pip or uv. What they would do is never read from their messages: pip writes
// a report, and uv installs into the stage.

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/indexes.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/holds.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// What the installer is to find a complete set for.
struct Question {
  std::vector<const Choice*> wheels;  ///< Downloaded.
  Strings along;                      ///< Further requirements, which count as dependencies.
  Strings constraints;                ///< Lines of a requirements file.
  Strings may_build;                  ///< Packages, or ":all:".
  Indexes indexes;
  bool has_dependencies = true;  ///< False where all that the wheels require is there.
  bool has_hashes = false;
  bool allows_prereleases = false;

  /// Both installers take these options.
  Strings build_options() const;
  /// The same for two questions only where the installer would be told the same.
  std::string text() const;
};

class InstallerDriver {
 public:
  InstallerDriver(const Environment& target, const Destination& destination, Stage& stage,
                  const Watcher& watcher, const Knowledge& rules)
      : m_target(target),
        m_destination(destination),
        m_stage(stage),
        m_watcher(watcher),
        m_rules(rules) {}
  InstallerDriver(const InstallerDriver&) = delete;
  InstallerDriver& operator=(const InstallerDriver&) = delete;
  virtual ~InstallerDriver() = default;

  struct Answer {
    /// Only after `no_solution` may other requirements do.
    enum class Fault : uint8_t { other, outage, damaged_wheel, no_solution };

    std::map<std::string, std::string> versions;  ///< Of all that it would install, by name.
    std::map<std::string, std::string> urls;      ///< Of the dependencies that are required by URL.
    std::optional<Outcome> failure;
    Fault fault = Fault::other;
    std::string needs_build;  ///< A package that it stopped at, since it may not build it.
  };
  /// Clears the stage, and changes nothing in the environment.
  Answer plan(const Question& question);
  /// Sets the installer to work at once. `plan` takes its answer if the question is the same.
  void start_plan(const Question& question);
  /// Stops all work on a plan, and clears the stage.
  void drop_plan();

  /// Fetches what the last plan holds, and leaves it unpacked in the stage.
  virtual void fill_stage() = 0;

  /// Installs just that. It is the one step that changes the environment. `on_tick` is called many
  /// times a second meanwhile.
  virtual Outcome install(const std::function<void()>& on_tick) = 0;

 protected:
  /// The two halves of a plan. The first may start the installer.
  virtual void ask() = 0;
  virtual Answer read_answer() = 0;
  /// Ends what `ask` has started beside the installer.
  virtual void stop_own_work() {}
  const Question& question() const { return m_question; }

  /// Neither tells by its exit code whether the fault is with the requirements or with a server.
  Answer failed(Outcome outcome) const;
  /// Writes a file for the installer to read, and returns its path.
  std::string write_input(const std::string& name, const std::string& text) const;
  /// Its temporary files go to the stage, where even a killed one's are cleared away.
  void start_installer(const Strings& command, Variables variables);
  Outcome wait_for_installer(const std::function<void()>& on_tick = [] {});
  Outcome run_installer(
      const Strings& command, Variables variables, const std::function<void()>& on_tick = [] {});

  const Environment& target() const { return m_target; }
  const Destination& destination() const { return m_destination; }
  Stage& stage() const { return m_stage; }

 private:
  const Environment& m_target;
  const Destination& m_destination;
  Stage& m_stage;
  const Watcher& m_watcher;
  const Knowledge& m_rules;
  Question m_question;
  std::string m_started;  ///< The text of the question whose answer has not been read.
  std::optional<Child> m_child;
};

/// No option turns off uv's settings `target` and `prefix`, and even a plan would be written where
/// they say. This asks uv for them while the caller does other work. With pip it does nothing.
class UvSettingsCheck {
 public:
  UvSettingsCheck(const Environment& target, const Destination& destination);
  /// Call it before any plan. Throws a usage Error.
  void require_no_other_target();

 private:
  std::optional<Child> m_child;
  Outcome m_outcome;
};

std::unique_ptr<InstallerDriver> drive_pip(const Environment& target,
                                           const Destination& destination, Stage& stage,
                                           const Watcher& watcher, const Knowledge& rules);
std::unique_ptr<InstallerDriver> drive_uv(const Environment& target, const Destination& destination,
                                          Stage& stage, const Watcher& watcher,
                                          const Knowledge& rules);
/// Whichever of the two is the environment's.
std::unique_ptr<InstallerDriver> drive_installer(const Environment& target,
                                                 const Destination& destination, Stage& stage,
                                                 const Watcher& watcher, const Knowledge& rules);

/// "name[extras] @ file:///…", for the downloaded file.
std::string requirement_line(const Choice& wheel, bool with_hash = false);

/// The indexes and the wheels, as a requirements file.
std::string requirements_text(const Question& question);

/// The package as the installer is to see it. What torch needs and does not have now is left out,
/// or the installer would change torch's packages to meet it.
Distribution as_installer_sees(const Distribution& package, const UnmetNeeds& unmet);

/// The URL in a direct_url.json, or in pip's report, with its commit or hash as a requirement has
/// them.
std::string url_of_origin(const JsonView& origin);

/// What a failure amounts to that is no fault of the requirements.
Problem installer_breakdown(const InstallerDriver::Answer& answer, const Environment& target,
                            const Destination& destination);

/// What pip or uv said of why there is no set.
std::string_view conflict_in(const Outcome& outcome);

/// How many lines of an installer's message are worth showing.
constexpr size_t k_installer_lines = 8;

}  // namespace whlfit
