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

std::string toml_string(const std::string& text) {
  return json_text(Json(text));
}

/// A torch that is installed stays out of the answer. A suggested one goes in, and into a
/// Dockerfile a described one too.
std::optional<TorchSource> torch_to_include(const ResolveReport& report, AnswerFormat format,
                                            const Knowledge& rules) {
  const auto& torch = report.target.torch;
  const bool for_new_image = format == AnswerFormat::dockerfile && torch && torch->described &&
                             torch.origin() != Origin::profile;
  if (torch.origin() != Origin::suggestion && !for_new_image) {
    return std::nullopt;
  }
  return source_of(*torch, {report.target, rules});
}

/// uv allows no #sha256 here, and records the hash in its lock file instead.
Strings as_uv_table(const ResolveReport& report, const std::optional<TorchSource>& torch) {
  Strings lines;
  if (torch) {
    lines = {"[tool.uv]",
             fmt::format("constraint-dependencies = [{}]", toml_string(torch->requirement)), ""};
  }
  lines.emplace_back("[tool.uv.sources]");
  for (const auto& result : report.results) {
    const auto& choice = result.chosen.value();
    lines.push_back(fmt::format("{} = {{ {} = {} }}", choice.candidate.file().name,
                                is_http(choice.url) ? "url" : "path",
                                toml_string(local_path(choice.url))));
  }
  if (torch && !torch->index.empty()) {
    append(lines, {R"(torch = { index = "pytorch" })", "", "[[tool.uv.index]]",
                   R"(name = "pytorch")", "url = " + toml_string(torch->index), "explicit = true"});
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

Strings as_dockerfile(const Strings& wheels, const std::optional<TorchSource>& torch) {
  const std::string start = "RUN pip install --no-cache-dir ";
  Strings steps;
  if (torch) {
    steps.push_back(start + shell_quote(torch->requirement) +
                    (torch->index.empty() ? "" : " --index-url " + shell_quote(torch->index)));
  }
  steps.push_back(start + shell_command(wheels));
  return steps;
}

}  // namespace

Strings answer_lines(const ResolveReport& report, AnswerFormat format, const Knowledge& rules) {
  Strings wheels;
  for (const auto& result : report.results) {
    const auto requirement = result.chosen.value().as_requirement();
    wheels.push_back(format == AnswerFormat::url ? requirement.url : requirement.str());
  }
  const auto torch = torch_to_include(report, format, rules);
  switch (format) {
    case AnswerFormat::requirement:
      return as_requirements(wheels, torch);
    case AnswerFormat::uv:
      return as_uv_table(report, torch);
    case AnswerFormat::dockerfile:
      return as_dockerfile(wheels, torch);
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
