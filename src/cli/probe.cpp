#include "whlfit/gather/probe/probe.hpp"

#include "whlfit/cli/context.hpp"
#include "whlfit/cli/json_view.hpp"
#include "whlfit/cli/text_view.hpp"

#include <fmt/format.h>

namespace whlfit {

int run_probe(Context& context) {
  const auto& options = context.options;
  if (options.device < 0 && options.device) {
    fail_usage("--device takes a number from 0");
  }
  auto report = probe_devices(options.device);
  if (!options.no_python && !report.devices.empty()) {
    if (!options.quiet && context.err.is_interactive()) {
      context.err.line("Trying torch's attention back ends; --no-python skips this.", 0,
                       Style::dim);
    }
    probe_python(report, gather_target({.python = options.target.python, .skip_gpus = true}));
  }

  const auto verdict = verdict_of(report.findings);
  if (options.json) {
    auto document = context.document(report.findings).set("verdict", to_json(verdict));
    add_keys(document, report);
    context.print(document);
  } else if (!options.quiet || verdict != Verdict::fits) {
    show_verdict(context.out, verdict,
                 verdict == Verdict::fits
                     ? fmt::format("the driver and {} work", counted(report.devices.size(), "GPU"))
                 : verdict == Verdict::unknown ? "there is no GPU to probe"
                                               : "the probe failed");
    show_findings(context.out, report.findings, options);
    if (!options.quiet) {
      show_devices(context.out, report);
    }
  }
  return context.exit_code(verdict);
}

}  // namespace whlfit
