#include "whlfit/render/shell_commands.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/render/words.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>

namespace whlfit {
namespace {

bool is_uv_project(const Environment& target) {
  return target.python && !target.python->uv_project.empty();
}

std::string pip_command(const Environment& target, const std::string& action,
                        const Strings& options, const Strings& arguments) {
  auto command = installer_command(installer_of(target), target, action);
  append(command, options);
  append(command, arguments);
  return shell_command(command);
}

enum class Reinstall : uint8_t { no, yes };

/// In a project, `uv sync` would undo what `uv pip install` does.
std::string uv_add_command(const Environment& target, const Strings& requirements,
                           Reinstall reinstall) {
  Strings command{"uv", "add", "--project", target.python->uv_project};
  for (const auto& requirement : requirements) {
    if (reinstall == Reinstall::yes) {
      append(command, {"--reinstall-package", project_required_by(requirement)});
    }
    command.emplace_back(cut(requirement, "#").first);
  }
  return shell_command(command);
}

void add_each(Strings& options, const std::string& option, const Strings& indexes) {
  for (const auto& index : indexes) {
    append(options, {option, without_login(index)});
  }
}

/// The options that name each kind of a file's indexes.
struct IndexOptions {
  std::string main;
  std::string extra;
  std::string links;
};

/// Without a file's private indexes, a command would take a public package of the same name.
Strings private_index_options(const IndexOptions& names, const Backdrop& backdrop) {
  const auto private_among = [&](Strings urls) {
    std::erase_if(urls, [&](const std::string& url) {
      return url.empty() || backdrop.rules.publisher_of(url) != nullptr;
    });
    return urls;
  };
  const auto& named = backdrop.target.named_indexes;
  Strings options;
  add_each(options, names.main, private_among({named.by_file}));
  add_each(options, names.extra, private_among(named.extra_by_file));
  add_each(options, names.links, private_among(named.links_by_file));
  return options;
}

Strings installers_index_options(const Backdrop& backdrop) {
  return private_index_options({"--index-url", "--extra-index-url", "--find-links"}, backdrop);
}

Strings own_index_options(const std::string& requirement, std::optional<bool> is_private,
                          const Backdrop& backdrop) {
  const auto& named = backdrop.target.named_indexes;
  Strings options;
  add_each(options, "--index", named.by_option);
  add_each(options, "--extra-index", named.extra_by_option);
  if (!named.by_option.empty()) {
    return options;
  }
  // --index rules out the public index and the built-in sources.
  const bool may_replace =
      is_private.value_or(!backdrop.rules.is_published_elsewhere(project_required_by(requirement)));
  const auto option = [&](bool replaces) {
    return may_replace && replaces ? "--index" : "--extra-index";
  };
  // For uv an extra index comes before the public one, and does not compete with it.
  const bool is_uv = installer_of(backdrop.target) == Installer::uv;
  append(options, private_index_options({option(true), option(is_uv),
                                         option(named.has_only_links || !named.by_file.empty())},
                                        backdrop));
  return options;
}

/// Has the installer look where whlfit found the sources.
Strings plain_index_options(const Backdrop& backdrop) {
  const auto& named = backdrop.target.named_indexes;
  auto options = named.by_option.empty() ? installers_index_options(backdrop) : Strings();
  const auto add = [&](const std::string& index, bool may_be_main) {
    const auto* for_repository =
        may_be_main && !has(options, "--index-url") ? "--index-url" : "--extra-index-url";
    const auto address = cut(index, "?").first;
    if (!index.starts_with("github:") && !address.ends_with(".txt") &&
        !address.ends_with(".json")) {
      add_each(options,
               is_http(index) && !address.ends_with(".html") ? for_repository : "--find-links",
               {index});
    }
  };
  for (const auto& index : named.by_option) {
    add(index, true);
  }
  for (const auto& index : named.extra_by_option) {
    add(index, false);
  }
  return options;
}

Strings torch_options(const Torch& torch, const Backdrop& backdrop) {
  const auto& arch = *backdrop.target.arch;
  auto version = torch.version;
  if (version.local.empty() && !is_default_build(torch, arch, backdrop.rules)) {
    version.local = torch.channel();
  }
  Strings options{"--torch", version.str()};
  if (torch.abi && describe_torch(version, arch, backdrop.rules).abi != torch.abi) {
    append(options, {"--cxx11-abi", torch.abi == StringAbi::cxx11 ? "true" : "false"});
  }
  return options;
}

Strings describing_options(const Backdrop& backdrop) {
  const auto& target = backdrop.target;
  Strings options;
  if (target.python) {
    append(options, {"--python-version", target.python->version.minor().str() +
                                             (target.python->is_free_threaded() ? "t" : "")});
  }
  if (target.torch) {
    append(options, torch_options(*target.torch, backdrop));
  }
  if (const auto glibc = target.glibc()) {
    append(options, {"--glibc", glibc->str()});
  }
  if (*target.arch == "aarch64") {
    append(options, {"--arch", *target.arch});
  }
  std::set<int> capabilities;
  for (const auto& gpu : target.gpu_list()) {
    if (capabilities.insert(gpu.capability).second) {
      append(options, {"--gpu", fmt::format("sm_{}", gpu.capability)});
    }
  }
  if (target.driver && !target.driver->version.empty()) {
    append(options, {"--driver", target.driver->version});
  }
  return options;
}

}  // namespace

std::string install_command(const Environment& target, const Strings& requirements) {
  return is_uv_project(target) ? uv_add_command(target, requirements, Reinstall::no)
                               : pip_command(target, "install", {}, requirements);
}

std::string replace_command(const Environment& target, const Strings& requirements) {
  return is_uv_project(target)
             ? uv_add_command(target, requirements, Reinstall::yes)
             : pip_command(target, "install", {"--force-reinstall", "--no-deps", "--no-cache-dir"},
                           requirements);
}

std::string rebuild_command(const Environment& target, const RebuildEditable& build) {
  auto options = build.in_this_environment ? Strings{"--no-build-isolation"} : Strings();
  append(options, {"--no-deps", "--force-reinstall", "-e", build.folder});
  return pip_command(target, "install", options, {});
}

std::string uninstall_command(const Environment& target, const Strings& names) {
  return pip_command(target, "uninstall",
                     installer_of(target) == Installer::pip ? Strings{"-y"} : Strings(), names);
}

TorchSource source_of(const TorchBuild& torch, const Backdrop& backdrop) {
  const auto plain = "torch==" + torch.version.without_local().str();
  if (is_default_build(torch, *backdrop.target.arch, backdrop.rules)) {
    return {plain};
  }
  return {plain + "+" + torch.channel(), backdrop.rules.torch.index + torch.channel()};
}

std::string torch_install_command(const TorchBuild& torch, const Backdrop& backdrop) {
  const auto [requirement, index] = source_of(torch, backdrop);
  const auto& target = backdrop.target;
  if (index.empty() || !is_uv_project(target)) {
    return install_command(
        target, index.empty() ? Strings{requirement} : Strings{requirement, "--index-url", index});
  }
  // `uv add --index` alone would put that index first for every package.
  const auto& project = target.python->uv_project;
  const auto name = uv_index_name(index);
  return fmt::format(
      "{} >> {} && {} && {}",
      shell_command({"printf", R"(\n[[tool.uv.index]]\nname = "%s"\nurl = "%s"\nexplicit = true\n)",
                     name, index}),
      shell_quote(project + "/pyproject.toml"),
      shell_command({"uv", "add", "--project", project, "--frozen", requirement, "--index",
                     name + "=" + index}),
      shell_command({"uv", "sync", "--project", project}));
}

std::string find_wheel_command(const Strings& requirements, const Backdrop& backdrop,
                               std::optional<bool> is_private) {
  const auto& target = backdrop.target;
  Strings command{"whlfit", target.is_at_hand() ? "install" : "resolve"};
  append(command, requirements);
  append(command, own_index_options(requirements.at(0), is_private, backdrop));
  if (!target.is_at_hand()) {
    append(command, describing_options(backdrop));
  } else if (target.python.origin() == Origin::python_option) {
    append(command, {"--python", target.python->executable});
  }
  return shell_command(command);
}

std::string plain_build_command(const Requirement& requirement, const Backdrop& backdrop) {
  const auto& target = backdrop.target;
  Strings options{"--no-binary", requirement.name};
  append(options, plain_index_options(backdrop));
  Strings requirements{requirement.str()};
  if (target.package(requirement.name) != nullptr || !requirement.url.empty()) {
    append(options, {"--force-reinstall", "--no-deps"});
  } else if (const auto torch = target.version_of(k_torch); torch && !target.torch->described) {
    requirements.push_back("torch==" + torch->without_local().str());
  }
  return pip_command(target, "install", options, requirements);
}

std::string source_build_command(const BuildFromSource& build, const Backdrop& backdrop) {
  const auto& package = backdrop.rules.package(build.requirement.name);
  Strings dotted;
  Strings families;
  for (const auto& gpu : backdrop.target.gpu_list()) {
    add_unique(dotted, fmt::format("{}.{}", gpu.capability / 10, gpu.capability % 10));
    add_unique(families, std::to_string(gpu.capability / 10 * 10));
  }
  Strings variables{fmt::format("MAX_JOBS={}", build.jobs.value())};
  for (const auto& variable : package.build_variables) {
    variables.push_back(shell_quote(variable));
  }
  if (!dotted.empty()) {
    variables.push_back("TORCH_CUDA_ARCH_LIST=" + shell_quote(join(dotted, ";")));
  }
  if (!dotted.empty() && !package.architectures_variable.empty()) {
    variables.push_back(shell_quote(package.architectures_variable) + "=" +
                        shell_quote(join(families, ";")));
  }
  Strings options{"--no-build-isolation", "--no-cache-dir", "--no-deps",
                  "--force-reinstall",    "--no-binary",    build.requirement.name};
  append(options,
         build.is_listed ? plain_index_options(backdrop) : installers_index_options(backdrop));
  return join(variables, " ") + " " +
         pip_command(
             backdrop.target, "install", options,
             {package.build_from.empty() || (!build.requirement.url.empty() && !package.impostor)
                  ? build.requirement.str()
                  : package.name + " @ " + package.build_from});
}

std::string own_command(const Strings& words, const Backdrop& backdrop) {
  const auto& target = backdrop.target;
  Strings command{"whlfit"};
  append(command, words);
  add_each(command, "--index", target.named_indexes.by_option);
  add_each(command, "--extra-index", target.named_indexes.extra_by_option);
  if (target.python.origin() == Origin::python_option) {
    append(command, {"--python", target.python->executable});
  }
  return shell_command(command);
}

std::string uv_index_name(const std::string& url) {
  return "pytorch-" + replace_all(base_name(url), ".", "-");
}

}  // namespace whlfit
