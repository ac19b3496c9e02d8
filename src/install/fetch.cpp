#include "whlfit/install/fetch.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/check/judge.hpp"
#include "whlfit/io/download.hpp"

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr int k_attempts = 3;

Findings check_in_full(const std::string& path, Choice& choice, Network& network,
                       const Environment& target) {
  WheelReader reader(network, {path}, choice.candidate.file.file_name);
  reader.facts.label = choice.candidate.label;
  reader.read(WheelReader::Depth::full);

  Findings environment;
  auto result = std::move(check_wheels({&reader}, target, false, environment)[0]);
  choice.evidence = Evidence::binary;
  choice.not_checked = result.not_checked;
  choice.serves = result.serves;
  choice.requires_dist = reader.facts.metadata.requires_dist;
  choice.modules = reader.facts.top_level;
  choice.libraries = result.libraries;
  return result.findings;
}

/// Returns the reason where the wheel is whole but does not fit.
std::optional<Finding> fetch_one(Resolution& resolution, Network& network,
                                 const Environment& target, const std::string& folder) {
  auto& choice = resolution.chosen.value();
  auto& listed = choice.candidate.listed;
  const auto destination = join_path(folder.empty() ? network.cache.workspace(listed.url) : folder,
                                     choice.candidate.file.file_name);
  Download download(network, listed.url, listed.sha256, destination);
  Findings findings;
  try {
    findings = check_in_full(download.path(), choice, network, target);
  } catch (const Error&) {
    download.discard();
    throw;
  }
  if (const auto* error = first_error(findings)) {
    download.discard();
    return *error;
  }
  download.commit();
  listed.sha256 = download.sha256();
  choice.path = destination;
  std::erase_if(resolution.findings, [](const Finding& finding) {
    return finding.code != Code::third_party && finding.code != Code::yanked;
  });
  for (auto& finding : findings) {
    // The hash and the name still speak for a wheel whose torch is not on record.
    if (finding.code == Code::unverified && names_its_torch(choice.candidate)) {
      finding = {finding.code, Severity::note, finding.message};
    }
    resolution.findings.push_back(std::move(finding));
  }
  put_in_order(resolution.findings);
  return std::nullopt;
}

}  // namespace

void fetch_all(ResolveReport& report, const std::vector<Requirement>& wanted, Resolver& resolver,
               const std::string& folder, const std::function<void(const Candidate&)>& approve) {
  if (!folder.empty() && !make_folders(folder)) {
    fail_errno(Error::Kind::system, "cannot create " + folder);
  }
  for (size_t i = 0; i < report.results.size(); ++i) {
    auto& resolution = report.results[i];
    try {
      for (int attempt = 1; resolution.chosen; ++attempt) {
        approve(resolution.chosen->candidate);
        const auto reason =
            fetch_one(resolution, resolver.sources().network(), report.target, folder);
        if (!reason) {
          break;
        }
        resolver.exclude(resolution.chosen->candidate.listed.url, *reason);
        resolution = attempt < k_attempts ? resolver.resolve(wanted[i], report.target)
                                          : Resolution{resolution.requirement, {*reason}};
      }
    } catch (const Error& error) {
      std::erase_if(resolution.findings,
                    [](const Finding& finding) { return finding.code != Code::third_party; });
      resolution.findings.insert(resolution.findings.begin(), finding_for(error));
      resolution.chosen.reset();
    }
  }
}

}  // namespace whlfit
