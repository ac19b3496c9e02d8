#include "whlfit/gather/project/conda_file.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/environment.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

namespace whlfit {

namespace {

constexpr std::array k_conda_basics{"python",       "pip",         "numpy",       "cpuonly",
                                    "pytorch-cuda", "cudatoolkit", "cuda-version"};

struct CondaPackage {
  std::string name;
  Specifier versions;
  std::string build;
};

struct CondaFile {
  std::vector<CondaPackage> packages;
  Strings pip_lines;
};

/// To conda, `=2.1` means any 2.1, and `=2.1.0=BUILD` just that.
CondaPackage parse_package(const std::string& text) {
  static const Regex form(
      R"(\A(?:\S+::)?(?<name>[\w.-]+)\s*(?<sign>[=<>!~]*)\s*(?<version>[^=\s]*(?:[<>!]=[^=\s]*)*)(?:[=\s]+(?<build>\S+))?)");
  const auto match = form.search(text);
  if (!match) {
    return {};
  }
  auto sign = (*match)["sign"];
  auto version = (*match)["version"];
  if (sign.empty() || sign == "=") {
    sign = "==";
    version.erase(version.find_last_not_of(".*") + 1);
    version += std::ranges::count(version, '.') < 2 ? ".*" : "";
  }
  return {lower((*match)["name"]), Specifier::parse(sign + version).value_or(Specifier()),
          (*match)["build"]};
}

CondaFile parse_file(const std::string& path) {
  CondaFile file;
  try {
    const auto root = YAML::Load(read_typed_file(path));
    if (!root.IsMap() || !root["dependencies"] || !root["dependencies"].IsSequence()) {
      fail_unreadable(path + " has no list of dependencies, as conda's environment.yml has");
    }
    for (const auto& item : root["dependencies"]) {
      if (item.IsScalar()) {
        file.packages.push_back(parse_package(item.Scalar()));
      } else if (item.IsMap() && item["pip"] && !item["pip"].IsNull()) {
        append(file.pip_lines, item["pip"].as<Strings>());
      }
    }
  } catch (const YAML::Exception& error) {
    fail_unreadable(fmt::format("{}:{}: {}", path, error.mark.line + 1, error.msg));
  }
  return file;
}

std::string channel_of(const CondaFile& file) {
  static const Regex cuda(R"((?:\A==|cuda)(?<major>1\d)\.?(?<minor>\d))");
  std::string channel;
  for (const auto& [name, versions, build] : file.packages) {
    if (name == "cpuonly" || name == "pytorch-cpu" ||
        (name == "pytorch" && contains(build, "cpu"))) {
      return "cpu";
    }
    const bool is_cuda = has(std::array{"pytorch-cuda", "cudatoolkit", "cuda-version"}, name);
    const auto text = is_cuda ? versions.str() : build;
    if (const auto match = cuda.search(text); match && (is_cuda || name == "pytorch")) {
      channel = "cu" + (*match)["major"] + (*match)["minor"];
    }
  }
  return channel;
}

}  // namespace

Specifier python_of_conda_file(const std::string& path) {
  const auto packages = parse_file(path).packages;
  const auto python = std::ranges::find(packages, "python", &CondaPackage::name);
  if (python == packages.end()) {
    return {};
  }
  // Wheels do not differ by the patch release.
  const auto minor = python->versions.pinned_minor();
  return minor ? Specifier::parse("==" + minor->str() + ".*").value() : python->versions;
}

void read_conda_file(const std::string& path, RequirementsFile& into) {
  const auto file = parse_file(path);
  for (const auto& package : file.packages) {
    const bool is_torch = has(std::array{"pytorch", "pytorch-gpu", "pytorch-cpu"}, package.name);
    if (is_torch || has(std::array{"torchvision", "torchaudio", "xformers"}, package.name)) {
      into.from_conda.push_back(is_torch ? std::string(k_torch) : package.name);
      into.lines.push_back({path, {.name = into.from_conda.back(), .specifier = package.versions}});
    } else if (!package.name.empty() && !has(k_conda_basics, package.name)) {
      into.left_to_conda.push_back(package.name);
    }
  }
  into.torch_channel = has(into.from_conda, k_torch) ? channel_of(file) : "";
  into.base = dir_name(absolute_path(path));  // conda runs pip there.
  for (const auto& line : file.pip_lines) {
    into.read_line_of(path, line);
  }
  // Which modules load depends on it. A line of pip's would replace conda's.
  const auto is_numpys = [](const auto& line) { return line.requirement.name == k_numpy; };
  if (const auto numpy = std::ranges::find(file.packages, k_numpy, &CondaPackage::name);
      numpy != file.packages.end() && std::ranges::none_of(into.lines, is_numpys)) {
    into.constraints.push_back({.name = numpy->name, .specifier = numpy->versions});
  }
}

}  // namespace whlfit
