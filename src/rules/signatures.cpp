#include "whlfit/rules/signatures.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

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
                                                      {"no-nvcc", Kind::no_nvcc}});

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

}  // namespace

Signature Signature::read(const JsonView& row) {
  row.allow_only({"id", "source", "anchors", "pattern", "context", "reason", "code", "message",
                  "fixes", "package", "symptom", "offers_wheel"});
  Signature signature{.id = row["id"].required_text(),
                      .anchors = row["anchors"].texts(),
                      .pattern = row["pattern"].required_text(),
                      .context = row["context"].text(),
                      .words = {.code = code_at(row["code"]),
                                .message = row["message"].text(),
                                .offers_wheel = row["offers_wheel"].flag()},
                      .package = row["package"].text(),
                      .symptom = row["symptom"].flag()};
  const auto is_short = [](const std::string& anchor) { return trim(anchor).size() < 4; };
  if (signature.anchors.empty() || std::ranges::any_of(signature.anchors, is_short)) {
    row.fail("needs anchors: texts of four characters or more, one of which is in every match");
  }
  signature.kind = kind_of(row);
  for (const auto& fix : row["fixes"].items()) {
    fix.allow_only({"description", "command"});
    signature.words.fixes.push_back({fix["description"].required_text(), fix["command"].text()});
  }
  return signature;
}

}  // namespace whlfit
