#include "whlfit/rules/knowledge.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/layers.hpp"
#include "whlfit/rules/packages.hpp"
#include "whlfit/rules/signatures.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_rules_format = 1;

JsonView built_in_file(const std::string& name) {
  const auto path = "rules/" + name;
  return JsonView::parse(embedded(path), path);
}

template <typename Row>
void put_first(std::vector<Row>& rows, const JsonView& list) {
  std::vector<Row> first;
  for (const auto& row : list.items()) {
    first.push_back(Row::read(row));
  }
  rows.insert(rows.begin(), std::make_move_iterator(first.begin()),
              std::make_move_iterator(first.end()));
}

}  // namespace

Knowledge::Knowledge(const std::vector<JsonView>& user_files) {
  for (const char* name :
       {"torch.json", "cuda.json", "systems.json", "publishers.json", "packages.json",
        "modules.json", "gpus.json", "installers.json", "rocm.json", "windows.json"}) {
    add(built_in_file(name));
  }
  for (auto& publisher : publishers) {
    publisher.built_in = true;
  }
  for (const auto& file : user_files | std::views::reverse) {
    add(file);
  }
  for (auto& signature : m_user_signatures) {
    for (const auto* pattern : signature.patterns()) {
      const Regex validated(*pattern);
    }
  }
}

void Knowledge::add(const JsonView& file) {
  if (file["format"].number() > k_rules_format) {
    file["format"].fail("is newer than this whlfit reads; upgrade whlfit");
  }
  // The two keys on variants have no effect, and a user's file may have them.
  file.allow_only({"format",
                   "date",
                   "source",
                   "publishers",
                   "packages",
                   "gpus",
                   "signatures",
                   "torch",
                   "cuda",
                   "systems",
                   "install",
                   "refusals",
                   "variant_words",
                   "variant_suffixes",
                   "stray_modules",
                   "test_folders",
                   "development_extras",
                   "module_owners",
                   "rocm",
                   "windows"});
  lay_over(date, file["date"]);
  lay_over(stray_modules, file["stray_modules"]);
  lay_over(test_folders, file["test_folders"]);
  lay_over(development_extras, file["development_extras"]);
  put_first(publishers, file["publishers"]);
  put_first(packages, file["packages"]);
  put_first(module_owners, file["module_owners"]);
  put_first(gpus, file["gpus"]);
  put_first(m_user_signatures, file["signatures"]);
  if (file["torch"].present()) {
    torch.add(file["torch"]);
  }
  if (file["cuda"].present()) {
    cuda.add(file["cuda"]);
  }
  if (file["rocm"].present()) {
    rocm.add(file["rocm"]);
  }
  if (file["windows"].present()) {
    windows.add(file["windows"]);
  }
  if (file["install"].present()) {
    install.add(file["install"]);
  }
  if (file["systems"].present()) {
    system.add(file["systems"]);
  }
  for (const auto& [name, row] : file["refusals"].members()) {
    const auto kind = flaw_named(name);
    if (!kind) {
      row.fail("is not a flaw that whlfit looks for");
    }
    const auto versions = [](const JsonView& value) -> std::optional<Specifier> {
      if (value.is_flag()) {
        return value.flag() ? std::optional(Specifier()) : std::nullopt;
      }
      return value.present() ? std::optional(specifier_at(value)) : std::nullopt;
    };
    refusals[*kind] = {versions(row["pip"]), versions(row["uv"])};
  }
}

const Publisher* Knowledge::publisher_of(std::string_view url) const {
  const auto starts = [&](const std::string& prefix) {
    return std::ranges::equal(url.substr(0, prefix.size()), prefix,
                              [](char a, char b) { return lower(a) == lower(b); });
  };
  const auto found = std::ranges::find_if(publishers, [&](const Publisher& publisher) {
    return std::ranges::any_of(publisher.urls, starts);
  });
  return found == publishers.end() ? nullptr : &*found;
}

const Publisher* Knowledge::own_publisher_of(std::string_view project) const {
  const auto found = std::ranges::find_if(
      publishers, [&](const Publisher& publisher) { return publisher.is_official_for(project); });
  return found == publishers.end() ? nullptr : &*found;
}

bool Knowledge::comes_from_elsewhere(const std::string& project) const {
  const auto lists_it = [&](const Publisher::Index& index) {
    return !index.is_reserve && matches_any(project, index.packages);
  };
  return !package(project).on_default_index &&
         std::ranges::any_of(publishers, [&](const Publisher& publisher) {
           return std::ranges::any_of(publisher.indexes, lists_it);
         });
}

bool Knowledge::is_bound_to_torch(const std::string& project) const {
  const auto& own = package(project);
  // One that compiles at first use installs quickly from its sources.
  return own.needs_cuda || own.follows_torch || project == windows.triton_package ||
         !own.torch_for.empty() ||
         (!own.needs_nvcc && (own.compiled || comes_from_elsewhere(project)));
}

bool Knowledge::is_published_elsewhere(const std::string& project) const {
  return std::ranges::any_of(publishers, [&](const Publisher& publisher) {
    return std::ranges::any_of(
        publisher.indexes, [&](const auto& index) { return matches_any(project, index.packages); });
  });
}

bool Knowledge::has_wheels(const std::string& project) const {
  const auto& own = package(project);
  return is_published_elsewhere(project) || own.on_default_index || !own.torch_for.empty();
}

std::string Knowledge::package_meant_by(const std::string& name) const {
  constexpr size_t k_most_slips = 2;
  if (!package(name).name.empty() || is_published_elsewhere(name)) {
    return {};
  }
  const auto without_dashes = [](const std::string& text) { return replace_all(text, "-", ""); };
  std::string meant = package_of_module(replace_all(name, "-", "_"));
  size_t fewest = meant.empty() ? std::min(k_most_slips, name.size() / 4) + 1 : 0;
  for (const auto& entry : packages) {
    const size_t slips = edit_distance(without_dashes(name), without_dashes(entry.name));
    if (slips < fewest && !entry.name.ends_with('*')) {
      fewest = slips;
      meant = entry.name;
    }
  }
  return meant;
}

const PackageRules& Knowledge::package(std::string_view name) const {
  static const PackageRules defaults;
  const auto found = std::ranges::find_if(packages, [&](const PackageRules& entry) {
    return entry.name == name ||
           (entry.name.ends_with('*') && name.starts_with(cut(entry.name, "*").first));
  });
  return found == packages.end() ? defaults : *found;
}

std::string Knowledge::package_of_module(std::string_view module) const {
  for (const auto& entry : packages) {
    if (has(entry.modules, module) || has(entry.names_in_errors, module) ||
        entry.name == normal_name(module)) {
      return entry.name;
    }
  }
  return {};
}

bool Knowledge::is_among_test_files(std::string_view path) const {
  return std::ranges::any_of(
      split(path.substr(0, path.size() - base_name(path).size()), '/'),
      [&](std::string_view folder) { return matches_any(std::string(folder), test_folders); });
}

bool Knowledge::may_be_module(std::string_view path) const {
  const auto name = base_name(path);
  const bool is_likely = name.starts_with('_') || (name == path && !name.starts_with("lib"));
  return has_module_name(path) || ((path.ends_with(".so") || path.ends_with(".pyd")) && is_likely &&
                                   !is_among_test_files(path));
}

const TorchHistory& Knowledge::history(System of) const {
  const bool is_windows = of == System::windows;
  auto& history = m_histories.at(is_windows ? 1 : 0);
  std::call_once(m_history_read.at(is_windows ? 1 : 0), [&] {
    const std::string stem = is_windows ? "torch-windows" : "torch";
    history = std::make_unique<TorchHistory>(built_in_file(stem + "-builds.json"),
                                             embedded("rules/" + stem + "-symbols.bin"), cuda);
  });
  return *history;
}

std::vector<Version> Knowledge::torches_leaving(const Strings& marks) const {
  std::call_once(m_assertions_read, [&] { m_assertions = built_in_file("torch-asserts.json"); });
  std::vector<Version> releases;
  bool is_on_record = false;
  for (const auto& [release, headers] : m_assertions.value()["releases"].members()) {
    const auto could_leave = [&](const std::string& mark) {
      const auto [header, line] = cut(mark, ":");
      is_on_record = is_on_record || headers[header].present();
      return !headers[header].present() ||
             std::ranges::any_of(headers[header].items(), [&](const JsonView& known) {
               return known.number() == to_number(line);
             });
    };
    if (std::ranges::all_of(marks, could_leave)) {
      releases.push_back(Version::require(release));
    }
  }
  std::ranges::sort(releases);
  return is_on_record ? releases : std::vector<Version>();
}

const JsonView& Knowledge::images() {
  static const JsonView rules = built_in_file("images.json");
  return rules;
}

const JsonView& Knowledge::paste() const {
  std::call_once(m_paste_read, [&] {
    m_paste = built_in_file("paste.json");
    m_signatures = m_user_signatures;
    for (auto& signature : m_signatures) {
      signature.is_users = true;
    }
    // The particular come before the general.
    for (const std::string name :
         {"packages", "windows", "gpus", "versions", "loader", "installers", "builds", "absent"}) {
      for (const auto& row : built_in_file("signatures/" + name + ".json")["signatures"].items()) {
        m_signatures.push_back(Signature::read(row));
      }
    }
    for (const auto& [name, part] : (*m_paste)["parts"].members()) {
      for (auto& signature : m_signatures) {
        for (auto* pattern : signature.patterns()) {
          *pattern = replace_all(*pattern, "<<" + name + ">>", "(?:" + part.text() + ")");
        }
      }
    }
  });
  return m_paste.value();
}

const std::vector<Signature>& Knowledge::signatures() const {
  paste();
  return m_signatures;
}

}  // namespace whlfit
