#include "whlfit/gather/project/lock_files.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/io/url_secrets.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using From = LockedPackage::From;

/// Both formats test for a set of extras, which a plain marker cannot. `pattern` finds each such
/// test, with its `name`, and with `no` where it is for an absence.
bool holds_with(std::string marker, const Regex& pattern, const std::set<std::string>& chosen,
                const MarkerEnvironment& markers) {
  while (const auto match = pattern.search(marker)) {
    const bool holds =
        chosen.contains((*match)["kind"] + (*match)["name"]) == (*match)["no"].empty();
    marker.replace(match->begin, match->end - match->begin,
                   holds ? "os_name != ''" : "os_name == ''");
  }
  return evaluate_marker(marker, markers);
}

std::optional<Version> version_in(const JsonView& package) {
  return Version::parse(package["version"].text());
}

ListedFile file_in(const JsonView& entry, const std::string& folder) {
  const auto hash = entry["hash"].text();
  const auto path = entry["path"].text();
  auto url = entry["url"].present() || path.empty() ? entry["url"].text()
                                                    : file_url(join_path(folder, path));
  note_secrets_in(url);
  return {std::move(url), hash.starts_with("sha256:") ? hash.substr(hash.find(':') + 1)
                                                      : entry["hashes"]["sha256"].text()};
}

LockedPackage files_of(const JsonView& row, const std::string& folder) {
  if (!is_project_name(row["name"].text())) {
    row.fail("has no valid name of a project");
  }
  LockedPackage package{normal_name(row["name"].required_text()), version_in(row)};
  for (const auto& wheel : row["wheels"].items()) {
    package.wheels.push_back(file_in(wheel, folder));
  }
  package.sources = file_in(row["sdist"], folder);
  return package;
}

/// One file, which is a wheel or an archive of sources.
void set_file(LockedPackage& package, ListedFile file) {
  package.from = From::url;
  if (const auto wheel = WheelName::parse(tidy_file_name(file.url))) {
    package.version = package.version.value_or(wheel->version);
    package.wheels = {std::move(file)};
  } else {
    package.sources = std::move(file);
  }
}

PackageSet read_pylock(const std::string& path, const Selection& selection,
                       const MarkerEnvironment& markers) {
  static const Regex test(
      R"(['"](?<name>[^'"]+)['"]\s+(?<no>not\s+)?in\s+(?<kind>extras|dependency_groups))");
  const auto root = read_toml(path);
  if (!root["lock-version"].text().starts_with("1.")) {
    fail_unreadable(path + " needs a lock-version of 1.0 or another 1.x");
  }
  auto groups = root["default-groups"].texts();
  append(groups, selection.groups);
  std::set<std::string> chosen;
  for (const auto& [kind, names] :
       {std::pair{"extras", selection.extras}, {"dependency_groups", groups}}) {
    std::ranges::for_each(names, [&, kind = kind](const std::string& name) {
      chosen.insert(kind + normal_name(name));
    });
  }
  const auto folder = dir_name(absolute_path(path));
  PackageSet set;
  for (const auto& row : root["packages"].items()) {
    if (!holds_with(row["marker"].text(), test, chosen, markers)) {
      continue;
    }
    auto& package = set.emplace_back(files_of(row, folder));
    if (const auto vcs = row["vcs"]; vcs.present()) {
      package.from = From::repository;
      package.commit = vcs["commit-id"].text();
      package.sources.url = fmt::format(
          "{}+{}@{}{}", vcs["type"].text(), file_in(vcs, folder).url, package.commit,
          vcs["subdirectory"].present() ? "#subdirectory=" + vcs["subdirectory"].text() : "");
    } else if (const auto directory = row["directory"]; directory.present()) {
      package.from = From::folder;
      package.sources.url = normal_path(join_path(folder, directory["path"].text()));
      package.is_editable = directory["editable"].flag();
    } else if (row["archive"].present()) {
      set_file(package, file_in(row["archive"], folder));
      package.subdirectory = row["archive"]["subdirectory"].text();
    }
  }
  return set;
}

bool is_root(const JsonView& row) {
  return row["source"]["editable"].text() + row["source"]["virtual"].text() == ".";
}

/// Follows the lock's graph from the project, as `uv sync` does.
class UvLockReader {
 public:
  UvLockReader(const std::string& path, const MarkerEnvironment& markers)
      : m_path(path),
        m_folder(dir_name(absolute_path(path))),
        m_rows(read_toml(path)["package"].items()),
        m_markers(markers) {}

  PackageSet run(const Selection& selection) {
    auto groups = default_groups_of(m_folder + "/pyproject.toml");
    append(groups, selection.groups);
    const auto root = std::ranges::find_if(m_rows, is_root);
    if (root == m_rows.end()) {
      return all_members(groups);
    }
    const auto name = (*root)["name"].text();
    std::vector<JsonView> lists{(*root)["dependencies"]};
    for (const auto& [kind, table, names] :
         {std::tuple{"extra", "optional-dependencies", selection.extras},
          {"group", "dev-dependencies", groups}}) {
      for (const auto& one : names) {
        m_chosen.insert(fmt::format("{}-{}-{}-{}", kind, name.size(), name, normal_name(one)));
        lists.push_back((*root)[table][normal_name(one)]);
      }
    }
    m_seen.emplace(root - m_rows.begin(), "");
    std::ranges::for_each(lists, [&](const JsonView& list) { follow(list); });
    std::ranges::sort(m_set, {}, &LockedPackage::name);
    return std::move(m_set);
  }

 private:
  /// Of a workspace whose root is no project.
  PackageSet all_members(const Strings& groups) {
    const auto manifest = read_toml(m_path)["manifest"];
    const auto members = manifest["members"].texts();
    std::vector<JsonView> tables{manifest["dependency-groups"]};
    if (members.empty() && !tables[0].present()) {
      fail_unreadable(m_path + " does not hold the project of its own folder");
    }
    for (size_t index = 0; index < m_rows.size(); ++index) {
      if (has(members, m_rows[index]["name"].text())) {
        take(index);
        tables.push_back(m_rows[index]["dev-dependencies"]);
      }
    }
    for (const auto& table : tables) {
      std::ranges::for_each(groups,
                            [&](const std::string& group) { follow(table[normal_name(group)]); });
    }
    return std::move(m_set);
  }

  void take(size_t index) {
    if (m_seen.emplace(index, "").second) {
      m_set.push_back(package_of(m_rows[index]));
      follow(m_rows[index]["dependencies"]);
    }
  }

  /// An edge gives a version and a source only where the lock has several of that name.
  size_t row_of(const JsonView& edge) const {
    const auto is_it = [&](const JsonView& row) {
      return row["name"].text() == edge["name"].text() &&
             (!edge["version"].present() || row["version"].text() == edge["version"].text()) &&
             std::ranges::all_of(edge["source"].members(), [&](const auto& part) {
               return row["source"][part.first].text() == part.second.text();
             });
    };
    const auto found = std::ranges::find_if(m_rows, is_it);
    if (found == m_rows.end()) {
      edge.fail("names a package that the lock lacks");
    }
    return static_cast<size_t>(found - m_rows.begin());
  }

  void follow(const JsonView& edges) {
    static const Regex test(R"(extra\s*(?:==|(?<no>!=))\s*'(?<name>[^']+)')");
    for (const auto& edge : edges.items()) {
      if (!holds_with(edge["marker"].text(), test, m_chosen, m_markers)) {
        continue;
      }
      const size_t index = row_of(edge);
      take(index);
      for (const auto& extra : edge["extra"].texts()) {
        if (m_seen.emplace(index, extra).second) {
          follow(m_rows[index]["optional-dependencies"][extra]);
        }
      }
    }
  }

  LockedPackage package_of(const JsonView& row) const {
    const auto source = row["source"];
    const auto registry = source["registry"].text();
    auto package = files_of(row, is_http(registry) ? m_folder : join_path(m_folder, registry));
    if (const auto folder =
            source["editable"].text() + source["virtual"].text() + source["directory"].text();
        !folder.empty()) {
      package.from = From::folder;
      package.sources.url = normal_path(join_path(m_folder, folder));
      package.is_editable = source["editable"].present();
    } else if (const auto git = source["git"].text(); !git.empty()) {
      package.from = From::repository;
      package.commit = cut(git, "#").second;
      const auto inside =
          percent_decode(cut(cut(cut(git, "#").first, "subdirectory=").second, "&").first);
      package.sources.url =
          fmt::format("git+{}@{}{}", git.substr(0, git.find_first_of("?#")), package.commit,
                      inside.empty() ? "" : "#subdirectory=" + inside);
    } else if (registry.empty()) {
      set_file(package, {file_in(source, m_folder).url,
                         (package.wheels.empty() ? package.sources : package.wheels[0]).sha256});
      package.subdirectory = source["subdirectory"].text();
    }
    return package;
  }

  std::string m_path;
  std::string m_folder;
  std::vector<JsonView> m_rows;
  const MarkerEnvironment& m_markers;
  std::set<std::string> m_chosen;
  std::set<std::pair<size_t, std::string>> m_seen;
  PackageSet m_set;
};

}  // namespace

void keep_fitting(Listing& wheels, const TagSet& tags) {
  const auto fit = [&](const ListedFile& file) {
    const auto name = WheelName::parse(tidy_file_name(file.url));
    return name ? tags.fit(*name) : TagSet::Fit{0, TagMismatch::system};
  };
  std::erase_if(wheels, [&](const ListedFile& file) { return fit(file).mismatch.has_value(); });
  std::ranges::stable_sort(wheels, {}, [&](const ListedFile& file) { return fit(file).priority; });
}

std::map<std::string, std::string> needs_in_uv_lock(const std::string& path) {
  std::map<std::string, std::string> needs;
  for (const auto& row : read_toml(path)["package"].items()) {
    for (const auto& need :
         is_root(row) ? row["metadata"]["requires-dist"].items() : std::vector<JsonView>()) {
      if (!need["marker"].present()) {
        needs[need["name"].text()] = need["index"].text();
      }
    }
  }
  return needs;
}

std::optional<Strings> overruled_in_uv_lock(const std::string& path) {
  const auto manifest = read_toml(path)["manifest"];
  Strings names;
  for (const char* key : {"overrides", "excludes"}) {
    for (const auto& item : manifest[key].items()) {
      if (!item.is_text() && !item["name"].present()) {
        return std::nullopt;
      }
      add_unique(names, item.is_text() ? item.text() : item["name"].text());
    }
  }
  return names;
}

PackageSet read_lock_file(const std::string& path, const Selection& selection,
                          const MarkerEnvironment& markers) {
  return project_kind_of(path) == ProjectKind::uv_lock ? UvLockReader(path, markers).run(selection)
                                                       : read_pylock(path, selection, markers);
}

std::map<std::string, Version> versions_in_lock(const std::string& path) {
  std::map<std::string, Version> versions;
  const auto add = [&](const std::string& name, const std::optional<Version>& version,
                       const std::string& url) {
    if (const auto wheel = WheelName::parse(tidy_file_name(url)); wheel || version) {
      versions.insert_or_assign(normal_name(name), wheel ? wheel->version : *version);
    }
  };
  if (project_kind_of(path) == ProjectKind::requirements) {
    RequirementsFile file;
    file.read(path);
    for (const auto& line : file.lines) {
      add(line.requirement.name, line.requirement.specifier.pinned(), line.requirement.url);
    }
    return versions;
  }
  for (const auto& row :
       read_toml(path)[project_kind_of(path) == ProjectKind::uv_lock ? "package" : "packages"]
           .items()) {
    add(row["name"].text(), version_in(row),
        row["archive"]["url"].text() + row["archive"]["path"].text());
  }
  return versions;
}

std::vector<Version> torches_in_uv_lock(const std::string& path, const MarkerEnvironment& markers) {
  std::vector<Version> torches;
  if (!contains(try_read_file(path).value_or(""), "\"torch\"")) {
    return torches;
  }
  for (const auto& row : read_toml(path)["package"].items()) {
    const auto forks = row["resolution-markers"].texts();
    static const Regex of_extra(R"(extra\s*[=!]=\s*'[^']+')");
    const auto is_here = [&](const std::string& marker) {
      return evaluate_marker(of_extra.replace(marker, "os_name != ''"), markers);
    };
    if (row["name"].text() == k_torch && (forks.empty() || std::ranges::any_of(forks, is_here))) {
      torches.push_back(with_channel(Version::require(row["version"].text()),
                                     {row["source"]["registry"].text()}));
    }
  }
  return torches;
}

Version with_channel(Version version, const Strings& indexes) {
  static const Regex channel(R"(/whl/(?<name>cu\d+|cpu|rocm[\d.]+|xpu)/?$)");
  for (const auto& index : indexes) {
    if (const auto match = channel.search(index); match && version.local.empty()) {
      version.local = (*match)["name"];
    }
  }
  return version;
}

}  // namespace whlfit
