#include "whlfit/gather/index/sources.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/index/remote.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <mutex>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_sources_at_once = 8;

bool is_remote(const std::string& location) {
  return is_http(location) || location.starts_with("github:");
}

/// None where the pattern needs a torch and there is none.
Strings fill_pattern(const std::string& pattern, const Environment& target, Scope scope,
                     const Knowledge& rules) {
  if (!contains(pattern, "{")) {
    return {pattern};
  }
  Strings locations;
  // PyG keeps one page for each minor release, named after its first.
  const auto add = [&](const TorchBuild& torch) {
    add_unique(locations, replace_all(replace_all(pattern, "{channel}", torch.channel()), "{torch}",
                                      torch.version.minor().str() + ".0"));
  };
  if (target.torch && !target.torch->channel().empty()) {
    add(*target.torch);
  }
  if (scope == Scope::every_torch && target.torch.origin() != Origin::option) {
    for (const auto& release : rules.torch.releases) {
      for (const auto& cuda : release.cuda) {
        add({.version = release.minor, .cuda = cuda});
      }
    }
  }
  return locations;
}

void validate(const std::string& location) {
  if (location.starts_with("github:") && !Regex(R"(\Agithub:[\w.-]+/[\w.-]+\z)").search(location)) {
    fail_usage(fmt::format("'{}' is not of the form github:OWNER/REPO", location));
  }
}

/// A folder of wheels, a wheel, an exported index, a page or a file of URLs.
Listing read_local_source(const std::string& path) {
  Listing listing;
  if (is_folder(path)) {
    for (const auto& name : list_folder(path)) {
      if (name.ends_with(".whl") && !name.starts_with('.')) {
        listing.push_back({file_url(join_path(path, name))});
      }
    }
    return listing;
  }
  if (path.ends_with(".whl")) {
    return {{file_url(path)}};
  }
  auto text = read_text_file(path, 256 * k_mib);
  const auto start = trim(text).substr(0, 1);
  if (start == "{") {
    return parse_simple_json(JsonView::parse(text, path), file_url(path));
  }
  return start == "<" ? parse_links(text, file_url(path))
                      : parse_url_list(normalise_typed_text(std::move(text)), path);
}

/// What a local simple repository has in the project's own folder.
Listing read_project_folder(const std::string& path, const std::string& project) {
  const auto inner = join_path(path, project);
  if (!is_folder(inner)) {
    return {};
  }
  auto listing = read_local_source(is_file(inner + "/index.html") ? inner + "/index.html" : inner);
  std::erase_if(listing, [&](const ListedFile& file) { return project_of(file.url) != project; });
  return listing;
}

}  // namespace

Fetched Sources::fetch(const std::string& location, const std::string& project) {
  const auto fetch_anew = [&] {
    return is_remote(location)
               ? fetch_listing(m_network, location, project, m_options.freshness, m_rules)
               : Fetched{read_local_source(local_path(location))};
  };
  if (project.empty() || (is_remote(location) && !lists_all_projects_together(location))) {
    return fetch_anew();
  }
  std::unique_lock lock(m_mutex);
  if (!m_whole_sources.contains(location)) {
    lock.unlock();
    auto [listing, outage] = fetch_anew();
    WholeSource whole{.outage = std::move(outage)};
    for (auto& file : listing) {
      whole.by_project[project_of(file.url)].push_back(std::move(file));
    }
    lock.lock();
    m_whole_sources.emplace(location, std::move(whole));
  }
  auto& whole = m_whole_sources.at(location);
  Fetched fetched{
      is_remote(location) ? Listing() : read_project_folder(local_path(location), project),
      whole.outage};
  append(fetched.listing, whole.by_project[project]);
  return fetched;
}

const InstallerSettings& Sources::installer_settings(const Environment& target) {
  return m_installer_settings ? *m_installer_settings
                              : m_installer_settings.emplace(read_installer_settings(target));
}

void Sources::add_installer_sources(const Environment& target, std::vector<Source>& sources,
                                    std::vector<Outage>& outages) {
  auto settings = installer_settings(target);
  settings.no_index = settings.no_index || m_options.file_has_no_index;
  if (!m_options.file_index.empty()) {
    settings.index = m_options.file_index;
  }
  if (settings.index.empty() && !settings.no_index) {
    settings.index = default_index(target, m_network.cache);
  }
  if (!settings.index.empty() && !settings.no_index) {
    sources.push_back({settings.index, false, true});
  } else if (!settings.no_index) {
    outages.emplace_back();
  }
  for (const auto& index : settings.extra_indexes) {
    if (is_http(index) || is_folder(local_path(index)) || is_file(local_path(index))) {
      sources.push_back({index});
    }
  }
}

/// Naming the installer's own index does not make strangers of the projects on it.
bool Sources::is_installers_own(const std::string& index, const Environment& target) {
  if (!is_http(index)) {
    return false;
  }
  const auto plain = [](const std::string& url) {
    return without_credentials(url.ends_with('/') ? url : url + "/");
  };
  return plain(index) == plain(installer_settings(target).index) ||
         (index.starts_with("https:") &&
          plain(index) == plain(default_index(target, m_network.cache)));
}

bool Sources::add_publishers(const std::string& project, const Environment& target, Scope scope,
                             std::vector<Source>& sources) const {
  bool known = false;
  for (const auto& publisher : m_rules.publishers) {
    for (const auto& index : publisher.indexes) {
      if (!has(index.packages, project) && !index.packages.empty()) {
        continue;
      }
      known = known || publisher.built_in;
      if (m_options.official_only && !has(publisher.official_for, project)) {
        continue;
      }
      for (const auto& location : fill_pattern(index.url, target, scope, m_rules)) {
        sources.push_back({location, publisher.built_in});
      }
    }
  }
  return known;
}

std::vector<Source> Sources::sources_for(const std::string& project, const Environment& target,
                                         Scope scope, std::vector<Outage>& outages) {
  std::vector<Source> sources;
  for (const auto& index : m_options.indexes) {
    sources.push_back({index, false, is_installers_own(index, target)});
  }
  if (sources.empty()) {
    const bool known = scope != Scope::installer && add_publishers(project, target, scope, sources);
    if (!known || m_rules.package(project).on_default_index) {
      add_installer_sources(target, sources, outages);
    }
    for (const auto& index : m_options.file_extra_indexes) {
      sources.push_back({index});
    }
  }
  for (const auto& index : m_options.extra_indexes) {
    sources.push_back({index});
  }
  for (auto& source : sources) {
    validate(source.location);
    source.location = m_network.http.keep_credentials(source.location);
  }
  return sources;
}

const ProjectListing& Sources::list(const std::string& project, const Environment& target,
                                    Scope scope) {
  ProjectListing result;
  const auto sources = sources_for(project, target, scope, result.outages);
  for (const auto& source : sources) {
    result.sources.push_back(shown_url(source.location));
  }
  const auto key = project + " " + join(result.sources, " ");
  if (const auto earlier = m_listings.find(key); earlier != m_listings.end()) {
    return earlier->second;
  }

  std::vector<Fetched> answers(sources.size());
  parallel_for(sources.size(), k_sources_at_once,
               [&](size_t i) { answers[i] = fetch(sources[i].location, project); });
  std::unordered_set<std::string> seen;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (const auto& outage = answers[i].outage) {
      result.outages.push_back(*outage);
    }
    auto& files = answers[i].listing;
    for (auto& file : files) {
      if (contains(file.url, "@")) {
        file.url = m_network.http.keep_credentials(file.url);
      }
      file.from_default_index = file.from_default_index || sources[i].is_default_index;
      file.from_built_in_source = sources[i].built_in;
    }
    if (sources.size() > 1) {
      std::erase_if(files, [&](const ListedFile& file) { return !seen.insert(file.url).second; });
    }
    if (result.files.empty()) {
      result.files = std::move(files);
    } else {
      std::ranges::move(files, std::back_inserter(result.files));
    }
  }
  return m_listings[key] = std::move(result);
}

}  // namespace whlfit
