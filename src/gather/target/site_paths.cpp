#include "whlfit/gather/target/site_paths.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/file_system.hpp"

#include <cstddef>
#include <optional>
#include <string>

namespace whlfit {
namespace {

constexpr size_t k_most_paths = 2000;

}  // namespace

VirtualSettings::VirtualSettings(const FileSystem& files, const std::string& executable) {
  const auto folder = dir_name(executable);
  for (const auto& place : {folder, dir_name(folder)}) {
    if (const auto text =
            prefix.empty() ? files.read(join_path(place, "pyvenv.cfg")) : std::nullopt) {
      prefix = dir_name(folder);
      const auto lines = normalise_typed_text(*text);
      for (const auto line : split(lines, '\n')) {
        const auto [key, value] = cut(line, "=");
        values[lower(trim(key))] = trim(value);
      }
    }
  }
}

void add_site(const std::string& site, const FileSystem& files, Strings& paths) {
  static const Regex nested(R"re(addsitedir\(['"](?<path>/[^'"]+))re");
  add_unique(paths, site);
  for (const auto& name : files.list(site)) {
    const auto text = name.ends_with(".pth") && !name.starts_with('.')
                          ? normalise_typed_text(files.text(join_path(site, name)))
                          : "";
    for (const auto line : split(text, '\n')) {
      if (paths.size() > k_most_paths) {
        return;
      }
      if (line.starts_with("import ") || line.starts_with("import\t")) {
        for (const auto& call : nested.search_all(line)) {
          if (const auto other = normal_path(call["path"]); !has(paths, other)) {
            add_site(other, files, paths);
          }
        }
      } else if (const auto path = normal_path(join_path(site, files.path_for(trim(line))));
                 !trim(line).empty() && !line.starts_with('#') && !files.real_path(path).empty()) {
        add_unique(paths, path);
      }
    }
  }
}

}  // namespace whlfit
