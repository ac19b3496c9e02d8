#include "whlfit/gather/paste/mentions.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/packages.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using Time = TorchMention::Time;

constexpr size_t k_most_mentions = 200;
constexpr size_t k_longest_lead = 2000;

size_t place_of_value(const Match& match, const std::string& text) {
  return static_cast<size_t>(match.groups.at("value").data() - text.data());
}

/// Tells the time of a version by the words before it on its line.
class Leads {
 public:
  explicit Leads(const Knowledge& rules) {
    for (const auto& [name, time] : {std::pair{"past", Time::past},
                                     {"changed_by_installer", Time::changed},
                                     {"asked", Time::asked},
                                     {"never", Time::never},
                                     {"changed", Time::changed}}) {
      m_patterns.emplace_back(Regex(rules.paste()["leads"][name].text()), time);
    }
  }

  Time time_at(std::string_view text, size_t position) const {
    auto lead = text.substr(0, position);
    lead.remove_prefix(
        std::max(lead.rfind('\n') + 1, position - std::min(position, k_longest_lead)));
    for (const auto& [pattern, time] : m_patterns) {
      if (pattern.search(lead)) {
        return time;
      }
    }
    return Time::said;
  }

 private:
  std::vector<std::pair<Regex, Time>> m_patterns;
};

bool is_known(const std::string& name, const Knowledge& rules) {
  return !rules.package(name).name.empty() || rules.cuda.is_package(name) ||
         rules.is_published_elsewhere(name) ||
         std::ranges::find(rules.module_owners, name, &ModuleOwner::name) !=
             rules.module_owners.end();
}

/// A label such as +cu121 marks a version as torch's, unless another package's name stands before.
bool is_of_other_package(std::string_view before, const Knowledge& rules) {
  constexpr size_t k_reach = 80;
  const auto match = Regex(rules.paste()["leads"]["name"].text())
                         .search(before.substr(before.size() - std::min(before.size(), k_reach)));
  const auto name = match ? normal_name((*match)["name"]) : "";
  return name != k_torch && (name.starts_with(k_torch) || is_known(name, rules));
}

bool is_torch_named_last(std::string_view before, const Knowledge& rules) {
  const auto line = lower(before.substr(before.rfind('\n') + 1));
  static const Regex word(R"((?<name>[a-z][\w-]*))");
  const auto names = word.search_all(line);
  for (const auto& match : names | std::views::reverse) {
    const auto name = normal_name(match["name"]);
    if (name == k_torch || name == "pytorch") {
      return true;
    }
    if (is_known(name, rules) || has(rules.paste()["own_names"].texts(), name)) {
      break;
    }
  }
  return false;
}

/// "2.4", "2.4.0" and "2.4.0+cu121" are one torch.
bool spells_out(const Version& full, const Version& brief) {
  return brief.release.size() < 3
             ? full.minor() == brief.minor()
             : full.base() == brief.base() && (brief.local.empty() || brief.local == full.local);
}

}  // namespace

std::vector<TorchMention> find_torches(const std::string& text, const Knowledge& rules) {
  const Leads leads(rules);
  std::map<size_t, TorchMention> found;
  // An isolated build reports the torch that it fetched for itself.
  const bool is_isolated =
      Regex(rules.paste()["isolated_torch"].text(), Regex::use_for(text)).search(text).has_value();
  for (const std::string kind :
       {"by_build", "reported", "named", "current", "listed", "labelled"}) {
    for (const auto& pattern : rules.paste()["torches"][kind].texts()) {
      for (const auto& match :
           Regex(pattern, Regex::use_for(text)).search_all(text, k_most_mentions)) {
        const size_t at = place_of_value(match, text);
        const auto version = Version::parse(match["value"]);
        const auto before = std::string_view(text).substr(0, at);
        if (!version || (kind == "labelled" && is_of_other_package(before, rules)) ||
            (kind == "current" && !is_torch_named_last(before, rules))) {
          continue;
        }
        auto time = is_isolated && kind == "by_build" ? Time::never : Time::reported;
        if (kind == "current") {
          time = Time::changed;
        } else if (kind == "listed") {
          const auto earlier = found.lower_bound(at);
          time = earlier == found.begin() ? Time::never : std::prev(earlier)->second.time;
        } else if (kind == "named" || kind == "labelled") {
          time = leads.time_at(text, at);
        }
        found.try_emplace(at, *version, at, time);
      }
    }
  }
  std::vector<TorchMention> all;
  for (const auto& mention : found | std::views::values) {
    if (mention.time != Time::never) {
      all.push_back(mention);
    }
  }
  for (auto& mention : all) {
    for (const auto& other : all) {
      if (spells_out(other.version, mention.version) &&
          other.version.str().size() > mention.version.str().size()) {
        mention.version = other.version;
      }
    }
  }
  return all;
}

std::vector<Version> torches_in_force(const std::vector<TorchMention>& mentions, size_t error_at) {
  const bool has_any =
      std::ranges::any_of(mentions, [](const auto& one) { return one.time >= Time::said; });
  std::vector<TorchMention> left;
  for (const auto& mention : mentions) {
    // What was there before a change is gone, unless the error came in between.
    if (mention.time == Time::changed && mention.position < error_at) {
      left.clear();
    }
    if (mention.time >= (has_any ? Time::said : Time::asked)) {
      left.push_back(mention);
    }
  }
  if (left.empty()) {
    return {};
  }
  const auto* last = left.data();
  for (const auto& mention : left) {
    if (mention.time >= Time::reported ||
        (last->time < Time::reported && mention.position < error_at)) {
      last = &mention;
    }
  }
  std::vector<Version> versions{last->version};
  for (const auto& mention : left) {
    add_unique(versions, mention.version);
  }
  return versions;
}

std::optional<Version> torch_brought_by_force(const std::string& text,
                                              const std::vector<TorchMention>& mentions,
                                              const Knowledge& rules) {
  const auto command = Regex(rules.paste()["forced_install"].text()).search(text);
  std::vector<Version> before;
  for (const auto& mention : command ? mentions : std::vector<TorchMention>()) {
    if (mention.position < command->end || mention.time == Time::past) {
      before.push_back(mention.version);
    } else if (mention.time == Time::changed) {
      return has(before, mention.version) ? std::nullopt : std::optional(mention.version);
    } else if (mention.time >= Time::said && !before.empty() &&
               mention.version.minor() > std::ranges::max(before).minor()) {
      return mention.version;  // It takes the newest, so only a rise is put down to it.
    }
  }
  return std::nullopt;
}

std::map<std::string, std::string> installed_versions(const std::string& text,
                                                      const Knowledge& rules) {
  constexpr size_t k_most_versions = 2000;
  const Leads leads(rules);
  std::map<std::string, std::string> versions;
  for (const auto& match : Regex(rules.paste()["package_version"].text(), Regex::use_for(text))
                               .search_all(text, k_most_versions)) {
    if (const auto name = normal_name(match["name"]);
        name != k_torch && is_known(name, rules) &&
        leads.time_at(text, place_of_value(match, text)) >= Time::said) {
      versions[name] = match["value"];
    }
  }
  return versions;
}

std::string stated_version(std::string_view text, const std::string& package) {
  const auto name = replace_all(Regex(R"([^\w-])").replace(package, ""), "-", "[-_]");
  const auto match =
      Regex(R"((?i)(?<![\w/.-]))" + name +
            R"((\.__version__)?\s*(==|[-:=@|(])?\s*['"]?(?<value>\d+(\.\d+)+(\.post\d+)?))")
          .search(text);
  return match ? (*match)["value"] : "";
}

}  // namespace whlfit
