#include "whlfit/gather/index/uv_settings.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/marker.hpp"
#include "whlfit/pep/requirement.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// A uv.toml, or the [tool.uv] of a pyproject.toml.
struct Table {
  JsonView values;
  std::string folder;
};

std::string above(const std::string& folder) {
  return folder == "/" ? "" : dir_name(folder);
}

std::optional<Table> project_table_in(const std::string& folder) {
  const auto path = join_path(folder, "pyproject.toml");
  if (!is_file(path) || !contains(read_text_file(path), "tool.uv")) {
    return std::nullopt;
  }
  auto values = read_toml(path)["tool"]["uv"];
  return values.present() ? std::optional(Table{std::move(values), folder}) : std::nullopt;
}

std::string project_folder() {
  const auto named = read_variable("UV_PROJECT");
  return named.empty() ? find_upwards("pyproject.toml") : absolute_path(named);
}

/// An earlier one wins.
std::vector<Table> read_tables(const std::string& project) {
  std::vector<Table> tables;
  const auto add_file = [&](const std::string& path) {
    if (is_file(path)) {
      tables.push_back({read_toml(path), dir_name(absolute_path(path))});
    }
    return is_file(path);
  };
  if (add_file(read_variable("UV_CONFIG_FILE")) || is_on(read_variable("UV_NO_CONFIG"))) {
    return tables;
  }
  for (auto folder = project.empty() ? current_folder() : uv_workspace_of(project);
       !folder.empty() && tables.empty(); folder = above(folder)) {
    if (auto table =
            add_file(join_path(folder, "uv.toml")) ? std::nullopt : project_table_in(folder)) {
      tables.push_back(std::move(*table));
    }
  }
  add_file(configuration_folder() + "/uv/uv.toml");
  const auto shared = read_variable("XDG_CONFIG_DIRS");
  const auto folders = (shared.empty() ? "/etc/xdg" : shared) + ":/etc";
  for (const auto folder : split(folders, ':')) {
    if (add_file(join_path(folder, "uv/uv.toml"))) {
      break;
    }
  }
  return tables;
}

/// With the login of UV_INDEX_NAME_USERNAME and _PASSWORD.
std::string with_login_for(std::string name, const std::string& url) {
  std::ranges::transform(name, name.begin(), [](char c) {
    return is_alnum(c) ? static_cast<char>(std::toupper(c)) : '_';
  });
  const auto user = read_variable("UV_INDEX_" + name + "_USERNAME");
  const auto password = read_variable("UV_INDEX_" + name + "_PASSWORD");
  return (user + password).empty() || !is_http(url) ? url : with_login(url, {user, password});
}

class UvSettingsReader {
 public:
  UvSettingsReader(const Environment& target, const std::string& project)
      : m_target(target),
        m_project(project.empty() ? project_folder() : project),
        m_tables(read_tables(m_project)) {}

  InstallerSettings run() && {
    read_indexes();
    read_pins();
    const auto strategy = first("UV_INDEX_STRATEGY", "index-strategy");
    m_settings.strategy = strategy == "unsafe-best-match"  ? IndexStrategy::best_of_all
                          : strategy.starts_with("unsafe") ? IndexStrategy::first_match
                                                           : IndexStrategy::first_index;
    const auto backend = first("UV_TORCH_BACKEND", "torch-backend");
    m_settings.torch_channel = backend == "auto" ? "" : backend;
    m_settings.has_torch_backend = !backend.empty();
    m_settings.route = {.http_proxy = first("", "http-proxy"),
                        .https_proxy = first("", "https-proxy"),
                        .no_proxy = join(all("no-proxy"), ","),
                        .client_certificate = read_variable("SSL_CLIENT_CERT"),
                        .trusted_hosts = words(read_variable("UV_INSECURE_HOST"))};
    append(m_settings.route.trusted_hosts, all("allow-insecure-host"));
    m_settings.constraint_files = words(read_variable("UV_CONSTRAINT"));
    m_settings.constraints = all("constraint-dependencies");
    for (const auto& [key, lines] : {std::pair{"override-dependencies", &m_settings.overrides},
                                     {"exclude-dependencies", &m_settings.exclusions}}) {
      for (const auto& [values, folder] : values_of(key)) {
        for (const auto& item : values.items()) {
          append(*lines, item.is_text() ? Strings{item.text()} : Strings());
        }
      }
    }
    m_settings.allows_prereleases = first("UV_PRERELEASE", "prerelease") == "allow";
    m_settings.no_binary = all("no-binary-package");
    for (const auto& [values, folder] : m_tables) {
      append(m_settings.no_binary, values["pip"]["no-binary"].texts());
      append(m_settings.no_binary, values["no-binary"].flag() ? Strings{":all:"} : Strings());
      append(m_settings.only_binary, values["pip"]["only-binary"].texts());
      if (values["no-build"].flag() || values["pip"]["no-build"].flag()) {
        m_settings.only_binary.emplace_back(":all:");
      }
    }
    read_choices();
    return std::move(m_settings);
  }

 private:
  /// [pip] in any file wins over the top of any.
  std::vector<Table> values_of(std::string_view key) const {
    std::vector<Table> found;
    for (const bool in_pip : {true, false}) {
      for (const auto& [values, folder] : m_tables) {
        if (auto value = (in_pip ? values["pip"] : values)[key]; value.present()) {
          found.push_back({std::move(value), folder});
        }
      }
    }
    return found;
  }

  std::string first(const std::string& variable, std::string_view key) const {
    const auto value = read_variable(variable);
    const auto found = values_of(key);
    return !value.empty() || found.empty() ? value : found[0].values.text();
  }

  Strings all(std::string_view key) const {
    Strings texts;
    for (const auto& [values, folder] : values_of(key)) {
      append(texts, values.texts());
    }
    return texts;
  }

  void read_choices() {
    for (const char* key : {"exclude-newer", "resolution", "keyring-provider", "cache-dir"}) {
      if (const auto found = values_of(key); !found.empty() && found[0].values.is_text()) {
        const auto value = found[0].values.text();
        m_settings.uv_choices[key] =
            std::string_view(key) == "cache-dir" ? located(found[0].folder, value) : value;
      }
    }
    for (const auto& [values, folder] : values_of("dependency-metadata")) {
      for (const auto& row : values.items()) {
        m_settings.told_metadata.push_back({normal_name(row["name"].text()), row["version"].text(),
                                            "", row["requires-dist"].texts()});
      }
    }
  }

  /// Nothing where an earlier one has its name.
  std::optional<ConfiguredIndex> named(const std::string& name, ConfiguredIndex index) {
    if (name.empty()) {
      return index;
    }
    index.url = with_login_for(name, index.url);
    return m_named.emplace(name, index).second ? std::optional(index) : std::nullopt;
  }

  /// In a variable it may be given as NAME=URL.
  std::optional<ConfiguredIndex> index_in(const std::string& entry) {
    const auto [name, url] = cut(entry, "=");
    return entry.find('=') < entry.find("://") ? named(std::string(name), {std::string(url)})
                                               : ConfiguredIndex{entry};
  }

  std::optional<ConfiguredIndex> index_in(const JsonView& row, const std::string& folder) {
    ConfiguredIndex index{.url = located(folder, row["url"].text()),
                          .is_flat = row["format"].text() == "flat",
                          .needs_login = row["authenticate"].text() == "always"};
    for (const auto& status : row["ignore-error-codes"].items()) {
      index.ignored_statuses.push_back(static_cast<int>(status.real()));
    }
    return named(row["name"].text(), std::move(index));
  }

  void read_indexes() {
    auto& extras = m_settings.extra_indexes;
    const auto given = first_variable({"UV_DEFAULT_INDEX", "UV_INDEX_URL"});
    auto main = given.empty() ? std::nullopt : index_in(given);
    for (const auto& entry :
         words(read_variable("UV_INDEX") + " " + read_variable("UV_EXTRA_INDEX_URL"))) {
      if (const auto index = index_in(entry)) {
        extras.push_back(*index);
      }
    }
    for (const auto& [values, folder] : m_tables) {
      for (const auto& row : values["index"].items()) {
        const auto index = index_in(row, folder);
        if (index && row["default"].flag() && !main) {
          main = index;
          m_settings.has_default_index = !row["explicit"].flag();
        } else if (index && !row["default"].flag() && !row["explicit"].flag()) {
          extras.push_back(*index);
        }
      }
    }
    for (const auto& [values, folder] : values_of("extra-index-url")) {
      for (const auto& url : values.texts()) {
        extras.push_back({located(folder, url)});
      }
    }
    const auto older = values_of("index-url");
    m_settings.index = main.value_or(
        ConfiguredIndex{older.empty() ? "" : located(older[0].folder, older[0].values.text())});
    m_settings.links = words(replace_all(read_variable("UV_FIND_LINKS"), ",", " "));
    for (const auto& [values, folder] : values_of("find-links")) {
      for (const auto& place : values.texts()) {
        m_settings.links.push_back(located(folder, place));
      }
    }
    const auto no_index = values_of("no-index");
    m_settings.no_index = !no_index.empty() && no_index[0].values.flag();
  }

  /// The project's own sources come before its workspace's.
  void read_pins() {
    if (m_project.empty() || is_on(read_variable("UV_NO_SOURCES")) ||
        is_on(read_variable("UV_NO_CONFIG"))) {
      return;
    }
    for (const auto& table :
         {project_table_in(m_project), project_table_in(uv_workspace_of(m_project))}) {
      if (!table) {
        continue;
      }
      for (const auto& row : table->values["index"].items()) {
        index_in(row, table->folder);
      }
      for (const auto& [project, sources] : table->values["sources"].members()) {
        for (const auto& source : sources.is_list() ? sources.items() : std::vector{sources}) {
          const auto index = m_named.find(source["index"].text());
          const auto marker = source["marker"].text();
          if (index != m_named.end() && !source["extra"].present() && !source["group"].present() &&
              (marker.empty() ||
               (m_target.python && evaluate_marker(marker, m_target.markers())))) {
            m_settings.pinned.emplace(normal_name(project), index->second);
          }
        }
      }
    }
  }

  const Environment& m_target;
  std::string m_project;
  std::vector<Table> m_tables;
  std::map<std::string, ConfiguredIndex> m_named;
  InstallerSettings m_settings{.installer = Installer::uv};
};

}  // namespace

InstallerSettings read_uv_settings(const Environment& target, const std::string& project) {
  return UvSettingsReader(target, project).run();
}

std::string uv_workspace_of(const std::string& project) {
  for (auto folder = above(project); !folder.empty(); folder = above(folder)) {
    const auto table = project_table_in(folder);
    const auto lists_it = [&](const char* key) {
      return std::ranges::any_of(table->values["workspace"][key].texts(), [&](const auto& pattern) {
        return glob_match(normal_path(join_path(folder, pattern)), project);
      });
    };
    if (table && lists_it("members") && !lists_it("exclude")) {
      return folder;
    }
  }
  return project;
}

}  // namespace whlfit
