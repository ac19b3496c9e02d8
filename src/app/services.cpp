#include "whlfit/app/services.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/until_exit.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/http.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// Those that were named, and then the one in the configuration folder.
std::vector<JsonView> read_user_rules(Strings paths) {
  if (const auto own = configuration_folder() + "/whlfit/rules.json"; is_file(own)) {
    paths.push_back(own);
  }
  std::vector<JsonView> files;
  for (const auto& path : paths) {
    files.push_back(JsonView::parse(read_typed_file(path, 8 * k_mib), path));
  }
  return files;
}

std::pair<std::string, std::string> parse_mirror(const std::string& mirror) {
  const auto [from, to] = cut(mirror, "=");
  if (!is_http(from) || to.empty()) {
    fail_usage(fmt::format("--mirror takes FROM=TO, where FROM starts a URL, not '{}'", mirror));
  }
  if (is_http(to) || to.starts_with("file:")) {
    return {std::string(from), std::string(to)};
  }
  return {std::string(from), file_url(std::string(to)) + (from.ends_with('/') ? "/" : "")};
}

}  // namespace

Services::Services(Settings given) : settings(std::move(given)) {}

Services::~Services() {
  keep_until_exit(std::move(m_supply));
  keep_until_exit(std::move(m_rules));
}

const Knowledge& Services::rules() {
  if (!m_rules) {
    m_rules = std::make_unique<const Knowledge>(read_user_rules(settings.rules_files));
  }
  return *m_rules;
}

Network& Services::network(const Environment& target) {
  if (!m_network) {
    Http::Options http{.offline = settings.offline,
                       .certificates = configured_certificates(target),
                       .trace = settings.trace,
                       .connect_seconds = settings.connect_seconds};
    std::ranges::transform(settings.mirrors, std::back_inserter(http.mirrors), parse_mirror);
    m_network =
        std::make_unique<Network>(std::move(http), Cache(settings.cache_folder), settings.progress);
  }
  return *m_network;
}

IndexSupply& Services::supply(const Environment& target, const RequirementsFile& requirements) {
  if (!m_supply) {
    auto sources = settings.sources;
    sources.file_index = requirements.index_url;
    sources.file_extra_indexes =
        requirements.no_index ? requirements.links : requirements.extra_indexes;
    sources.file_has_no_index = requirements.no_index;
    m_supply = std::make_unique<IndexSupply>(
        network(target), std::move(sources),
        settings.full ? WheelReader::Depth::full : WheelReader::Depth::ends, rules());
  }
  return *m_supply;
}

FailureReport failure_report(const Error& error) {
  return {weigh_all({problem_for(error)}, Purpose::check)};
}

}  // namespace whlfit
