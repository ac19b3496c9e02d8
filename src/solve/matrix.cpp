#include "whlfit/solve/matrix.hpp"

#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/overlay.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_newest_python = 20;

using Candidates = std::vector<const Candidate*>;

bool any_passes(const Candidates& candidates, const Judge& judge) {
  return std::ranges::any_of(candidates, [&](const Candidate* candidate) {
    const auto& facts = candidate->facts;
    return !judge.tags().fit(candidate->file()).mismatch &&
           first_error(judge.assess_name(facts).problems, Purpose::choose) == nullptr;
  });
}

/// The environments of one column and row. A wheel may pin any of the release's patches.
class Cells {
 public:
  explicit Cells(const Judge& judge) : m_judge(judge) {}

  bool is_target(const Matrix::Cell& cell) const {
    const auto& target = m_judge.target();
    return target.python && target.torch && target.python->version.minor() == cell.python &&
           target.torch->version.minor() == cell.torch && target.torch->cuda == cell.cuda;
  }

  bool has_wheel(const Matrix::Cell& cell, const Candidates& candidates) {
    if (is_target(cell)) {
      const auto from_torch = m_judge.assess(Wheels()).from_torch;
      return !(from_torch && from_torch->is_failure()) && any_passes(candidates, m_judge);
    }
    return !candidates.empty() && std::ranges::any_of(judges_for(cell), [&](const Judge& judge) {
      return any_passes(candidates, judge);
    });
  }

 private:
  const std::deque<Judge>& judges_for(const Matrix::Cell& cell) {
    auto& judges = m_judges[{cell.torch, cell.cuda, cell.python}];
    if (!judges.empty()) {
      return judges;
    }
    const auto& rules = m_judge.rules();
    std::set<Version> patches{cell.torch};
    for (const auto& build : rules.history().builds()) {
      if (build.version.minor() == cell.torch) {
        patches.insert(build.version);
      }
    }
    const auto& arch = m_judge.target().arch;
    for (const auto& patch : patches) {
      judges.emplace_back(
          Environment{
              .python = {Python::described(cell.python), Origin::none},
              .torch = {describe_cuda_torch(patch, cell.cuda, m_judge.target().platform(), rules),
                        Origin::none},
              .arch = arch,
              .system = m_judge.target().system},
          rules);
    }
    return judges;
  }

  const Judge& m_judge;
  std::map<std::tuple<Version, Version, Version>, std::deque<Judge>> m_judges;
};

std::vector<Matrix::Cell> cells_of(const Version& version, const Candidates& candidates,
                                   Cells& cells, const Knowledge& rules) {
  std::vector<Matrix::Cell> found;
  for (const auto& release : rules.torch.releases | std::views::reverse) {
    // Only for speed: the judge would turn the others down too.
    auto of_release = candidates;
    std::erase_if(of_release, [&](const Candidate* wheel) {
      return !wheel->facts.label.torch_or_later && !wheel->facts.label.allows_torch(release.minor);
    });
    for (const auto& cuda : release.cuda) {
      for (uint64_t minor = rules.system.oldest_python[1]; minor <= k_newest_python; ++minor) {
        Matrix::Cell cell{version, release.minor, cuda, Version::of({3, minor})};
        if (release.python.allows(cell.python)) {
          cell.is_target = cells.is_target(cell);
          cell.has_wheel = cells.has_wheel(cell, of_release);
          found.push_back(std::move(cell));
        }
      }
    }
  }
  return found;
}

}  // namespace

Matrix make_matrix(const std::vector<Candidate>& wheels, const std::string& package,
                   const Specifier& versions, const Judge& judge) {
  std::map<Version, Candidates, std::greater<>> by_version;
  for (const auto& wheel : wheels) {
    if (wheel.listed.yanked || (wheel.file().version.is_prerelease() && versions.empty())) {
      continue;
    }
    auto& candidates = by_version[wheel.file().version.without_local()];
    // A name that does not say which torch and CUDA it is for has no place in the table.
    if (wheel.facts.names_its_torch() && wheel.facts.label.cuda) {
      candidates.push_back(&wheel);
    }
  }
  if (const auto pinned = versions.pinned()) {
    by_version.try_emplace(*pinned);
  }

  Matrix matrix{package};
  Cells cells(judge);
  Version newest_torch;
  const auto is_for_newer_torch = [&](const Candidate* wheel) {
    return wheel->facts.label.torch && wheel->facts.label.torch->minor() > newest_torch;
  };
  for (const auto& [version, candidates] : by_version) {
    const bool is_drawn = !versions.empty() || !matrix.newest;
    if (!is_drawn &&
        (matrix.for_newer_torch || std::ranges::none_of(candidates, is_for_newer_torch))) {
      continue;
    }
    const auto own = cells_of(version, candidates, cells, judge.rules());
    const auto first = std::ranges::find_if(own, &Matrix::Cell::has_wheel);
    if (is_drawn && (first != own.end() || !versions.empty())) {
      append(matrix.cells, own);
    }
    if (first != own.end() && !matrix.newest) {
      matrix.newest = version;
      newest_torch = first->torch;
    } else if (first != own.end() && !matrix.for_newer_torch && first->torch > newest_torch) {
      matrix.for_newer_torch = version;
    }
  }
  return matrix;
}

}  // namespace whlfit
