#include "whlfit/gather/paste/reading.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/failures.hpp"
#include "whlfit/gather/paste/matching.hpp"
#include "whlfit/gather/paste/paste.hpp"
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
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"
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

/// From ".../site-packages/vllm/_C.abi3.so" or "flash_attn_2_cuda.cpython-310-x86_64-linux-gnu.so".
std::string package_of_file(const std::string& path, const Knowledge& rules) {
  const auto inside = normal_path(cut(path, "-packages/").second);
  const std::string top(cut(cut(inside.empty() ? base_name(path) : inside, "/").first, ".").first);
  if (auto known = rules.package_of_module(top); !known.empty()) {
    return known;
  }
  for (const auto part : split(path, '/')) {
    if (auto known = inside.empty() ? rules.package_of_module(part) : ""; !known.empty()) {
      return known;
    }
  }
  return contains(inside, "/") && is_project_name(top) ? normal_name(top) : "";
}

std::string package_of(const Hit& hit, const Knowledge& rules) {
  if (!hit.signature->package.empty()) {
    return hit.signature->package;
  }
  if (const auto name = hit.match["package"]; is_project_name(name)) {
    return normal_name(name);
  }
  if (const auto wheel = WheelName::parse(tidy_file_name(hit.match["wheel"]))) {
    return wheel->name;
  }
  if (const auto module = hit.match["module"];
      !module.empty() && hit.signature->words.code != Code::build_isolation) {
    const auto known = rules.package_of_module(module);
    return known.empty() && hit.signature->words.code == Code::package_missing ? normal_name(module)
                                                                               : known;
  }
  return package_of_file(hit.match["file"], rules);
}

/// Failing the error line itself: what was being built, the wheel named, or the last frame before
/// the error.
std::string package_from_context(const std::string& text, size_t error_at,
                                 const PastedEnvironment& stated, const Knowledge& rules) {
  const auto built =
      Regex(
          R"((?i)(building\s+wheel\s+for|Failed\s+to\s+build|build\s+wheels\s+for|indicates\s+that)\s+`?(?<name>(?!installable)[a-z][\w.-]*\w)|(?<name>\w+)\s+was\s+requested|pip-install-\w+/(?<name>[a-z][\w-]*)_\w+)")
          .search(text);
  if (built) {
    return normal_name((*built)["name"]);
  }
  if (stated.wheel) {
    return stated.wheel->name;
  }
  const auto frames = Regex(R"((site|dist)-packages/(?<top>\w+)[/.])")
                          .search_all(std::string_view(text).substr(0, error_at));
  for (const auto& frame : frames | std::views::reverse) {
    if (auto known = rules.package_of_module(frame["top"]); !known.empty() && known != k_torch) {
      return known;
    }
  }
  for (const auto& name : rules.paste()["likely_packages"].texts()) {
    if (!stated_version(text, name).empty()) {
      return name;
    }
  }
  return {};
}

/// The last one named before the error, or else the first after it.
const PastedEnvironment::TorchMention* torch_at_error(const PastedEnvironment& stated,
                                                      size_t error_at) {
  const PastedEnvironment::TorchMention* chosen =
      stated.torches.empty() ? nullptr : stated.torches.data();
  for (const auto& mention : stated.torches) {
    if (mention.position < error_at) {
      chosen = &mention;
    }
  }
  return chosen;
}

/// The reading of a paste in which most is found, and the hits in it: causes in their order, then
/// symptoms.
std::pair<const std::string&, std::vector<Hit>> best_reading(const Paste& paste,
                                                             const Knowledge& rules) {
  auto hits = find_hits(paste.lines, rules.signatures());
  auto joined_hits = find_hits(paste.unwrapped, rules.signatures());
  const bool joined = causes_in(joined_hits) + (paste.looks_wrapped ? 1 : 0) > causes_in(hits);
  if (joined) {
    hits = std::move(joined_hits);
  }
  std::ranges::stable_sort(hits, {}, [](const Hit& hit) {
    return std::pair{hit.signature->symptom, hit.signature->symptom ? 0 : hit.match.begin};
  });
  // A symptom is reported only where no cause is found, and then only one.
  if (!hits.empty()) {
    hits.erase(std::find_if(hits.begin() + 1, hits.end(),
                            [](const Hit& hit) { return hit.signature->symptom; }),
               hits.end());
  }
  return {joined ? paste.unwrapped : paste.lines, std::move(hits)};
}

/// Each symbol once, and only the first few.
std::vector<ReportedFailure> failures_of(const std::vector<Hit>& hits, const std::string& text,
                                         const Knowledge& rules) {
  std::vector<ReportedFailure> failures;
  std::set<std::string> symbols;
  for (const auto& hit : hits) {
    const bool is_symbol = hit.signature->kind == ReportedFailure::Kind::symbol;
    if (is_symbol && symbols.size() == k_most_symbols) {
      continue;
    }
    if (auto failure = failure_of(hit, text, rules);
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

WheelFacts failing_package(const std::vector<Hit>& hits, const std::string& text,
                           const PastedEnvironment& stated, const Environment& target,
                           const Knowledge& rules) {
  std::string name;
  for (const auto& hit : hits) {
    if (name.empty()) {
      name = package_of(hit, rules);
    }
  }
  if (name.empty()) {
    name = package_from_context(text, hits[0].match.begin, stated, rules);
  }
  Metadata metadata{name};
  if (const auto* installed = target.package(name)) {
    metadata.version = installed->version;
  } else if (!name.empty()) {
    metadata.version = stated_version(text, name);
  }
  WheelFacts facts{.metadata = {metadata, Origin::paste},
                   .reported = failures_of(hits, text, rules)};
  if (stated.wheel && stated.wheel->name == name) {
    facts.file = stated.wheel;
    facts.label = read_label(*stated.wheel, {}, rules);
  }
  return facts;
}

Problem assumed_among(const PastedEnvironment& stated, const Torch& taken) {
  TorchAssumed assumed{TorchAssumed::What::one_of_several, taken.version};
  for (const auto& mention : stated.torches) {
    assumed.mentioned.push_back(mention.version);
  }
  return {assumed, Certainty::remark};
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
  const auto torches = PastedEnvironment({paste.lines}, rules).torches;
  const auto is_local_torch = [&](const PastedEnvironment::TorchMention& mention) {
    return local.torch && mention.version.minor() == local.torch->version.minor();
  };
  return !files.empty() && std::ranges::all_of(files, is_here) &&
         (torches.empty() || std::ranges::any_of(torches, is_local_torch));
}

PasteReading read_paste(std::string_view text, const std::optional<Environment>& local,
                        const TargetOptions& options, const Knowledge& rules) {
  const Paste paste(text, rules);
  const auto [best, hits] = best_reading(paste, rules);
  const PastedEnvironment stated(&best == &paste.lines ? Strings{best} : Strings{best, paste.lines},
                                 rules);

  PasteReading reading{.on_linux = stated["os"] != "Windows"};
  auto& target = reading.target;
  if (local) {
    target = *local;
  } else {
    target = stated.target(torch_at_error(stated, hits.empty() ? best.size() : hits[0].match.begin),
                           reading.assumptions, rules);
    apply_options(target, options, rules);
  }
  if (target.torch.origin() != Origin::paste) {
    reading.assumptions.clear();
  } else if (stated.torches.size() > 1) {
    reading.assumptions.push_back(assumed_among(stated, *target.torch));
  }
  for (const char* fact : {"os", "nvcc", "gcc", "wheel"}) {
    if (!stated[fact].empty()) {
      reading.other_facts[fact] = stated[fact];
    }
  }
  if (hits.empty()) {
    return reading;
  }

  reading.package = failing_package(hits, best, stated, target, rules);
  for (const auto& failure : reading.package.reported) {
    note_driver(target, failure);
    reading.wants_wheel = reading.wants_wheel || failure.words.offers_wheel;
  }
  return reading;
}

}  // namespace whlfit
