#include "whlfit/app/env.hpp"

#include "whlfit/app/services.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/target/profile.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/overlay.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/solve/fixes/direct.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

std::string newest_version_of(std::string_view family, const Library& library) {
  std::optional<Version> highest;
  for (const auto& version : library.linkage.defined_versions) {
    if (version.starts_with(family)) {
      highest = std::max(highest, Version::parse(version.substr(family.size())));
    }
  }
  return highest ? highest->str() : "";
}

std::optional<StandardLibrary> describe_libstdcxx(const std::string& path,
                                                  const LibraryPtr& library,
                                                  const Environment& target) {
  if (library && library->is_real()) {
    return {{normal_path(path), newest_version_of("GLIBCXX_", *library),
             newest_version_of("CXXABI_", *library)}};
  }
  return target.os ? std::optional<StandardLibrary>(
                         {"", target.os->glibcxx.str(), target.os->cxxabi.str()})
                   : std::nullopt;
}

std::optional<StandardLibrary> find_libstdcxx(const Judge& judge) {
  const auto& target = judge.target();
  if (target.is_windows()) {
    return std::nullopt;
  }
  if (!target.python) {
    const auto paths = target.libraries->cached(k_libstdcxx);
    const auto path = paths.empty() || !target.image ? "" : paths[0];
    return describe_libstdcxx(path, path.empty() ? nullptr : target.libraries->open(path), target);
  }
  const auto& process = judge.startup().with_torch;
  const auto* loaded = process.loaded(k_libstdcxx);
  const auto step = loaded != nullptr ? SearchStep{{}, loaded->path, loaded->library}
                                      : process.find(k_libstdcxx, *process.objects().front());
  return step ? describe_libstdcxx(step->path, step->found, target)
              : describe_libstdcxx("", nullptr, target);
}

SavedFiles files_for_profile(const Judge& judge) {
  Strings loaded;
  Strings failing;
  if (judge.target().python) {
    const auto& startup = judge.startup();
    for (const auto* object : startup.with_torch.objects()) {
      loaded.push_back(object->path);
    }
    // A wheel that fills a gap among torch's preloads would have it load these too.
    for (const auto& preload :
         judge.target().torch ? judge.target().torch->by_hand : std::vector<Torch::Preload>()) {
      if (!preload.path.empty()) {
        add_unique(loaded, preload.path);
      }
    }
    for (const auto& missing : startup.torch_result.symbols) {
      add_unique(failing, missing.needed_by->path);
    }
    for (const auto& missing : startup.torch_result.versions) {
      add_unique(failing, missing.needed_by->path);
    }
  }
  return save_files(judge.target(), loaded, failing, judge.rules());
}

}  // namespace

EnvReport describe_environment(const EnvRequest& request, Services& services) {
  const auto& rules = services.rules();
  auto options = services.settings.target;
  // The profile may be used with --gpu, though this machine has none.
  options.wants_torch_gpu_code = request.as_profile && options.profile.empty();
  const auto target = gather_target(options, rules);
  const Judge judge(target, rules);
  EnvReport report{
      target, findings_for(judge.assess(Wheels()).environment, Purpose::examine, target, rules)};
  report.libstdcxx = find_libstdcxx(judge);
  if (request.as_profile) {
    report.files = files_for_profile(judge);
  }
  return report;
}

}  // namespace whlfit
