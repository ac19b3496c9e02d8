#include "whlfit/cli/options.hpp"

#include "whlfit/cli/completions.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/rules/platform.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// Adds options to one command, and notes them for completion.
class Declarer {
 public:
  Declarer(CLI::App& app, CommandOutline& outline, Options& options)
      : m_app(app), m_outline(outline), m_options(options) {}

  template <typename Value>
  void value(const std::string& names, Value& value, const std::string& placeholder,
             const std::string& help, const Strings& choices = {}) {
    auto* option = m_app.add_option(names, value, help)
                       ->option_text(placeholder)
                       ->group(m_group)
                       ->allow_extra_args(false);
    if (!choices.empty()) {
      option->check(CLI::IsMember(choices));
    }
    if constexpr (std::is_same_v<Value, std::string>) {
      option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    }
    m_outline.options.push_back({names.substr(names.rfind("--") + 2), help, true, choices});
  }

  void flag(const std::string& names, bool& value, const std::string& help) {
    m_app.add_flag(names, value, help)->group(m_group);
    m_outline.options.push_back({names.substr(names.rfind("--") + 2), help});
  }

  void inputs(const std::string& name, const std::string& help) {
    m_app.add_option(name, m_options.inputs, help)->option_text("...");
  }
  void requirement_files() {
    value("-r,--requirement", m_options.requirement_files, "FILE",
          "Also take the lines of a requirements file");
  }

  /// Every command accepts these, so that one set of options serves a whole script, but help shows
  /// only those that matter to it.
  void shared(bool show_target, bool show_sources) {
    auto& target = m_options.target;
    m_group = show_target ? "TARGET" : "";
    value("--python", target.python, "PATH", "The interpreter, or its environment's folder");
    value("--profile", target.profile, "FILE", "A target saved by whlfit env --json");
    value("--python-version", target.python_version, "X.Y", "Such as 3.12 or 3.14t");
    value("--torch", target.torch, "VERSION", "Such as 2.4.0+cu121; with no +, PyPI's build");
    value("--cxx11-abi", target.cxx11_abi, "BOOL", "torch's C++ ABI, true or false");
    value("--glibc", target.glibc, "X.Y", "Such as 2.31");
    value("--arch", target.arch, "NAME", "x86_64 or aarch64");
    value("--gpu", target.gpus, "GPU", "sm_90, 9.0 or H100; repeatable");
    value("--driver", target.driver, "VERSION", "Such as 535.104.05");
    m_group = show_sources ? "SOURCES" : "";
    value("--index", m_options.sources.indexes, "SOURCE", "Look only here; repeatable");
    value("--extra-index", m_options.sources.extra_indexes, "SOURCE", "Look here too; repeatable");
    value("--mirror", m_options.mirrors, "FROM=TO", "Rewrite URLs that start with FROM");
    flag("--official-only", m_options.sources.official_only, "Only wheels from their own projects");
    flag("--offline", m_options.offline, "Open no connection");
    value("--rules", m_options.rules, "FILE", "Add rules of your own");
    value("--cache-dir", m_options.cache_dir, "DIR", "In place of ~/.cache/whlfit");
    m_group = "OUTPUT";
    flag("--json", m_options.json, "Print one JSON object");
    flag("--strict", m_options.strict, "Fail on risky, and read local wheels in full");
    flag("-q,--quiet", m_options.quiet, "Print only answers and problems");
    flag("-v,--verbose", m_options.verbose, "Show each library, rejection and request");
    value("--color", m_options.color, "WHEN", "auto, always or never", {"auto", "always", "never"});
  }

 private:
  CLI::App& m_app;
  CommandOutline& m_outline;
  Options& m_options;
  std::string m_group = "OPTIONS";
};

struct Command {
  const char* name;
  const char* description;
  const char* usage;
  Strings examples;
  void (*declare)(Declarer&, Options&);
  bool uses_target = true;
  bool uses_sources = true;
  Strings actions = {};
};

std::vector<Command> commands() {
  return {
      {"check",
       "Will this wheel import and run here?",
       "WHEEL|URL...",
       {"whlfit check flash_attn-*.whl",
        "whlfit check dist/*.whl --strict --torch 2.8.0 --gpu H100",
        "whlfit check -r requirements.txt"},
       [](Declarer& add, Options& options) {
         add.inputs("wheels", "Paths or URLs, judged as installed together");
         add.requirement_files();
         add.flag("--full", options.full, "Read every byte, and check every CRC");
         add.flag("--probe", options.probe, "Have the real driver load its GPU code");
       }},
      {"resolve",
       "Which prebuilt wheel do I need?",
       "REQUIREMENT...",
       {"url=$(whlfit resolve flash-attn) && pip install \"$url\"",
        "whlfit resolve xformers --python-version 3.12 --torch 2.8.0 --gpu A100",
        "whlfit resolve flash-attn mamba-ssm --format dockerfile"},
       [](Declarer& add, Options& options) {
         add.inputs("requirements", "Such as flash-attn or 'flash-attn>=2.7'");
         add.requirement_files();
         add.flag("--full", options.full, "Download the wheel to verify all of it");
         add.value("--format", options.format, "FORM", "url, requirement, uv or dockerfile",
                   {"url", "requirement", "uv", "dockerfile"});
       }},
      {"download",
       "Resolve, fetch and verify a wheel",
       "REQUIREMENT...",
       {"whlfit download flash-attn -d wheels",
        "whlfit download -r requirements.txt --profile node.json"},
       [](Declarer& add, Options& options) {
         add.inputs("requirements", "Such as flash-attn or 'flash-attn>=2.7'");
         add.requirement_files();
         add.value("-d,--dest", options.folder, "DIR", "In place of the current folder");
       }},
      {"install",
       "Install a wheel and prove it, leaving torch alone",
       "REQUIREMENT|WHEEL|URL...",
       {"whlfit install flash-attn",
        "whlfit install flash-attn --allow-publisher mjun0812 --dry-run"},
       [](Declarer& add, Options& options) {
         add.inputs("requirements", "Requirements, paths or URLs");
         add.requirement_files();
         add.flag("--dry-run", options.dry_run, "Print the plan and change nothing");
         add.value("--allow-publisher", options.allowed_publishers, "NAME",
                   "Trust this third party; repeatable");
         add.flag("--break-system-packages", options.break_system_packages,
                  "Install into an externally managed Python");
       }},
      {"doctor",
       "What is broken here, and how do I mend it?",
       "[PACKAGE...]",
       {"whlfit doctor", "whlfit doctor flash-attn --probe"},
       [](Declarer& add, Options& options) {
         add.inputs("packages", "In place of all that have native code");
         add.flag("--probe", options.probe, "Also run kernels and attention on the GPU");
       }},
      {"explain",
       "What does this pasted error mean?",
       "[FILE|-]",
       {"python train.py 2>&1 | whlfit explain", "whlfit explain report.txt --torch 2.4.0+cu121"},
       [](Declarer& add, Options& /*options*/) {
         add.inputs("file", "In place of standard input");
       }},
      {"probe",
       "Do the driver, the GPU and attention really work?",
       "",
       {"whlfit probe", "whlfit probe --device 1 --no-python"},
       [](Declarer& add, Options& options) {
         add.value("--device", options.device, "N", "Only this one of the visible GPUs");
         add.flag("--no-python", options.no_python, "Skip the tests that need torch");
       },
       true,
       false},
      {"inspect",
       "What does this binary need, wherever it runs?",
       "WHEEL|URL|LIBRARY...",
       {"whlfit inspect xformers-*.whl", "whlfit inspect _C.so --verbose"},
       [](Declarer& add, Options& options) {
         add.inputs("files", "Wheels, their URLs, or shared libraries");
         add.flag("--full", options.full, "Read every byte, for all of the GPU code");
       },
       false,
       false},
      {"env",
       "What is this machine?",
       "",
       {"whlfit env", "whlfit env --json > node.json"},
       [](Declarer& /*add*/, Options& /*options*/) {},
       true,
       false},
      {"index",
       "Which wheels exist?",
       "list|matrix|update|export [REQUIREMENT...]",
       {"whlfit index list flash-attn==2.8.3", "whlfit index matrix flash-attn --missing --json",
        "whlfit index export flash-attn -o wheels.json"},
       [](Declarer& add, Options& options) {
         add.inputs("action", "The action, then the packages");
         add.flag("--missing", options.missing, "matrix: list the cells with no wheel");
         add.value("-o,--output", options.output, "FILE", "export: in place of standard output");
       },
       true,
       true,
       {"list", "matrix", "update", "export"}},
      {"completions",
       "Print a completion script",
       "bash|zsh|fish",
       {"source <(whlfit completions bash)", "whlfit completions fish | source"},
       [](Declarer& add, Options& /*options*/) { add.inputs("shell", "bash, zsh or fish"); },
       false,
       false,
       {"bash", "zsh", "fish"}},
  };
}

void read_variables(Options& options) {
  auto& target = options.target;
  const std::map<std::string, std::string*> values{{"PYTHON", &target.python},
                                                   {"PROFILE", &target.profile},
                                                   {"PYTHON_VERSION", &target.python_version},
                                                   {"TORCH", &target.torch},
                                                   {"CXX11_ABI", &target.cxx11_abi},
                                                   {"GLIBC", &target.glibc},
                                                   {"ARCH", &target.arch},
                                                   {"DRIVER", &target.driver},
                                                   {"CACHE_DIR", &options.cache_dir}};
  for (const auto& [name, value] : values) {
    *value = read_variable("WHLFIT_" + name);
  }
  const std::map<std::string, Strings*> lists{{"GPU", &target.gpus},
                                              {"INDEX", &options.sources.indexes},
                                              {"EXTRA_INDEX", &options.sources.extra_indexes},
                                              {"MIRROR", &options.mirrors},
                                              {"RULES", &options.rules}};
  for (const auto& [name, list] : lists) {
    *list = words(replace_all(read_variable("WHLFIT_" + name), ",", " "));
  }
  const auto is_on = [](const std::string& name) {
    return has(Strings{"1", "true", "yes", "on"}, lower(read_variable(name)));
  };
  options.offline = is_on("WHLFIT_OFFLINE");
  options.sources.official_only = is_on("WHLFIT_OFFICIAL_ONLY");
}

[[noreturn]] void fail_unknown(const std::string& kind, const std::string& given,
                               const Strings& known, const std::string& otherwise) {
  const auto distance = [&](const std::string& name) {
    return given.size() > 2 && name.starts_with(given) ? 1
                                                       : edit_distance(given.substr(0, 100), name);
  };
  const auto nearest = std::ranges::min(known, {}, distance);
  fail_usage(fmt::format("there is no {} '{}'", kind, given),
             distance(nearest) <= 2 ? fmt::format("Did you mean `{}`?", nearest) : otherwise);
}

void reject_leftovers(const Strings& leftovers, const CommandOutline& outline,
                      const std::vector<CommandOutline>& all) {
  if (leftovers.empty()) {
    return;
  }
  const auto help =
      fmt::format("See `whlfit {}{}--help`.", outline.name, outline.name.empty() ? "" : " ");
  Strings known;
  if (leftovers[0].starts_with('-')) {
    for (const auto& option : outline.options) {
      known.push_back("--" + option.name);
    }
    fail_unknown("option", std::string(cut(leftovers[0], "=").first), known, help);
  }
  if (!outline.name.empty()) {
    fail_usage(fmt::format("{} takes no argument '{}'", outline.name, leftovers[0]), help);
  }
  for (const auto& command : all) {
    known.push_back(command.name);
  }
  fail_unknown(
      "command", leftovers[0], known,
      leftovers[0].ends_with(".whl") ? "To check a wheel, use `whlfit check WHEEL`." : help);
}

void take_action(const Command& command, Options& options) {
  if (command.actions.empty()) {
    return;
  }
  if (options.inputs.empty()) {
    fail_usage(fmt::format("{} needs one of {}", command.name, listed(command.actions, "or")));
  }
  options.action = options.inputs.front();
  options.inputs.erase(options.inputs.begin());
  if (!has(command.actions, options.action)) {
    fail_unknown(command.name + std::string(" for"), options.action, command.actions,
                 "Use " + listed(command.actions, "or") + ".");
  }
}

std::string help_text(const CLI::App& app, const Strings& examples) {
  auto text = replace_all(app.help(), "\n\n\n", "\n\n");
  text.erase(text.find_last_not_of('\n') + 1);
  return fmt::format("{}\n\nExamples:\n  {}\n", text, join(examples, "\n  "));
}

}  // namespace

std::optional<std::string> parse_command_line(const Strings& arguments, Options& options) {
  const auto all = commands();
  read_variables(options);
  options.json = has(arguments, "--json");
  const auto named = std::ranges::find_first_of(
      arguments, all, {}, {}, [](const Command& command) { return std::string(command.name); });
  if (named != arguments.end()) {
    options.command = *named;
  }

  CLI::App app(
      "Tells whether a prebuilt wheel will load and run here, and finds the one that\nwill. With "
      "no command, it runs doctor.",
      "whlfit");
  app.get_formatter()->column_width(31);
  app.get_formatter()->right_column_width(49);
  app.usage("Usage: whlfit [COMMAND] [OPTIONS]")->require_subcommand(0, 1)->allow_extras();
  app.set_version_flag(
      "-V,--version",
      [] { return fmt::format("whlfit {} (rules of {})\n", WHLFIT_VERSION, torch_rules().date); },
      "Print the version, and the date of the rules");
  CommandOutline top;
  Declarer(app, top, options).shared(false, false);
  std::vector<CommandOutline> outlines;
  for (const auto& command : all) {
    auto* sub =
        app.add_subcommand(command.name, command.description)
            ->group("COMMANDS")
            ->usage(fmt::format("Usage: whlfit {} [OPTIONS] {}", command.name, command.usage));
    Declarer declarer(
        *sub, outlines.emplace_back(command.name, command.description, command.actions), options);
    // Declaring an option takes CLI11 tens of microseconds, so commands that are not named go
    // without.
    if (!has(arguments, command.name) && !has(arguments, "completions")) {
      continue;
    }
    command.declare(declarer, options);
    declarer.shared(command.uses_target, command.uses_sources);
  }

  const auto chosen = [&] {
    return static_cast<size_t>(
        std::ranges::find_if(
            all, [&](const Command& command) { return app.got_subcommand(command.name); }) -
        all.begin());
  };
  try {
    Strings reversed(arguments.rbegin(), arguments.rend());
    if (!arguments.empty() && arguments[0] == "help") {
      reversed.pop_back();
      reversed.insert(reversed.begin(), "--help");
    }
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    return help_text(app, chosen() < all.size() ? all[chosen()].examples
                                                : Strings{"python train.py 2>&1 | whlfit explain",
                                                          "whlfit install flash-attn",
                                                          "whlfit check flash_attn-*.whl"});
  } catch (const CLI::CallForVersion& version) {
    return version.what();
  } catch (const CLI::ParseError& error) {
    fail_usage(error.what(), fmt::format("See `whlfit {} --help`.", options.command));
  }
  reject_leftovers(app.remaining(), top, outlines);
  options.command = chosen() < all.size() ? all[chosen()].name : "doctor";
  if (chosen() == all.size()) {
    return std::nullopt;
  }
  auto leftovers = app.get_subcommand(options.command)->remaining();
  std::erase(leftovers, "--");
  reject_leftovers(leftovers, outlines[chosen()], outlines);
  take_action(all[chosen()], options);
  return options.command == "completions"
             ? std::optional(completion_script(options.action, outlines))
             : std::nullopt;
}

}  // namespace whlfit
