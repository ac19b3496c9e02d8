#include "whlfit/resolve/resolver.hpp"

#include "whlfit/base/parallel.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/check/claims.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/check/judge.hpp"
#include "whlfit/gather/index/label.hpp"
#include "whlfit/io/remote_file.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_opened = 40;
constexpr size_t k_most_dead_links = 5;
/// How many more to open in the hope of a wheel without a warning.
constexpr size_t k_patience = 6;
constexpr size_t k_prefetched = 8;

/// What the name does not promise, and so could only be seen inside.
bool is_in_doubt(const Choice& choice, const Findings& findings, const Environment& target) {
  if (verdict_of(findings) != Verdict::fits) {
    return true;
  }
  if (choice.evidence == Evidence::binary) {
    return false;
  }
  const auto& candidate = choice.candidate;
  const bool glibc_unknown = candidate.file.platform.starts_with("linux") &&
                             !candidate.known.glibc_enough &&
                             !(target.libc >= Version::of({2, 35}));
  return glibc_unknown || (candidate.label.cuda && !candidate.known.gpu_code &&
                           std::ranges::any_of(target.gpus, [](const Gpu& gpu) {
                             return gpu.capability >= 100 || gpu.capability < 80;
                           }));
}

Shortlist direct_shortlist(const Requirement& requirement, Network& network) {
  Listed listed{is_http(requirement.url) || requirement.url.starts_with("file:")
                    ? network.http.keep_credentials(requirement.url)
                    : file_url(requirement.url)};
  listed.sha256 = take_sha256(listed.url);
  auto name = WheelName::parse(tidy_file_name(listed.url));
  if (!name) {
    throw Error(Error::Kind::unreadable,
                fmt::format("{} is not the path or URL of a wheel", shown_url(requirement.url)));
  }
  return {{{make_candidate(std::move(listed), std::move(*name))}}, {}, 1};
}

Findings explain_failure(const Requirement& requirement, const Shortlist& shortlist,
                         const ProjectListing& listing, const std::vector<Rejection>& rejected,
                         const Environment& target) {
  Findings findings = listing.outages;
  // Some obstacles stand whatever is listed, and whether or not the sources answer.
  const auto& rules = Catalogue::get().package(requirement.name);
  const auto any_later = Version::of({9999});
  auto certain = judge_gpu_limits(
      requirement.name,
      shortlist.newest.value_or(requirement.specifier.pinned().value_or(any_later)), target);
  std::erase_if(certain, [&](const Finding& finding) {
    return !finding.final || (!shortlist.newest && !requirement.specifier.pinned() &&
                              !requirement.specifier.allows(any_later));
  });
  if (rules.needs_cuda && target.torch && !target.torch->accelerator.empty() &&
      !target.torch->cuda) {
    certain = {needs_cuda_torch(target)};
  }

  const auto dead = std::ranges::find_if(rejected, [](const Rejection& rejection) {
    return rejection.reason.code == Code::source_unavailable;
  });
  if (dead != rejected.end()) {
    findings.push_back(undecided(Code::source_unavailable, dead->reason.message));
  }
  if (certain.empty() && !findings.empty()) {
    if (!rejected.empty()) {
      findings.push_back(
          {rejected[0].reason.code,
           Severity::note,
           "the nearest of those that could be listed: " + rejected[0].reason.message,
           {tidy_file_name(rejected[0].url)}});
    }
    return findings;
  }

  Finding none{Code::no_wheel, Severity::error,
               fmt::format("no listed wheel of {} fits", requirement.str())};
  if (shortlist.listed == 0 && certain.empty()) {
    none.message = fmt::format("no wheel of {} is listed", requirement.name);
  } else if (!shortlist.newest && certain.empty()) {
    none.message = fmt::format(
        "none of the {} of {} is of version {}", counted(shortlist.listed, "listed wheel"),
        requirement.name,
        requirement.specifier.empty() ? "that is not yanked" : requirement.specifier.str());
  }
  none.evidence.push_back("looked in " + listed(listing.sources));
  findings.insert(findings.begin(), none);
  if (!certain.empty()) {
    findings.insert(findings.begin() + 1, certain[0]);
  } else if (!rejected.empty()) {
    auto obstacle = rejected[0].reason;
    obstacle.severity = Severity::error;
    obstacle.message = "the nearest one: " + obstacle.message;
    obstacle.evidence.insert(obstacle.evidence.begin(), tidy_file_name(rejected[0].url));
    // A listed file that is damaged is bad news about the source, not unreadable input.
    if (obstacle.code == Code::wheel_corrupt) {
      obstacle.severity = Severity::warning;
    }
    findings.insert(findings.begin() + 1, obstacle);
  }
  return findings;
}

}  // namespace

Finding third_party_note(const Candidate& candidate) {
  return {Code::third_party,
          Severity::note,
          is_http(candidate.listed.url) ? fmt::format("published by {}, not by the {} project",
                                                      candidate.publisher, candidate.file.name)
                                        : "it is a local file, whose publisher is unknown",
          {"whlfit checks that a wheel works, not that it is safe"}};
}

WheelReader& Resolver::reader_for(const Candidate& candidate) {
  auto& reader = m_readers[candidate.listed.url];
  if (!reader) {
    reader = std::make_unique<WheelReader>(m_sources.network(), candidate.listed);
    reader->facts.label = candidate.label;
  }
  return *reader;
}

void Resolver::prefetch_metadata(std::span<const Shortlist::Entry> entries) {
  std::vector<WheelReader*> readers;
  for (const auto& entry : entries.first(std::min(entries.size(), k_prefetched))) {
    if (!names_its_torch(entry.candidate) && !m_readers.contains(entry.candidate.listed.url)) {
      readers.push_back(&reader_for(entry.candidate));
    }
  }
  parallel_for(readers.size(), k_prefetched, [&](size_t index) {
    try {
      readers[index]->read(WheelReader::Depth::metadata);
    } catch (const Error&) {
      return;  // It comes up again, and is reported, when this wheel's turn comes.
    }
  });
}

void Resolver::look_inside(WheelReader& reader, const Environment& target,
                           Verified& verified) const {
  auto& [choice, findings, dead_link] = verified;
  const auto& metadata = reader.facts.metadata;
  try {
    reader.read(WheelReader::Depth::metadata);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::too_large) {
      throw;
    }
    if (!m_full) {
      throw;
    }
    reader.read(WheelReader::Depth::full);
  }
  choice.evidence = Evidence::metadata;
  auto objections = judge_torch_pin(metadata, target, false);
  append(objections, judge_requires_python(metadata.requires_python, target));
  for (auto& objection : objections) {
    findings.push_back({objection.code, Severity::error, objection.message});
  }
  if (!objections.empty()) {
    return;
  }

  reader.read(m_full ? WheelReader::Depth::full : WheelReader::Depth::heads);

  Findings environment;
  auto result = std::move(check_wheels({&reader}, target, false, environment)[0]);
  choice.requires_dist = metadata.requires_dist;
  if (verdict_of(result.findings) == Verdict::unknown && target.torch) {
    const auto reason = std::ranges::find_if(result.findings, &Finding::undecided);
    if (reason->code == Code::unverified) {
      throw Error(Error::Kind::network, reason->message);
    }
  }
  choice.evidence = Evidence::binary;
  choice.not_checked = result.not_checked;
  choice.serves = result.serves;
  findings = std::move(result.findings);
}

Resolver::Verified Resolver::verify(const Shortlist::Entry& entry, const Environment& target) {
  const auto& candidate = entry.candidate;
  Verified verified{{candidate, m_sources.network().http.mirrored(candidate.listed.url)},
                    entry.doubts};
  auto& [choice, findings, dead_link] = verified;
  if (const auto excluded = m_excluded.find(candidate.listed.url); excluded != m_excluded.end()) {
    return {choice, {excluded->second}};
  }
  auto& reader = reader_for(candidate);
  try {
    look_inside(reader, target, verified);
  } catch (const Error& error) {
    dead_link = error.kind() == Error::Kind::unreadable || error.kind() == Error::Kind::not_found;
    if (dead_link || !error.is_from_fetching()) {
      return {choice,
              {{dead_link ? Code::source_unavailable : finding_for(error).code, Severity::error,
                error.what()}},
              dead_link};
    }

    const bool tied_to_torch = names_its_torch(candidate) || candidate.file.platform == "any" ||
                               (choice.evidence == Evidence::metadata &&
                                !may_use_any_torch(reader.facts.metadata, target));
    const auto basis = choice.evidence == Evidence::name ? "name" : "name and metadata";
    findings.push_back(
        tied_to_torch
            ? Finding{Code::unverified, Severity::note,
                      fmt::format("judged by its {} alone: {}", basis, error.what())}
            : undecided(Code::unverified,
                        fmt::format("the {} of {} do not say which torch it is for, and {}",
                                    choice.evidence == Evidence::name ? "name and rules" : basis,
                                    candidate.file.file_name, error.what())));
    if (!error.hint().empty()) {
      findings.back().fixes.push_back({error.hint()});
    }
    choice.not_checked = {"binary"};
    if (!candidate.known.gpu_code && candidate.label.cuda) {
      choice.not_checked.emplace_back("gpu");
    }
    if (candidate.known.gpu_code) {
      choice.serves =
          describe_served(*candidate.known.gpu_code, candidate.label.cuda.value_or(Version())[0]);
    }
  }
  return verified;
}

std::optional<Resolver::Verified> Resolver::choose(const Shortlist& shortlist,
                                                   const Environment& target,
                                                   std::vector<Rejection>& rejected) {
  std::optional<Verified> fallback;
  size_t opened = 0;
  size_t limit = k_most_opened;
  size_t dead_links = 0;
  for (size_t index = 0;
       index < shortlist.entries.size() && opened < limit && dead_links < k_most_dead_links;
       ++index) {
    const auto& entry = shortlist.entries[index];
    if (index > 0 && !m_readers.contains(entry.candidate.listed.url)) {
      prefetch_metadata(std::span(shortlist.entries).subspan(index));
    }
    auto verified = verify(entry, target);
    opened += verified.choice.evidence == Evidence::binary ||
                      (fallback && verified.choice.evidence == Evidence::metadata)
                  ? 1
                  : 0;
    dead_links += verified.dead_link ? 1 : 0;
    if (const auto* error = first_error(verified.findings)) {
      rejected.push_back({entry.candidate.listed.url, *error, entry.candidate.file.version, 0,
                          verified.choice.evidence == Evidence::binary || verified.dead_link ||
                              error->code == Code::wheel_corrupt});
    } else if (!is_in_doubt(verified.choice, verified.findings, target) ||
               (!target.torch && verdict_of(verified.findings) == Verdict::unknown)) {
      return verified;
    } else if (!fallback || verdict_of(verified.findings) < verdict_of(fallback->findings)) {
      if (!fallback) {
        limit = std::min(limit, opened + k_patience);
      }
      fallback = std::move(verified);
    }
  }
  return fallback;
}

Resolution Resolver::resolve(const Requirement& requirement, const Environment& target,
                             ShortlistOptions options) {
  Resolution resolution{requirement.name.empty() ? shown_url(requirement.url) : requirement.str()};
  if (!requirement.url.empty()) {
    auto verified = verify(direct_shortlist(requirement, m_sources.network()).entries[0], target);
    resolution.findings = std::move(verified.findings);
    if (verdict_of(resolution.findings) <= Verdict::risky) {
      resolution.chosen = std::move(verified.choice);
      const auto& candidate = resolution.chosen->candidate;
      if (!candidate.official && is_http(candidate.listed.url)) {
        resolution.findings.push_back(third_party_note(candidate));
      }
    }
    return resolution;
  }

  const auto& listing = m_sources.list(requirement.name, target);
  options.official_only = options.official_only || m_sources.options().official_only;
  auto shortlist = make_shortlist(listing, requirement, target, options);
  resolution.rejected = std::move(shortlist.rejected);
  auto best = choose(shortlist, target, resolution.rejected);
  // Older versions that fail are of no interest once a newer one fits.
  if (best) {
    std::erase_if(resolution.rejected, [&](const Rejection& rejection) {
      return rejection.version < best->choice.candidate.file.version.without_local();
    });
  }
  keep_nearest(resolution.rejected);
  if (!best) {
    resolution.findings =
        explain_failure(requirement, shortlist, listing, resolution.rejected, target);
    return resolution;
  }

  resolution.findings = std::move(best->findings);
  resolution.outages = listing.outages;
  if (verdict_of(resolution.findings) == Verdict::unknown) {
    return resolution;
  }
  const auto& candidate = best->choice.candidate;
  if (!candidate.official) {
    resolution.findings.push_back(third_party_note(candidate));
  }
  if (const auto& reason = candidate.listed.yanked) {
    resolution.findings.push_back(
        {Code::yanked, Severity::warning,
         "its publisher has withdrawn it" + (reason->empty() ? "" : ": " + *reason)});
  }
  put_in_order(resolution.findings);
  resolution.chosen = std::move(best->choice);
  resolution.chosen->extras = requirement.extras;
  return resolution;
}

}  // namespace whlfit
