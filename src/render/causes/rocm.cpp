#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/render/causes/wording.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/shell_commands.hpp"
#include "whlfit/render/words.hpp"

#include <fmt/format.h>

#include <optional>
#include <string>

namespace whlfit {
namespace {

struct RocmWording : Wording {
  static std::string owner(const std::optional<Version>& torch) {
    return torch ? "torch " + torch->str() : "it";
  }

  std::string torch_command_for(const std::string& chip) const {
    const auto version = target.torch->version.without_local();
    const auto* release = rules.torch.release(version);
    const bool keeps_release =
        release != nullptr && !release->rocm.empty() && !version.is_prerelease();
    Strings words{"resolve", keeps_release ? "torch==" + version.str() : "torch", "--gpu", chip};
    if (target.python && target.python->is_described() && !target.image) {
      append(words, {"--python-version", target.python->version.minor().str()});
    }
    return own_command(words, {target, rules});
  }

  Words operator()(const AmdCodeLacking& cause) const {
    Words words{
        fmt::format(
            "{} has no code that runs on {}{}",
            cause.library.empty() ? owner(cause.torch) : std::string(base_name(cause.library)),
            describe(cause.gpus), cause.is_sampled ? ", as far as it was read" : ""),
        {"it holds " + listed(cause.targets, "and", 30)}};
    if (cause.is_sampled) {
      words.fixes = {{k_pass_full}};
    } else if (cause.setting) {
      const auto& [variable, value] = *cause.setting;
      words.fixes = {{"Have it load its library for another ROCm, which has that code.",
                      target.is_windows()
                          ? fmt::format("$env:{} = '{}'", variable, value)
                          : fmt::format("export {}={}", shell_quote(variable), value)}};
    } else if (const auto other = rules.rocm.override_for(cause.gpus.at(0).target);
               other && rules.rocm.runs_on({cause.targets}, other->chip) && target.is_linux() &&
               target.amd_gpus.size() == 1) {
      words.fixes = {
          {"Have ROCm take it for a chip with the same instructions. AMD does not support that, "
           "and it usually works.",
           "export HSA_OVERRIDE_GFX_VERSION=" + other->version}};
    } else if (!finding.problem.is_failure() && cause.library.empty()) {
      words.fixes = {
          {"Have programs see only the other GPUs, by their numbers in HIP_VISIBLE_DEVICES."}};
    }
    return words;
  }

  Words operator()(const ForOtherGpuMaker& cause) const {
    Words words{
        fmt::format("{} has code only for {}'s GPUs, and none for {}", owner(cause.torch),
                    cause.is_for_amd ? "AMD" : "NVIDIA",
                    cause.is_for_amd ? describe(target.gpu_list()) : describe(target.amd_gpus))};
    if (cause.torch && !cause.is_for_amd && target.is_windows()) {
      words.fixes = {{rocm_on_windows()}};
    } else if (cause.torch && !cause.is_for_amd && !offers<ChangeTorch>()) {
      if (const auto other = rules.rocm.override_for(target.amd_gpus.at(0).target)) {
        words.fixes = {
            {fmt::format(
                 "No ROCm build of torch is made for that chip. Install the one that this finds, "
                 "and set "
                 "HSA_OVERRIDE_GFX_VERSION={}. AMD does not support that, and it usually works.",
                 other->version),
             torch_command_for(other->chip)}};
      } else {
        words.fixes = {
            {"whlfit knows of no ROCm build of torch for that chip that also suits this Python and "
             "system. This torch can still use the CPU."}};
      }
    } else if (!cause.torch && !cause.is_for_amd && finding.fixes.empty() &&
               finding.place == Finding::Place::direct) {
      words.fixes = {
          {fmt::format("Take the project's build for ROCm, if it has one for your system, or {}.",
                       cause.also_uses_cpu ? "run this one on the CPU" : "go without it")}};
    }
    return words;
  }

  Words operator()(const AmdCodeElsewhere& cause) const {
    return {fmt::format("{} keeps its GPU code in kpack files, which whlfit does not read",
                        owner(cause.torch)),
            {fmt::format("they come in a wheel for each GPU, as with torch[device-{}]",
                         cut(target.amd_gpus.at(0).target, ":").first)}};
  }

  Words operator()(const OtherRocmMajor& cause) const {
    return {fmt::format("built for ROCm {}; you have torch {}", cause.built_for.str(),
                        cause.have.version.str())};
  }
};

}  // namespace

std::optional<Words> rocm_words(const Wording& wording) {
  return words_among(RocmCauses(), RocmWording{wording});
}

}  // namespace whlfit
