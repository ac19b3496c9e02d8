#include "whlfit/gather/index/installer_settings.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/io/toml.hpp"

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using Values = std::map<std::string, std::string>;

/// [install] wins over [global], whichever comes first in the file.
void read_pip_file(const std::string& path, Values& global, Values& install) {
  if (!is_file(path)) {
    return;
  }
  const auto text = try_read_file(path).value_or("");
  Values ignored;
  Values* section = &ignored;
  std::string key;
  for (const auto raw : split(text, '\n')) {
    const auto line = trim(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') {
      continue;
    }
    if (line[0] == '[') {
      section = line == "[global]" ? &global : line == "[install]" ? &install : &ignored;
    } else if (is_space(raw[0]) && !key.empty()) {
      (*section)[key].append(" ").append(line);
    } else if (const size_t sign = line.find_first_of("=:"); sign != std::string_view::npos) {
      key = replace_all(lower(trim(line.substr(0, sign))), "_", "-");
      (*section)[key] = trim(line.substr(sign + 1));
    }
  }
}

InstallerSettings pip_settings(const Environment& target) {
  const auto named = read_variable("PIP_CONFIG_FILE");
  Strings files{"/etc/xdg/pip/pip.conf", "/etc/pip.conf"};
  if (!is_file(named)) {
    append(files,
           {read_variable("HOME") + "/.pip/pip.conf", configuration_folder() + "/pip/pip.conf"});
  }
  if (target.python && !target.python->prefix.empty()) {
    files.push_back(target.python->prefix + "/pip.conf");
  }
  files.push_back(named);
  Values global;
  Values values;
  for (const auto& file : named == "/dev/null" ? Strings() : files) {
    read_pip_file(file, global, values);
  }
  values.merge(global);
  const auto setting = [&](const std::string& key, const std::string& variable) {
    const auto value = read_variable(variable);
    return value.empty() ? values[key] : value;
  };
  return {setting("index-url", "PIP_INDEX_URL"),
          words(setting("extra-index-url", "PIP_EXTRA_INDEX_URL") + " " +
                setting("find-links", "PIP_FIND_LINKS")),
          has(Strings{"1", "true", "yes", "on"}, lower(setting("no-index", "PIP_NO_INDEX"))),
          values["cert"]};
}

void add_uv_table(const JsonView& table, InstallerSettings& settings) {
  for (const auto& index : table["index"].items()) {
    if (index["default"].flag() && settings.index.empty()) {
      settings.index = index["url"].text();
    } else if (!index["default"].flag() && !index["explicit"].flag()) {
      settings.extra_indexes.push_back(index["url"].text());
    }
  }
  for (const auto& place : {table["pip"], table}) {
    if (settings.index.empty()) {
      settings.index = place["index-url"].text();
    }
    append(settings.extra_indexes, place["extra-index-url"].texts());
    append(settings.extra_indexes, place["find-links"].texts());
    settings.no_index = settings.no_index || place["no-index"].flag();
  }
}

InstallerSettings uv_settings() {
  // An index may be given as NAME=URL.
  const auto unnamed = [](const std::string& entry) {
    return entry.find('=') < entry.find("://") ? std::string(cut(entry, "=").second) : entry;
  };
  InstallerSettings settings{unnamed(first_variable({"UV_DEFAULT_INDEX", "UV_INDEX_URL"}))};
  for (const auto& entry :
       words(read_variable("UV_INDEX") + " " + read_variable("UV_EXTRA_INDEX_URL") + " " +
             replace_all(read_variable("UV_FIND_LINKS"), ",", " "))) {
    settings.extra_indexes.push_back(unnamed(entry));
  }
  if (!read_variable("UV_NO_CONFIG").empty()) {
    return settings;
  }
  Strings files{read_variable("UV_CONFIG_FILE")};
  if (files[0].empty()) {
    files = {join_path(find_upwards("uv.toml"), "uv.toml"),
             join_path(find_upwards("pyproject.toml"), "pyproject.toml"),
             configuration_folder() + "/uv/uv.toml", "/etc/uv/uv.toml"};
  }
  for (const auto& file : files) {
    const bool project = file.ends_with("pyproject.toml");
    if (contains(try_read_file(file).value_or(""), project ? "tool.uv" : "=")) {
      add_uv_table(project ? read_toml(file)["tool"]["uv"] : read_toml(file), settings);
    }
  }
  return settings;
}

}  // namespace

InstallerSettings read_installer_settings(const Environment& target) {
  auto first = pip_settings(target);
  auto second = uv_settings();

  if (target.python && target.python->kind == "uv") {
    std::swap(first, second);
  }
  if (first.index.empty()) {
    first.index = second.index;
  }
  for (const auto& index : second.extra_indexes) {
    add_unique(first.extra_indexes, index);
  }
  return first;
}

std::string configured_certificates(const Environment& target) {
  return pip_settings(target).certificates;
}

std::string default_index(const Environment& target, const Cache& cache) {
  const std::string key = "default index";
  if (const auto known = cache.get(key)) {
    return known->content;
  }
  const Strings pip_help{"-m", "pip", "--isolated", "install", "--help"};
  // A Python without pip of its own still carries one for ensurepip.
  const std::string bundled_pip = R"(import ensurepip, glob, runpy, sys
sys.path[:1] = glob.glob(ensurepip.__path__[0] + "/_bundled/pip-*.whl")
runpy.run_module("pip", run_name="__main__"))";
  const Strings bundled_help{"-c", bundled_pip, "--isolated", "install", "--help"};
  const auto python =
      target.python && is_file(target.python->executable) ? target.python->executable : "python3";
  const Regex default_url(
      R"((?s)Package\s+Index\s+\((by\s+)?default:?\s+<?(?<url>https://[^\s>)]+))");
  for (const auto& [program, arguments] :
       std::vector<std::pair<std::string, Strings>>{{"uv", {"help", "pip", "install"}},
                                                    {python, pip_help},
                                                    {"python3", pip_help},
                                                    {python, bundled_help}}) {
    Strings command{"env", "PIP_CONFIG_FILE=/dev/null", "COLUMNS=500", program};
    append(command, arguments);
    const auto help =
        replace_all(run(command, time_limit(20)).out, "package index", "Package Index");
    if (const auto match = default_url.search(help)) {
      cache.put(key, (*match)["url"]);
      return (*match)["url"];
    }
  }
  return {};
}

}  // namespace whlfit
