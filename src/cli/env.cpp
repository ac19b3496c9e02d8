#include "whlfit/base/path.hpp"
#include "whlfit/check/judge.hpp"
#include "whlfit/cli/context.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/gather/target/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

/// The copy that a Python which has imported torch really gets.
struct StandardLibrary {
  std::string path;
  std::string glibcxx;
  std::string cxxabi;
};

StandardLibrary find_libstdcxx(const Process& process) {
  const std::string name = "libstdc++.so.6";
  SearchStep found;
  if (const auto* loaded = process.loaded(name)) {
    found = {{}, loaded->path, loaded->library};
  } else if (const auto steps = process.search(name, *process.objects().front(), true);
             !steps.empty()) {
    found = steps.back();
  }
  if (!found.found || !found.found->is_real()) {
    return {};
  }
  const auto newest = [&](std::string_view family) {
    std::optional<Version> highest;
    for (const auto& version : found.found->linkage.defined_versions) {
      if (version.starts_with(family)) {
        highest = std::max(highest, Version::parse(version.substr(family.size())));
      }
    }
    return highest ? highest->str() : "";
  };
  return {normal_path(found.path), newest("GLIBCXX_"), newest("CXXABI_")};
}

void show(Terminal& out, const Environment& target, const StandardLibrary& libstdcxx,
          bool verbose) {
  const auto fact = [&](const char* label, const char* key, const std::string& text) {
    const auto origin = target.origin(key);
    show_fact(
        out, label,
        text + (origin.empty() || origin == "this machine" ? "" : fmt::format(" [{}]", origin)));
  };
  const auto& python = target.python;
  fact("Python", "python",
       !python ? "none found"
       : python->executable.empty()
           ? python->str()
           : fmt::format("{} ({}) at {}", python->str(), python->kind, python->executable));
  if (python) {
    const auto tags = target.tags().all();
    show_fact(out, "tags",
              verbose ? join(tags, " ") : fmt::format("{} and {} more", tags[0], tags.size() - 1));
  }
  fact("torch", "torch", target.torch ? target.torch->str() : "not installed");
  fact("processor", "arch", target.arch);
  fact(target.musl ? "musl" : "glibc", "glibc", target.libc ? target.libc->str() : "unknown");
  if (!libstdcxx.path.empty()) {
    show_fact(out, "libstdc++",
              fmt::format("GLIBCXX_{}, CXXABI_{} at {}", libstdcxx.glibcxx, libstdcxx.cxxabi,
                          libstdcxx.path));
  }
  fact("driver", "driver", target.driver.cuda ? describe(target.driver) : "none");
  fact("GPUs", "gpus", target.gpus.empty() ? "none" : describe(target.gpus));
}

}  // namespace

int run_env(Context& context) {
  const auto target = gather_target(context.options.target);
  Findings findings;
  Strings loaded;
  StandardLibrary libstdcxx;
  if (target.python) {
    const Starts starts(target, target.libraries, false);
    findings = judge_environment(starts, target);
    libstdcxx = find_libstdcxx(starts.with_torch);
    for (const auto* object : starts.with_torch.objects()) {
      loaded.push_back(object->path);
    }
  }

  if (context.options.json) {
    auto document = context.document(findings);
    document.set("tags", target.python ? target.tags().all() : Strings());
    document.set("libstdcxx", libstdcxx.path.empty()
                                  ? Json()
                                  : Json::object({{"path", libstdcxx.path},
                                                  {"glibcxx", libstdcxx.glibcxx},
                                                  {"cxxabi", libstdcxx.cxxabi}}));
    add_profile(document, target, loaded);
    context.print(document);
  } else {
    show(context.out, target, libstdcxx, context.options.verbose);
    show_findings(context.out, findings, context.options, 0);
  }
  return 0;
}

}  // namespace whlfit
