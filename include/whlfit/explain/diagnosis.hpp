#pragma once

#include "whlfit/gather/target/gather.hpp"
#include "whlfit/model/report.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

struct Diagnosis {
  ExplainReport report;
  /// The package whose wheel would cure the findings, and its version; empty where unknown.
  std::string package;
  std::string version;
  bool wants_wheel = false;
  /// Whether a wheel can be chosen for the target: whlfit resolves for Linux only.
  bool on_linux = true;
};

/// The texts around which a long log is kept.
Strings paste_anchors();

/// `local` is this machine's target, where the paste is known to come from it; then it is believed
/// over the paste. `options` are believed over both.
Diagnosis diagnose(std::string_view text, const std::optional<Environment>& local,
                   const TargetOptions& options);

/// Whether a paste names files of this very environment, and no other torch.
bool is_from(std::string_view text, const Environment& local);

}  // namespace whlfit
