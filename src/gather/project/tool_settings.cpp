#include "whlfit/gather/project/tool_settings.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/pep/requirement.hpp"

namespace whlfit {

Strings packages_ignored_by_project() {
  const auto folder = find_upwards("pyproject.toml");
  const auto path = join_path(folder, "pyproject.toml");
  // A project that has nothing to say to whlfit does not stop it with a slip of its own.
  if (folder.empty() || !try_read_file(path) || !contains(read_text_file(path), "whlfit")) {
    return {};
  }
  const auto table = read_toml(path)["tool"]["whlfit"];
  table.allow_only({"ignore"});
  Strings names;
  for (const auto& entry : table["ignore"].items()) {
    if (!is_project_name(entry.text())) {
      entry.fail("must be a package's name");
    }
    names.push_back(normal_name(entry.text()));
  }
  return names;
}

}  // namespace whlfit
