#include "whlfit/gather/paste/stated_facts.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/overrides.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/gpu_names.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

std::vector<PastedEnvironment::TorchMention> find_torches(const std::string& text,
                                                          const Knowledge& rules) {
  std::vector<PastedEnvironment::TorchMention> all;
  for (const auto& pattern : rules.paste()["facts"]["torch"].texts()) {
    for (const auto& match : Regex(pattern, Regex::Use::heavy).search_all(text, 200)) {
      if (const auto version = Version::parse(match["value"])) {
        all.push_back({*version, match.begin});
      }
    }
  }
  std::ranges::sort(all, {}, &PastedEnvironment::TorchMention::position);

  // "2.4", "2.4.0" and "2.4.0+cu121" are one torch, and the fullest spelling speaks for it.
  std::vector<PastedEnvironment::TorchMention> distinct;
  const auto spells_out = [](const Version& full, const Version& brief) {
    return brief.release.size() < 3 ? full.minor() == brief.minor()
                                    : full.without_local() == brief.without_local() &&
                                          (brief.local.empty() || brief.local == full.local);
  };
  for (const auto& mention : all) {
    const auto same = std::ranges::find_if(distinct, [&](const auto& other) {
      return spells_out(mention.version, other.version) ||
             spells_out(other.version, mention.version);
    });
    if (same == distinct.end()) {
      distinct.push_back(mention);
    } else if (!spells_out(same->version, mention.version)) {
      same->version = mention.version;
    }
  }
  return distinct;
}

std::vector<Gpu> find_gpus(const std::string& text, const Knowledge& rules) {
  std::vector<Gpu> gpus;
  // A name such as A100 or T4 can also be part of a path, a host's name or a hash.
  const auto prose = Regex(R"((?<!\S)\S*[/\\@=]\S*)", Regex::Use::heavy).replace(text, "");
  for (const auto& named : gpus_in(std::string_view(prose).substr(0, 200'000), rules.gpus)) {
    const auto& gpu = named.gpu;
    const bool plausible =
        gpu.name.size() > 3 || !std::ranges::any_of(gpu.name, [](char c) { return c >= 'a'; });
    if (plausible && gpu.capability != 0 &&
        std::ranges::find(gpus, gpu.capability, &Gpu::capability) == gpus.end()) {
      gpus.push_back(gpu);
    }
  }
  return gpus;
}

std::string channel(const std::string& cuda) {
  return "cu" + replace_all(cuda, ".", "");
}

Torch stated_torch(const PastedEnvironment& stated, Version version, const std::string& arch,
                   Problems& assumptions, const Knowledge& rules) {
  const auto forge = stated["conda_forge_torch"];
  const auto* release = rules.torch.release(version);
  const auto typed = Version::parse(stated["some_cuda"]);
  if (version.local.empty() && !forge.empty()) {
    version.local = replace_all(forge, "cuda", "cu");
  } else if (version.local.empty() && !stated["torch_cuda"].empty()) {
    version.local = channel(stated["torch_cuda"]);
  } else if (const auto plain = describe_torch(version, arch, rules).cuda;
             version.local.empty() && typed && release != nullptr && has(release->cuda, *typed) &&
             plain && (*plain)[0] != (*typed)[0]) {
    version.local = channel(typed->str());
    assumptions.emplace_back(TorchAssumed{TorchAssumed::What::cuda_is_torchs, *typed},
                             Certainty::remark);
  } else if (version.local.empty()) {
    assumptions.emplace_back(TorchAssumed{TorchAssumed::What::default_build, version},
                             Certainty::remark);
  }
  auto torch = describe_torch(version, arch, rules);
  if (!forge.empty()) {
    torch.abi = StringAbi::cxx11;
  }
  if (const auto abi = lower(stated["cxx11_abi"]); !abi.empty()) {
    torch.abi = abi_from_flag(abi == "true" || abi == "1");
  }
  return torch;
}

}  // namespace

PastedEnvironment::PastedEnvironment(const Strings& texts, const Knowledge& rules) {
  for (const auto& [fact, patterns] : rules.paste()["facts"].members()) {
    for (const auto& pattern : fact == "torch" ? Strings() : patterns.texts()) {
      const Regex regex(pattern, Regex::use_for(texts[0]));
      for (const auto& text : texts) {
        if (const auto match = facts.contains(fact) ? std::nullopt : regex.search(text)) {
          facts[fact] = (*match)["value"];
        }
      }
    }
  }
  for (const auto& system : rules.system.distributions) {
    if (facts.contains("os") || !Regex("(?i)" + system.pattern).search(texts[0])) {
      continue;
    }
    facts["os"] = system.name;
    facts.emplace("glibc", system.glibc.str());
  }
  if (facts.contains("os") &&
      std::ranges::find(rules.system.distributions, facts["os"], &LinuxDistribution::name) ==
          rules.system.distributions.end()) {
    facts["os"] = "Windows";
  }
  for (const auto& text : texts) {
    if (torches.empty()) {
      torches = find_torches(text, rules);
    }
    if (gpus.empty()) {
      gpus = find_gpus(text, rules);
    }
  }
  if (const auto capability = (*this)["gpu_capability"];
      gpus.empty() && capability.size() > 1 && capability[0] != '0') {
    gpus.push_back(parse_gpu(Regex(R"(\D)").replace(capability, ""), rules.gpus).gpu);
  }
  wheel = WheelName::parse((*this)["wheel"]);
}

Environment PastedEnvironment::target(const TorchMention* chosen, Problems& assumptions,
                                      const Knowledge& rules) const {
  Environment result;
  result.loader.system_known = false;
  result.arch = facts.contains("arch") ? Fact(facts.at("arch"), Origin::paste)
                                       : Fact<std::string>("x86_64", Origin::none);
  if (const auto glibc = Version::parse((*this)["glibc"])) {
    result.libc = {{*glibc}, Origin::paste};
  }
  if (facts.contains("python")) {
    result.python = {describe_python("3." + facts.at("python")), Origin::paste};
  }
  if (chosen != nullptr) {
    result.torch = {stated_torch(*this, chosen->version, *result.arch, assumptions, rules),
                    Origin::paste};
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
  return result;
}

std::string stated_version(std::string_view text, const std::string& package) {
  const auto name = replace_all(Regex(R"([^\w-])").replace(package, ""), "-", "[-_]");
  const auto match =
      Regex(R"((?i)(?<![\w/.-]))" + name +
            R"((\.__version__)?\s*(==|[-:=@|])?\s*['"]?(?<value>\d+(\.\d+)+(\.post\d+)?))")
          .search(text);
  return match ? (*match)["value"] : "";
}

}  // namespace whlfit
