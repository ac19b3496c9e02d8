// The journal is a header line, a line with the SHA-256 of the rest, and then rows of fields that
// each end in a NUL, since a file's name may be any bytes. Paths start from the site, so that the
// journal in a copy of an environment is about that copy.

#include "whlfit/app/install/journal.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/bytes.hpp"
#include "whlfit/base/digest.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/lock.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

constexpr std::string_view k_header = "whlfit journal 1\n";
constexpr size_t k_fields = 9;

std::string journal_file(const std::string& site) {
  return journal_folder(site) + "/journal";
}

std::string path_from(const std::string& site, const std::string& path) {
  return is_under(path, site) ? path.substr(site.size() + 1)
                              : std::filesystem::path(path).lexically_relative(site).string();
}

std::string encode_journal(const Journal& journal) {
  std::string rows;
  const auto add = [&](std::string_view kind, const std::string& path,
                       const Journal::Entry& entry) {
    const auto& status = entry.status;
    rows += fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}{5}{0}{6}{0}{7}{0}{8}{0}{9}{0}", '\0', kind, path,
                        entry.package, join(entry.names, "/"), status.mode, status.owner,
                        status.group, status.size, status.written);
  };
  for (const auto& change : journal.changes) {
    add("change", "", {.package = change.name, .names = {change.from, change.to}});
  }
  for (const auto& [kind, entries] : {std::pair{"kept", &journal.kept},
                                      {"added", &journal.added},
                                      {"folder", &journal.folders}}) {
    for (const auto& entry : *entries) {
      add(kind, path_from(journal.site, entry.path), entry);
    }
  }
  return std::string(k_header) + sha256(rows) + "\n" + rows;
}

Journal decode_journal(std::string_view rows, const std::string& site) {
  Journal journal{site};
  const auto fields = split(rows, '\0');
  for (size_t at = 0; at + k_fields < fields.size(); at += k_fields) {
    const auto row = std::span(fields).subspan(at);
    const auto number = [&](size_t index) { return to_number(row[index]).value_or(0); };
    Journal::Entry entry{normal_path(join_path(site, row[1])),
                         std::string(row[2]),
                         {.mode = number(4),
                          .owner = number(5),
                          .group = number(6),
                          .size = number(7),
                          .written = number(8)}};
    if (row[0] == "change") {
      const auto [from, to] = cut(row[3], "/");
      journal.changes.push_back({entry.package, std::string(from), std::string(to)});
    } else if (row[0] == "folder") {
      const auto names = row[3].empty() ? std::vector<std::string_view>() : split(row[3], '/');
      entry.names.assign(names.begin(), names.end());
      journal.folders.push_back(std::move(entry));
    } else {
      (row[0] == "kept" ? journal.kept : journal.added).push_back(std::move(entry));
    }
  }
  return journal;
}

class JournalWriter {
 public:
  JournalWriter(const Footprint& footprint, const Destination& destination, Journal& journal)
      : m_footprint(footprint), m_destination(destination), m_journal(journal) {}

  void list_everything() {
    watch(m_destination.site);
    for (const auto* files : {&m_footprint.removed, &m_footprint.at_risk, &m_footprint.written}) {
      for (const auto& [path, package] : *files) {
        if (const auto status = m_missing.contains(dir_name(path)) ? std::nullopt : status_at(path);
            !status) {
          if (files == &m_footprint.written) {
            note_added(path, package);
          }
        } else if (!status->is_folder()) {
          keep(path, m_footprint.owners.contains(path) ? "" : package, *status);
        }
      }
    }
    for (auto& [path, folder] : m_folders) {
      m_journal.folders.push_back(std::move(folder));
    }
  }

 private:
  /// pip moves whole folders aside and prunes empty ones, so all the folders above a file count.
  void watch(const std::string& folder) {
    const auto status = status_at(folder);
    if (m_folders.contains(folder) || !status) {
      return;
    }
    const auto& names =
        m_folders.emplace(folder, Journal::Entry{folder, "", *status, list_folder(folder)})
            .first->second.names;
    if (is_under(folder, m_destination.data) || is_under(folder, m_destination.site)) {
      watch(dir_name(folder));
    }
    // When pip removes a folder, it overlooks the links and empty folders in it.
    for (const auto& name : is_under(folder, m_destination.site) ? names : Strings()) {
      const auto path = join_path(folder, name);
      const auto inner = m_footprint.removed.contains(path) ? std::nullopt : status_at(path);
      if (inner && inner->is_link()) {
        keep(path, "", *inner);
      } else if (inner && inner->is_folder() && (name == "__pycache__" || !has_any_file(path))) {
        watch(path);
      }
    }
  }

  static bool has_any_file(const std::string& folder) {
    return std::ranges::any_of(list_folder(folder), [&](const std::string& name) {
      const auto status = status_at(join_path(folder, name));
      return !status || !status->is_folder() || has_any_file(join_path(folder, name));
    });
  }

  void note_added(const std::string& path, const std::string& package,
                  const FileStatus& status = {}) {
    if (const auto above = dir_name(path);
        m_folders.contains(above) || (!m_missing.contains(above) && status_at(above))) {
      watch(above);
    } else if (m_missing.insert(above).second) {
      note_added(above, package, {.mode = S_IFDIR});
    }
    m_journal.added.push_back({path, package, status});
  }

  void keep(const std::string& path, const std::string& package, const FileStatus& status) {
    if (!m_kept.insert(path).second) {
      return;
    }
    stop_if_interrupted();
    // A file that is not removed first may be written into, which would change a link to it too.
    const bool may_be_edited = path.ends_with(".pth") || (m_footprint.written.contains(path) &&
                                                          !m_footprint.removed.contains(path));
    (may_be_edited ? copy_exactly : link_or_copy)(path, m_journal.kept_path(m_journal.kept.size()));
    m_journal.kept.push_back({path, package, status});
    watch(dir_name(path));
  }

  const Footprint& m_footprint;
  const Destination& m_destination;
  Journal& m_journal;
  std::map<std::string, Journal::Entry> m_folders;
  std::set<std::string> m_missing;  ///< Folders that the installer will make.
  std::set<std::string> m_kept;
};

}  // namespace

std::string journal_folder(const std::string& site) {
  return site + "/.whlfit-journal";
}

std::string lock_path(const std::string& site) {
  return site + "/.whlfit-lock";
}

std::string Journal::kept_path(size_t index) const {
  return fmt::format("{}/kept/{}", journal_folder(site), index);
}

bool Journal::is_marked_installed() const {
  return is_file(journal_folder(site) + "/installed");
}

bool Journal::was_written_later(const std::string& path) const {
  const auto mark = status_at(journal_folder(site) + "/installed");
  const auto status = status_at(path);
  return mark && status && status->written > mark->written;
}

void Journal::mark_installed() const {
  write_file(journal_folder(site) + "/installed", "");
}

void Journal::mark_running() const {
  utimensat(AT_FDCWD, journal_file(site).c_str(), nullptr, 0);
}

bool Journal::was_written_after_run(const std::string& path) const {
  // Some file systems keep times only to two seconds.
  constexpr std::chrono::nanoseconds k_margin = std::chrono::seconds(3);
  const auto mark = status_at(journal_file(site));
  const auto status = status_at(path);
  return mark && status && status->written > mark->written + k_margin.count();
}

void Journal::free_reserve() const {
  remove_tree(journal_folder(site) + "/reserve");
}

void Journal::remove() const {
  if (unlink(journal_file(site).c_str()) != 0 && errno != ENOENT) {
    fail_errno(Error::Kind::system, "cannot remove " + journal_file(site));
  }
  // The kept files must not go first, even as a power cut sees it.
  flush_to_disk(journal_folder(site));
  remove_tree(journal_folder(site));
}

Journal write_journal(const Footprint& footprint, const Changes& changes,
                      const Destination& destination) {
  const auto folder = journal_folder(destination.site);
  Journal journal{destination.site, changes};
  try {
    if (!make_folders(folder + "/kept")) {
      fail_errno(Error::Kind::system, "cannot create " + folder);
    }
    JournalWriter(footprint, destination, journal).list_everything();
    // A folder takes a block of the disk, and an undo may have to make each one again.
    write_file(folder + "/reserve", std::string((journal.folders.size() + 16) * 4 * k_kib, '.'));
    const auto draft = folder + "/draft";
    write_file(draft, encode_journal(journal));
    flush_to_disk(folder + "/kept");
    flush_to_disk(draft);
    if (std::rename(draft.c_str(), journal_file(destination.site).c_str()) != 0) {
      fail_errno(Error::Kind::system, "cannot write " + journal_file(destination.site));
    }
    flush_to_disk(folder);
    flush_to_disk(destination.site);
  } catch (...) {
    remove_tree(journal_file(destination.site));
    remove_tree(folder);
    throw;
  }
  return journal;
}

std::optional<Journal> read_journal(const std::string& site) {
  if (!is_file(journal_file(site))) {
    return std::nullopt;
  }
  const auto text = read_file(journal_file(site), k_gib);
  const auto [checksum, rows] = cut(cut(text, "\n").second, "\n");
  if (!text.starts_with(k_header) || checksum != sha256(rows)) {
    throw Error(
        Error::Kind::unreadable,
        fmt::format(
            "an install was cut short, and its journal {} is damaged or from a later whlfit",
            journal_file(site)),
        "Reinstall the packages that fail, and then remove the journal's folder.");
  }
  return decode_journal(rows, site);
}

Problems unfinished_installs(const Environment& target) {
  Problems problems;
  for (const auto& site : target.python->paths) {
    if (!is_file(journal_file(site))) {
      continue;
    }
    UnfinishedInstall cause{.is_running = FileLock::is_held(lock_path(site))};
    try {
      cause.changes = read_journal(site).value_or(Journal()).changes;
    } catch (const Error&) {
      cause.changes.clear();  // Recovering will say what is wrong with it.
    }
    problems.emplace_back(cause, cause.is_running ? Certainty::open : Certainty::observed);
  }
  return problems;
}

}  // namespace whlfit
