#include "whlfit/app/install/spared.hpp"

#include "whlfit/app/install/journal.hpp"
#include "whlfit/app/install/undo.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

enum class Written : uint8_t { partly, all_files, wholly };

/// Installers write their own name into RECORD last of all. Until then it is the wheel's own, and
/// pip takes the package for installed. A power cut leaves files too short.
Written how_far_written(const Distribution& package) {
  const auto record = try_read_file(package.info_folder + "/RECORD").value_or("");
  const bool is_finished = contains(record, ".dist-info/INSTALLER,") && record.ends_with('\n');
  const auto is_there = [&](std::string_view line) {
    const auto path =
        line.starts_with('"') ? cut(line.substr(1), "\"").first : cut(line, ",").first;
    const auto size = to_number(trim(line.substr(line.rfind(',') + 1)));
    std::error_code error;
    const auto real_size = std::filesystem::file_size(join_path(package.site, path), error);
    // People edit a finished package.
    const bool is_full = is_finished ? real_size > 0 || size.value_or(0) == 0
                                     : size.value_or(real_size) == real_size;
    return path.ends_with(".pyc") || cut(path, "/").first.ends_with(".data") || (!error && is_full);
  };
  if (!contains(record, ".dist-info/METADATA,") ||
      !std::ranges::all_of(split(trim(record), '\n'), is_there)) {
    return Written::partly;
  }
  return is_finished ? Written::wholly : Written::all_files;
}

/// Where the undo takes away what this line of a package's requirements needs.
std::optional<LostByRecovery> loss_for(const Distribution& user, const std::string& line,
                                       const Change& change) {
  try {
    const auto need = Requirement::parse(line);
    const auto earlier = Version::parse(change.from);
    if (need.marker.empty() && !(earlier && need.specifier.allows(*earlier))) {
      return LostByRecovery{user.name, need.str()};
    }
  } catch (const Error&) {
    return std::nullopt;  // Installers pass over such a line too.
  }
  return std::nullopt;
}

/// Whether it is the very copy that was there when the journal was written.
bool was_there(const Distribution& package, const Journal& journal) {
  const auto record = package.info_folder + "/RECORD";
  if (const auto kept = std::ranges::find(journal.kept, record, &Journal::Entry::path);
      kept != journal.kept.end()) {
    return same_content(record,
                        journal.kept_path(static_cast<size_t>(kept - journal.kept.begin())));
  }
  const auto site = std::ranges::find(journal.folders, journal.site, &Journal::Entry::path);
  return site != journal.folders.end() && has(site->names, base_name(package.info_folder));
}

}  // namespace

Spared spared_by(const Journal& journal, When when) {
  std::vector<Distribution> others;
  std::vector<Distribution> planned;
  std::vector<Distribution> unfinished;
  for (auto& package : every_distribution_in(journal.site)) {
    if (was_there(package, journal)) {
      continue;
    }
    const auto change = std::ranges::find(journal.changes, package.name, &Change::name);
    const auto written =
        change == journal.changes.end() ? Written::wholly : how_far_written(package);
    if (change == journal.changes.end() ||
        ((change->to != package.version ||
          (when == When::later && journal.was_written_later(package.info_folder + "/RECORD"))) &&
         written == Written::wholly)) {
      others.push_back(std::move(package));
    } else if (written != Written::partly) {
      (written == Written::wholly ? planned : unfinished).push_back(std::move(package));
    }
  }
  Spared spared{.others_were_here = !others.empty()};

  // Where all is there though whlfit never saw its installer end, and some of it is newer than
  // that run, someone has finished the job.
  const auto is_there = [&](const Change& change) {
    return change.to.empty() ||
           std::ranges::count(others, change.name, &Distribution::name) +
                   std::ranges::count(planned, change.name, &Distribution::name) >
               0;
  };
  const auto is_newer = [&](const Distribution& package) {
    return journal.was_written_after_run(package.info_folder + "/RECORD");
  };
  if (when == When::later && !journal.is_marked_installed() &&
      std::ranges::all_of(journal.changes, is_there) && std::ranges::any_of(planned, is_newer)) {
    append(others, std::exchange(planned, {}));
  }
  append(planned, unfinished);
  std::vector<std::pair<std::string, LostByRecovery>> losses;
  while (!others.empty()) {
    const auto package = std::move(others.back());
    others.pop_back();
    if (std::ranges::count(journal.changes, package.name, &Change::name) > 0) {
      spared.packages.insert(package.name);
    }
    std::ranges::move(recorded_files(package), std::inserter(spared.files, spared.files.end()));
    for (const auto& line : package.requires_dist) {
      const auto name = normal_name(line.substr(0, line.find_first_of(" [(<>=!~;@")));
      if (const auto needed = std::ranges::find(planned, name, &Distribution::name);
          needed != planned.end()) {
        others.push_back(std::move(*needed));
        planned.erase(needed);
      } else if (const auto change = std::ranges::find(journal.changes, name, &Change::name);
                 change != journal.changes.end()) {
        if (auto loss = loss_for(package, line, *change)) {
          losses.emplace_back(name, std::move(*loss));
        }
      }
    }
  }
  for (auto& [name, loss] : losses) {
    if (!spared.packages.contains(name)) {
      spared.losses.push_back(std::move(loss));
    }
  }
  return spared;
}

}  // namespace whlfit
