#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/text/sheet.hpp"
#include "whlfit/render/text_report.hpp"
#include "whlfit/rules/cuda_requirement.hpp"

#include <fmt/format.h>

#include <string>

namespace whlfit {
namespace {

std::string python_in_words(const Fact<Python>& python) {
  if (!python) {
    return "none found";
  }
  return python->is_described() ? python->str()
                                : fmt::format("{} ({}) at {}", python->str(), name_of(python->kind),
                                              python->executable);
}

}  // namespace

void show(const EnvReport& report, const Screen& screen) {
  const auto& target = report.target;
  const Sheet sheet{screen.answer, {target, screen.rules}, screen.detail};
  const auto fact = [&](const char* label, Origin origin, const std::string& text) {
    const bool goes_without_saying =
        origin == Origin::none || origin == Origin::this_machine || origin == Origin::image;
    sheet.fact(label, goes_without_saying ? text : fmt::format("{} [{}]", text, name_of(origin)));
  };
  if (const auto& image = target.image) {
    sheet.fact(
        "image",
        image->reference + (image->digest.empty() ? "" : " (" + image->digest.substr(0, 19) + ")"));
  }
  fact("Python", target.python.origin(), python_in_words(target.python));
  if (target.python) {
    const auto tags = target.tags().all();
    sheet.fact("tags", sheet.verbose() ? join(tags, " ")
                                       : fmt::format("{} and {} more", tags[0], tags.size() - 1));
  }
  fact("torch", target.torch.origin(), target.torch ? describe(*target.torch) : "not installed");
  fact("processor", target.arch.origin(), *target.arch);
  if (target.is_windows()) {
    const auto& folder = target.loader.system_folder;
    fact("system", target.system_origin, "Windows" + (folder.empty() ? "" : ", at " + folder));
  } else {
    fact(target.has_musl() ? "musl" : "glibc", target.libc.origin(),
         target.libc ? target.libc->version.str() : "unknown");
  }
  if (const auto& library = report.libstdcxx) {
    sheet.fact(
        "libstdc++",
        fmt::format("GLIBCXX_{}, CXXABI_{} {}", library->glibcxx, library->cxxabi,
                    library->path.empty() ? "as on " + target.os->name : "at " + library->path));
  }
  if (const auto cuda = cuda_required_by(target.image.value_or(ImageFacts()).cuda_requirement)) {
    sheet.fact("requires",
               fmt::format("a driver for CUDA {}, by NVIDIA_REQUIRE_CUDA", cuda->str()));
  }
  const auto lacking = [&](const char* option) {
    return target.image ? fmt::format("the host's; describe it with {}", option) : "none";
  };
  fact("driver", target.driver.origin(),
       target.driver_cuda() ? describe(*target.driver) : lacking("--driver"));
  fact("GPUs", target.gpus.origin(),
       target.has_any_gpu() ? describe_gpus(target) : lacking("--gpu"));
  sheet.findings(report.findings, 0);
}

}  // namespace whlfit
