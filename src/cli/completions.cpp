#include "whlfit/cli/completions.hpp"

#include "whlfit/base/encoding.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <map>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// A command as completion sees it.
struct CommandOutline {
  struct Option {
    std::string name;  ///< Without its dashes.
    std::string description;
    bool takes_value = false;
    Strings choices;
  };

  std::string name;
  std::string description;
  Strings actions;
  std::vector<Option> options;
};

/// CLI11 shows the members of an IsMember check only in the option's type, as in `TEXT:{a,b}`.
Strings choices_of(const CLI::Option& option) {
  const auto type = option.get_type_name();
  return words(replace_all(cut(cut(type, "{").second, "}").first, ",", " "));
}

CommandOutline outline_of(const CLI::App& command) {
  CommandOutline outline{command.get_name(), command.get_description()};
  for (const auto* action : command.get_subcommands({})) {
    outline.actions.push_back(action->get_name());
  }
  for (const auto* option : command.get_options()) {
    if (!option->nonpositional() || option == command.get_help_ptr()) {
      continue;
    }
    const bool takes_value = option->get_items_expected_max() > 0;
    outline.options.push_back({option->get_lnames().front(), option->get_description(), takes_value,
                               takes_value ? choices_of(*option) : Strings()});
  }
  return outline;
}

std::string for_bash(const std::vector<CommandOutline>& commands) {
  Strings names;
  std::map<std::string, Strings> choices;
  std::string by_command;
  for (const auto& command : commands) {
    names.push_back(command.name);
    Strings flags;
    for (const auto& option : command.options) {
      flags.push_back("--" + option.name);
      if (!option.choices.empty()) {
        choices[flags.back()] = option.choices;
      }
    }
    by_command += fmt::format("    {}) flags='{}' actions='{}' ;;\n", command.name,
                              join(flags, " "), join(command.actions, " "));
  }
  std::string by_option;
  for (const auto& [flag, values] : choices) {
    by_option += fmt::format("    {}) words='{}' ;;\n", flag, join(values, " "));
  }
  return fmt::format(R"(_whlfit() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} flags='--help --version' actions='' words=''
  case ${{COMP_WORDS[1]}} in
{}  esac
  [[ $COMP_CWORD == 1 ]] && words='{}'
  [[ $COMP_CWORD == 2 ]] && words=$actions
  [[ $word == -* ]] && words=$flags
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _whlfit whlfit
)",
                     by_command, join(names, " "), by_option);
}

std::string for_zsh(const std::vector<CommandOutline>& commands) {
  Strings names;
  std::string by_command;
  for (const auto& command : commands) {
    names.push_back(shell_quote(command.name + ":" + command.description));
    by_command += fmt::format("    {}) _arguments", command.name);
    for (const auto& option : command.options) {
      const auto value =
          option.choices.empty() ? ":value:_files" : ":value:(" + join(option.choices, " ") + ")";
      by_command +=
          " \\\n      " + shell_quote(fmt::format("*--{}[{}]{}", option.name,
                                                  replace_all(option.description, ":", "\\:"),
                                                  option.takes_value ? value : ""));
    }
    by_command += fmt::format(
        "{} '*:file:_files' ;;\n",
        command.actions.empty() ? "" : " '1:action:(" + join(command.actions, " ") + ")'");
  }
  return fmt::format(R"(#compdef whlfit
_whlfit() {{
  local -a commands=({})
  if (( CURRENT == 2 )); then
    _describe command commands
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _whlfit ]]; then _whlfit "$@"; else compdef _whlfit whlfit; fi
)",
                     join(names, " "), by_command);
}

std::string for_fish(const std::vector<CommandOutline>& commands) {
  std::string script;
  for (const auto& command : commands) {
    script += fmt::format("complete -c whlfit -n __fish_use_subcommand -f -a {} -d {}\n",
                          command.name, shell_quote(command.description));
    const auto start =
        fmt::format("complete -c whlfit -n '__fish_seen_subcommand_from {}'", command.name);
    if (!command.actions.empty()) {
      script += fmt::format("{} -f -a '{}'\n", start, join(command.actions, " "));
    }
    for (const auto& option : command.options) {
      const auto value =
          option.choices.empty() ? " -r" : " -x -a '" + join(option.choices, " ") + "'";
      script += fmt::format("{} -l {}{} -d {}\n", start, option.name,
                            option.takes_value ? value : "", shell_quote(option.description));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const CLI::App& program) {
  std::vector<CommandOutline> commands;
  for (const auto* command : program.get_subcommands({})) {
    commands.push_back(outline_of(*command));
  }
  if (shell == "bash") {
    return for_bash(commands);
  }
  return shell == "zsh" ? for_zsh(commands) : for_fish(commands);
}

}  // namespace whlfit
