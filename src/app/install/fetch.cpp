#include "whlfit/app/install/fetch.hpp"

#include "whlfit/app/reading_on.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/download.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/resolve_all.hpp"
#include "whlfit/solve/resolver.hpp"

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

constexpr int k_attempts = 3;

/// The choice then holds the facts of the file itself.
Problems check_file(const std::string& path, WheelReader::Depth depth, Choice& choice,
                    Network& network, const Judge& judge) {
  WheelReader reader(network, choice.candidate.listed, judge.rules(), judge.target().system, path);
  reader.read(depth);
  std::vector<Readable> wheels{readable(reader, judge)};
  for (const auto& lender : choice.candidate.lenders) {
    wheels.push_back(without_reading_on(&lender.facts));
  }
  auto assessment = std::move(assess_reading_on(wheels, judge).wheels[0]);
  choice.candidate.facts = reader.facts;
  choice.details = std::move(assessment.details);
  return assessment.problems;
}

bool is_about_publication(const Finding& finding) {
  return finding.problem.is<ThirdParty>() || finding.problem.is<Yanked>();
}

/// Returns the reason where the wheel is whole but does not fit.
std::optional<Problem> fetch_one(Resolution& resolution, const std::string& folder,
                                 WheelReader::Depth depth, Network& network, const Judge& judge) {
  auto& choice = resolution.chosen.value();
  auto& listed = choice.candidate.listed;
  if (auto problem = hash_not_allowed(choice.candidate.file(), listed.sha256, judge.target())) {
    return problem;
  }
  if (folder.empty() && !choice.candidate.copy.empty() && depth == WheelReader::Depth::ends) {
    choice.path = choice.candidate.copy;
    return std::nullopt;
  }
  Download download(network, listed.url, listed.sha256, folder, choice.candidate.file().file_name);
  if (auto problem = hash_not_allowed(choice.candidate.file(), download.sha256(), judge.target())) {
    download.discard();
    return problem;
  }
  Problems problems;
  try {
    problems = check_file(download.path(), depth, choice, network, judge);
  } catch (const Error&) {
    download.discard();
    throw;
  }
  if (const auto* error = first_error(problems, Purpose::choose)) {
    download.discard();
    return *error;
  }
  // A file in the cache is used again only if its hash is right.
  if (!folder.empty()) {
    download.flush();
  }
  download.commit();
  listed.sha256 = download.sha256();
  choice.path = download.path();
  std::erase_if(resolution.findings, std::not_fn(is_about_publication));
  append(resolution.findings,
         findings_for(problems, Purpose::choose, judge.target(), judge.rules()));
  put_in_order(resolution.findings);
  return std::nullopt;
}

}  // namespace

void fetch_all(ResolveJob& job, const std::string& folder, WheelReader::Depth depth,
               const std::function<void(const Candidate&)>& approve) {
  if (!folder.empty() && !make_folders(folder)) {
    fail_errno(Error::Kind::system, "cannot create " + folder);
  }
  const auto& judge = job.judge;
  for (size_t index = 0; index < job.wanted.size(); ++index) {
    auto& resolution = job.report.results[index];
    try {
      for (int attempt = 1; resolution.chosen && resolution.chosen->path.empty(); ++attempt) {
        approve(resolution.chosen->candidate);
        const auto& name = job.wanted[index].name;
        const auto url = resolution.chosen->candidate.listed.url;
        std::optional<Problem> reason;
        try {
          reason =
              fetch_one(resolution, folder, depth, job.services.network(judge.target()), judge);
          if (!reason) {
            break;
          }
          job.resolver.exclude(url, *reason);
        } catch (const Error& error) {
          // The file may have been built anew since its listing was cached.
          const bool is_other =
              error.kind() == Error::Kind::wrong_hash || error.kind() == Error::Kind::not_found;
          if (!is_other || attempt == k_attempts || !job.resolver.supply().refresh(name)) {
            throw;
          }
        }
        resolution =
            attempt < k_attempts
                ? job.resolver.resolve(job.wanted[index], judge,
                                       {.effort = Resolver::Effort::second_look})
                : Resolution{resolution.requirement, weigh_all({*reason}, Purpose::choose)};
        withhold_unless_usable(resolution);
      }
    } catch (const Error& error) {
      std::erase_if(resolution.findings, std::not_fn(is_about_publication));
      append(resolution.findings, weigh_all({problem_for(error)}, Purpose::choose));
      put_in_order(resolution.findings);
    }
    withhold_unless_usable(resolution);
  }
}

void require_whole(const Choice& wheel, Network& network, const Knowledge& rules) {
  WheelReader(network, wheel.candidate.listed, rules, wheel.candidate.facts.system, wheel.path)
      .read(WheelReader::Depth::full);
}

}  // namespace whlfit
