#include "whlfit/app/move/carry.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/real_target.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"

#include <utility>

namespace whlfit {

Environment target_to_change(const MoveRequest& request, Services& services) {
  const auto& given = services.settings.target;
  if (!given.torch.empty() || !given.profile.empty()) {
    fail_usage("this command changes a real environment, so it takes no --torch or --profile",
               "To name the torch to move to, use `whlfit upgrade --to VERSION`.");
  }
  auto target = target_to_change(given, services.rules());
  require_permission(target, request.install.break_system_packages);
  return target;
}

InstallReport carry_out_move(Move move, const Problems& remarks, MoveRequest request,
                             Services& services) {
  add_findings(move.report, remarks, services.rules());
  if (!request.install.dry_run && !request.can_go_ahead) {
    add_findings(move.report, {{NeedsYes{}, Certainty::certain}}, services.rules());
    return {std::move(move.report)};
  }
  request.on_choice(move.report);
  request.install.move = std::move(move);
  auto report = install(request.install, services);
  report.is_move = verdict_of(report) <= Verdict::risky;
  return report;
}

}  // namespace whlfit
