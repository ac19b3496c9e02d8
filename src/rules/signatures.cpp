#include "whlfit/rules/signatures.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using Kind = ReportedFailure::Kind;

constexpr auto k_reasons =
    std::to_array<std::pair<std::string_view, Kind>>({{"symbol", Kind::symbol},
                                                      {"version", Kind::version},
                                                      {"library", Kind::library},
                                                      {"exec-stack", Kind::exec_stack},
                                                      {"driver-error", Kind::driver_error},
                                                      {"driver-level", Kind::driver_level},
                                                      {"gpu-limit", Kind::gpu_limit},
                                                      {"wheel-tag", Kind::wheel_tag},
                                                      {"no-nvcc", Kind::no_nvcc},
                                                      {"no-gpu-code", Kind::no_gpu_code}});

/// A signature with an unknown reason still works where it has a message of its own.
Kind kind_of(const JsonView& row) {
  Strings names;
  for (const auto& [name, kind] : k_reasons) {
    if (name == row["reason"].text()) {
      return kind;
    }
    names.emplace_back(name);
  }
  if (row["message"].text().empty() && row["reason"].present()) {
    row["reason"].fail(fmt::format("is '{}', and must be {}", row["reason"].text(),
                                   listed(names, "or", names.size())));
  }
  if (row["message"].text().empty()) {
    row.fail("needs a message");
  }
  return Kind::known;
}

/// The place of a name among `names`, which are in the order of an enumeration.
template <typename Enum>
Enum one_of(const Strings& names, const JsonView& json) {
  const auto place = std::ranges::find(names, json.text());
  if (place == names.end()) {
    json.fail(
        fmt::format("is '{}', and must be {}", json.text(), listed(names, "or", names.size())));
  }
  return static_cast<Enum>(place - names.begin());
}

Signature::Fix read_fix(const JsonView& row) {
  row.allow_only({"description", "command", "step", "argument", "install", "remove", "options",
                  "variables", "when", "unless", "on", "for", "except", "python", "torch"});
  const Strings steps{"none",
                      "wheel",
                      "build",
                      "toolkit",
                      "compiler",
                      "cuda-torch",
                      "other-torch",
                      "rocm-torch",
                      "torchs-triton",
                      "torchs-libraries",
                      "nvidia-wheels-first",
                      "go-without"};
  const bool is_step = row["step"].present();
  Signature::Fix fix{
      .fix = {.words = {is_step ? row["description"].text() : row["description"].required_text(),
                        row["command"].text()},
              .step = is_step ? one_of<KnownFix::Step>(steps, row["step"]) : KnownFix::Step::none,
              .install = row["install"].texts(),
              .remove = row["remove"].texts(),
              .options = row["options"].texts(),
              .variables = row["variables"].texts(),
              .argument = row["argument"].text()},
      .when = row["when"].text(),
      .unless = row["unless"].text(),
      .packages = row["for"].texts(),
      .except = row["except"].texts(),
      .python = specifier_at(row["python"]),
      .torch = specifier_at(row["torch"])};
  for (const auto& system : row["on"].items()) {
    fix.systems.push_back(one_of<System>({"linux", "windows", "macos"}, system));
  }
  return fix;
}

}  // namespace

std::vector<std::string*> Signature::patterns() {
  std::vector all{&pattern, &context, &unless};
  for (auto& fix : fixes) {
    append(all, {&fix.when, &fix.unless});
  }
  return all;
}

Signature Signature::read(const JsonView& row) {
  row.allow_only({"id", "source", "anchors", "pattern", "context", "unless", "reason", "code",
                  "message", "fixes", "package", "symptom", "alone", "of_known_module",
                  "offers_wheel"});
  Signature signature{.id = row["id"].required_text(),
                      .anchors = row["anchors"].texts(),
                      .pattern = row["pattern"].required_text(),
                      .context = row["context"].text(),
                      .unless = row["unless"].text(),
                      .words = {.code = code_at(row["code"]),
                                .message = row["message"].text(),
                                .offers_wheel = row["offers_wheel"].flag()},
                      .package = row["package"].text(),
                      .symptom = row["symptom"].flag(),
                      .alone = row["alone"].flag(),
                      .of_known_module = row["of_known_module"].flag()};
  const auto is_short = [](const std::string& anchor) { return trim(anchor).size() < 4; };
  if (signature.anchors.empty() || std::ranges::any_of(signature.anchors, is_short)) {
    row.fail("needs anchors: texts of four characters or more, one of which is in every match");
  }
  signature.kind = kind_of(row);
  for (const auto& fix : row["fixes"].items()) {
    signature.fixes.push_back(read_fix(fix));
  }
  return signature;
}

}  // namespace whlfit
