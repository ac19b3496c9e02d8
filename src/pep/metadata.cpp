#include "whlfit/pep/metadata.hpp"

#include "whlfit/pep/requirement.hpp"

#include <string>
#include <string_view>

namespace whlfit {

Metadata Metadata::parse(std::string_view text) {
  Metadata metadata;
  std::string ignored;
  std::string* value = &ignored;
  while (!text.empty()) {
    const auto [line, rest] = cut(text, "\n");
    text = rest;
    if (line.empty() || line == "\r") {
      break;
    }
    if (is_space(line[0])) {
      value->append(" ").append(trim(line));
      continue;
    }
    const auto [field, content] = cut(line, ":");
    const auto key = lower(field);
    value = &ignored;
    if (key == "name") {
      value = &metadata.name;
    } else if (key == "version") {
      value = &metadata.version;
    } else if (key == "requires-python") {
      value = &metadata.requires_python;
    } else if (key == "requires-dist") {
      value = &metadata.requires_dist.emplace_back();
    }
    *value = trim(content);
  }
  metadata.name = normal_name(metadata.name);
  return metadata;
}

}  // namespace whlfit
