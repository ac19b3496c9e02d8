#include "whlfit/gather/paste/stated.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/gather/paste/paste.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/target/gpus.hpp"
#include "whlfit/rules/catalogue.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

std::vector<Stated::TorchMention> find_torches(const std::string& text) {
  std::vector<Stated::TorchMention> all;
  for (const auto& pattern : paste_rules()["facts"]["torch"].texts()) {
    for (const auto& match : Regex(pattern, true).search_all(text, 200)) {
      if (const auto version = Version::parse(match["value"])) {
        all.push_back({*version, match.begin});
      }
    }
  }
  std::ranges::sort(all, {}, &Stated::TorchMention::position);

  // "2.4", "2.4.0" and "2.4.0+cu121" are one torch, and the fullest spelling speaks for it.
  std::vector<Stated::TorchMention> distinct;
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

std::vector<Gpu> find_gpus(const std::string& text) {
  std::vector<Gpu> gpus;
  // A name such as A100 or T4 can also be part of a path, a host's name or a hash.
  const auto prose = Regex(R"((?<!\S)\S*[/\\@=]\S*)", true).replace(text, "");
  for (const auto& gpu : Catalogue::get().gpus_in(std::string_view(prose).substr(0, 200'000))) {
    const bool plausible =
        gpu.name.size() > 3 || !std::ranges::any_of(gpu.name, [](char c) { return c >= 'a'; });
    if (plausible && std::ranges::find(gpus, gpu.capability, &Gpu::capability) == gpus.end()) {
      gpus.push_back(gpu);
    }
  }
  return gpus;
}

std::string channel(const std::string& cuda) {
  return "cu" + replace_all(cuda, ".", "");
}

Torch stated_torch(const Stated& stated, Version version, const std::string& arch,
                   Strings& assumptions) {
  const auto forge = stated["conda_forge_torch"];
  const auto* release = torch_rules().release(version);
  const auto typed = Version::parse(stated["some_cuda"]);
  if (version.local.empty() && !forge.empty()) {
    version.local = replace_all(forge, "cuda", "cu");
  } else if (version.local.empty() && !stated["torch_cuda"].empty()) {
    version.local = channel(stated["torch_cuda"]);
  } else if (const auto plain = describe_torch(version, arch).cuda;
             version.local.empty() && typed && release != nullptr && has(release->cuda, *typed) &&
             plain && (*plain)[0] != (*typed)[0]) {
    version.local = channel(typed->str());
    assumptions.push_back(fmt::format(
        "\"CUDA {}\" is taken to be torch's, though it may be the driver's or the toolkit's",
        typed->str()));
  } else if (version.local.empty()) {
    assumptions.push_back(fmt::format("torch {} is taken to be PyPI's build", version.str()));
  }
  auto torch = describe_torch(version, arch);
  if (!forge.empty()) {
    torch.cxx11_abi = true;
  }
  if (const auto abi = lower(stated["cxx11_abi"]); !abi.empty()) {
    torch.cxx11_abi = abi == "true" || abi == "1";
  }
  return torch;
}

}  // namespace

Stated::Stated(const Strings& texts) {
  for (const auto& [fact, patterns] : paste_rules()["facts"].members()) {
    for (const auto& pattern : fact == "torch" ? Strings() : patterns.texts()) {
      const Regex regex(pattern, texts[0].size() > 20'000);
      for (const auto& text : texts) {
        if (const auto match = facts.contains(fact) ? std::nullopt : regex.search(text)) {
          facts[fact] = (*match)["value"];
        }
      }
    }
  }
  for (const auto& system : system_rules().distributions) {
    if (facts.contains("os") || !Regex("(?i)" + system.pattern).search(texts[0])) {
      continue;
    }
    facts["os"] = system.name;
    facts.emplace("glibc", system.glibc.str());
  }
  if (facts.contains("os") &&
      std::ranges::find(system_rules().distributions, facts["os"], &LinuxDistribution::name) ==
          system_rules().distributions.end()) {
    facts["os"] = "Windows";
  }
  for (const auto& text : texts) {
    if (torches.empty()) {
      torches = find_torches(text);
    }
    if (gpus.empty()) {
      gpus = find_gpus(text);
    }
  }
  if (const auto capability = (*this)["gpu_capability"];
      gpus.empty() && capability.size() > 1 && capability[0] != '0') {
    gpus.push_back(parse_gpu(Regex(R"(\D)").replace(capability, "")));
  }
  wheel = WheelName::parse((*this)["wheel"]);
}

Environment Stated::target(const TorchMention* chosen, Strings& assumptions) const {
  Environment result{.arch = (*this)["arch"].empty() ? "x86_64" : (*this)["arch"],
                     .libc = Version::parse((*this)["glibc"]),
                     .gpus = gpus,
                     .system_known = false};
  if (facts.contains("python")) {
    result.python = describe_python("3." + facts.at("python"));
  }
  if (chosen != nullptr) {
    result.torch = stated_torch(*this, chosen->version, result.arch, assumptions);
  }
  if (facts.contains("driver")) {
    result.driver = cuda_rules().driver(facts.at("driver"));
  }
  if (facts.contains("driver_cuda")) {
    result.driver.cuda = Version::parse(facts.at("driver_cuda"));
  }
  const std::map<std::string, bool> known{{"python", result.python.has_value()},
                                          {"torch", chosen != nullptr},
                                          {"arch", facts.contains("arch")},
                                          {"glibc", result.libc.has_value()},
                                          {"gpus", !gpus.empty()},
                                          {"driver", result.driver.cuda.has_value()}};
  for (const auto& [fact, is_known] : known) {
    if (is_known) {
      result.origins[fact] = "paste";
    }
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
