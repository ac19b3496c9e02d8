#include "whlfit/render/answers.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/render/dockerfile_lines.hpp"
#include "whlfit/render/lock_text.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/shell_commands.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

bool is_plain(const Choice& choice, const ResolveReport& report) {
  return std::ranges::find(report.plain_lines, choice.candidate.file().name, project_required_by) !=
         report.plain_lines.end();
}

/// A file of requirements always holds the torch that the wheels were chosen for. A Dockerfile
/// leaves out one that is installed.
std::optional<TorchSource> torch_to_include(const ResolveReport& report, AnswerFormat format,
                                            const Knowledge& rules) {
  const auto& torch = report.target.torch;
  const auto is_torch = [](const Resolution& result) {
    return result.chosen.value().candidate.file().name == k_torch;
  };
  if (!torch || std::ranges::any_of(report.results, is_torch) ||
      (format == AnswerFormat::dockerfile &&
       (!torch->described || torch.origin() == Origin::profile))) {
    return std::nullopt;
  }
  // No index has the torch of conda or of NVIDIA's containers.
  const auto* installed = report.target.package(k_torch);
  if (!torch->ngc.empty() || torch->version.is_prerelease() || torch->channel().empty() ||
      (installed != nullptr && installed->installer == "conda")) {
    return TorchSource{"torch==" +
                       report.target.version_of(k_torch).value_or(torch->version).str()};
  }
  return source_of(*torch, {report.target, rules});
}

/// TOML takes no table twice. Where the project has [tool.uv], the pin goes into a wheel's own
/// requirements instead.
Strings torch_constraint(const ResolveReport& report, const std::string& pin,
                         const UvTables& has_already) {
  const auto has_metadata = [](const Resolution& result) {
    return static_cast<bool>(result.chosen.value().candidate.facts.metadata);
  };
  const auto holder = std::ranges::find_if(report.results, has_metadata);
  const auto constraint = fmt::format("constraint-dependencies = [{}]", toml_string(pin));
  if (!has_already.has_settings) {
    return {"[tool.uv]", constraint, ""};
  }
  if (holder == report.results.end()) {
    return {"# Add to [tool.uv]: " + constraint, ""};
  }
  const auto& facts = holder->chosen.value().candidate.facts;
  Strings needs{toml_string(pin)};
  std::ranges::transform(facts.requires_dist(), std::back_inserter(needs), toml_string);
  return {"[[tool.uv.dependency-metadata]]", "name = " + toml_string(facts.name()),
          "version = " + toml_string(facts.file.value().version.str()),
          fmt::format("requires-dist = [{}]", join(needs, ", ")), ""};
}

/// uv allows no #sha256 here, and records the hash in its lock file instead.
Strings as_uv_table(const ResolveReport& report, const std::optional<TorchSource>& torch,
                    const UvTables& has_already) {
  auto lines = torch ? torch_constraint(report, torch->requirement, has_already) : Strings();
  append(lines, has_already.has_sources ? Strings() : Strings{"[tool.uv.sources]"});
  const auto add_source = [&](const std::string& name, const std::string& key,
                              const std::string& value) {
    const auto entry = fmt::format("{} = {}", key, toml_string(value));
    if (const auto old = has_already.sources.find(name); old != has_already.sources.end()) {
      append(lines, old->second == value
                        ? Strings()
                        : Strings{fmt::format("# In place of its present source: {} = {{ {} }}",
                                              name, entry)});
      return;
    }
    append(lines, has_already.has_sources
                      ? Strings{fmt::format("[tool.uv.sources.{}]", name), entry}
                      : Strings{fmt::format("{} = {{ {} }}", name, entry)});
  };
  for (const auto& result : report.results) {
    if (const auto& choice = result.chosen.value(); !is_plain(choice, report)) {
      add_source(choice.candidate.file().name, is_http(choice.url) ? "url" : "path",
                 local_path(choice.url));
    }
  }
  if (!torch || torch->index.empty()) {
    return lines;
  }
  if (has_already.has_settings && !has_already.requires_torch) {
    lines.insert(lines.begin(),
                 "# Add torch to the project's dependencies too, or uv passes over its source.");
  }
  const auto known = has_already.index_names.find(torch->index);
  const bool is_known = known != has_already.index_names.end() && !known->second.empty();
  const auto name = is_known ? known->second : uv_index_name(torch->index);
  add_source(std::string(k_torch), "index", name);
  if (!is_known) {
    append(lines, {"", "[[tool.uv.index]]", "name = " + toml_string(name),
                   "url = " + toml_string(torch->index), "explicit = true"});
  }
  return lines;
}

Strings as_requirements(const Strings& wheels, const std::optional<TorchSource>& torch) {
  Strings lines;
  if (torch && !torch->index.empty()) {
    lines.push_back("--extra-index-url " + torch->index);
  }
  if (torch) {
    lines.push_back(torch->requirement);
  }
  append(lines, wheels);
  return lines;
}

Strings as_dockerfile(const Strings& wheels, const std::optional<TorchSource>& torch,
                      const ResolveReport& report) {
  const auto& target = report.target;
  const bool is_known = target.image && target.python && !target.python->is_described();
  const auto install = is_known ? pip_command(target, "install", {}, {}) : "pip install";
  const auto start = "RUN " + install + " --no-cache-dir ";
  Strings steps;
  // An installer keeps another build of the same version.
  Strings replaced;
  for (const auto& result : report.results) {
    const auto& choice = result.chosen.value();
    const auto& file = choice.candidate.file();
    if (is_known && !is_plain(choice, report) && target.version_of(file.name) == file.version) {
      replaced.push_back(without_variables(choice.as_requirement().str()));
    }
  }
  if (!replaced.empty()) {
    steps.push_back(start + "--force-reinstall --no-deps " + shell_command(replaced));
  }
  if (torch) {
    steps.push_back(start + shell_quote(torch->requirement) +
                    (torch->index.empty() ? "" : " --index-url " + shell_quote(torch->index)));
  }
  steps.push_back(start + shell_command(wheels));
  if (const auto word = target.image ? word_on_tools(steps.back(), target) : ""; !word.empty()) {
    steps.insert(steps.begin(), "# " + word);
  }
  return steps;
}

}  // namespace

Strings answer_lines(const ResolveReport& report, AnswerFormat format, const UvTables& has_already,
                     const Knowledge& rules) {
  Strings wheels;
  for (const auto& result : report.results) {
    const auto requirement = result.chosen.value().as_requirement();
    if (!is_plain(*result.chosen, report)) {
      wheels.push_back(format == AnswerFormat::url ? requirement.url
                                                   : without_variables(requirement.str()));
    }
  }
  append(wheels, report.plain_lines);
  const auto torch = torch_to_include(report, format, rules);
  switch (format) {
    case AnswerFormat::requirement:
      return as_requirements(wheels, torch);
    case AnswerFormat::uv:
      return as_uv_table(report, torch, has_already);
    case AnswerFormat::dockerfile:
      return as_dockerfile(wheels, torch, report);
    case AnswerFormat::url:
      break;
  }
  return wheels;
}

Strings downloaded_paths(const ResolveReport& report) {
  Strings paths;
  for (const auto& result : report.results) {
    paths.push_back(result.chosen.value().path);
  }
  return paths;
}

Strings installed_or_planned(const InstallReport& report) {
  Strings lines;
  if (report.plan) {
    std::ranges::transform(*report.plan, std::back_inserter(lines), shell_command);
    return lines;
  }
  for (const auto& result : report.results) {
    const auto& file = result.chosen.value().candidate.file();
    lines.push_back(fmt::format("installed {} {}", file.name, file.version.str()));
  }
  return lines;
}

Strings change_lines(const Changes& changes) {
  size_t width = 0;
  for (const auto& change : changes) {
    width = std::max(width, change.name.size());
  }
  Strings lines{fmt::format("The plan changes {}:", counted(changes.size(), "package"))};
  for (const auto& [name, from, to, is_dependency] : changes) {
    if (to.empty()) {
      lines.push_back(fmt::format("  {:<9}  {:<{}}  {}", "remove", name, width, from));
      continue;
    }
    const bool is_older = Version::parse(to) < Version::parse(from);
    const char* other_version = is_older ? "downgrade" : "upgrade";
    const char* replacement = from == to ? "reinstall" : other_version;
    lines.push_back(fmt::format("  {:<9}  {:<{}}  {}{}", from.empty() ? "add" : replacement, name,
                                width, from.empty() || from == to ? "" : from + " -> ", to));
  }
  return lines;
}

std::string_view phase_line(Phase phase) {
  constexpr std::array k_lines{"Waiting for another install into this environment...",
                               "Undoing an install that was cut short...",
                               "Asking the installer for the dependencies...",
                               "Fetching and unpacking...",
                               "Importing from a staging folder...",
                               "An import failed. Planning again with an older version...",
                               "Installing...",
                               "Importing in place...",
                               "Putting the earlier files back..."};
  return k_lines.at(static_cast<size_t>(phase));
}

std::string consent_question(const Candidate& candidate) {
  return fmt::format(
      "{} is published by {}, not by its own project. whlfit checks that a wheel works, not that "
      "it is safe.",
      candidate.file().file_name, describe(candidate.publication));
}

}  // namespace whlfit
