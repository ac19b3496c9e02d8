#include "whlfit/cli/context.hpp"

#include "whlfit/base/url.hpp"
#include "whlfit/cli/json_view.hpp"
#include "whlfit/gather/index/installer_settings.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace whlfit {

namespace {

constexpr int k_schema = 1;

template <typename Part>
int worst_exit_code(const Context& context, const Findings& findings,
                    const std::vector<Part>& parts) {
  std::set<int> codes{context.exit_code(verdict_of(findings))};
  for (const auto& part : parts) {
    codes.insert(context.exit_code(verdict_of(part.findings)));
  }
  for (const int code : {2, 1, 3}) {
    if (codes.contains(code)) {
      return code;
    }
  }
  return 0;
}

}  // namespace

Context::Context(Options given)
    : options(std::move(given)),
      out(STDOUT_FILENO, options.color),
      err(STDERR_FILENO, options.color) {}

Network& Context::network(const Environment& target) {
  if (m_network) {
    return *m_network;
  }
  Http::Options http{.offline = options.offline, .certificates = configured_certificates(target)};
  if (options.command == "explain" || options.command == "doctor") {
    http.connect_seconds = 2;
  }
  if (options.verbose) {
    http.trace = [this](const std::string& request) { err.line(request, 0, Style::dim); };
  }
  for (const auto& mirror : options.mirrors) {
    const auto [from, to] = cut(mirror, "=");
    if (!is_http(from) || to.empty()) {
      fail_usage(fmt::format("--mirror takes FROM=TO, where FROM starts a URL, not '{}'", mirror));
    }
    http.mirrors.emplace_back(from,
                              is_http(to) || to.starts_with("file:")
                                  ? std::string(to)
                                  : file_url(std::string(to)) + (from.ends_with('/') ? "/" : ""));
  }
  m_network = std::make_unique<Network>(std::move(http), Cache(options.cache_dir),
                                        options.quiet ? Progress() : err.progress());
  return *m_network;
}

Sources& Context::sources(const Environment& target, const RequirementsFile& requirements) {
  options.sources.file_index = requirements.index_url;
  options.sources.file_extra_indexes = requirements.extra_indexes;
  if (!m_sources) {
    m_sources = std::make_unique<Sources>(network(target), options.sources);
  }
  return *m_sources;
}

RequirementsFile Context::requirements() const {
  if (options.inputs.empty() && options.requirement_files.empty()) {
    fail_usage(fmt::format("{} needs a package, or -r FILE", options.command),
               fmt::format("For example: `whlfit {} flash-attn`.", options.command));
  }
  RequirementsFile requirements;
  for (const auto& input : options.inputs) {
    requirements.add(input, {});
  }
  for (const auto& file : options.requirement_files) {
    requirements.read(file);
  }
  return requirements;
}

Json Context::document(const Findings& findings) const {
  return Json::object(
      {{"schema", k_schema}, {"command", options.command}, {"findings", to_json(findings)}});
}

void Context::print(const Json& document) {
  out.write(without_credentials(document.dump(2)) + "\n");
}

int exit_code_of(const Context& context, const CheckReport& report) {
  return worst_exit_code(context, report.findings, report.wheels);
}
int exit_code_of(const Context& context, const ResolveReport& report) {
  return worst_exit_code(context, report.findings, report.results);
}

int Context::exit_code(Verdict verdict) const {
  return std::array{0, options.strict ? 1 : 0, 3, 1, 2}.at(static_cast<size_t>(verdict));
}

}  // namespace whlfit
