#include "whlfit/gather/paste/reading.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/culprit.hpp"
#include "whlfit/gather/paste/failures.hpp"
#include "whlfit/gather/paste/matching.hpp"
#include "whlfit/gather/paste/mentions.hpp"
#include "whlfit/gather/paste/paste.hpp"
#include "whlfit/gather/paste/sections.hpp"
#include "whlfit/gather/paste/stated_facts.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/target/overrides.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/metadata.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/label.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_symbols = 8;
constexpr size_t k_most_doubts = 2;

/// Causes in their order. A symptom is reported only where no cause is found, and then only one.
std::vector<Hit> in_order(std::vector<Hit> hits) {
  std::ranges::stable_sort(hits, {}, [](const Hit& hit) {
    return std::pair{hit.signature->symptom, hit.signature->symptom ? 0 : hit.match.begin};
  });
  if (!hits.empty()) {
    hits.erase(std::find_if(hits.begin() + 1, hits.end(),
                            [](const Hit& hit) { return hit.signature->symptom; }),
               hits.end());
  }
  return hits;
}

/// The reading of a paste in which most is found, and the hits in it.
std::pair<const std::string&, std::vector<Hit>> best_reading(const Paste& paste,
                                                             const Knowledge& rules) {
  auto hits = find_hits(paste.lines, rules);
  auto joined_hits = find_hits(paste.unwrapped, rules);
  const bool joined = causes_in(joined_hits) + (paste.looks_wrapped ? 1 : 0) > causes_in(hits);
  return {joined ? paste.unwrapped : paste.lines, in_order(std::move(joined ? joined_hits : hits))};
}

/// Each symbol once, and only the first few.
std::vector<ReportedFailure> failures_of(const std::vector<Hit>& hits, const Scene& scene,
                                         const Knowledge& rules) {
  std::vector<ReportedFailure> failures;
  std::set<std::string> symbols;
  for (const auto& hit : hits) {
    const bool is_symbol = hit.signature->kind == ReportedFailure::Kind::symbol;
    if (is_symbol && symbols.size() == k_most_symbols) {
      continue;
    }
    if (auto failure = failure_of(hit, scene, rules);
        !is_symbol || symbols.insert(failure.symbols[0]).second) {
      failures.push_back(std::move(failure));
    }
  }
  return failures;
}

/// An error from the driver is also a fact about it.
void note_driver(Environment& target, const ReportedFailure& failure) {
  auto driver = target.driver ? *target.driver : Driver();
  if (failure.kind == ReportedFailure::Kind::driver_error) {
    driver.error = static_cast<int>(failure.number.value_or(0));
  } else if (failure.kind == ReportedFailure::Kind::driver_level && failure.number) {
    driver.cuda = cuda_from_number(*failure.number);
  } else {
    return;
  }
  target.set_driver(driver, target.driver ? target.driver.origin() : Origin::paste);
}

/// Whether the error comes from getting the package, and not from using it.
bool is_from_installing(const ReportedFailure& failure) {
  const auto code = failure.words.code;
  const bool of_build = code >= Code::build_memory && code <= Code::build_failed;
  const bool of_installer = code <= Code::wheel_metadata || code == Code::package_missing ||
                            code == Code::source_unavailable;
  return failure.file.empty() && (of_build || of_installer);
}

Trouble trouble_of(const std::vector<Hit>& hits, const Scene& scene, const Knowledge& rules) {
  const auto& [text, stated, target, culprit] = scene;
  const bool has_own_wheel = stated.wheel && stated.wheel->name == culprit.name;
  Metadata metadata{culprit.name};
  if (const auto* installed = target.package(culprit.name)) {
    metadata.version = installed->version;
  } else if (has_own_wheel) {
    metadata.version = stated.wheel->version.without_local().str();
  } else if (!culprit.name.empty() && culprit.name != k_torch) {
    metadata.version = stated_version(text, culprit.name);
  }
  Trouble trouble;
  auto& [facts, story] = trouble;
  facts = {.metadata = {metadata, Origin::paste}, .reported = failures_of(hits, scene, rules)};
  if (has_own_wheel) {
    facts.file = stated.wheel;
    facts.label = read_label(*stated.wheel, {}, rules);
  }
  const auto& first = facts.reported[0];
  story = {.name = culprit.name,
           .version = Version::parse(metadata.version),
           .is_guess = culprit.is_guess,
           .is_installed = first.words.compiles_at_first_use ||
                           (!is_from_installing(first) && !stated.facts.contains("built") &&
                            !stated.facts.contains("build_log")),
           .is_from_folder = stated.facts.contains("folder"),
           .builds_on_torch = stated.facts.contains("builds_on_torch"),
           .is_outside_python = stated.facts.contains("other_program")};
  // What an installer refused is not the version that is there.
  if (const auto asked = stated_version(text, culprit.name);
      !target.pasted && first.words.code == Code::version_conflict && !asked.empty()) {
    facts.metadata->version = asked;
  }
  if (has_own_wheel && story.is_installed) {
    story.failed_wheel = stated.wheel->file_name;
  }
  return trouble;
}

/// What one package's part of a log shows. The rest gives only the facts that this part lacks.
std::optional<Trouble> trouble_in(const std::string& part, const Section& section,
                                  const std::string& whole, const Environment& target,
                                  const Knowledge& rules) {
  // A list of failed builds may be all that names it.
  const auto text =
      section.is_build ? "Failed building wheel for " + section.package + "\n" + part : part;
  const auto hits = in_order(find_hits(text, rules));
  if (hits.empty()) {
    return std::nullopt;
  }
  PastedEnvironment stated({text, whole}, rules);
  if (!section.is_build) {
    stated.facts.erase("built");
    stated.facts.erase("build_log");
  }
  return trouble_of(hits, {text, stated, target, {section.package}}, rules);
}

/// Adds the other packages that an installer tells of, and parts their errors from the first's.
void add_other_troubles(PasteReading& reading, const std::string& text, const Knowledge& rules) {
  const auto sections = sections_of(text, rules);
  const auto first = reading.troubles[0].story.name;
  for (const auto& section : sections) {
    const bool is_first = section.package == first;
    const auto part = is_first ? without_other_builds(text, sections, first) : section.text;
    if (is_first && (!section.is_build || part.size() == text.size())) {
      continue;
    }
    if (auto trouble = trouble_in(part, section, text, reading.target, rules)) {
      (is_first ? reading.troubles[0] : reading.troubles.emplace_back()) = std::move(*trouble);
    }
  }
}

/// Signatures look for the GPU in the text, so one that is known otherwise is told to them there.
std::string line_on_gpus(const std::optional<Environment>& local, const TargetOptions& options,
                         const Knowledge& rules) {
  bool has_nvidias = local && local->gpus;
  Strings chips;
  for (const auto& gpu : local ? local->amd_gpus : std::vector<AmdGpu>()) {
    add_unique(chips, gpu.target);
  }
  for (const auto& name : local ? Strings() : options.gpus) {
    if (const auto gpu = rules.rocm.gpu_named(name)) {
      add_unique(chips, gpu->target);
    } else {
      has_nvidias = true;
    }
  }
  if (has_nvidias) {
    return chips.empty() ? "\n\nNVIDIA GPU present\n" : "";
  }
  // Of several, it is not known which one failed.
  const std::string end = chips.size() > 1 ? ": several kinds\n" : "\n";
  return chips.empty() ? "" : "\n\nAMD GPU " + join(chips, ", AMD GPU ") + end;
}

void add_torches(PasteReading& reading, const PastedEnvironment& stated, const std::string& text,
                 const std::vector<Hit>& hits, const Knowledge& rules) {
  auto& target = reading.target;
  const size_t error_at = hits.empty() ? text.size() : hits[0].match.begin;
  auto versions = torches_in_force(stated.torches, error_at);
  const auto brought = torch_brought_by_force(text, stated.torches, rules);
  // What only a forced install explains is still there, unless a later change is told of.
  if (brought && stated.torches.back().version == *brought) {
    std::ranges::stable_partition(versions, [&](const Version& one) { return one == *brought; });
  }
  if (versions.empty()) {
    return;
  }
  // A pin that an installer refuses is the fault itself, and no slip in the telling.
  const bool is_refused = !hits.empty() && hits[0].signature->words.code == Code::no_wheel;
  if (const auto meant = is_refused ? std::nullopt : stated.torch_meant_by(versions[0], rules)) {
    // A missing symbol is just what the stated torch would give with that wheel, so both stay.
    if (!hits.empty() && hits[0].signature->kind == ReportedFailure::Kind::symbol &&
        rules.torch.release(versions[0]) != nullptr) {
      versions.insert(versions.begin() + 1, *meant);
    } else {
      reading.remarks.emplace_back(
          TorchAssumed{TorchAssumed::What::dot_left_out, *meant, {versions[0]}}, Certainty::remark);
      versions[0] = *meant;
    }
  }
  target.torch = {stated.torch(versions[0], target, reading.remarks, rules), Origin::paste};
  if (!versions[0].local.empty() && target.torch->cuda) {
    target.pasted->torch_cuda = target.torch->cuda;
  }
  Problems ignored;
  for (const auto& version : versions | std::views::drop(1) | std::views::take(k_most_doubts)) {
    reading.other_torches.push_back(stated.torch(version, target, ignored, rules));
  }
  if (brought) {
    reading.remarks.emplace_back(ForceReplacedTorch{*brought}, Certainty::possible);
  }
}

}  // namespace

Strings paste_anchors(const Knowledge& rules) {
  auto anchors = rules.paste()["fact_anchors"].texts();
  for (const auto& signature : rules.signatures()) {
    for (const auto& anchor : signature.anchors) {
      add_unique(anchors, anchor);
    }
  }
  return anchors;
}

bool is_from(std::string_view text, const Environment& local, const Knowledge& rules) {
  if (!local.python) {
    return false;
  }
  const Paste paste(text, rules);
  const auto files =
      Regex(R"((?<![\w/.])/[^\s:'"()]{1,400}-packages/[^\s:'"(),]{1,400}\.(so|py)\b)",
            Regex::Use::heavy)
          .search_all(paste.lines, 200);
  const auto is_here = [&](const Match& match) {
    const auto path = normal_path(paste.lines.substr(match.begin, match.end - match.begin));
    return std::ranges::any_of(local.python->paths,
                               [&](const std::string& folder) { return is_under(path, folder); }) &&
           is_file(path);
  };
  const auto torches = find_torches(paste.lines, rules);
  const auto is_local_torch = [&](const TorchMention& mention) {
    return local.torch && mention.version.minor() == local.torch->version.minor();
  };
  return !files.empty() && std::ranges::all_of(files, is_here) &&
         (torches.empty() || std::ranges::any_of(torches, is_local_torch));
}

PasteReading read_paste(std::string_view text, const std::optional<Environment>& local,
                        const TargetOptions& options, const Knowledge& rules) {
  const Paste paste(std::string(text) + line_on_gpus(local, options, rules), rules);
  const auto [best, hits] = best_reading(paste, rules);
  const PastedEnvironment stated(&best == &paste.lines ? Strings{best} : Strings{best, paste.lines},
                                 rules);

  PasteReading reading;
  auto& target = reading.target;
  if (local) {
    target = *local;
  } else {
    target = stated.target(rules);
    if (options.torch.empty()) {
      add_torches(reading, stated, best, hits, rules);
    }
    apply_options(target, options, rules);
    if (target.torch.origin() == Origin::option) {
      target.pasted->torch_cuda = target.torch->cuda;
    }
  }
  for (const char* fact : {"os", "nvcc", "gcc", "wheel"}) {
    if (!stated[fact].empty()) {
      reading.other_facts[fact] = stated[fact];
    }
  }
  if (hits.empty()) {
    return reading;
  }

  reading.troubles.push_back(trouble_of(
      hits, {best, stated, target, find_culprit(hits, best, stated, target, rules)}, rules));
  add_other_troubles(reading, paste.lines, rules);
  for (const auto& trouble : reading.troubles) {
    for (const auto& failure : trouble.package.reported) {
      note_driver(target, failure);
    }
    if (target.pasted && !trouble.story.is_installed) {
      std::erase_if(target.packages, [&](const Distribution& package) {
        return package.name == trouble.story.name;
      });
    }
  }
  return reading;
}

}  // namespace whlfit
