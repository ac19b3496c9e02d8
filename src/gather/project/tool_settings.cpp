#include "whlfit/gather/project/tool_settings.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/pep/requirement.hpp"

namespace whlfit {

Strings packages_ignored_by_project() {
  const auto folder = find_upwards("pyproject.toml");
  const auto path = join_path(folder, "pyproject.toml");
  const auto text = decode_text(folder.empty() ? "" : try_read_file(path).value_or(""));
  // A project that has nothing to say to whlfit does not stop it with a slip of its own.
  if (!contains(text, "whlfit")) {
    return {};
  }
  const auto table = parse_toml(text, path)["tool"]["whlfit"];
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
