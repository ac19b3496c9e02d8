#include "whlfit/app/install/carry_out.hpp"

#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/install/next_best.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/app/install/step_back.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace whlfit {
namespace {

void require_consent(const Candidate& candidate, const InstallRequest& request, Strings& allowed) {
  const auto& publisher = candidate.publication.publisher;
  const auto is_named = [&](const std::string& name) { return lower(name) == lower(publisher); };
  if (request.dry_run || !candidate.needs_consent() || std::ranges::any_of(allowed, is_named)) {
    return;
  }
  const auto answer = request.ask_consent(candidate);
  if (!answer) {
    fail_usage(
        fmt::format("the wheel that fits is published by {}, a third party, and installing it "
                    "needs your consent",
                    publisher),
        fmt::format("Pass --allow-publisher {}, or --official-only.", shell_quote(publisher)));
  }
  if (!*answer) {
    throw InstallStopped({Declined{}, Certainty::certain});
  }
  allowed.push_back(publisher);
}

}  // namespace

Installation::Installation(ResolveJob& job, const InstallRequest& request,
                           const Destination& destination, UvSettingsCheck& uv_settings,
                           Transaction* transaction)
    : m_job(job),
      m_request(request),
      m_transaction(transaction),
      m_uv_settings(uv_settings),
      m_stage(job.services.network(job.judge.target()).cache, destination,
              request.dry_run ? "dry run" : "install"),
      m_installer(drive_installer(job.judge.target(), destination, m_stage, request.watcher,
                                  job.services.rules())),
      m_work{job, destination, m_stage, *m_installer, request.watcher},
      m_allowed(request.allowed_publishers) {
  m_work.is_move = request.move.has_value();
  std::ranges::transform(request.allowed_builds, std::back_inserter(m_work.may_build), normal_name);
}

FavouriteWatcher Installation::head_start() {
  return {[this](const Candidate& favourite, const Strings& extras) { expect(favourite, extras); },
          [this] { give_up_head_start(); }};
}

void Installation::expect(const Candidate& favourite, const Strings& extras) {
  m_expected.push_back({.candidate = favourite, .extras = extras, .path = favourite.copy});
  if (m_expected.size() != m_job.wanted.size()) {
    return;
  }
  std::ranges::sort(m_expected, {}, [&](const Choice& wheel) {
    return std::ranges::find(m_job.wanted, wheel.candidate.file().name, &Requirement::name);
  });
  try {
    m_uv_settings.require_no_other_target();
    m_deferred.emplace();
    start_plan_for(m_expected, m_work);
  } catch (const Error&) {
    give_up_head_start();  // It is no fault of the wheel's, and comes up again after the choice.
  }
}

void Installation::give_up_head_start() {
  m_installer->drop_plan();
  m_expected.clear();
  stop_if_interrupted();
  m_deferred.reset();
}

std::optional<Plan> Installation::carry_out() {
  m_uv_settings.require_no_other_target();
  // Another choice means a download, and perhaps a question, which Ctrl-C must end at once.
  if (!std::ranges::equal(
          m_expected, m_job.report.results, {}, &Choice::path,
          [](const Resolution& result) { return result.chosen.value().candidate.copy; })) {
    give_up_head_start();
  }
  const auto before = m_job.report.findings;
  auto first = try_once();
  if (!first.blamed) {
    return std::move(first.plan);
  }
  // Where older versions fail too, in whatever way, the first failure is the news. The first plan
  // points into this report, so it is the copy that goes on.
  auto first_report = std::move(m_job.report);
  m_job.report = first_report;
  try {
    if (auto plan = try_older(first, before)) {
      return plan;
    }
  } catch (const InstallStopped&) {
    stop_if_interrupted();
  } catch (const Error&) {
    stop_if_interrupted();
  }
  m_job.report = std::move(first_report);
  if (m_last_tried) {
    add_findings(
        m_job.report,
        {{OlderTriedInVain{m_last_tried->package, m_last_tried->version}, Certainty::remark}},
        m_work.rules());
  }
  return std::move(first.plan);
}

std::optional<Plan> Installation::try_older(Try last, const Findings& before) {
  constexpr size_t k_most_steps = 3;
  Problems held;
  while (last.blamed && held.size() < k_most_steps) {
    const auto cause = *last.blamed->as<HeldBack>();
    if (!step_back(cause, m_job)) {
      break;
    }
    held.push_back(*last.blamed);
    m_request.watcher.on_phase(Phase::stepping_back);
    m_stage.clear();
    stop_if_interrupted();
    m_deferred.reset();
    m_job.report.findings = before;
    last = try_once();
    if (last.is_final) {
      add_findings(m_job.report, held, m_work.rules());
      return std::move(last.plan);
    }
    if (last.blamed) {
      m_last_tried = *last.blamed->as<HeldBack>();
    }
  }
  return std::nullopt;
}

Installation::Try Installation::try_once() {
  Try result{plan_best_wheels(
      m_work, [&](const Candidate& candidate) { require_consent(candidate, m_request, m_allowed); },
      m_deferred)};
  const auto& plan = result.plan;
  if (!plan) {
    return result;
  }
  if (m_transaction != nullptr) {
    require_writable(plan->footprint);
  }
  add_findings(m_job.report, plan->problems, m_work.rules());
  m_request.watcher.on_plan(plan->changes());
  if (m_transaction == nullptr || !m_job.passes_so_far()) {
    return result;
  }
  if (m_request.confirm && !m_request.confirm()) {
    throw InstallStopped({Declined{}, Certainty::certain});
  }
  const auto [problems, failed_trial] =
      m_transaction->commit(*plan, m_work, [&](const Problems& found) {
        return verdict_of(found, Purpose::choose) <=
               (m_job.services.settings.strict ? Verdict::fits : Verdict::risky);
      });
  add_findings(m_job.report, problems, m_work.rules());
  result.is_final = !failed_trial;
  if (const auto cause = failed_trial ? blame_for(*failed_trial, *plan, m_work) : std::nullopt) {
    result.blamed = Problem(*cause, Certainty::remark, last_lines(failed_trial->error, 1));
  }
  return result;
}

}  // namespace whlfit
