// From the chosen wheels to the end of the install: plan, show, commit, and after a failed trial
// import plan again.

#pragma once

#include "whlfit/app/install.hpp"
#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/app/install/transaction.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/solve/resolver.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace whlfit {

class Installation {
 public:
  /// `transaction` is null for a dry run.
  Installation(ResolveJob& job, const InstallRequest& request, const Destination& destination,
               UvSettingsCheck& uv_settings, Transaction* transaction);

  /// For the job's choice. Once each requirement has a likely wheel, the installer starts to plan.
  FavouriteWatcher head_start();

  /// Adds what happened to the job's report, and returns the plan that the report speaks of, if
  /// there is one.
  std::optional<Plan> carry_out();

 private:
  struct Try {
    std::optional<Plan> plan;
    std::optional<Problem> blamed;  ///< A HeldBack, where an older version may import.
    bool is_final = false;          ///< The trial passed, or something else has ended the install.
  };

  void expect(const Candidate& favourite, const Strings& extras);
  void give_up_head_start();
  Try try_once();
  std::optional<Plan> try_older(Try last, const Findings& before);

  ResolveJob& m_job;
  const InstallRequest& m_request;
  Transaction* m_transaction;
  UvSettingsCheck& m_uv_settings;
  std::optional<DeferredInterrupts> m_deferred;  ///< It must outlast the stage.
  Stage m_stage;
  std::unique_ptr<InstallerDriver> m_installer;
  InstallWork m_work;
  std::vector<Choice> m_expected;
  Strings m_allowed;                     ///< The publishers that the user has consented to.
  std::optional<HeldBack> m_last_tried;  ///< What was to blame in the last plan after the first.
};

}  // namespace whlfit
