#include "whlfit/app/install.hpp"

#include "whlfit/app/install/fetch.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/target/overrides.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/solve/fixes/direct.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

namespace whlfit {
namespace {

/// Enough of a torch to tell it from any other build.
std::string build_of(const Environment& target) {
  if (!target.torch) {
    return "none";
  }
  const auto& torch = *target.torch;
  return fmt::format("{}+{} ({} C++ ABI)", torch.version.without_local().str(), torch.channel(),
                     torch.abi == StringAbi::old ? "old" : "new");
}

/// Options may repeat what is true of the real target, but not contradict it.
Environment gather_real_target(const InstallOptions& install, const Services& services) {
  const auto& given = services.settings.target;
  auto real = gather_target({.python = given.python, .gpus = given.gpus, .driver = given.driver},
                            services.rules);
  require_installable(real, install);
  auto claimed = given.profile.empty() ? real : gather_target(given, services.rules);
  apply_options(claimed, given, services.rules);

  const auto require_same = [](const char* fact, const std::string& said, const std::string& is) {
    if (said != is) {
      fail_usage(fmt::format("the options say {} {}, but the environment to install into has {}",
                             fact, said, is),
                 "Use `whlfit download` to fetch wheels for another machine.");
    }
  };
  require_same("Python", claimed.python ? claimed.python->abi : "none", real.python->abi);
  require_same("torch", build_of(claimed), build_of(real));
  require_same("glibc", claimed.libc ? claimed.libc->version.str() : "none",
               real.libc->version.str());
  require_same("processor", *claimed.arch, *real.arch);
  return real;
}

InstallOptions installer_options(const InstallRequest& request, const Settings& settings) {
  InstallOptions options{settings.offline, request.break_system_packages};
  for (const auto* list : {&settings.sources.indexes, &settings.sources.extra_indexes}) {
    std::ranges::copy_if(*list, std::back_inserter(options.find_links), is_folder);
  }
  return options;
}

/// A source that the user named needs no consent: naming it was that.
void require_consent(const Candidate& candidate, const InstallRequest& request, Strings& allowed) {
  const auto& publisher = candidate.publication.publisher;
  const auto is_named = [&](const std::string& name) { return lower(name) == lower(publisher); };
  if (candidate.publication.is_official() || !candidate.listed.from_built_in_source ||
      std::ranges::any_of(allowed, is_named)) {
    return;
  }
  if (!request.ask_consent(candidate)) {
    fail_usage(
        fmt::format("the wheel that fits is published by {}, a third party, and installing it "
                    "needs your consent",
                    publisher),
        fmt::format("Pass --allow-publisher {}, or --official-only.", shell_quote(publisher)));
  }
  allowed.push_back(publisher);
}

Problem sync_would_undo(const ResolveReport& report) {
  SyncWouldUndo cause;
  for (const auto& result : report.results) {
    cause.requirements.push_back(result.chosen.value().as_requirement().str());
  }
  return {cause, Certainty::remark};
}

}  // namespace

InstallReport install(const InstallRequest& request, Services& services) {
  const auto options = installer_options(request, services.settings);
  ResolveJob job(request.wheels, gather_real_target(options, services), services);
  const auto& target = job.judge.target();
  const auto add = [&](const Problems& problems) {
    append(job.report.findings, findings_for(problems, Purpose::choose, target, services.rules));
    put_in_order(job.report.findings);
  };
  if (target.torch && job.wanted.at(0).name == k_torch) {
    fail_usage("whlfit leaves torch alone", "Change torch with pip or uv.");
  }
  if (target.torch && target.torch->described) {
    add({{TorchNotInstalled{*target.torch}, Certainty::certain}});
  }
  if (request.dry_run) {
    return {job.report,
            job.passes_so_far() ? install_plan(job.report, options) : std::vector<Strings>()};
  }

  if (job.is_worth_fetching()) {
    auto allowed = request.allowed_publishers;
    fetch_all(job, {},
              [&](const Candidate& candidate) { require_consent(candidate, request, allowed); });
  }
  if (job.passes_so_far()) {
    request.before_installing();
    add(install_all(job.report, options, services.network(target).cache, services.rules));
  }
  if (job.passes_so_far() && !target.python->uv_project.empty()) {
    add({sync_would_undo(job.report)});
  }
  return {job.report};
}

}  // namespace whlfit
