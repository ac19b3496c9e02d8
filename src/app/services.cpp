#include "whlfit/app/services.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/base/bytes.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/until_exit.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/image/manifest.hpp"
#include "whlfit/gather/image/reference.hpp"
#include "whlfit/gather/image/registry_access.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/http.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/io/route.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <ranges>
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

std::unique_ptr<Network> network_for(const Settings& settings, std::function<Route()> route) {
  Http::Options http{.offline = settings.offline,
                     .route = std::move(route),
                     .trace = settings.trace,
                     .connect_seconds = settings.connect_seconds};
  std::ranges::transform(settings.mirrors, std::back_inserter(http.mirrors), parse_mirror);
  return std::make_unique<Network>(
      std::move(http), Cache(settings.cache_folder, settings.cache_limit), settings.progress);
}

/// A registry is reached as Docker would reach it, and not by an installer's settings.
Settings with_way_to_image(Settings settings) {
  struct Opened {
    std::unique_ptr<Network> network;  ///< Its cache keeps the layers' records from being removed.
    std::optional<Image> image;
  };
  if (settings.target.image.empty()) {
    return settings;
  }
  const auto reference = ImageReference::parse(settings.target.image);
  const auto route = [host = reference.place] {
    const auto others = first_variable({"no_proxy", "NO_PROXY"});
    return Route{.no_proxy = is_loopback(host) && others != "*"
                                 ? "localhost,127.0.0.0/8,::1," + others
                                 : ""};
  };
  auto patient = settings;
  patient.connect_seconds = Settings().connect_seconds;
  const auto opened = std::make_shared<Opened>(network_for(patient, route));
  settings.target.open_image = [reference, opened](const PlatformWish& wish) -> const Image& {
    return opened->image ? *opened->image
                         : opened->image.emplace(open_image(reference, wish, *opened->network));
  };
  return settings;
}

std::string fetch_text(Network& network, const std::string& given) {
  const auto url = network.http.keep_credentials(given);
  const auto key = "requirements " + url;
  if (auto kept = network.http.offline() ? network.cache.get(key) : std::nullopt) {
    return std::move(kept->content);
  }
  auto response = network.http.get({.url = url, .limit = 8 * k_mib});
  if (response.status != 200) {
    fail_status(url, response);
  }
  if (is_web_page(response.body)) {
    fail_web_page(url, response, "a requirements file");
  }
  auto text = normalise_typed_text(std::move(response.body));
  // A URL in it may hold a password.
  if (contains(text, "://")) {
    network.cache.drop(key);
  } else {
    network.cache.put(key, text);
  }
  return text;
}

}  // namespace

Services::Services(Settings given) : settings(with_way_to_image(std::move(given))) {}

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
    const auto route = [this, target] { return installer(target, m_requirements).route; };
    m_network = network_for(settings, route);
  }
  return *m_network;
}

IndexSupply& Services::supply(const Environment& target, const RequirementsFile& requirements) {
  if (!m_supply) {
    m_supply = std::make_unique<IndexSupply>(
        network(target), settings.sources,
        [this, target, requirements] { return installer(target, requirements); },
        settings.full ? WheelReader::Depth::full : WheelReader::Depth::ends, target.system,
        rules());
  }
  return *m_supply;
}

InstallerSettings Services::installer(const Environment& target,
                                      const RequirementsFile& requirements) {
  const std::scoped_lock lock(m_mutex);
  auto all = m_installer
                 ? *m_installer
                 : m_installer.emplace(read_installer_settings(target, installer_of(target)));
  if (!all.names_an_index() && !requirements.names_an_index()) {
    all = with_others_indexes(std::move(all), target);
  }
  const bool forgets_extras = all.installer == Installer::pip && !requirements.index_url.empty();
  if (!requirements.index_url.empty()) {
    all.index = {requirements.index_url};
    all.has_default_index = true;
  }
  if (forgets_extras) {
    all.extra_indexes.clear();
  }
  for (const auto& url : requirements.extra_indexes |
                             std::views::drop(forgets_extras ? requirements.before_index_url : 0)) {
    all.extra_indexes.push_back({url});
  }
  for (const auto& [package, url] : requirements.pinned_indexes) {
    all.pinned.try_emplace(package, ConfiguredIndex{url});
  }
  append(all.links, requirements.links);
  all.no_index = all.no_index || requirements.no_index;
  return all;
}

RequirementsFile Services::read_requirements(const Strings& paths, const Environment& target,
                                             const std::string& base) {
  for (const auto& path : paths) {
    if (const auto folder = is_folder(path) ? "" : uv_folder_of(path); !folder.empty()) {
      const std::scoped_lock lock(m_mutex);
      m_installer = read_installer_settings(target, Installer::uv, folder);
    }
  }
  const auto own = installer(target);
  RequirementsFile file;
  file.fetch = [this, &target](const std::string& url) { return fetch_text(network(target), url); };
  if (target.python) {
    file.markers = target.markers();
    file.tags = target.tags();
  }
  for (const auto& path : own.constraint_files) {
    file.read_constraints(path);
  }
  std::ranges::transform(own.constraints, std::back_inserter(file.constraints), Requirement::parse);
  std::ranges::transform(own.overrides, std::back_inserter(file.overrides), Requirement::parse);
  std::ranges::transform(own.exclusions, std::back_inserter(file.exclusions), normal_name);
  file.exclusions = file.excluded();  // Before the overrides of torch go.
  file.has_installers_constraints = !file.constraints.empty() || !file.overrides.empty();
  // The answer must suit the torch that is there, whatever the installer would make of it.
  for (auto* limits : {&file.constraints, &file.overrides}) {
    std::erase_if(*limits,
                  [&](const Requirement& one) { return one.name == k_torch && target.torch; });
  }
  file.allows_prereleases = file.allows_prereleases || own.allows_prereleases;
  file.prefers_binary = own.prefers_binary;
  for (const bool is_no_binary : {true, false}) {
    for (const auto& value : is_no_binary ? own.no_binary : own.only_binary) {
      file.installers_formats.add(value, is_no_binary);
    }
  }
  file.base = base;
  for (const auto& path : paths) {
    read_project_file(path, settings.selection, file);
  }
  file.fetch = nullptr;
  if (installer_of(target) == Installer::pip) {
    file.trusted_hosts = as_pip_trusts(std::move(file.trusted_hosts));
  }
  m_requirements = file;
  if (!file.trusted_hosts.empty()) {
    network(target).http.trust(file.trusted_hosts);
  }
  return file;
}

FailureReport failure_report(const Error& error) {
  return {weigh_all({problem_for(error)}, Purpose::check)};
}

}  // namespace whlfit
