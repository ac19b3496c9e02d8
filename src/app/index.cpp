#include "whlfit/app/index.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/secrets.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/matrix.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// With no package named: all that the given indexes hold, or else those of the built-in sources.
std::vector<Requirement> packages_of(const IndexRequest& request, Services& services) {
  auto names = request.packages;
  if (names.empty() && request.action == IndexAction::matrix) {
    fail_usage("index matrix needs a package", "For example: `whlfit index matrix flash-attn`.");
  }
  if (names.empty() && !services.settings.sources.indexes.empty()) {
    return {Requirement()};
  }
  if (names.empty()) {
    for (const auto& publisher : services.rules().publishers) {
      for (const auto& index : publisher.indexes) {
        for (const auto& name : index.is_reserve ? Strings() : index.packages) {
          add_unique(names, replace_all(name, "*", ""));
        }
      }
    }
  }
  std::vector<Requirement> packages;
  std::ranges::transform(names, std::back_inserter(packages), Requirement::parse);
  return packages;
}

std::vector<Candidate> candidates_in(const Listing& listing, const Specifier& versions,
                                     Services& services) {
  std::vector<Candidate> candidates;
  for (auto& wheel : wheels_in(listing, {})) {
    if (!versions.allows(wheel.name.version)) {
      continue;
    }
    if (auto candidate = make_candidate(*wheel.file, std::move(wheel.name), services.rules());
        candidate.publication.is_official() || !services.settings.sources.official_only) {
      candidates.push_back(std::move(candidate));
    }
  }
  return candidates;
}

void export_listing(IndexReport& report, const std::string& path) {
  Listing listing;
  std::ranges::transform(report.wheels, std::back_inserter(listing), &Candidate::listed);
  auto text = without_secrets(json_text(to_simple_json(listing), 1)) + "\n";
  if (path.empty()) {
    report.exported = std::move(text);
  } else {
    write_named_file(path, text);
  }
}

}  // namespace

IndexReport survey_index(const IndexRequest& request, Services& services) {
  const auto packages = packages_of(request, services);
  const bool is_matrix = request.action == IndexAction::matrix;
  auto options = services.settings.target;
  options.gpu_look = is_matrix ? GpuLook::list : GpuLook::none;
  const Judge judge(gather_target(options, services.rules()), services.rules());
  IndexReport report{
      .action = request.action, .target = judge.target(), .only_missing = request.only_missing};

  // The matrix has a row for every torch, whichever one is described.
  auto asking = report.target;
  if (is_matrix && asking.torch) {
    asking.torch = {*asking.torch, Origin::suggestion};
  }
  std::vector<Outage> outages;
  for (const auto& package : packages) {
    auto& supply = services.supply(report.target);
    const auto* listing = &supply.list(package.name, asking, Scope::every_torch);
    auto found = candidates_in(listing->files, package.specifier, services);
    if (found.empty() && supply.refresh(package.name)) {
      listing = &supply.list(package.name, asking, Scope::every_torch);
      found = candidates_in(listing->files, package.specifier, services);
    }
    append(outages, listing->outages);
    append(report.wheels, found);
    report.counts.emplace_back(package.name, found.size());
    if (is_matrix) {
      auto& matrix =
          report.matrices.emplace_back(make_matrix(found, package.name, package.specifier, judge));
      std::erase_if(matrix.cells, [&](const Matrix::Cell& cell) {
        return request.only_missing && cell.has_wheel;
      });
    }
  }

  Problems problems;
  // Where a cached listing served, or another source did, the answer is worth having.
  const bool has_answer = !report.wheels.empty() && request.action != IndexAction::update;
  for (const auto& outage : outages) {
    problems.emplace_back(SourceUnavailable{outage},
                          has_answer ? Certainty::possible : Certainty::open);
  }
  // The matrix of a version that has no wheel yet is a list of what to build.
  if (report.wheels.empty() && outages.empty() && !(is_matrix && packages[0].specifier.pinned())) {
    problems.emplace_back(NoWheel{}, Certainty::certain);
  }
  report.findings = weigh_all(problems, Purpose::check);
  // An export of nothing must not pass for a whole one, nor replace one.
  if (request.action == IndexAction::export_file && verdict_of(report.findings) <= Verdict::risky) {
    export_listing(report, request.output);
  }
  return report;
}

}  // namespace whlfit
