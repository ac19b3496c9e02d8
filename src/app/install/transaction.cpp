#include "whlfit/app/install/transaction.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/install/journal.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/install/proof.hpp"
#include "whlfit/app/install/twins.hpp"
#include "whlfit/app/install/undo.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/io/lock.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

namespace whlfit {
namespace {

Problem not_as_it_was(Strings paths, bool can_be_retried) {
  constexpr size_t k_most_shown = 5;
  std::ranges::sort(paths);
  paths.erase(std::ranges::unique(paths).begin(), paths.end());
  std::vector<Evidence> evidence;
  for (const auto& path : paths | std::views::take(k_most_shown)) {
    evidence.emplace_back(Named{Named::As::text, path});
  }
  return {NotAsItWas{paths.size(), can_be_retried}, Certainty::observed, evidence};
}

/// Runs one stretch of the install, and makes a problem of whatever stops it.
void attempt(Problems& problems, const std::function<void()>& steps) {
  try {
    steps();
  } catch (const InstallStopped& stop) {
    problems.push_back(stop.problem);
  } catch (const Error& error) {
    problems.push_back(problem_for(error));
  } catch (const std::exception& error) {
    problems.push_back(problem_for(Error(Error::Kind::system, error.what())));
  }
}

}  // namespace

Transaction::Transaction(const Destination& destination, const Watcher& watcher)
    : m_destination(destination),
      m_lock(lock_path(destination.site), [&] { watcher.on_phase(Phase::waiting); }) {
  recover(destination.site, watcher);
  for (const auto& site : destination.all_sites) {
    // Where its lock is held, that install is still running.
    if (site != destination.site && is_folder(journal_folder(site)) && is_writable(site) &&
        !FileLock::is_held(lock_path(site))) {
      const FileLock lock(lock_path(site), [] {});
      recover(site, watcher);
    }
  }
  m_start = m_lock.time_on_disk();
}

void Transaction::recover(const std::string& site, const Watcher& watcher) {
  const auto journal = read_journal(site);
  if (!journal) {
    remove_tree(journal_folder(site));
    return;
  }
  watcher.on_phase(Phase::recovering);
  const DeferredInterrupts deferred;
  const auto undone = undo(*journal, When::later);
  if (!undone.different.empty()) {
    m_recovery.push_back(not_as_it_was(undone.different, true));
    return;
  }
  Recovered cause{.left = undone.left};
  for (const auto& change : journal->changes) {
    if (!has(undone.left, change.name)) {
      cause.undone.push_back(change.name);
    }
  }
  m_recovery.emplace_back(cause, Certainty::remark);
  for (const auto& loss : undone.losses) {
    m_recovery.emplace_back(loss, Certainty::possible);
  }
  stop_if_interrupted();
}

Problem Transaction::put_back(const std::optional<Journal>& journal, const Watcher& watcher) const {
  Undone undone;
  if (journal) {
    watcher.on_phase(Phase::undoing);
    try {
      undone = undo(*journal, When::at_once);
    } catch (const Error&) {
      undone.different.push_back(journal_folder(journal->site));
    }
  }
  if (!undone.different.empty()) {
    return not_as_it_was(undone.different, true);
  }
  // An import runs a stranger's code, which can write anywhere.
  append(undone.strangers, written_since(m_start, m_destination.site, journal.value_or(Journal())));
  return undone.strangers.empty()
             ? Problem(AsItWas{journal.has_value(), !m_recovery.empty()}, Certainty::remark)
             : not_as_it_was(undone.strangers, false);
}

Transaction::Ending Transaction::commit(const Plan& plan, const InstallWork& work,
                                        const std::function<bool(const Problems&)>& passes) {
  const auto& watcher = work.watcher;
  Problems problems;
  std::optional<Journal> journal;
  bool stands = false;
  Proof proof(plan, work);
  attempt(problems, [&] {
    watcher.on_phase(Phase::trying);
    proof.from_stage();

    watcher.on_phase(Phase::installing);
    journal = write_journal(plan.footprint, plan.changes(), m_destination);
    remove_twins(plan);
    m_lock.pass_to_children(true);
    const auto outcome = work.installer.install([&] { journal->mark_running(); });
    m_lock.pass_to_children(false);
    if (!outcome.ok()) {
      throw InstallStopped(installer_breakdown({.failure = outcome}, work.target(), m_destination));
    }
    journal->mark_installed();
    restore_shared_files(*journal, plan.footprint);
    remove_temporaries(*journal);

    watcher.on_phase(Phase::proving);
    proof.compare_with_stage();
    // The journal must outlast any file that a power cut could still lose. The disk can work on
    // that during the imports.
    auto flushed = std::async(std::launch::async, [&] {
      work.stage.clear();
      flush_file_system(m_destination.site);
    });
    problems = proof.in_place();
    flushed.get();
    if (passes(problems)) {
      stop_if_interrupted();
      journal->remove();
      stands = true;
    }
  });
  if (!stands) {
    problems.push_back(put_back(journal, watcher));
  }
  const bool is_untouched = !stands && !journal && problems.back().is<AsItWas>();
  return {problems, is_untouched ? proof.fatal() : std::nullopt};
}

}  // namespace whlfit
