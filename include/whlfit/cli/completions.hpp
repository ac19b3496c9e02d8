// Completion scripts, written from the parser's own declarations so that the two cannot differ.

#pragma once

#include <string>

namespace CLI {
class App;
}

namespace whlfit {

/// `shell` is "bash", "zsh" or "fish". The options of `program` are offered for every command.
std::string completion_script(const std::string& shell, const CLI::App& program);

}  // namespace whlfit
