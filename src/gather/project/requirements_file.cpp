// pip's requirements format: requirements, the options that choose indexes, and included files.

#include "whlfit/gather/project/requirements_file.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_files = 200;

std::string expand_variables(std::string line) {
  static const Regex variable(R"(\$\{(?<name>[A-Z0-9_]+)\})");
  const std::string original = line;
  for (const auto& match : variable.search_all(original)) {
    if (const auto value = read_variable(match["name"]); !value.empty()) {
      line = replace_all(line, "${" + match["name"] + "}", value);
    }
  }
  return line;
}

/// Lines with continuations joined and comments gone, each with its number.
std::vector<std::pair<size_t, std::string>> logical_lines(const std::string& text) {
  static const Regex comment(R"((^|\s)#.*)");
  std::vector<std::pair<size_t, std::string>> result;
  bool continued = false;
  size_t number = 0;
  for (const auto raw : split(text, '\n')) {
    ++number;
    std::string line(trim(comment.replace(raw, "")));
    if (!continued) {
      result.emplace_back(number, "");
    }
    continued = line.ends_with('\\');
    if (continued) {
      line.pop_back();
    }
    result.back().second += line + " ";
  }
  return result;
}

std::string located(const std::string& folder, std::string_view target) {
  return contains(target, "://") || target.starts_with("file:") ? std::string(target)
                                                                : join_path(folder, target);
}

/// Whether a line is a bare path or URL, with no "name @" before it.
bool is_location(std::string_view text) {
  const auto start = text.substr(0, text.find_first_of("@;<>=!~"));
  return contains(start, "/") || start.starts_with('.') || contains(lower(start), ".whl");
}

}  // namespace

void RequirementsFile::add(std::string_view text, const std::string& place,
                           const std::string& folder) {
  Line line{place, {}, false};
  if (is_location(text)) {
    const auto [target, marker] = cut(text, contains(text, "://") ? "; " : ";");
    line.requirement.url = trim(target);
    line.requirement.marker = trim(marker);
    if (const auto wheel = WheelName::parse(tidy_file_name(line.requirement.url))) {
      line.requirement.name = wheel->name;
    }
  } else {
    line.requirement = Requirement::parse(text);
  }
  if (!line.requirement.url.empty()) {
    line.requirement.url = located(folder, line.requirement.url);
  }
  lines.push_back(std::move(line));
}

void RequirementsFile::read(const std::string& path) {
  Strings including;
  read(path, false, including);
}

void RequirementsFile::read(const std::string& path, bool as_constraints, Strings& including) {
  if (has(including, absolute_path(path))) {
    fail_unreadable(path + " includes itself");
  }
  if (++m_files_read > k_most_files) {
    fail_unreadable(fmt::format("more than {} requirements files are included", k_most_files));
  }
  including.push_back(absolute_path(path));
  static const Regex trailing_options(R"(\s--?[a-zA-Z][a-z-]*[= ].*)");
  for (const auto& [number, raw] : logical_lines(read_typed_file(path, 8 * k_mib))) {
    const auto text = expand_variables(std::string(trim(raw)));
    const auto place = fmt::format("{}:{}", path, number);
    if (text.starts_with('-')) {
      for (auto tokens = words(text); !tokens.empty(); tokens.erase(tokens.begin())) {
        if (tokens[0].starts_with('-')) {
          read_option(tokens, place, dir_name(path), including);
        }
      }
    } else if (!text.empty()) {
      try {
        // Paths of wheels are relative to the current folder, as for pip.
        add(trim(trailing_options.replace(text, "")), place);
      } catch (const Error& error) {
        throw Error(error.kind(), place + ": " + error.what(), error.hint());
      }
      read_hashes(text, place);
      if (as_constraints) {
        constraints.push_back(lines.back().requirement);
        lines.pop_back();
      }
    }
  }
  including.pop_back();
}

Strings RequirementsFile::hashes_for(const std::string& package) const {
  const auto found = hashes.find(package);
  return found == hashes.end() ? Strings() : found->second;
}

void RequirementsFile::read_hashes(const std::string& line, const std::string& place) {
  static const Regex option(R"(\s--hash(=|\s+)["']?(?<value>[^\s"']*))");
  const auto& requirement = lines.back().requirement;
  for (const auto& match : option.search_all(line)) {
    requires_hashes = true;
    const auto value = lower(match["value"]);
    const auto [kind, hash] = cut(value, ":");
    if (kind == "sha256") {
      hashes[requirement.name].emplace_back(hash);
    } else if (kind != "sha384" && kind != "sha512") {
      fail_unreadable(fmt::format("{}: --hash takes sha256:HASH, not '{}'", place, value));
    }
  }
  auto url = requirement.url;
  if (auto hash = take_sha256(url); !hash.empty()) {
    hashes[requirement.name].push_back(std::move(hash));
  }
}

void RequirementsFile::read_option(const Strings& tokens, const std::string& place,
                                   const std::string& folder, Strings& including) {
  const bool is_long = tokens[0].starts_with("--");
  const std::string name(is_long ? cut(tokens[0], "=").first
                                 : std::string_view(tokens[0]).substr(0, 2));
  std::string value(is_long ? cut(tokens[0], "=").second
                            : std::string_view(tokens[0]).substr(name.size()));
  if (value.empty() && tokens.size() > 1) {
    value = tokens[1];
  }
  std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
  const auto is = [&](std::string_view brief, std::string_view full) {
    if (name != brief && name != full) {
      return false;
    }
    if (value.empty()) {
      fail_unreadable(fmt::format("{}: {} needs a value", place, name));
    }
    return true;
  };

  if (const bool limits = is("-c", "--constraint"); limits || is("-r", "--requirement")) {
    if (contains(value, "://")) {
      fail_unreadable(place + ": a remote requirements file cannot be included; download it first");
    }
    read(join_path(folder, value), limits, including);
  } else if (is("-i", "--index-url")) {
    index_url = value;
  } else if (is("-f", "--find-links")) {
    extra_indexes.push_back(links.emplace_back(located(folder, value)));
  } else if (is("", "--extra-index-url")) {
    extra_indexes.push_back(located(folder, value));
  } else if (is("", "--trusted-host")) {
    trusted_hosts.push_back(value);
  } else if (is("", "--no-binary")) {
    for (const auto package : split(value, ',')) {
      from_source.push_back(package.starts_with(':') ? std::string(package) : normal_name(package));
    }
  } else if (is("-e", "--editable")) {
    lines.push_back({place, {.url = value}, true});
  }
  no_index = no_index || name == "--no-index";
  allows_prereleases = allows_prereleases || name == "--pre";
  requires_hashes = requires_hashes || name == "--require-hashes";
}

}  // namespace whlfit
