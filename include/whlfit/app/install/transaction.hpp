// The one way in which whlfit changes an environment:
//
//   lock -> recover -> plan -> prove from the stage -> journal -> install -> prove -> keep or undo

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/imports.hpp"
#include "whlfit/app/install/journal.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/io/lock.hpp"
#include "whlfit/model/problem.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace whlfit {

class Transaction {
 public:
  /// Waits for the site's lock, and then undoes any install that was cut short. Throws where that
  /// cannot be done, since nothing may be built on it.
  Transaction(const Destination& destination, const Watcher& watcher);

  /// What recovering has done, or could not do. Where one is a failure, go no further.
  const Problems& recovery() const { return m_recovery; }

  struct Ending {
    /// Unless they end in AsItWas or NotAsItWas, the plan has been carried out in full.
    Problems problems;
    /// The import that failed from the stage, where nothing has changed.
    std::optional<ImportFailure> failed_trial;
  };

  /// Interrupts must be deferred. `passes` says whether warnings let the install stand.
  Ending commit(const Plan& plan, const InstallWork& work,
                const std::function<bool(const Problems&)>& passes);

 private:
  void recover(const std::string& site, const Watcher& watcher);
  Problem put_back(const std::optional<Journal>& journal, const Watcher& watcher) const;

  const Destination& m_destination;
  FileLock m_lock;
  Problems m_recovery;
  uint64_t m_start = 0;
};

}  // namespace whlfit
