#include "whlfit/gather/index/sources.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/index_patterns.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/index/remote.hpp"
#include "whlfit/gather/index/source_archives.hpp"
#include "whlfit/gather/index/source_reader.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/url_secrets.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_sources_at_once = 8;

void validate(const std::string& location) {
  if (location.starts_with("github:") && !Regex(R"(\Agithub:[\w.-]+/[\w.-]+\z)").search(location)) {
    fail_usage(fmt::format("'{}' is not of the form github:OWNER/REPO", location));
  }
}

Source source_of(const ConfiguredIndex& index) {
  return {.location = index.url,
          .layout = index.is_flat ? Source::Layout::links : Source::Layout::repository,
          .ignored_statuses = index.ignored_statuses,
          .needs_login = index.needs_login};
}

/// Installers pass over a folder that is not there, unless it is a flat index of uv's.
bool is_there(const std::string& location) {
  return is_http(location) || is_folder(local_path(location)) || is_file(local_path(location));
}

/// uv's choice of an index goes before the built-in sources, unless that is its default one. Its
/// links compete with that index's files by their versions.
void set_precedence(const std::vector<Source>& sources, std::vector<Fetched>& answers) {
  size_t highest = 0;
  for (size_t at = 0; at < sources.size(); ++at) {
    if (sources[at].is_in_order && !sources[at].is_default_index && !answers[at].listing.empty()) {
      highest = std::max(highest, sources.size() - at);
      for (auto& file : answers[at].listing) {
        file.precedence = sources.size() - at;
      }
    }
  }
  for (size_t at = 0; at < sources.size() && highest > 0; ++at) {
    if (!sources[at].is_in_order && !sources[at].built_in) {
      for (auto& file : answers[at].listing) {
        file.precedence = highest;
      }
    }
  }
}

/// One that the user added, and that the rules do not know.
bool is_private(const Source& source, const Knowledge& rules) {
  return !source.is_default_index && !source.built_in &&
         rules.publisher_of(source.location) == nullptr;
}

}  // namespace

const InstallerSettings& Sources::installer() {
  return m_installer ? *m_installer : m_installer.emplace(m_read_installer());
}

void Sources::add_installer_sources(const Environment& target, bool with_public_index,
                                    std::vector<Source>& sources, std::vector<Outage>& outages) {
  const auto& settings = installer();
  if (settings.why_indexes_unknown) {
    std::rethrow_exception(settings.why_indexes_unknown);
  }
  std::vector<Source> own;
  if (!settings.no_index) {
    std::ranges::transform(settings.extra_indexes, std::back_inserter(own), source_of);
    auto main = source_of(settings.index);
    main.is_default_index = true;
    if (main.location.empty() && with_public_index) {
      main.location = default_index(target, m_network.cache);
      outages.resize(outages.size() + (main.location.empty() ? 1 : 0));
    }
    if (!main.location.empty() && settings.has_default_index) {
      own.insert(settings.strategy == IndexStrategy::best_of_all ? own.begin() : own.end(), main);
    }
  }
  for (auto& source : own) {
    source.is_in_order = settings.strategy != IndexStrategy::best_of_all;
  }
  for (const auto& place : settings.links) {
    own.push_back({place, Source::Layout::links});
  }
  for (auto& source : own) {
    const auto& url = source.location;
    if (settings.installer == Installer::pip && lower(url).starts_with("http:") &&
        !is_loopback(host_of(url)) && !m_network.http.route().trusts(url)) {
      outages.push_back({shown_url(url), "pip ignores it, as it is neither https nor trusted",
                         "Use its https address, or name it as a trusted-host."});
    } else if (source.is_default_index || is_there(url) ||
               (source.is_in_order && source.layout == Source::Layout::links)) {
      sources.push_back(std::move(source));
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
  return plain(index) == plain(installer().index.url) ||
         (index.starts_with("https:") &&
          plain(index) == plain(default_index(target, m_network.cache)));
}

bool Sources::add_publishers(const std::string& project, const Environment& target, Scope scope,
                             std::vector<Source>& sources) {
  bool known = false;
  for (const auto& publisher : m_rules.publishers) {
    for (const auto& index : publisher.indexes) {
      if (!index.packages.empty() && !matches_any(project, index.packages)) {
        continue;
      }
      known = known || (publisher.built_in && !index.is_reserve);
      if ((m_options.official_only && !publisher.is_official_for(project)) ||
          !index.serves(target)) {
        continue;
      }
      if (index.is_reserve && scope != Scope::every_torch && !m_widened.contains(project)) {
        m_with_reserve.insert(project);
        continue;
      }
      for (const auto& location : locations_of(index, target, scope, m_rules)) {
        const auto layout =
            publisher.built_in ? Source::Layout::repository : Source::Layout::unknown;
        sources.push_back({.location = location,
                           .layout = index.is_flat ? Source::Layout::links : layout,
                           .built_in = publisher.built_in,
                           .guesses = guessed_files(index, project, target)});
      }
    }
  }
  return known;
}

std::vector<Source> Sources::sources_for(const std::string& project, const Environment& target,
                                         Scope scope, std::vector<Outage>& outages) {
  std::vector<Source> sources;
  for (const auto& index : m_options.indexes) {
    sources.push_back({.location = index, .is_default_index = is_installers_own(index, target)});
  }
  if (sources.empty() && installer().pinned.contains(project)) {
    sources.push_back(source_of(installer().pinned.at(project)));
  } else if (sources.empty()) {
    const bool known = scope != Scope::installer && add_publishers(project, target, scope, sources);
    add_installer_sources(target, !known || m_rules.package(project).on_default_index, sources,
                          outages);
  }
  for (const auto& index : m_options.extra_indexes) {
    sources.push_back({index});
  }
  for (auto& source : sources) {
    validate(source.location);
    note_secrets_in(source.built_in ? "" : source.location);
    source.location = m_network.http.keep_credentials(source.location);
  }
  return sources;
}

std::vector<Fetched> Sources::read_all(const std::vector<Source>& sources,
                                       const std::string& project) {
  const auto freshness = m_refreshed.contains(project) ? Freshness::now : m_options.freshness;
  const bool stops_at_first = m_installer && m_installer->strategy == IndexStrategy::first_index;
  std::vector<Fetched> answers(sources.size());
  // With a new login or upload, a private index may have by now what a public one would answer for.
  const auto read = [&](const Source& source) {
    auto answer = m_reader.read(source, project, freshness);
    const bool is_in_doubt = answer.page != Fetched::Page::there && answer.may_be_stale &&
                             is_private(source, m_rules) && sources.size() > 1 &&
                             source.layout == Source::Layout::repository;
    return is_in_doubt ? m_reader.read(source, project, Freshness::now) : answer;
  };
  // The later ones are not even asked: the name of a private package is nothing to them.
  const auto read_in_order = [&] {
    bool is_settled = false;
    for (size_t at = 0; at < sources.size(); ++at) {
      if (!sources[at].is_in_order) {
        continue;
      }
      if (is_settled) {
        answers[at].is_passed_over = true;
        continue;
      }
      auto& answer = answers[at] = read(sources[at]);
      if (answer.page == Fetched::Page::forbidden && !answer.outage) {
        answer.outage = forbidden_outage(sources[at].location);
        answer.outage->hint =
            "uv stops there. If that is how this index says that it lacks a package, "
            "give it `ignore-error-codes = [403]`.";
      }
      is_settled = answer.page != Fetched::Page::missing || answer.outage;
    }
  };
  const auto first = std::ranges::find_if(sources, &Source::is_in_order) - sources.begin();
  parallel_for(sources.size(), k_sources_at_once, [&](size_t at) {
    if (!stops_at_first || !sources[at].is_in_order) {
      answers[at] = read(sources[at]);
    } else if (std::cmp_equal(at, first)) {
      read_in_order();
    }
  });
  // What a private index would have given comes first, so nothing else can be the answer. pip
  // would go on after a failed login, and take a public package of the same name.
  bool is_stopped = false;
  for (size_t at = 0; at < sources.size() && !m_network.http.offline(); ++at) {
    const auto& outage = answers[at].outage;
    is_stopped =
        is_stopped || (outage && !outage->cached_age && is_private(sources[at], m_rules) &&
                       (outage->status == 401 || (stops_at_first && sources[at].is_in_order)));
  }
  for (auto& answer : is_stopped ? std::span(answers) : std::span<Fetched>()) {
    answer.listing.clear();
  }
  set_precedence(sources, answers);
  return answers;
}

bool Sources::refresh(const std::string& project) {
  return m_stale.contains(project) && m_refreshed.insert(project).second;
}

bool Sources::widen(const std::string& project) {
  return m_with_reserve.contains(project) && m_widened.insert(project).second;
}

const ProjectListing& Sources::list(const std::string& project, const Environment& target,
                                    Scope scope) {
  ProjectListing result;
  const auto sources = sources_for(project, target, scope, result.outages);
  auto key = project + (m_refreshed.contains(project) ? " anew" : "");
  for (const auto& source : sources) {
    key += " " + source.location + join(source.guesses, " ");
  }
  if (const auto earlier = m_listings.find(key); earlier != m_listings.end()) {
    return earlier->second;
  }

  auto answers = read_all(sources, project);
  std::unordered_set<std::string> seen;
  SourceArchives archives;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (answers[i].is_passed_over) {
      result.ends_at_first = true;
      continue;
    }
    result.sources.push_back(shown_url(sources[i].location));
    if (const auto& outage = answers[i].outage) {
      result.outages.push_back(*outage);
    }
    if (answers[i].may_be_stale) {
      m_stale.insert(project);
    }
    auto& files = answers[i].listing;
    // PyPI is no third party where it is configured as an extra index.
    const bool is_main = sources[i].is_default_index ||
                         (!sources[i].built_in && !files.empty() && m_options.indexes.empty() &&
                          m_rules.publisher_of(sources[i].location) == nullptr &&
                          is_installers_own(sources[i].location, target));
    for (auto& file : files) {
      if (contains(file.url, "@")) {
        file.url = m_network.http.keep_credentials(file.url);
      }
      if (file.sha256.empty() && target.allowed_hashes.contains(project) &&
          is_file(local_path(file.url))) {
        file.sha256 = sha256_of_file(local_path(file.url));
      }
      file.from_default_index = file.from_default_index || is_main;
      file.from_built_in_source = sources[i].built_in;
    }
    archives.take_from(files,
                       {.is_in_order = sources[i].is_in_order,
                        .is_private = !is_main && is_private(sources[i], m_rules),
                        .is_found_by_name = sources[i].is_default_index &&
                                            !(m_installer && m_installer->has_others_indexes)});
    if (sources.size() > 1) {
      std::erase_if(files, [&](const ListedFile& file) { return !seen.insert(file.url).second; });
    }
    if (result.files.empty()) {
      result.files = std::move(files);
    } else {
      std::ranges::move(files, std::back_inserter(result.files));
    }
  }
  if (!target.prefers_wheels(project)) {
    archives.put_private_before_older(result.files);
  }
  result.source_archives = archives.all();
  return m_listings[key] = std::move(result);
}

}  // namespace whlfit
