#pragma once

#include <span>
#include <string_view>

namespace whlfit {

/// A file from rules/ or probes/, compiled into the program. A NUL follows its content.
struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

std::span<const EmbeddedFile> embedded_files();

/// `name` is the path in the source tree, such as "rules/gpus.json".
std::string_view embedded(std::string_view name);

}  // namespace whlfit
