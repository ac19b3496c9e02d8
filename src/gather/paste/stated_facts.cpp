#include "whlfit/gather/paste/stated_facts.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/mentions.hpp"
#include "whlfit/gather/target/overrides.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/gpu_names.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

void add_gpus(PastedEnvironment& stated, const std::string& text, const Knowledge& rules) {
  // A name such as A100 or T4 can also be part of a path, a host's name or a hash.
  // A plural's s goes too.
  const auto prose =
      Regex(R"((?<!\S)\S*[/\\@=]\S*|(?<=\d0)s\b)", Regex::Use::heavy).replace(text, "");
  auto& gpus = stated.gpus;
  for (const auto& [gpu, kind] : gpus_in(std::string_view(prose).substr(0, 200'000), rules.gpus)) {
    const bool plausible =
        gpu.name.size() > 3 || !std::ranges::any_of(gpu.name, [](char c) { return c >= 'a'; });
    if (plausible && gpu.capability != 0 &&
        std::ranges::find(gpus, gpu.capability, &Gpu::capability) == gpus.end()) {
      gpus.push_back(gpu);
    }
    if (plausible && !kind->arch.empty()) {
      stated.facts.emplace("arch", kind->arch);
    }
  }
}

/// A program's own word on the GPU counts for more than the cards that the author speaks of.
void settle_gpus(PastedEnvironment& stated, const Knowledge& rules) {
  auto& gpus = stated.gpus;
  if (gpus.empty() && stated.facts.contains("gpu_model")) {
    add_gpus(stated, "RTX " + stated["gpu_model"], rules);
  }
  const auto digits = Regex(R"(\D)").replace(stated["gpu_capability"], "");
  if (digits.size() > 1 && digits[0] != '0') {
    const auto gpu = parse_gpu(digits, rules.gpus).gpu;
    const auto named = std::ranges::find(gpus, gpu.capability, &Gpu::capability);
    gpus = {named == gpus.end() ? gpu : Gpu(*named)};
  }
}

void add_system(PastedEnvironment& stated, const std::string& text, const Knowledge& rules) {
  for (const auto& row : rules.paste()["systems"].items()) {
    const auto name = row.texts().at(0);
    if (!Regex(row.texts().at(1), Regex::use_for(text)).search(text)) {
      continue;
    }
    if (name == "Linux") {
      stated.facts["linux"] = name;
      break;
    }
    stated.system = name == "Windows" ? System::windows : System::macos;
    stated.facts["os"] = name;
    return;
  }
  // A compiler's version, such as "(Debian 10.2.1-6)", is not the system's.
  const auto prose =
      Regex(rules.paste()["not_the_system"].text(), Regex::use_for(text)).replace(text, "");
  for (const auto& system : rules.system.distributions) {
    if (Regex("(?i)" + system.pattern).search(prose)) {
      stated.facts["os"] = system.name;
      stated.facts.emplace("glibc", system.glibc.str());
      return;
    }
  }
}

std::string channel(const std::string& cuda) {
  return "cu" + replace_all(cuda, ".", "");
}

/// The release's build for a CUDA that someone typed, where that cannot be the default build.
std::optional<Version> cuda_meant(const PastedEnvironment& stated, const Version& version,
                                  const Environment& target, const Knowledge& rules) {
  const auto* release = rules.torch.release(version);
  const auto plain = describe_torch(version, target.platform(), rules).cuda;
  const auto typed = Version::parse(stated["some_cuda"]);
  if (release == nullptr || !typed || !has(release->cuda, *typed)) {
    return std::nullopt;
  }
  return !plain || (*plain)[0] != (*typed)[0] ? typed : std::nullopt;
}

/// A build script's guess at a wheel names only the major of torch's CUDA truly.
std::string channel_of_guess(const PastedEnvironment& stated, const Version& version,
                             const Platform& platform, const Knowledge& rules) {
  const auto major = to_number(stated["torch_cuda_major"]);
  const auto* release = rules.torch.release(version);
  const auto plain = describe_torch(version, platform, rules).cuda;
  std::string found;
  for (const auto& cuda : release == nullptr ? std::vector<Version>() : release->cuda) {
    if (cuda[0] == major && (!plain || (*plain)[0] != major)) {
      found = channel(cuda.str());
    }
  }
  return found;
}

}  // namespace

PastedEnvironment::PastedEnvironment(Strings texts, const Knowledge& rules) {
  for (auto& text : texts) {
    const Regex elsewhere(rules.paste()["elsewhere"].text(), Regex::use_for(text));
    // Spaces keep all else at its position.
    for (const auto& match : elsewhere.search_all(text)) {
      std::fill_n(&text[match.begin], match.end - match.begin, ' ');
    }
  }
  for (const auto& [fact, patterns] : rules.paste()["facts"].members()) {
    for (const auto& pattern : patterns.texts()) {
      if (facts.contains(fact)) {
        break;
      }
      const Regex regex(pattern, Regex::use_for(texts[0]));
      for (const auto& text : texts) {
        if (const auto match = facts.contains(fact) ? std::nullopt : regex.search(text)) {
          facts[fact] = (*match)["value"];
        }
      }
    }
  }
  add_system(*this, texts[0], rules);
  for (const auto& text : texts) {
    if (torches.empty()) {
      torches = find_torches(text, rules);
    }
    if (gpus.empty()) {
      add_gpus(*this, text, rules);
    }
    versions.merge(installed_versions(text, rules));
  }
  settle_gpus(*this, rules);
  wheel = WheelName::parse((*this)["wheel"]);
  // A wheel that the installer took is for this Python.
  if (wheel && wheel->abi.starts_with("cp3") && !facts.contains("wheel_refused") &&
      Regex(R"(^cp3\d{1,2}t?$)").search(wheel->abi)) {
    facts.emplace("python", wheel->abi.substr(3));
  }
}

Environment PastedEnvironment::target(const Knowledge& rules) const {
  Environment result;
  result.loader.system_known = false;
  result.arch = facts.contains("arch") ? Fact(facts.at("arch"), Origin::paste)
                                       : Fact<std::string>("x86_64", Origin::none);
  if (const auto glibc = Version::parse((*this)["glibc"]); glibc && system == System::gnu_linux) {
    result.libc = {{*glibc}, Origin::paste};
  }
  if (facts.contains("python")) {
    result.python = {describe_python("3." + facts.at("python")), Origin::paste};
  }
  if (!gpus.empty()) {
    result.set_gpus(gpus, Origin::paste);
  }
  auto driver = facts.contains("driver") ? rules.cuda.driver(facts.at("driver")) : Driver();
  if (facts.contains("driver_cuda")) {
    driver.cuda = Version::parse(facts.at("driver_cuda"));
  }
  if (!driver.empty()) {
    result.set_driver(driver, Origin::paste);
  }
  for (const auto& [name, version] : versions) {
    result.packages.push_back({name, version});
  }
  result.system = system;
  result.system_origin = system == System::gnu_linux ? Origin::none : Origin::paste;
  result.pasted = {
      .shows_system = facts.contains("linux") || facts.contains("os") || facts.contains("glibc"),
      .has_amd_gpu = gpus.empty() && facts.contains("amd_gpu"),
      .uses_uv = facts.contains("uv"),
      .torch_cuda = Version::parse((*this)["torch_cuda"]),
      .some_cuda = Version::parse((*this)["some_cuda"]),
      .gcc = Version::parse((*this)["gcc"])};
  if (system == System::windows && facts.contains("embedded_python")) {
    result.pasted->python = R"(.\)" + facts.at("embedded_python") + R"(\python.exe)";
  }
  return result;
}

std::optional<Version> PastedEnvironment::torch_meant_by(const Version& typed,
                                                         const Knowledge& rules) const {
  if (typed.release.size() != 2 || typed[1] < 10 || !typed.local.empty()) {
    return std::nullopt;
  }
  const auto meant = Version::of({typed[0], typed[1] / 10, typed[1] % 10});
  const auto python = Version::parse("3." + (*this)["python"]);
  const auto cuda =
      Version::parse((*this)[facts.contains("torch_cuda") ? "torch_cuda" : "some_cuda"]);
  const auto built_for = wheel ? read_label(*wheel, {}, rules).torch : std::nullopt;
  // A wheel for another torch is the usual fault, and a typed CUDA is often the driver's, so
  // neither tells by itself.
  const auto doubts = [&](const Version& version) {
    const auto* release = rules.torch.release(version);
    if (release == nullptr || (python && !release->python.allows(*python))) {
      return 3;
    }
    return static_cast<int>(cuda && !has(release->cuda, *cuda)) +
           static_cast<int>(built_for && built_for->minor() != version.minor());
  };
  // A torch that is only a little newer than the rules may be real.
  const bool may_be_new = rules.torch.release(typed) == nullptr && typed[1] < 20;
  return !may_be_new && doubts(typed) >= doubts(meant) + 2 ? std::optional(meant) : std::nullopt;
}

Torch PastedEnvironment::torch(Version version, const Environment& target, Problems& assumptions,
                               const Knowledge& rules) const {
  // A known release has no build for a CUDA that came after the rules, so such a label is a slip.
  const auto digits =
      version.local.starts_with("cu") ? to_number(version.local.substr(2)) : std::nullopt;
  if (const auto* release = rules.torch.release(version);
      release != nullptr && digits &&
      cuda_from_digits(*digits)[0] > rules.cuda.toolkits.back().cuda[0]) {
    version.local.clear();
  }
  const auto forge = (*this)["conda_forge_torch"];
  const auto is_bare = [&] { return version.local.empty(); };
  if (is_bare() && (system == System::macos || target.has_amd_gpu())) {
    version.local = system == System::macos ? "" : "rocm" + (*this)["rocm"];
  } else if (is_bare() && !forge.empty()) {
    version.local = replace_all(forge, "cuda", "cu");
  } else if (is_bare() && facts.contains("torch_cuda")) {
    version.local = channel(facts.at("torch_cuda"));
  } else if (is_bare() && facts.contains("torch_cuda_major")) {
    version.local = channel_of_guess(*this, version, target.platform(), rules);
  } else if (const auto cuda =
                 is_bare() ? cuda_meant(*this, version, target, rules) : std::nullopt) {
    version.local = channel(cuda->str());
    assumptions.emplace_back(TorchAssumed{TorchAssumed::What::cuda_is_torchs, *cuda},
                             Certainty::remark);
  } else if (is_bare() && target.is_linux()) {
    assumptions.emplace_back(TorchAssumed{TorchAssumed::What::default_build, version},
                             Certainty::remark);
  }
  auto torch = describe_torch(version, target.platform(), rules);
  if (is_bare() && !target.is_linux()) {
    torch.accelerator = system == System::macos ? Accelerator::cpu : Accelerator::unknown;
    torch.cuda.reset();
    torch.gpu_code = {};
  }
  if (!forge.empty()) {
    torch.abi = StringAbi::cxx11;
  }
  if (const auto abi = lower((*this)["cxx11_abi"]); !abi.empty()) {
    torch.abi = abi_from_flag(abi == "true" || abi == "1");
  }
  if (!target.is_linux()) {
    torch.abi.reset();
  }
  // NVIDIA's containers have a torch of their own, which is a snapshot before a release.
  if (version.pre && facts.contains("ngc")) {
    torch.ngc = facts.at("ngc");
    torch.accelerator = Accelerator::cuda;
  }
  return torch;
}

}  // namespace whlfit
