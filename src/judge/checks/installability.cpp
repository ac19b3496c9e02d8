#include "whlfit/judge/checks/installability.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/metadata.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// The name that installers would accept; nothing where it cannot be told.
std::optional<WheelName> proper_name(const WheelFacts& facts) {
  if (facts.file) {
    return WheelName::parse(
        facts.file->is_valid()
            ? facts.file->file_name
            : replace_all(facts.file->file_name, "-" + facts.file->build + "-", "-"));
  }
  if (!facts.metadata) {
    return std::nullopt;
  }
  std::array<Strings, 3> parts;
  for (const auto& tag : facts.declared_tags) {
    if (const auto fields = split(tag, '-'); fields.size() == parts.size()) {
      for (size_t i = 0; i < parts.size(); ++i) {
        add_unique(parts.at(i), fields[i]);
      }
    }
  }
  return WheelName::parse(fmt::format(
      "{}-{}-{}-{}-{}.whl", replace_all(facts.metadata->name, "-", "_"), facts.metadata->version,
      join(parts[0], "."), join(parts[1], "."), join(parts[2], ".")));
}

/// Certain where the target's own installer refuses it, or all do. uv lives outside the target and
/// updates itself, so its version is not known.
Problem judge_flaw(const PackagingFlaw& flaw, const Environment& target, const Knowledge& rules) {
  const auto& [pip, uv] = rules.refusals.at(flaw.kind);
  const InstallerRefuses cause{flaw, pip, uv};
  const auto pip_version = target.version_of("pip");
  const bool uses_uv = installer_of(target) == Installer::uv;
  const bool every_pip = pip && pip->empty();
  const bool every_uv = uv && uv->empty();
  const bool own_pip =
      pip_version ? pip && pip->allows(*pip_version) : every_pip && !target.python->is_described();
  if ((every_uv && every_pip) || (uses_uv ? every_uv : own_pip)) {
    return {cause, Certainty::certain};
  }
  const bool only_old_pips = !uv && pip && !every_pip && !pip->is_open_ended();
  return {cause,
          only_old_pips && (uses_uv || pip_version) ? Certainty::remark : Certainty::possible};
}

Problems judge_metadata(const WheelName& file, const Metadata& metadata) {
  const auto version = Version::parse(metadata.version);
  // Some pips take such a wheel by its path. None takes it from an index, and uv never does.
  if (metadata.name != file.name || !version ||
      version->without_local() != file.version.without_local()) {
    return {{MetadataDisagrees{file, metadata.name, metadata.version}, Certainty::certain}};
  }
  if (*version == file.version || version->local.empty()) {
    return {};
  }
  return {{LocalVersionDisagrees{file.version, metadata.version},
           file.version.local.empty() ? Certainty::remark : Certainty::possible}};
}

Problems judge_name(const WheelName& file, const WheelFacts& facts, const TagSet& tags) {
  auto problems = facts.metadata ? judge_metadata(file, *facts.metadata) : Problems();
  if (const auto mismatch = tags.fit(file).mismatch) {
    problems.push_back(wrong_tag(file, *mismatch));
  }
  if (!file.variant.empty()) {
    problems.emplace_back(VariantWheel{file.variant}, Certainty::possible);
  }
  return problems;
}

}  // namespace

Problem wrong_tag(const WheelName& file, TagMismatch mismatch) {
  const std::vector<Evidence> evidence{Named{Named::As::tag, file.tag()}};
  if (const auto floor = manylinux_floor(file.platform); mismatch == TagMismatch::libc && floor) {
    return {GlibcTooOld{"GLIBC_" + floor->str(), floor}, Certainty::certain, evidence};
  }
  return {WrongTag{file, mismatch}, Certainty::certain, evidence};
}

Problems judge_requires_python(const std::string& specifier, const Environment& target) {
  const auto allowed = specifier.empty() ? std::nullopt : Specifier::parse(specifier);
  if (!allowed) {
    return {};
  }
  return allowed->allows(target.python->full_version())
             ? Problems()
             : Problems{{RequiresOtherPython{specifier}, Certainty::certain}};
}

Problems judge_installability(const WheelFacts& facts, const TagSet& tags,
                              const Environment& target, const Knowledge& rules) {
  auto problems =
      judge_requires_python(facts.metadata ? facts.metadata->requires_python : "", target);
  if (problems.empty()) {
    problems = judge_requires_python(facts.listed_python, target);
  }
  const bool valid = facts.file && facts.file->is_valid();
  if (valid && facts.saved_as.empty()) {
    append(problems, judge_name(*facts.file, facts, tags));
  } else {
    const auto proper = proper_name(facts);
    const auto actual = facts.saved_as.empty() ? tidy_file_name(facts.location)
                                               : std::string(base_name(facts.saved_as));
    // A browser's change leaves no doubt about the wheel itself, so it does not spoil the verdict.
    problems.emplace_back(
        BadFileName{actual, proper ? proper->file_name : "", facts.saved_as, facts.location},
        valid ? Certainty::remark : Certainty::certain);
    if (proper) {
      append(problems, judge_name(*proper, facts, tags));
    }
  }
  for (const auto& flaw : facts.flaws) {
    problems.push_back(judge_flaw(flaw, target, rules));
  }
  return problems;
}

}  // namespace whlfit
