#include "whlfit/app/install/imports.hpp"

#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/embedded.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

bool is_identifier(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return is_alnum(c) || c == '_'; });
}

/// The folders that its .pth files put on the path, and then the site.
Strings roots_of(const Strings& files, const std::string& site) {
  Strings roots;
  for (const auto& file : files) {
    const auto text =
        file.ends_with(".pth") && dir_name(file) == site ? try_read_file(file).value_or("") : "";
    for (const auto line : split(text, '\n')) {
      if (auto folder = normal_path(join_path(site, trim(line)));
          is_under(folder, site) && is_folder(folder)) {
        roots.push_back(std::move(folder));
      }
    }
  }
  roots.push_back(site);
  return roots;
}

bool is_named_like(const std::string& module, const std::string& package) {
  const auto name = normal_name(module);
  return name == package || name.starts_with(package + "-") || package.starts_with(name + "-") ||
         package.ends_with("-" + name) || package == "py" + name;
}

}  // namespace

std::string module_name(std::string_view path) {
  const auto folder = path.substr(0, path.rfind('/') + 1);
  const auto name = std::string(folder) + std::string(cut(base_name(path), ".").first);
  return std::ranges::all_of(split(name, '/'), is_identifier) ? replace_all(name, "/", ".") : "";
}

std::vector<ImportStep> main_modules(const std::string& package, const Strings& files,
                                     const std::string& site, const Knowledge& rules) {
  const auto roots = roots_of(files, site);
  std::map<std::string, std::string> modules;
  for (const auto& file : files) {
    const auto root = std::ranges::find_if(
        roots, [&](const std::string& folder) { return is_under(file, folder); });
    if (root == roots.end() || !(file.ends_with(".py") || has_module_name(file))) {
      continue;
    }
    auto name = module_name(file.substr(root->size() + 1));
    name = name.ends_with(".__init__") ? name.substr(0, name.rfind('.')) : name;
    const std::string top(cut(name, ".").first);
    const bool is_stray = has(rules.stray_modules, top) && normal_name(top) != package;
    if (!name.empty() && !is_stray && !contains(name, "__")) {
      modules.emplace(name, file);
    }
  }
  // In this order a package comes just before all that is in it.
  std::vector<ImportStep> outermost;
  for (const auto& [name, file] : modules) {
    // Loose scripts in a folder that is no package are examples and tools, and may do anything.
    const bool is_loose =
        contains(name, ".") && !file.ends_with("/__init__.py") && normal_name(name) != package;
    if (!is_loose && (outermost.empty() || !name.starts_with(outermost.back().module + "."))) {
      outermost.push_back({ImportStep::Kind::module, name, file});
    }
  }
  const auto keep_only = [&](const std::function<bool(const ImportStep&)>& is_main) {
    if (std::ranges::any_of(outermost, is_main)) {
      std::erase_if(outermost, std::not_fn(is_main));
    }
  };
  keep_only([&](const ImportStep& step) { return normal_name(step.module) == package; });
  keep_only([&](const ImportStep& step) {
    return is_named_like(step.module, package) || has(rules.package(package).modules, step.module);
  });
  keep_only([](const ImportStep& step) { return !step.module.starts_with('_'); });
  return outermost;
}

size_t Importer::try_together(std::span<const PackageImports> packages, From from,
                              std::vector<ImportFailure>& failures) const {
  constexpr std::array k_kinds{"module", "library", "part"};
  const auto folder = m_stage.folder("imports");
  Json job{{"steps", Json::array()},
           {"log", folder + "/log"},
           {"site", m_destination.site},
           {"stage", from == From::stage ? m_stage.site() : ""},
           {"path_files", Json::array()}};
  for (const auto& name : from == From::stage ? list_folder(m_stage.site()) : Strings()) {
    if (name.ends_with(".pth") && !status_at(join_path(m_stage.site(), name)).value().is_link()) {
      job["path_files"].push_back(name);
    }
  }
  for (const auto& [package, steps] : packages) {
    for (const auto& step : steps) {
      job["steps"].push_back({{"package", package},
                              {"kind", k_kinds.at(static_cast<size_t>(step.kind))},
                              {"module", step.module},
                              {"path", step.path}});
    }
  }
  write_file(folder + "/job", json_text(job));
  write_file(folder + "/log", "");
  const auto outcome =
      run_watched({m_target.python->command(), "-B", "-c",
                   std::string(embedded("probes/import_check.py")), folder + "/job"},
                  {{"PYTHONDONTWRITEBYTECODE", "1"}},
                  time_limit(300 + (5 * static_cast<int>(packages.size()))), m_watcher);

  const auto log = read_file(folder + "/log");
  const auto lines = split(log, '\n');
  size_t line = 0;
  for (size_t index = 0; index < packages.size(); ++index) {
    for (const auto& step : packages[index].steps) {
      if (line + 1 >= lines.size()) {
        failures.push_back({packages[index].package, step, outcome.err, outcome.ending()});
        return index + 1;
      }
      const auto result = JsonView::parse(lines[line++], "the log of imports");
      if (result["error"].present() || result["found"].present()) {
        failures.push_back({.package = packages[index].package,
                            .step = step,
                            .error = result["error"].text(),
                            .found = result["found"].text()});
      }
    }
  }
  return packages.size();
}

std::vector<ImportFailure> Importer::failures(const std::vector<PackageImports>& packages,
                                              From from) const {
  std::vector<ImportFailure> confirmed;
  for (auto rest = std::span(packages);
       std::ranges::any_of(rest, [](const PackageImports& one) { return !one.steps.empty(); });) {
    std::vector<ImportFailure> found;
    const size_t tried = try_together(rest, from, found);
    for (size_t index = 0; index < tried; ++index) {
      const auto is_its = [&](const ImportFailure& failure) {
        return failure.package == rest[index].package;
      };
      if (index == 0) {
        std::ranges::copy_if(found, std::back_inserter(confirmed), is_its);
      } else if (std::ranges::any_of(found, is_its)) {
        try_together(rest.subspan(index, 1), from, confirmed);
      }
    }
    rest = rest.subspan(tried);
  }
  return confirmed;
}

}  // namespace whlfit
