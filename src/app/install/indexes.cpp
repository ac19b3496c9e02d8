#include "whlfit/app/install/indexes.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/index/sources.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/http.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

enum class SourceKind : uint8_t { repository, links, only_for_whlfit };

/// whlfit takes either kind by one option, and installers must be told which it is.
SourceKind kind_of_source(const std::string& source, const std::string& package, Http& http) {
  const auto address = cut(source, "?").first;
  if (address.ends_with(".html") || address.ends_with(".htm") || is_folder(local_path(source))) {
    return SourceKind::links;
  }
  if (!is_http(source) || address.ends_with(".json") || address.ends_with(".txt") ||
      http.offline()) {
    return SourceKind::only_for_whlfit;
  }
  if (contains(address, "/simple")) {
    return SourceKind::repository;
  }
  try {
    const auto page = http.keep_credentials(join_path(address, package + "/"));
    if (http.get({page}).status == 200) {
      return SourceKind::repository;
    }
    return contains(http.get({http.keep_credentials(source)}).body, ".whl")
               ? SourceKind::links
               : SourceKind::repository;
  } catch (const Error&) {
    return SourceKind::only_for_whlfit;  // The resolver has reported that it is down.
  }
}

Variables variables_for(const Route& route) {
  Variables variables;
  const auto set = [&](const Strings& names, const std::string& value) {
    for (const auto& name : value.empty() ? Strings() : names) {
      variables[name] = value;
    }
  };
  set({"http_proxy", "HTTP_PROXY"}, route.http_proxy);
  set({"https_proxy", "HTTPS_PROXY"}, route.https_proxy);
  set({"no_proxy", "NO_PROXY"}, route.no_proxy);
  set({"SSL_CLIENT_CERT", "PIP_CLIENT_CERT"}, route.client_certificate);
  set({is_folder(route.chosen_certificates()) ? "SSL_CERT_DIR" : "SSL_CERT_FILE"},
      route.chosen_certificates());
  return variables;
}

/// With no index in its place, the installer would ask the public one.
Indexes without_main_index(Indexes indexes) {
  indexes.index.clear();
  if (indexes.extra_indexes.empty()) {
    indexes.no_index = true;
  } else {
    indexes.index = indexes.extra_indexes.back();
    indexes.extra_indexes.pop_back();
  }
  return indexes;
}

/// How many of the configured indexes that were asked have the project, or cannot say.
size_t count_indexes_with(const std::string& project, const InstallerSettings& configured,
                          const Indexes& asked, const ResolveJob& job) {
  auto indexes = configured.extra_indexes;
  if (!asked.is_alone) {
    indexes.push_back(configured.index);
  }
  const auto& target = job.judge.target();
  return static_cast<size_t>(std::ranges::count_if(indexes, [&](const ConfiguredIndex& index) {
    const auto only_this = [&] {
      return InstallerSettings{.installer = configured.installer, .index = index};
    };
    Sources sources(job.services.network(target), {.freshness = Freshness::now}, only_this,
                    job.services.rules());
    const auto& listing = sources.list(project, target, Scope::installer);
    return !listing.files.empty() || !listing.source_archives.empty() || !listing.outages.empty();
  }));
}

}  // namespace

std::string as_url(const std::string& place) {
  return contains(place, "://") ? place : file_url(place);
}

Strings Indexes::options() const {
  Strings all = no_index ? Strings{"--no-index"} : Strings();
  const auto add = [&](const char* option, const Strings& places) {
    for (const auto& place : places) {
      // A URL has no spaces to quote, and the two installers quote differently.
      if (!place.empty() && !(offline && is_http(place))) {
        append(all, {option, as_url(place)});
      }
    }
  };
  if (!no_index) {
    add("--index-url", {index});
    add("--extra-index-url", extra_indexes);
  }
  add("--find-links", links);
  return all;
}

std::string Indexes::lines() const {
  return replace_all(join(options(), " "), " --", "\n--") + "\n";
}

std::vector<Indexes> indexes_to_try(const ResolveJob& job) {
  const auto& settings = job.services.settings;
  const auto& file = job.requirements;
  const auto& target = job.judge.target();
  auto& network = job.services.network(target);
  const auto mirrored = [&](const std::string& url) { return network.http.mirrored(url); };

  Indexes usual{.index = mirrored(file.index_url),
                .trusted_hosts = file.trusted_hosts,
                .no_index = file.no_index,
                .offline = settings.offline};
  Strings named;  // These are tried alone first.
  const auto configured = job.services.installer(target, file);
  // The dependencies must come from where the wheel does, and the installer knows nothing of these.
  for (const auto& place : configured.others_links) {
    if (is_http(place) || !real_path(local_path(place)).empty()) {
      usual.links.push_back(mirrored(place));
    }
  }
  Strings others_extras;
  if (configured.has_others_indexes) {
    usual.index = mirrored(configured.index.url);
    usual.no_index = configured.no_index && settings.sources.indexes.empty();
    usual.variables = variables_for(configured.route);
    const bool comes_first =
        configured.strategy != IndexStrategy::best_of_all && settings.sources.indexes.empty();
    for (const auto& index : configured.extra_indexes) {
      auto& repositories = comes_first ? named : others_extras;
      (index.is_flat ? usual.links : repositories).push_back(mirrored(index.url));
    }
    append(usual.trusted_hosts, configured.route.trusted_hosts);
  }
  if (usual.index.empty() && !settings.mirrors.empty()) {
    const auto own =
        configured.index.url.empty() ? default_index(target, network.cache) : configured.index.url;
    usual.index = mirrored(own) == own ? "" : mirrored(own);
  }
  std::ranges::transform(file.extra_indexes, std::back_inserter(usual.extra_indexes), mirrored);
  std::ranges::transform(file.links, std::back_inserter(usual.links), mirrored);
  const auto sort_into = [&](const Strings& sources, Strings& repositories) {
    for (const auto& source : sources) {
      if (const auto kind = kind_of_source(source, job.wanted.at(0).name, network.http);
          kind != SourceKind::only_for_whlfit) {
        (kind == SourceKind::links ? usual.links : repositories).push_back(mirrored(source));
      }
    }
  };
  sort_into(settings.sources.indexes, named);
  sort_into(settings.sources.extra_indexes, usual.extra_indexes);
  auto alone = usual;
  append(usual.extra_indexes, named);
  append(usual.extra_indexes, others_extras);
  // pip's indexes are equals. uv would take the first extra one's, which may be the public one.
  if (configured.installer == Installer::pip && !others_extras.empty()) {
    usual.variables["UV_INDEX_STRATEGY"] = "unsafe-best-match";
    usual.may_pass_typed = !named.empty();
  }
  // pip knows neither a flat index nor an explicit one.
  if (configured.has_others_indexes &&
      (configured.index.is_flat || !configured.has_default_index)) {
    append(usual.links, configured.has_default_index ? Strings{usual.index} : Strings());
    usual = without_main_index(std::move(usual));
  }
  if (!named.empty()) {
    alone.index = named[0];
    alone.extra_indexes.insert(alone.extra_indexes.end(), named.begin() + 1, named.end());
    alone.is_alone = true;
    return {alone, usual};
  }
  // Offline, uv would weigh the folder that was brought along against whatever it has cached.
  if (settings.offline && !settings.sources.indexes.empty() && !usual.no_index &&
      !usual.links.empty()) {
    alone.no_index = true;
    return {alone, usual};
  }
  return {usual};
}

Strings tied_to_other_index(Strings dependencies, const Indexes& asked, const ResolveJob& job) {
  const bool is_typed = !job.services.settings.sources.indexes.empty();
  if (dependencies.empty() || (is_typed && !asked.may_pass_typed)) {
    return {};
  }
  const auto& target = job.judge.target();
  const auto own = job.services.installer(target, job.requirements);
  const auto listing_of = [&](const std::string& name) -> const ProjectListing& {
    return job.services.supply(target, job.requirements).list(name, target, Scope::installer);
  };
  if (is_typed) {
    std::erase_if(dependencies, [&](const std::string& name) {
      const auto& typed = listing_of(name);
      return (typed.files.empty() && typed.source_archives.empty()) ||
             count_indexes_with(name, own, asked, job) == 0;
    });
    return dependencies;
  }
  const bool asked_one = asked.is_alone && asked.extra_indexes.empty() && asked.links.empty();
  const bool has_lost_order =
      own.has_others_indexes && own.strategy != IndexStrategy::best_of_all && !asked_one;
  const auto has_later_rival = [&](const std::string& name) {
    const auto& listing = listing_of(name);
    const bool is_on_earlier_index =
        std::ranges::any_of(listing.files, &ListedFile::precedence) ||
        std::ranges::any_of(listing.source_archives, &ListedFile::precedence, &ListedSources::file);
    return is_on_earlier_index && count_indexes_with(name, own, asked, job) > 1;
  };
  std::erase_if(dependencies, [&](const std::string& name) {
    const auto pin = own.pinned.find(name);
    return pin != own.pinned.end() ? own.asks_first(pin->second) && !has_lost_order
                                   : !has_lost_order || !has_later_rival(name);
  });
  return dependencies;
}

std::vector<Indexes> indexes_in_full(const RequirementsFile& file, const Environment& target,
                                     Services& services) {
  auto& network = services.network(target);
  const auto mirrored = [&](const std::string& url) { return network.http.mirrored(url); };
  const auto configured = services.installer(target, file);
  if (configured.why_indexes_unknown) {
    std::rethrow_exception(configured.why_indexes_unknown);
  }
  Indexes usual{.index = mirrored(configured.index.url.empty() && !services.settings.mirrors.empty()
                                      ? default_index(target, network.cache)
                                      : configured.index.url),
                .trusted_hosts = file.trusted_hosts,
                .no_index = configured.no_index,
                .variables = variables_for(configured.route)};
  append(usual.trusted_hosts, configured.route.trusted_hosts);
  usual.variables["UV_INDEX_STRATEGY"] =
      std::array{"unsafe-best-match", "first-index", "unsafe-first-match"}.at(
          static_cast<size_t>(configured.strategy));
  for (const auto& index : configured.extra_indexes) {
    add_unique(usual.extra_indexes, mirrored(index.url));
    append(usual.flat, index.is_flat ? Strings{mirrored(index.url)} : Strings());
  }
  append(usual.flat, configured.index.is_flat ? Strings{usual.index} : Strings());
  for (const auto& place : configured.links) {
    if (is_http(place) || !real_path(local_path(place)).empty()) {
      add_unique(usual.links, mirrored(place));
    }
  }
  Strings named;
  const auto& sources = services.settings.sources;
  for (const auto& [given, repositories] :
       {std::pair{&sources.indexes, &named}, {&sources.extra_indexes, &usual.extra_indexes}}) {
    for (const auto& source : *given) {
      const auto kind = kind_of_source(
          source, file.lines.empty() ? "" : file.lines[0].requirement.name, network.http);
      if (kind != SourceKind::only_for_whlfit) {
        add_unique(kind == SourceKind::links ? usual.links : *repositories, mirrored(source));
      }
    }
  }
  // An explicit default serves only the packages that name it.
  const auto finished = [&] {
    return configured.has_default_index ? usual : without_main_index(usual);
  };
  if (named.empty()) {
    return {finished()};
  }
  auto alone = usual;
  alone.index = named[0];
  alone.extra_indexes.insert(alone.extra_indexes.begin(), named.begin() + 1, named.end());
  alone.no_index = false;
  alone.is_alone = true;
  // What the named ones have must not give way to a public package of its name.
  usual.extra_indexes.insert(usual.extra_indexes.begin(), named.begin(), named.end());
  usual.variables["UV_INDEX_STRATEGY"] = "first-index";
  return {alone, finished()};
}

}  // namespace whlfit
