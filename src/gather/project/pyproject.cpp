#include "whlfit/gather/project/pyproject.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/uv_settings.hpp"
#include "whlfit/gather/project/folder.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/io/url_secrets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr int k_most_members_depth = 3;

using Members = std::vector<std::pair<std::string, JsonView>>;

Strings names_of(const Members& members) {
  Strings names;
  for (const auto& [name, value] : members) {
    names.push_back(normal_name(name));
  }
  return names;
}

Strings normal_names(Strings names) {
  std::ranges::transform(names, names.begin(), normal_name);
  return names;
}

/// Null where the table has none of that name, however it is spelt.
JsonView entry_in(const JsonView& table, const std::string& name) {
  for (const auto& [key, value] : table.members()) {
    if (normal_name(key) == name) {
      return value;
    }
  }
  return table[name];
}

std::string repository_url(const JsonView& source) {
  auto url = source["git"].text();
  url = url.starts_with("git+") ? url : "git+" + url;
  for (const char* key : {"rev", "tag", "branch"}) {
    url += source[key].present() ? "@" + source[key].text() : "";
  }
  return url +
         (source["subdirectory"].present() ? "#subdirectory=" + source["subdirectory"].text() : "");
}

/// The folders at or under `folder` that hold projects of that workspace.
Strings members_of(const std::string& workspace, const std::string& folder, int depth) {
  Strings found;
  if (is_file(folder + "/pyproject.toml") && uv_workspace_of(folder) == workspace) {
    found.push_back(folder);
  }
  for (const auto& entry : depth > 0 ? list_folder(folder) : Strings()) {
    append(found, entry.starts_with('.')
                      ? Strings()
                      : members_of(workspace, join_path(folder, entry), depth - 1));
  }
  return found;
}

class PyprojectReader {
 public:
  PyprojectReader(std::string path, RequirementsFile& into)
      : m_path(std::move(path)),
        m_folder(dir_name(absolute_path(m_path))),
        m_root(read_toml(m_path)),
        m_uv(m_root["tool"]["uv"]),
        m_workspace(uv_workspace_of(m_folder)),
        m_workspace_uv(m_workspace == m_folder
                           ? m_uv
                           : read_toml(m_workspace + "/pyproject.toml")["tool"]["uv"]),
        m_dynamic(m_root["tool"]["setuptools"]["dynamic"]),
        m_into(into) {}

  void add_dependencies(const Strings& extras) {
    add_list(m_root["project"]["dependencies"]);
    add_files(m_dynamic["dependencies"]);
    std::ranges::for_each(extras, [&](const std::string& extra) { add_extra(extra); });
  }

  void add_whole(const Selection& selection) {
    require_dependencies();
    const auto extras = normal_names(selection.extras);
    auto groups = normal_names(selection.groups);
    auto known_groups = names_of(m_root["dependency-groups"].members());
    if (m_uv["dev-dependencies"].present()) {
      add_unique(known_groups, "dev");
    }
    auto known_extras = names_of(m_root["project"]["optional-dependencies"].members());
    append(known_extras, names_of(m_dynamic["optional-dependencies"].members()));
    require_among("extra", extras, known_extras);
    require_among("group", groups, known_groups);
    append(groups, default_groups_of(m_path));
    add_dependencies(extras);
    for (const auto& member : m_root["project"].present() ? Strings() : members()) {
      if (member != m_folder) {
        m_into.lines.push_back({m_path, {.url = member}, true});
      }
    }
    std::ranges::for_each(groups, [&](const std::string& group) { add_group(group); });
    note_conflicts();
    add_limits();
  }

  void add_limits() {
    for (const auto& [key, limits] : {std::pair{"constraint-dependencies", &m_into.constraints},
                                      {"override-dependencies", &m_into.overrides}}) {
      for (const auto& item : m_uv[key].items()) {
        // uv's own settings may have given it already.
        if (const auto one = item.is_text() ? parsed(item) : Requirement();
            item.is_text() && std::ranges::none_of(*limits, [&](const Requirement& other) {
              return other.str() == one.str() && other.marker == one.marker;
            })) {
          limits->push_back(one);
        }
      }
    }
  }

  /// Call it last, since a source may hold only for an extra or a group.
  void apply_sources() {
    for (auto& line : m_into.lines | std::views::drop(m_first_line)) {
      line.editable = apply_source(line.requirement) || line.editable;
    }
    for (auto* limits : {&m_into.constraints, &m_into.overrides}) {
      std::ranges::for_each(*limits, [&](Requirement& limit) { apply_source(limit); });
    }
  }

 private:
  static Requirement parsed(const JsonView& item) {
    const auto text = item.required_text();
    try {
      return Requirement::parse(text);
    } catch (const Error& error) {
      item.fail(fmt::format("is wrong: {}", error.what()));
    }
  }

  void require_dependencies() const {
    const bool is_dynamic = leaves_dependencies_to_build(m_path);
    const bool has_them_elsewhere =
        m_root["tool"]["poetry"].present() || is_file(m_folder + "/setup.py");
    const bool needs_no_project = !has_them_elsewhere && (m_root["dependency-groups"].present() ||
                                                          m_uv["workspace"].present());
    if (is_dynamic || (!m_root["project"].present() && !needs_no_project)) {
      throw Error(
          Error::Kind::unreadable,
          m_path + (is_dynamic ? " leaves its dependencies to its build, which whlfit does not run"
                               : " has no [project] table"),
          m_root["tool"]["poetry"].present()
              ? "Have `poetry export` write a requirements file, and name that."
              : "Name the requirements file that lists them.");
    }
  }

  void require_among(std::string_view kind, const Strings& asked, const Strings& known) const {
    for (const auto& name : asked) {
      if (!has(known, name)) {
        fail_usage(fmt::format("{} has no {} '{}'", m_path, kind, name),
                   known.empty() ? "" : fmt::format("It has {}.", listed(known, "and", 30)));
      }
    }
  }

  void note_conflicts() const {
    for (const auto& set : m_uv["conflicts"].items()) {
      Strings chosen;
      Strings extras;
      for (const auto& item : set.items()) {
        if (holds(item)) {
          chosen.push_back(item["extra"].text() + item["group"].text());
        } else if (item["extra"].present()) {
          extras.push_back(item["extra"].text());
        }
      }
      if (chosen.size() > 1) {
        fail_usage(fmt::format("{} says that {} exclude each other", m_path, listed(chosen)));
      }
      append(m_into.unchosen_extras, chosen.empty() ? extras : Strings());
    }
  }

  void add_item(const JsonView& item) {
    auto requirement = parsed(item);
    if (requirement.name != normal_name(m_root["project"]["name"].text())) {
      note_secrets_in(requirement.url);
      m_into.lines.push_back({m_path, std::move(requirement)});
    } else if (requirement.applies(m_into.markers.value())) {
      std::ranges::for_each(requirement.extras,
                            [&](const std::string& extra) { add_extra(extra); });
    }
  }

  void add_list(const JsonView& list) {
    std::ranges::for_each(list.items(), [&](const JsonView& item) { add_item(item); });
  }

  void add_files(const JsonView& entry) {
    const auto files = entry["file"];
    for (const auto& name : files.is_text() ? Strings{files.text()} : files.texts()) {
      m_into.read(join_path(dir_name(m_path), name));
    }
  }

  void add_extra(const std::string& given) {
    if (const auto name = normal_name(given); m_extras.insert(name).second) {
      add_list(entry_in(m_root["project"]["optional-dependencies"], name));
      add_files(entry_in(m_dynamic["optional-dependencies"], name));
    }
  }

  void add_group(const std::string& name) {
    if (!m_groups.insert(name).second) {
      return;
    }
    for (const auto& item : entry_in(m_root["dependency-groups"], name).items()) {
      if (item.is_text()) {
        add_item(item);
      } else {
        add_group(normal_name(item["include-group"].required_text()));
      }
    }
    if (name == "dev") {
      add_list(m_uv["dev-dependencies"]);
    }
  }

  bool holds(const JsonView& entry) const {
    return (!entry["extra"].present() || m_extras.contains(normal_name(entry["extra"].text()))) &&
           (!entry["group"].present() || m_groups.contains(normal_name(entry["group"].text()))) &&
           evaluate_marker(entry["marker"].text(), m_into.markers.value());
  }

  /// The project's own, or else its workspace's. Returns whether it is editable.
  bool apply_source(Requirement& requirement) const {
    const bool is_own = entry_in(m_uv["sources"], requirement.name).present();
    const auto sources = entry_in((is_own ? m_uv : m_workspace_uv)["sources"], requirement.name);
    for (const auto& source : sources.is_list() ? sources.items() : std::vector{sources}) {
      if (!source.present() || !requirement.url.empty() || !holds(source)) {
        continue;
      }
      if (source["index"].present()) {
        m_into.pinned_indexes[requirement.name] = index_of(source);
        return false;
      }
      requirement.specifier = {};
      requirement.url = place_of(source, requirement.name, is_own ? m_folder : m_workspace);
      note_secrets_in(requirement.url);
      return source["editable"].flag() || source["workspace"].flag();
    }
    return false;
  }

  std::string index_of(const JsonView& source) const {
    for (const auto& [table, folder] : {std::pair{m_uv, m_folder}, {m_workspace_uv, m_workspace}}) {
      for (const auto& index : table["index"].items()) {
        if (index["name"].text() == source["index"].text()) {
          return located(folder, index["url"].required_text());
        }
      }
    }
    source.fail("names an index that the project does not have");
  }

  std::string place_of(const JsonView& source, const std::string& name,
                       const std::string& folder) const {
    auto place = source["git"].present()
                     ? repository_url(source)
                     : located(folder, source["url"].text() + source["path"].text());
    if (source["url"].present() && source["subdirectory"].present()) {
      place += "#subdirectory=" + source["subdirectory"].text();
    }
    for (const auto& member : source["workspace"].flag() ? members() : Strings()) {
      place = project_in(member).name == name ? member : place;
    }
    // A public package of its name would be a stranger's.
    if (place.empty()) {
      source.fail("leads to no package that whlfit can find");
    }
    return place;
  }

  Strings members() const { return members_of(m_workspace, m_workspace, k_most_members_depth); }

  std::string m_path;
  std::string m_folder;
  JsonView m_root;
  JsonView m_uv;
  std::string m_workspace;
  JsonView m_workspace_uv;
  JsonView m_dynamic;
  RequirementsFile& m_into;
  size_t m_first_line = m_into.lines.size();
  std::set<std::string> m_extras;
  std::set<std::string> m_groups;
};

/// A command that was not asked to read it does not stop at a slip in it.
template <typename Read>
auto from_nearest(const Read& read) -> decltype(read("")) {
  const auto folder = find_upwards("pyproject.toml");
  try {
    return folder.empty() ? decltype(read(""))() : read(join_path(folder, "pyproject.toml"));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

bool lists_dependencies(const std::string& path) {
  const auto root = read_toml(path);
  return root["project"]["dependencies"].present() ||
         root["tool"]["setuptools"]["dynamic"]["dependencies"].present() ||
         (root["project"]["optional-dependencies"].present() &&
          !has(root["project"]["dynamic"].texts(), "dependencies"));
}

bool leaves_dependencies_to_build(const std::string& path) {
  const auto root = read_toml(path);
  return has(root["project"]["dynamic"].texts(), "dependencies") &&
         !root["tool"]["setuptools"]["dynamic"]["dependencies"].present();
}

void read_pyproject(const std::string& path, const Selection& selection, RequirementsFile& into) {
  PyprojectReader reader(path, into);
  reader.add_whole(selection);
  reader.apply_sources();
}

void read_uv_limits(const std::string& path, RequirementsFile& into) {
  PyprojectReader(path, into).add_limits();
}

void read_pyproject_as_dependency(const std::string& path, const Strings& extras,
                                  RequirementsFile& into) {
  PyprojectReader reader(path, into);
  reader.add_dependencies(extras);
  reader.apply_sources();
}

bool builds_with_more(const std::string& path, const std::string& package) {
  if (!is_file(path)) {
    return false;
  }
  const auto uv = read_toml(path)["tool"]["uv"];
  return uv["no-build-isolation"].flag() ||
         has(normal_names(uv["no-build-isolation-package"].texts()), package) ||
         entry_in(uv["extra-build-dependencies"], package).present();
}

Strings default_groups_of(const std::string& path) {
  if (!is_file(path) || uv_folder_of(path).empty()) {
    return {};
  }
  const auto root = read_toml(path);
  const auto given = root["tool"]["uv"]["default-groups"];
  if (given.is_text()) {
    return names_of(root["dependency-groups"].members());
  }
  return given.present() ? normal_names(given.texts()) : Strings{"dev"};
}

UvTables nearest_uv_tables() {
  return from_nearest([](const std::string& path) {
    static const Regex header(R"(^\s*\[\s*tool\.uv\s*\])");
    const auto uv = read_toml(path)["tool"]["uv"];
    UvTables tables{header.search(read_text_file(path)).has_value(), uv["sources"].present()};
    for (const auto& [name, source] : uv["sources"].members()) {
      tables.sources[normal_name(name)] = source.is_list() ? "" : source["index"].text();
    }
    tables.requires_torch = !nearest_lines_for(k_torch).empty();
    for (const auto& index : uv["index"].items()) {
      tables.index_names.emplace(index["url"].text(), index["name"].text());
    }
    return tables;
  });
}

std::vector<Requirement> nearest_lines_for(std::string_view package) {
  return from_nearest([&](const std::string& path) {
    std::vector<Requirement> lines;
    for (const auto& text : read_toml(path)["project"]["dependencies"].texts()) {
      if (project_required_by(text) == package) {
        lines.push_back(Requirement::parse(text));
      }
    }
    return lines;
  });
}

}  // namespace whlfit
