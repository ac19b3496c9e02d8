#include "whlfit/app/install/undo.hpp"

#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/journal.hpp"
#include "whlfit/app/install/spared.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

bool is_as_kept(const Journal& journal, size_t index) {
  const auto& [path, package, status, names] = journal.kept[index];
  const auto now = status_at(path);
  if (!now || now->mode != status.mode || now->size != status.size) {
    return false;
  }
  // Whatever wrote into a file has changed the hard link to it too, but not the time on record.
  constexpr uint64_t k_second = 1'000'000'000;
  return same_content(path, journal.kept_path(index)) &&
         (now->is_link() || now->written / k_second == status.written / k_second);
}

bool is_ours(std::string_view name) {
  return name.starts_with(".whlfit-") || name == ".lock";
}

/// pip moves a folder aside under its own name, with the first letters changed: `~orch`.
bool is_moved_aside(std::string_view name, const Strings& earlier) {
  const auto rest = name.substr(std::min(name.find_first_not_of("~-.=%0123456789"), name.size()));
  return name.starts_with('~') && std::ranges::any_of(earlier, [&](const std::string& one) {
           return one.size() == name.size() && one.ends_with(rest);
         });
}

bool is_temporary(const Journal::Entry& folder, std::string_view name) {
  static const Regex of_uv(R"(^\.tmp[0-9A-Za-z]{6}$)");
  return is_moved_aside(name, folder.names) || of_uv.search(name);
}

/// What pip and uv make on their way, and leave if they are killed.
bool is_installers_leftover(const Journal::Entry& folder, std::string_view name) {
  const bool is_unpacked_data =
      folder.path.ends_with("-packages") && name.ends_with(".data") && contains(name, "-");
  return is_temporary(folder, name) || is_unpacked_data || name == "__pycache__" ||
         folder.path.ends_with("/__pycache__") || folder.path.ends_with(".dist-info");
}

Strings new_names_in(const Journal::Entry& folder) {
  Strings names;
  std::ranges::set_difference(list_folder(folder.path), folder.names, std::back_inserter(names));
  std::erase_if(names, is_ours);
  return names;
}

class Undoer {
 public:
  Undoer(const Journal& journal, When when)
      : m_journal(journal), m_when(when), m_spared(spared_by(journal, when)) {}

  Undone run() {
    m_journal.free_reserve();
    for (const auto& entry : m_journal.added | std::views::reverse) {
      if (entry.status.is_folder()) {
        // A new folder such as ~/.local/bin may have been given other files since.
        remove_leftovers(entry);
        rmdir(entry.path.c_str());
      } else if (is_to_remove(entry.path)) {
        unlink(entry.path.c_str());
      }
    }
    for (const auto& folder : m_journal.folders) {
      remove_leftovers(folder);
    }
    for (const auto& folder : m_journal.folders) {
      if (m_spared.packages.empty()) {
        attempt([&] { make_again(folder); });
      }
    }
    for (size_t index = 0; index < m_journal.kept.size(); ++index) {
      if (is_to_restore(m_journal.kept[index])) {
        attempt([&] { restore(m_journal, index); });
      }
    }
    return check();
  }

  static void restore(const Journal& journal, size_t index) {
    if (const auto& path = journal.kept[index].path;
        !is_as_kept(journal, index) && status_at(journal.kept_path(index))) {
      remove_tree(path);
      make_folders(dir_name(path));
      link_or_copy(journal.kept_path(index), path);
    }
  }

 private:
  /// One file that cannot be put back must not cost the others. The check will name it.
  static void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error&) {
      return;
    }
  }

  /// Outside the site, a file that someone has written since is theirs.
  bool is_spared(const std::string& path) const {
    return m_spared.files.contains(path) ||
           (m_when == When::later && !is_under(path, m_journal.site) &&
            m_journal.was_written_later(path));
  }

  bool is_to_remove(const std::string& path) const {
    const auto status = status_at(path);
    return status && !status->is_folder() && !is_spared(path);
  }

  /// In a package's own folder, what is new right after the install came from it or from the
  /// import.
  bool is_all_ours(const std::string& folder) const {
    return m_when == When::at_once && is_under(folder, m_journal.site);
  }

  bool is_to_restore(const Journal::Entry& entry) const {
    // Someone may have added lines to it since.
    const bool may_be_newer = m_when == When::later && m_spared.others_were_here &&
                              entry.path.ends_with("/easy-install.pth");
    return !m_spared.packages.contains(entry.package) && !is_spared(entry.path) && !may_be_newer;
  }

  bool holds_spared(const std::string& path) const {
    const auto inside = m_spared.files.lower_bound(path + "/");
    return m_spared.files.contains(path) ||
           (inside != m_spared.files.end() && is_under(*inside, path));
  }

  void remove_unless_spared(const std::string& path) const {
    if (!holds_spared(path)) {
      remove_tree(path);
      return;
    }
    for (const auto& name : list_folder(path)) {
      remove_unless_spared(join_path(path, name));
    }
  }

  void remove_leftovers(const Journal::Entry& folder) const {
    for (const auto& name : new_names_in(folder)) {
      if (is_all_ours(folder.path) || is_installers_leftover(folder, name)) {
        remove_unless_spared(join_path(folder.path, name));
      }
    }
  }

  static void make_again(const Journal::Entry& folder) {
    const auto now = status_at(folder.path);
    if (!folder.status.is_folder() ||
        (now && now->mode == folder.status.mode && now->owner == folder.status.owner)) {
      return;
    }
    if (now && !now->is_folder()) {
      remove_tree(folder.path);
    }
    make_folders(folder.path);
    set_owner_and_mode(folder.path, folder.status);
  }

  Undone check() const {
    Undone undone{{m_spared.packages.begin(), m_spared.packages.end()}, m_spared.losses};
    for (size_t index = 0; index < m_journal.kept.size(); ++index) {
      const auto& entry = m_journal.kept[index];
      // Any Python may write bytecode anew at any time.
      const bool is_bytecode = entry.path.ends_with(".pyc") && status_at(entry.path);
      if (is_to_restore(entry) && !is_bytecode && !is_as_kept(m_journal, index)) {
        // Where the kept link was itself written into, trying again cannot help.
        (same_content(entry.path, m_journal.kept_path(index)) ? undone.strangers : undone.different)
            .push_back(entry.path);
      }
    }
    for (const auto& entry : m_journal.added) {
      const bool should_be_gone =
          entry.status.is_folder()
              ? is_folder(entry.path) && (list_folder(entry.path).empty() ||
                                          (is_all_ours(entry.path) && !holds_spared(entry.path)))
              : is_to_remove(entry.path);
      if (should_be_gone) {
        undone.different.push_back(entry.path);
      }
    }
    for (const auto& folder : m_journal.folders) {
      Strings names;
      std::ranges::set_symmetric_difference(list_folder(folder.path), folder.names,
                                            std::back_inserter(names));
      for (const auto& name : folder.path.ends_with("/__pycache__") ? Strings() : names) {
        if (!is_ours(name) && name != "__pycache__") {
          undone.strangers.push_back(join_path(folder.path, name));
        }
      }
    }
    return undone;
  }

  const Journal& m_journal;
  When m_when;
  Spared m_spared;
};

}  // namespace

Undone undo(const Journal& journal, When when) {
  auto undone = Undoer(journal, when).run();
  if (undone.different.empty()) {
    flush_file_system(journal.site);
    journal.remove();
  }
  return undone;
}

void restore_shared_files(const Journal& journal, const Footprint& footprint) {
  for (size_t index = 0; index < journal.kept.size(); ++index) {
    if (const auto& path = journal.kept[index].path;
        footprint.owners.contains(path) && !status_at(path)) {
      Undoer::restore(journal, index);
    }
  }
}

void remove_temporaries(const Journal& journal) {
  for (const auto& folder : journal.folders) {
    for (const auto& name : new_names_in(folder)) {
      const auto path = join_path(folder.path, name);
      if (is_temporary(folder, name) &&
          std::ranges::find(journal.added, path, &Journal::Entry::path) == journal.added.end()) {
        remove_tree(path);
      }
    }
  }
}

Strings written_since(uint64_t time, const std::string& site, const Journal& journal) {
  std::set<std::string_view> known;
  for (const auto* entries : {&journal.kept, &journal.folders}) {
    for (const auto& entry : *entries) {
      known.insert(entry.path);
    }
  }
  Strings written;
  Strings waiting{site};
  while (!waiting.empty()) {
    const auto folder = std::move(waiting.back());
    waiting.pop_back();
    for (const auto& name : list_folder(folder)) {
      const auto path = join_path(folder, name);
      const auto is_new = [&](const std::optional<FileStatus>& status) {
        return status && std::min(status->written, status->changed) > time;
      };
      const auto status = is_ours(name) || name == "__pycache__" ? std::nullopt : status_at(path);
      // A folder's time moves when it loses a file, and also when any Python compiles a module in
      // it.
      if (is_new(status) && !known.contains(path) && !is_new(status_at(path + "/__pycache__"))) {
        written.push_back(path);
      }
      if (status && status->is_folder()) {
        waiting.push_back(path);
      }
    }
  }
  return written;
}

}  // namespace whlfit
