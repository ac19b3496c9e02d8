#include "whlfit/app/requirement_lines.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/reading_on.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/overlay.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/holds.hpp"
#include "whlfit/solve/pip_choice.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

std::optional<Problem> wrong_hash_of(const ListedFile& listed, const Judge& judge) {
  const auto file = WheelName::parse(tidy_file_name(listed.url));
  return file ? hash_not_allowed(*file, listed.sha256, judge.target()) : std::nullopt;
}

StartsSourceBuild source_build_of(const Requirement& requirement, const ProjectListing& listing,
                                  const Judge& judge) {
  return {.requirement = requirement.str(),
          .has_other_wheels =
              !listing.files.empty() || judge.rules().is_published_elsewhere(requirement.name),
          .is_private = std::ranges::any_of(listing.files, [&](const ListedFile& file) {
            return is_on_files_index(file, judge);
          })};
}

}  // namespace

RequirementLines::RequirementLines(const Strings& files, Environment& target, Services& services)
    : m_services(services),
      m_rules(services.rules()),
      m_file(services.read_requirements(files, target)) {
  if (!target.python) {
    return;
  }
  m_sees_all_listed = m_services.settings.sources.indexes.empty() && !m_services.settings.offline &&
                      !m_services.installer(target, m_file).has_torch_backend;
  note_asked_for(target, m_file);
  m_torch_before = target.torch_build();
  target = with_torch_of(m_file, target, m_services);

  const auto asks_for_torch = [&](const RequirementsFile::Line& line) {
    return line.requirement.name == k_torch && line.requirement.applies(target.markers());
  };
  const Requirement torch{.name = std::string(k_torch),
                          .specifier = AskedVersions(m_file, target).of(k_torch)};
  const bool is_settled =
      target.torch && (target.torch->described || torch.specifier.allows(target.torch->version));
  if (is_settled || std::ranges::none_of(m_file.lines, asks_for_torch)) {
    return;
  }
  if (const auto listed = find_as_pip_would(torch, Judge(target, m_rules), m_torch_problems)) {
    auto taken = describe_torch(WheelName::parse(tidy_file_name(listed->url)).value().version,
                                target.platform(), m_rules);
    target =
        with_described_torch(std::move(target), std::move(taken), Origin::requirements, m_rules);
  }
}

/// As pip does, it holds the file to the hashes of its line.
CheckInput RequirementLines::open_for_line(CheckInput line, ListedFile listed, const Judge& judge) {
  const auto hashes = m_file.hashes_for(line.report.name);
  if (listed.sha256.empty() && !hashes.empty() && is_file(local_path(listed.url))) {
    listed.sha256 = sha256_of_file(local_path(listed.url));
  }
  if (const auto wrong = wrong_hash_of(listed, judge)) {
    line.problems.push_back(*wrong);
    return line;
  }
  if (m_file.requires_hashes && hashes.empty()) {
    line.problems.emplace_back(HashNotGiven{line.report.name}, Certainty::certain);
    return line;
  }
  listed.sha256 = listed.sha256.empty() && hashes.size() == 1 ? hashes[0] : listed.sha256;
  return {.reader =
              std::make_unique<WheelReader>(m_services.network(judge.target()), std::move(listed),
                                            m_rules, judge.target().system)};
}

Problem RequirementLines::lack_of_wheel(const Requirement& requirement,
                                        const ProjectListing& listing, const Judge& judge) const {
  const auto may_supply_it = [&](const RequirementsFile::Line& line) {
    const auto& other = line.requirement;
    return !other.url.empty() && (other.name.empty() || other.name == requirement.name);
  };
  auto cause = source_build_of(requirement, listing, judge);
  cause.lacks_sources = m_sees_all_listed && !is_met(requirement, judge.target()) &&
                        !listing.has_sources_within(requirement.specifier) &&
                        std::ranges::none_of(m_file.lines, may_supply_it);
  return {cause, cause.lacks_sources ? Certainty::certain : Certainty::possible};
}

std::optional<ListedFile> RequirementLines::find_as_pip_would(const Requirement& requirement,
                                                              const Judge& judge,
                                                              Problems& problems) {
  try {
    auto& supply = m_services.supply(judge.target(), m_file);
    const auto& listing = supply.list(requirement.name, judge.target(), Scope::installer);
    auto listed = what_pip_would_take(listing.files, requirement, judge);
    if ((!listed || wrong_hash_of(*listed, judge)) && supply.refresh(requirement.name)) {
      return find_as_pip_would(requirement, judge, problems);
    }
    if (listed) {
      const auto* sources =
          what_pip_would_build_instead(*listed, listing, requirement, judge.target());
      if (sources == nullptr) {
        return listed;
      }
      auto cause = source_build_of(requirement, listing, judge);
      cause.newer = sources->version;
      problems.emplace_back(cause, Certainty::possible);
      return std::nullopt;
    }
    if (const auto& impostor = m_rules.package(requirement.name).impostor;
        impostor && listing.outages.empty()) {
      problems.emplace_back(Namesake{requirement.name, impostor->what}, Certainty::possible);
    }
    for (const auto& outage : listing.outages) {
      problems.emplace_back(SourceUnavailable{outage}, Certainty::open);
    }
    if (listing.outages.empty()) {
      problems.push_back(lack_of_wheel(requirement, listing, judge));
    }
  } catch (const Error& error) {
    problems.push_back(problem_for(error));
  }
  return std::nullopt;
}

/// No wheel of torch is fetched. The target has this torch by now, and is judged anyway.
CheckInput RequirementLines::torch_line(CheckInput input, const Requirement& requirement,
                                        const Judge& judge) const {
  const auto& target = judge.target();
  input.is_torch_line = true;
  input.problems = m_torch_problems;
  if (const auto file = WheelName::parse(tidy_file_name(requirement.url))) {
    const auto by_name = judge.assess_name(make_candidate({requirement.url}, *file, m_rules).facts);
    std::ranges::copy_if(by_name.problems, std::back_inserter(input.problems),
                         &Problem::is_failure);
  }
  if (!target.torch) {
    return input;
  }
  const auto& version = target.torch->version;
  input.report.version = version.str();
  const bool contradicts_option =
      target.torch.origin() == Origin::option && !requirement.specifier.allows(version);
  if (m_torch_before && (m_torch_before->version != version || contradicts_option)) {
    input.problems.emplace_back(LineReplacesTorch{m_torch_before->version, version},
                                Certainty::possible);
  }
  return input;
}

CheckInput RequirementLines::open_line(const RequirementsFile::Line& line,
                                       const AskedVersions& asked, const Judge& judge) {
  auto requirement = line.requirement;
  if (requirement.url.empty()) {
    requirement.url = url_in_constraints(m_file, requirement.name, judge.target());
  }
  auto& network = m_services.network(judge.target());
  CheckInput input{
      {.location = requirement.name.empty() ? shown_url(requirement.url) : requirement.str(),
       .name = requirement.name,
       .place = line.place}};
  const bool names_wheel = tidy_file_name(requirement.url).ends_with(".whl");
  if (requirement.name == k_torch &&
      (requirement.url.empty() || (names_wheel && is_http(requirement.url)))) {
    return torch_line(std::move(input), requirement, judge);
  }
  if (names_wheel) {
    return open_for_line(std::move(input), named_wheel(requirement.url, network), judge);
  }
  if (!requirement.url.empty() || m_file.installers_formats.forbids_wheels(requirement.name)) {
    input.problems.emplace_back(StartsSourceBuild{},
                                line.editable ? Certainty::remark : Certainty::possible);
    return input;
  }
  requirement.specifier = asked.of(requirement.name);
  auto listed = find_as_pip_would(requirement, judge, input.problems);
  return listed ? open_for_line(std::move(input), std::move(*listed), judge) : std::move(input);
}

std::vector<CheckInput> RequirementLines::open(const Judge& judge, const Strings& given) {
  const AskedVersions asked(m_file, judge.target());
  const auto markers = judge.target().markers();
  std::vector<CheckInput> inputs;
  for (const auto& line : m_file.lines) {
    const auto meets_it = [&](const std::string& location) {
      const auto wheel = WheelName::parse(tidy_file_name(location));
      return wheel && wheel->name == line.requirement.name && line.requirement.url.empty() &&
             wheel->name != k_torch && !m_file.requires_hashes &&
             asked.of(wheel->name).allows(wheel->version);
    };
    if (line.requirement.applies(markers) && std::ranges::none_of(given, meets_it)) {
      inputs.push_back(open_line(line, asked, judge));
    }
  }
  return inputs;
}

bool RequirementLines::refresh_for(const std::vector<CheckInput>& inputs,
                                   const Environment& target) {
  bool is_refreshed = false;
  for (const auto& input : inputs) {
    if (!input.reader && !input.problems.empty() &&
        m_services.supply(target, m_file).refresh(input.report.name)) {
      is_refreshed = true;
    }
  }
  return is_refreshed;
}

}  // namespace whlfit
