#include "whlfit/render/lock_text.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/render/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <string>

namespace whlfit {

namespace {

using From = LockedPackage::From;

std::string heading(const LockReport& report) {
  const auto& target = report.target;
  Strings facts{"Python " + target.python->version.minor().str(), *target.arch};
  append(facts, target.glibc() ? Strings{"glibc " + target.glibc()->str()} : Strings());
  append(facts, target.is_windows() ? Strings{"Windows"} : Strings());
  append(facts, target.has_any_gpu() ? Strings{describe_gpus(target)} : Strings());
  return printable(fmt::format("# Written by `whlfit lock` for {}.", join(facts, ", "))) + "\n" +
         (report.has_overrides ? "# It has overrides, so install it with --no-deps.\n" : "");
}

std::string build_comment(const LockedPackage& package) {
  const bool is_long =
      package.is_built() && (package.build.kind == BuildKind::cuda || package.build.imports_torch);
  return is_long ? "# No wheel fits, so this is built from source. Install the rest first, and "
                   "then this with --no-build-isolation.\n"
                 : "";
}

std::string path_from(const std::string& folder, const std::string& path) {
  const auto near = std::filesystem::path(path).lexically_relative(folder).string();
  return near.starts_with('.') ? near : "./" + near;
}

std::string without_password(const std::string& url) {
  return has_only_ssh_user(url) ? url : without_login(url);
}

/// A URL with a space or a line break in it would be more than one word.
std::string as_word(const std::string& url) {
  return without_variables(replace_all(printable(without_password(url)), " ", "%20"));
}

/// A file that travels with the lock. Empty for any other.
std::string path_within(const std::string& folder, const std::string& url) {
  const auto path = normal_path(local_path(url));
  return !is_http(url) && is_under(path, folder) ? path_from(folder, path) : "";
}

std::string line_for(const LockedPackage& package, bool with_hash_options,
                     const std::string& folder) {
  const auto& first = package.wheels.empty() ? package.sources : package.wheels[0];
  if (package.from == From::folder) {
    const auto path = printable(path_from(folder, first.url));
    return package.is_editable ? "-e " + shell_quote(path) : path;
  }
  static const Regex plain(R"(\A[\w./+-]+\z)");
  const auto path = path_within(folder, first.url);
  auto line = (package.name.empty() ? "" : package.name + " @ ") +
              as_word(with_sha256(first.url, with_hash_options ? "" : first.sha256));
  if (!package.subdirectory.empty()) {
    line +=
        (contains(line, "#") ? "&subdirectory=" : "#subdirectory=") + as_word(package.subdirectory);
  } else if (plain.search(path)) {
    line = path;
  }
  if (!with_hash_options) {
    return line;
  }
  line = package.from == From::index ? package.name + "==" + package.version.value().str() : line;
  for (const auto& file : package.wheels.empty() ? Listing{first} : package.wheels) {
    line += is_sha256(file.sha256) ? " \\\n    --hash=sha256:" + file.sha256 : "";
  }
  return line;
}

std::string as_requirements(const LockReport& report, const std::string& folder) {
  const bool all_hashed = std::ranges::all_of(report.packages, &LockedPackage::has_hash);
  auto text =
      heading(report) + (report.index.empty() ? "" : "--index-url " + as_word(report.index) + "\n");
  for (const auto& package : report.packages) {
    text += build_comment(package) + line_for(package, all_hashed, folder) + "\n";
  }
  return text;
}

std::string file_table(const ListedFile& file, const std::string& folder,
                       const std::string& subdirectory = {}) {
  const auto path = path_within(folder, file.url);
  return fmt::format("{{ {}, hashes = {{ sha256 = {} }}{} }}",
                     path.empty() ? "url = " + toml_string(without_login(file.url))
                                  : "path = " + toml_string(path),
                     toml_string(file.sha256),
                     subdirectory.empty() ? "" : ", subdirectory = " + toml_string(subdirectory));
}

std::string repository_table(const LockedPackage& package) {
  const auto [place, fragment] = cut(package.sources.url, "#subdirectory=");
  const auto [kind, rest] = cut(place.substr(0, place.rfind('@')), "+");
  return fmt::format(
      "vcs = {{ type = {}, url = {}, commit-id = {}{} }}", toml_string(std::string(kind)),
      toml_string(without_password(std::string(rest))), toml_string(package.commit),
      fragment.empty() ? "" : ", subdirectory = " + toml_string(std::string(fragment)));
}

std::string origin_table(const LockedPackage& package, const std::string& folder) {
  if (package.from == From::folder) {
    return fmt::format("directory = {{ path = {}, editable = {} }}",
                       toml_string(path_from(folder, package.sources.url)), package.is_editable);
  }
  if (package.from == From::repository) {
    return repository_table(package);
  }
  if (package.wheels.empty()) {
    return (package.subdirectory.empty() ? "sdist = " : "archive = ") +
           file_table(package.sources, folder, package.subdirectory);
  }
  // As one of `wheels`, installers would compare its name's label with its metadata.
  if (package.is_labelled) {
    return "archive = " + file_table(package.wheels[0], folder);
  }
  std::string text = "wheels = [\n";
  for (const auto& wheel : package.wheels) {
    text += wheel.sha256.empty() ? "" : "    " + file_table(wheel, folder) + ",\n";
  }
  return text + "]";
}

std::string as_pylock(const LockReport& report, const std::string& folder) {
  auto text =
      heading(report) +
      fmt::format("lock-version = \"1.0\"\ncreated-by = \"whlfit\"\nrequires-python = \"=={}.*\"\n",
                  report.target.python->version.minor().str());
  text += report.packages.empty() ? "packages = []\n" : "";
  for (const auto& package : report.packages) {
    const bool has_version = package.version && package.from <= From::url;
    text += fmt::format(
        "\n{}[[packages]]\nname = {}\n{}{}\n", build_comment(package), toml_string(package.name),
        has_version ? "version = " + toml_string(package.version->str()) + "\n" : "",
        origin_table(package, folder));
  }
  return text;
}

}  // namespace

std::string without_variables(const std::string& url) {
  return replace_all(url, "${", "$%7B");
}

std::string lock_text(const LockReport& report, const std::string& folder) {
  return report.format == LockFormat::pylock ? as_pylock(report, folder)
                                             : as_requirements(report, folder);
}

}  // namespace whlfit
