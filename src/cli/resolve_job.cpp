#include "whlfit/cli/resolve_job.hpp"

#include "whlfit/cli/json_view.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/resolve/plan.hpp"
#include "whlfit/resolve/torch_choice.hpp"

#include <functional>

namespace whlfit {

Job::Job(Context& context)
    : requirements(context.requirements()),
      target(with_pinned_torch(gather_target(context.options.target), requirements)),
      resolver(context.sources(target, requirements), context.options.full),
      report(resolve_all(resolver, requirements, target)) {
  if (target.python && report.results.empty()) {
    fail_usage("there is nothing to resolve: no line of the requirements applies to this target");
  }
}

void Job::require_own_torch() {
  if (!report.torch_suggested) {
    return;
  }
  for (auto& finding : report.findings) {
    if (finding.code == Code::package_missing) {
      finding = undecided(
          finding.code, finding.message, {},
          {finding.fixes[0],
           {"Describe it with --torch, or ask for --format requirement, which includes it."}});
    }
  }
}

int finish(Context& context, const ResolveReport& report, const std::function<Strings()>& answer,
           const Strings& plan) {
  const int code = exit_code_of(context, report);
  if (context.options.json) {
    auto document = context.document(report.findings);
    add_keys(document, report);
    if (context.options.dry_run) {
      document.set("plan", plan);
    }
    context.print(document);
    return code;
  }
  show_resolutions(context.err, report, context.options);
  if (code == 0) {
    for (const auto& line : answer()) {
      context.out.line(line);
    }
  }
  return code;
}

}  // namespace whlfit
