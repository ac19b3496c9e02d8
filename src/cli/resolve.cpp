#include "whlfit/cli/answers.hpp"
#include "whlfit/cli/resolve_job.hpp"
#include "whlfit/install/fetch.hpp"
#include "whlfit/resolve/plan.hpp"

namespace whlfit {

int run_resolve(Context& context) {
  Job job(context);
  if (context.options.format == "url") {
    job.require_own_torch();
  }
  return finish(context, job.report, [&] { return formatted(job.report, context.options.format); });
}

int run_download(Context& context) {
  Job job(context);
  job.require_own_torch();
  if (exit_code_of(context, job.report) == 0) {
    fetch_all(job.report, wanted_requirements(job.requirements, job.target), job.resolver,
              context.options.folder, [](const Candidate&) {});
  }
  return finish(context, job.report, [&] {
    Strings paths;
    for (const auto& result : job.report.results) {
      paths.push_back(result.chosen.value().path);
    }
    return paths;
  });
}

}  // namespace whlfit
