#include "whlfit/cli/answers.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <string>

namespace whlfit {

namespace {

std::string toml_string(const std::string& text) {
  return Json(text).dump();
}

/// uv allows no #sha256 here, and records the hash in its lock file instead.
Strings as_uv_table(const ResolveReport& report, const std::string& pin, const std::string& index) {
  Strings lines;
  if (!pin.empty()) {
    append(lines,
           {"[tool.uv]", fmt::format("constraint-dependencies = [{}]", toml_string(pin)), ""});
  }
  lines.emplace_back("[tool.uv.sources]");
  for (const auto& result : report.results) {
    const auto& choice = result.chosen.value();
    lines.push_back(fmt::format("{} = {{ {} }}", choice.candidate.file.name,
                                is_http(choice.url)
                                    ? "url = " + toml_string(choice.url)
                                    : "path = " + toml_string(local_path(choice.url))));
  }
  if (!index.empty()) {
    append(lines, {R"(torch = { index = "pytorch" })", "", "[[tool.uv.index]]",
                   R"(name = "pytorch")", "url = " + toml_string(index), "explicit = true"});
  }
  return lines;
}

}  // namespace

std::string requirement_line(const Choice& choice) {
  return Requirement{choice.candidate.file.name,
                     choice.extras,
                     {},
                     with_sha256(choice.url, choice.candidate.listed.sha256)}
      .str();
}

Strings formatted(const ResolveReport& report, const std::string& format) {
  // A torch that is installed stays out of the answer; one that is only described or suggested goes
  // in.
  const auto& torch = report.target.torch;
  const bool with_torch = torch && torch->described && report.target.origin("torch") != "profile" &&
                          (report.torch_suggested || format == "dockerfile");
  const auto index = with_torch && !is_default_build(*torch, report.target.arch)
                         ? torch_rules().index + channel_of(*torch)
                         : "";
  const auto pin = with_torch ? "torch==" + torch->version.without_local().str() +
                                    (index.empty() ? "" : "+" + channel_of(*torch))
                              : "";
  if (format == "uv") {
    return as_uv_table(report, pin, index);
  }

  Strings lines;
  for (const auto& result : report.results) {
    const auto& choice = result.chosen.value();
    lines.push_back(format == "url" ? with_sha256(choice.url, choice.candidate.listed.sha256)
                                    : requirement_line(choice));
  }
  if (format == "requirement" && with_torch) {
    lines.insert(lines.begin(), pin);
  }
  if (format == "requirement" && !index.empty()) {
    lines.insert(lines.begin(), "--extra-index-url " + index);
  }
  if (format != "dockerfile") {
    return lines;
  }

  const std::string start = "RUN pip install --no-cache-dir ";
  Strings steps;
  if (with_torch) {
    steps.push_back(start + shell_quote(pin) + (index.empty() ? "" : " --index-url " + index));
  }
  steps.push_back(start + shell_command(lines));
  return steps;
}

}  // namespace whlfit
