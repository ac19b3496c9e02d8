#include "whlfit/check/advice.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace whlfit {

namespace {

bool uses_uv(const Environment& target) {
  if (!target.python || target.python->executable.empty()) {
    return false;
  }
  const bool by_uv = target.python->kind == "uv" ||
                     std::ranges::any_of(target.packages, [](const Distribution& package) {
                       return package.installer == "uv";
                     });
  return target.python->kind == "uv" || (by_uv && target.package("pip") == nullptr);
}

std::string command_for(const Environment& target, const Strings& options,
                        const Strings& requirements) {
  // `uv sync` would undo what `uv pip install` does in a project.
  const bool project = target.python && !target.python->uv_project.empty();
  auto command = project ? Strings{"uv", "add", "--project", target.python->uv_project}
                         : installer_command(target, "install");
  if (!project) {
    append(command, options);
  }
  for (const auto& requirement : requirements) {
    if (project && !options.empty()) {
      append(command,
             {"--reinstall-package", requirement.substr(0, requirement.find_first_of(" =<>!~[@"))});
    }
    command.emplace_back(project ? cut(requirement, "#").first : requirement);
  }
  return shell_command(command);
}

}  // namespace

Strings installer_command(const Environment& target, const std::string& action) {
  const std::string python =
      target.python && !target.python->executable.empty() ? target.python->executable : "python";
  return uses_uv(target) ? Strings{"uv", "pip", action, "--python", python}
                         : Strings{python, "-m", "pip", action};
}

std::string install_command(const Environment& target, const Strings& requirements) {
  return command_for(target, {}, requirements);
}

std::string replace_command(const Environment& target, const Strings& requirements) {
  return command_for(target, {"--force-reinstall", "--no-deps", "--no-cache-dir"}, requirements);
}

std::string torch_install_command(const Environment& target, const Torch& torch) {
  const auto plain = "torch==" + torch.version.without_local().str();
  if (is_default_build(torch, target.arch)) {
    return install_command(target, {plain});
  }
  const bool project = target.python && !target.python->uv_project.empty();
  return install_command(target,
                         {plain + "+" + channel_of(torch), project ? "--index" : "--index-url",
                          torch_rules().index + channel_of(torch)});
}

bool is_at_hand(const Environment& target) {
  return target.python && !target.python->executable.empty() &&
         !(target.torch && target.torch->described) && target.origin("glibc") == "this machine";
}

Fix fitting_wheel_fix(const Environment& target, const std::string& package) {
  const bool at_hand = is_at_hand(target);
  Strings command{"whlfit", at_hand ? "install" : "resolve", package};
  if (!at_hand) {
    append(command, describing_options(target));
  } else if (target.origin("python") == "--python") {
    append(command, {"--python", target.python->executable});
  }
  return {
      at_hand ? "Install a build that fits, leaving torch as it is." : "Find a build that fits.",
      shell_command(command)};
}

bool is_cured_by_another_wheel(const Finding& finding) {
  constexpr std::array k_codes{
      Code::wheel_tag,      Code::glibc_too_old, Code::libstdcxx_too_old, Code::exec_stack,
      Code::python_abi,     Code::torch_abi,     Code::torch_mismatch,    Code::torch_not_cuda,
      Code::cuda_runtime,   Code::gpu_arch,      Code::driver_too_old,    Code::torch_untested,
      Code::torch_replaced, Code::wheel_corrupt, Code::numpy_abi,         Code::symbol_missing};
  return finding.severity != Severity::note && !finding.undecided && !finding.final &&
         has(k_codes, finding.code);
}

void suggest_another_wheel(Findings& findings, const Fix& fix) {
  for (auto& finding : findings) {
    if (is_cured_by_another_wheel(finding)) {
      finding.fixes.insert(finding.fixes.begin(), fix);
    }
  }
}

}  // namespace whlfit
