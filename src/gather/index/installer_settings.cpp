#include "whlfit/gather/index/installer_settings.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/io/toml.hpp"

#include <chrono>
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
  const std::map<std::string_view, Values*> sections{{"[global]", &global},
                                                     {"[install]", &install}};
  Values ignored;
  Values* section = &ignored;
  std::string key;
  for (const auto raw : split(text, '\n')) {
    const auto line = trim(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') {
      continue;
    }
    if (line[0] == '[') {
      section = sections.contains(line) ? sections.at(line) : &ignored;
    } else if (is_space(raw[0]) && !key.empty()) {
      (*section)[key].append(" ").append(line);
    } else if (const size_t sign = line.find_first_of("=:"); sign != std::string_view::npos) {
      key = replace_all(lower(trim(line.substr(0, sign))), "_", "-");
      (*section)[key] = trim(line.substr(sign + 1));
    }
  }
}

Values read_pip_files(const Environment& target) {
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
  return values;
}

std::string setting_in(Values& values, const std::string& key) {
  auto variable = "PIP_" + replace_all(key, "-", "_");
  std::ranges::transform(variable, variable.begin(),
                         [](char c) { return static_cast<char>(std::toupper(c)); });
  const auto value = read_variable(variable);
  return value.empty() ? values[key] : value;
}

InstallerSettings pip_settings(const Environment& target) {
  auto values = read_pip_files(target);
  return {setting_in(values, "index-url"),
          words(setting_in(values, "extra-index-url") + " " + setting_in(values, "find-links")),
          is_on(setting_in(values, "no-index")), values["cert"]};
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

constexpr std::chrono::days k_default_index_lifetime{7};

/// No command of pip's prints the default for programs, so this reads the constant behind it. An
/// environment without pip has one in its base Python, or in ensurepip.
Strings question_for_pip(const std::string& python) {
  return {python, "-c", R"(import sys
sys.path = [folder for folder in sys.path if folder]
import glob, os, site
sys.path += site.getsitepackages([sys.base_prefix])
sys.path += glob.glob(os.path.dirname(os.__file__) + "/ensurepip/_bundled/pip-*.whl")
from pip._internal.models.index import PyPI
print("--index-url", PyPI.simple_url))"};
}

/// Compiles an empty list of requirements, with no settings. uv needs some Python even for that,
/// and finds one itself where `python` is empty.
Strings question_for_uv(const std::string& python) {
  auto command = words(
      "env -u UV_DEFAULT_INDEX -u UV_INDEX_URL -u UV_CONFIG_FILE -u UV_PYTHON uv pip compile - "
      "--emit-index-url --no-header --no-config --no-cache --offline --color=never");
  if (!python.empty()) {
    command.push_back("--python=" + python);
  }
  return command;
}

/// Both answer with a line of a requirements file.
std::string index_in(const std::string& answer) {
  for (const auto line : split(answer, '\n')) {
    if (const auto [option, url] = cut(trim(line), " "); option == "--index-url" && is_http(url)) {
      return std::string(url);
    }
  }
  return {};
}

}  // namespace

InstallerSettings read_installer_settings(const Environment& target) {
  auto first = pip_settings(target);
  auto second = uv_settings();

  if (target.python && target.python->kind == Python::Kind::uv) {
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

std::string pip_setting(const Environment& target, const std::string& key) {
  auto values = read_pip_files(target);
  return setting_in(values, key);
}

bool has_own_constraints(const Environment& target) {
  return !(pip_setting(target, "constraint") + read_variable("UV_CONSTRAINT")).empty();
}

std::string configured_certificates(const Environment& target) {
  return pip_settings(target).certificates;
}

std::string default_index(const Environment& target, const Cache& cache) {
  const std::string key = "installer's default index";
  const auto known = cache.get(key);
  if (known && known->age < k_default_index_lifetime) {
    return known->content;
  }
  const bool has_python = target.python && is_file(target.python->executable);
  auto own = question_for_pip(has_python ? target.python->executable : "python3");
  auto other = question_for_uv(has_python ? target.python->executable : "");
  if (target.python && target.python->kind == Python::Kind::uv) {
    std::swap(own, other);
  }
  // The other is started only where the environment's own installer is missing.
  for (const auto& question : {own, other}) {
    if (auto index = index_in(run(question, time_limit(20)).out); !index.empty()) {
      cache.put(key, index);
      return index;
    }
  }
  return known ? known->content : "";
}

}  // namespace whlfit
