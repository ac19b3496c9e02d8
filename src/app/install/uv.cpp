// `uv pip install` has no report for programs. So the stage gets a stand-in for each installed
// package, and uv really installs into it: what it leaves there is the plan. That also fills uv's
// cache, from which the second install only links.

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/holds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// The options turn off those of the user's settings that would change more than is needed.
/// uv would compile every package in the environment, and the journal does not reach so far.
Strings uv_install(const Python& python) {
  auto command =
      words("uv pip install --no-upgrade --no-reinstall --inexact --no-compile-bytecode");
  append(command, {"--python", python.command()});
  if (python.externally_managed) {
    command.emplace_back("--break-system-packages");
  }
  return command;
}

std::string place_of(const std::string& url) {
  const auto plain = without_login(std::string(cut(url, "#").first));
  return is_http(plain) ? percent_decode(plain) : local_path(plain);
}

class UvDriver : public InstallerDriver {
 public:
  using InstallerDriver::InstallerDriver;

  void ask() override {
    m_stand_ins = question().has_dependencies ? write_stand_ins() : Strings();
    auto command = base_command();
    append(command, {"--prefix", stage().prefix(), "-r",
                     write_input("requirements.txt", requirements_text(question()))});
    command.emplace_back(question().has_dependencies ? "--deps" : "--no-deps");
    if (question().allows_prereleases) {
      command.emplace_back("--prerelease=allow");
    }
    start_installer(command, settings());
  }

  Answer read_answer() override {
    if (auto outcome = wait_for_installer(); !outcome.ok()) {
      return failed(std::move(outcome));
    }
    for (const auto& folder : m_stand_ins) {
      if (!is_file(folder + "/WHEEL")) {
        remove_tree(folder);
      }
    }
    remove_tree(stage().prefix() + "/.lock");

    Answer answer;
    m_lines.clear();
    for (const auto& package : find_distributions({stage().site()})) {
      answer.versions[package.name] = package.version;
      const auto line = line_for(package);
      m_lines += line + "\n";
      if (const auto url = cut(line, " @ ").second; !url.empty()) {
        answer.urls[package.name] = url;
      }
    }
    return answer;
  }

  void fill_stage() override {}

  Outcome install(const std::function<void()>& on_tick) override {
    auto command = base_command();
    append(command,
           {"--no-deps", "-r", write_input("install.txt", question().indexes.lines() + m_lines)});
    for (const auto* wheel : question().wheels) {
      command.push_back("--reinstall-package=" + wheel->candidate.file().name);
    }
    // Offline, it can only take the very files that were staged. But an index may forbid caching.
    auto variables = settings();
    variables["UV_OFFLINE"] = "1";
    const auto outcome = run_installer(command, variables, on_tick);
    const bool lacks_cache =
        !outcome.ok() && contains(outcome.err, "cache") && !question().indexes.offline;
    return lacks_cache ? run_installer(command, settings(), on_tick) : outcome;
  }

 private:
  Strings write_stand_ins() const {
    const auto unmet = unmet_needs_of_torch(target());
    Strings folders;
    for (const auto& package : target().packages) {
      folders.push_back(write_stand_in(as_installer_sees(package, unmet), stage().site()));
    }
    return folders;
  }

  /// The requirement by which uv finds a staged package again.
  std::string line_for(const Distribution& package) const {
    for (const auto* wheel : question().wheels) {
      if (wheel->candidate.file().name == package.name) {
        return requirement_line(*wheel, question().has_hashes);
      }
    }
    const auto text = try_read_file(package.info_folder + "/direct_url.json");
    return text ? package.name + " @ " + url_of_origin(JsonView::parse(*text, "direct_url.json"))
                : package.name + "===" + package.version;
  }

  /// An override would replace a chosen file by the index's, unless another one names that file.
  Strings override_options() const {
    std::vector<Requirement> overrides;
    for (const auto& text : read_installer_settings(target(), Installer::uv).overrides) {
      overrides.push_back(Requirement::parse(text));
    }
    std::string lines;
    for (const auto* wheel : question().wheels) {
      const auto& name = wheel->candidate.file().name;
      // uv refuses two URLs for one package, even of the same file.
      const auto names_it = [&](const Requirement& one) {
        return one.name == name && one.applies(target().markers()) &&
               place_of(one.url) == place_of(wheel->candidate.listed.url);
      };
      if (std::ranges::find(overrides, name, &Requirement::name) != overrides.end() &&
          std::ranges::none_of(overrides, names_it)) {
        lines += requirement_line(*wheel, question().has_hashes) + "\n";
      }
    }
    if (lines.empty()) {
      return {};
    }
    Strings options{"--overrides=" + write_input("overrides.txt", lines)};
    for (const auto& file : words(read_variable("UV_OVERRIDE"))) {
      options.push_back("--overrides=" + file);
    }
    return options;
  }

  Strings base_command() const {
    auto command = uv_install(*target().python);
    if (question().has_dependencies) {
      append(command, {"-c", write_input("constraints.txt", join(question().constraints, "\n"))});
      // An option takes the place of its variable.
      for (const auto& file : words(read_variable("UV_CONSTRAINT"))) {
        command.push_back("--constraints=" + file);
      }
    }
    append(command, question().build_options());
    append(command, override_options());
    for (const auto& host : question().indexes.trusted_hosts) {
      command.push_back("--allow-insecure-host=" + host);
    }
    return command;
  }

  Variables settings() const {
    Variables variables{{"UV_NO_WRAP", "1"}, {"UV_COMPILE_BYTECODE", std::nullopt}};
    // uv's variables come before a requirements file.
    if (!question().indexes.index.empty()) {
      variables["UV_DEFAULT_INDEX"] = question().indexes.index;
      variables["UV_INDEX_URL"] = std::nullopt;
    }
    if (question().indexes.offline) {
      variables["UV_OFFLINE"] = "1";
    }
    // Or everything would be fetched twice.
    if (is_on(read_variable("UV_NO_CACHE"))) {
      variables["UV_NO_CACHE"] = std::nullopt;
      variables["UV_CACHE_DIR"] = stage().folder("cache");
      variables["UV_LINK_MODE"] = "hardlink";  // A symbolic link would not outlast the stage.
    }
    return variables;
  }

  Strings m_stand_ins;
  std::string m_lines;  ///< A requirement for each staged package.
};

}  // namespace

UvSettingsCheck::UvSettingsCheck(const Environment& target, const Destination& destination) {
  if (installer_at_hand(target, destination) == Installer::uv) {
    auto command = uv_install(*target.python);
    append(command, {"--color=never", "--show-settings", "nothing"});
    m_child.emplace(command, Variables{{"UV_COMPILE_BYTECODE", std::nullopt}});
  }
}

void UvSettingsCheck::require_no_other_target() {
  if (m_child) {
    m_outcome = m_child->wait(time_limit(60));
    m_child.reset();
  }
  if (m_outcome.timed_out) {
    throw InstallStopped({InstallerFailed{Installer::uv, m_outcome.ending()}, Certainty::observed});
  }
  for (const std::string setting : {"target", "prefix"}) {
    if (contains(m_outcome.out, " " + setting + ": Some(")) {
      fail_usage(
          fmt::format("uv's setting `{}` would put the packages outside this environment", setting),
          "Take it out of uv.toml or pyproject.toml, or set UV_NO_CONFIG=1.");
    }
  }
}

std::unique_ptr<InstallerDriver> drive_uv(const Environment& target, const Destination& destination,
                                          Stage& stage, const Watcher& watcher,
                                          const Knowledge& rules) {
  return std::make_unique<UvDriver>(target, destination, stage, watcher, rules);
}

}  // namespace whlfit
