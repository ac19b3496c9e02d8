#include "whlfit/cli/context.hpp"
#include "whlfit/cli/json_view.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/gather/paste/excerpt.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/resolve/prescription.hpp"

#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

std::string read_paste(Context& context) {
  const auto& inputs = context.options.inputs;
  if (inputs.size() > 1) {
    fail_usage("explain reads one file", "Pipe several into it with cat.");
  }
  const auto path = inputs.empty() ? "-" : inputs[0];
  if (path == "-" && isatty(STDIN_FILENO) != 0) {
    context.err.line("Paste the error, then press Ctrl-D.", 0, Style::dim);
  }
  Excerpt excerpt(paste_anchors());
  // People also pass the error itself in place of a file's name.
  if (contains(path, " ") && contains(path, ":") && !is_file(path)) {
    excerpt.add(path);
  } else {
    stream_file(path, [&](std::string_view piece) { excerpt.add(piece); });
  }
  return excerpt.finish();
}

std::optional<Environment> local_target(const std::string& text, const TargetOptions& options) {
  if (!options.python.empty() || !options.profile.empty()) {
    return gather_target(options);
  }
  if (!contains(text, "-packages/")) {
    return std::nullopt;
  }
  try {
    auto target = gather_target(options);
    return is_from(text, target) ? std::optional(std::move(target)) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::usage) {
      throw;
    }
    return std::nullopt;  // A broken Python here says nothing about a paste from elsewhere.
  }
}

}  // namespace

int run_explain(Context& context) {
  const auto& options = context.options;
  const auto text = read_paste(context);
  auto diagnosis = diagnose(text, local_target(text, options.target), options.target);
  const auto& report = diagnosis.report;
  Resolver resolver(context.sources(report.target), false);
  prescribe(diagnosis, resolver);

  if (options.json) {
    auto document = context.document(report.findings);
    add_keys(document, report);
    context.print(document);
  } else if (report.findings.empty()) {
    context.out.paragraph(
        "not recognised: ", Style::caution,
        trim(text).empty() ? "the input is empty. Errors go to standard error, so pipe with 2>&1."
                           : "nothing here points to a wheel that does not fit, or to a failed "
                             "build. If an import fails, paste its whole traceback.");
  } else {
    if (!diagnosis.package.empty()) {
      context.out.line(trim(diagnosis.package + " " + diagnosis.version), 0, Style::bold);
    }
    show_findings(context.out, report.findings, options, diagnosis.package.empty() ? 0 : 2);
    if (!options.quiet) {
      show_target(context.out, report.target);
    }
  }
  return context.exit_code(report.findings.empty() ? Verdict::unknown : Verdict::fits);
}

}  // namespace whlfit
