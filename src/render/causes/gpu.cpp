#include "whlfit/model/causes/gpu.hpp"

#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/render/causes/wording.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/words.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

std::string owner_of_code(const std::optional<Version>& torch) {
  return torch ? "torch " + torch->str() : "it";
}

std::string owner_of_code(const CodeOwner& owner) {
  return owner.library.empty() ? owner_of_code(owner.torch) : owner.library;
}

struct GpuWording : Wording {
  std::string driver_in_words() const {
    const auto& driver = *target.driver;
    return fmt::format("the driver {}supports CUDA up to {}",
                       driver.version.empty() ? "" : driver.version + " ",
                       driver.cuda.value_or(Version()).str());
  }

  QuotedFix newer_driver(const Version& cuda) const {
    const uint64_t branch = rules.cuda.driver_for(cuda);
    return {branch == 0 ? "Update the NVIDIA driver."
                        : fmt::format("Update the NVIDIA driver to {} or later.", branch)};
  }

  /// Says where a sample is all that a shortfall rests on, and that the other libraries have none.
  Words about_code(Words words, const CodeOwner& owner) const {
    if (!owner.library.empty()) {
      words.evidence.emplace_back(
          "some of its other libraries serve that GPU, and may be all that you use");
    }
    if (owner.is_sampled) {
      words.message += ", as far as it was read";
      words.fixes.push_back({k_pass_full});
    }
    return words;
  }

  Words only_ptx(const GpuCodeLacking& cause) const {
    if (!cause.owner.library.empty()) {
      return {fmt::format("{} has only PTX for {}, which is compiled if that library is used",
                          cause.owner.library, describe(cause.gpu))};
    }
    auto words = advised(
        fmt::format("{} has only PTX for {}, so the first run compiles it, which can take minutes",
                    owner_of_code(cause.owner), describe(cause.gpu)),
        "Keep the compiled code between runs: the driver's cache is in ~/.nv, and may be too "
        "small.",
        "export CUDA_CACHE_MAXSIZE=4294967296");
    if (target.is_windows()) {
      words.fixes = {{"Keep the compiled code between runs, in a larger cache.",
                      "$env:CUDA_CACHE_MAXSIZE = 4294967296"}};
    }
    if (const auto needed = rules.cuda.cuda_needed(cause.best);
        needed && cause.best.ptx && !target.driver_cuda()) {
      words.evidence.push_back(
          fmt::format("compiling it needs driver {} or later", rules.cuda.driver_for(*needed)));
    }
    return words;
  }

  Words operator()(const GpuCodeLacking& cause) const {
    if (cause.has == GpuCodeLacking::Has::only_ptx) {
      return only_ptx(cause);
    }
    const auto owner = owner_of_code(cause.owner);
    const auto message =
        cause.has == GpuCodeLacking::Has::no_code
            ? fmt::format("{} has no code that runs on {}", owner, describe(cause.gpu))
            : fmt::format("{} has no code of its own for {}, and {} code may not run there", owner,
                          describe(cause.gpu), cause.best.name());
    return about_code({message}, cause.owner);
  }

  Words operator()(const GpuCodeNeedsDriver& cause) const {
    const bool for_compression = cause.image.zstd && cause.cuda <= rules.cuda.zstd_from;
    return about_code(
        {fmt::format("for {} {} has only {}, which needs a driver for CUDA {}", describe(cause.gpu),
                     owner_of_code(cause.owner),
                     for_compression ? "code compressed with zstd" : "PTX", cause.cuda.str()),
         {driver_in_words()},
         {newer_driver(cause.cuda)}},
        cause.owner);
  }

  Words operator()(const SomeKernelsLackGpu& cause) const {
    if (cause.lacking == 0) {
      return {fmt::format("{} of {} source files have only PTX for {}, so their first run is slow",
                          cause.only_ptx, cause.total, describe(cause.gpu))};
    }
    return {
        fmt::format("{} of {} source files have no code for {}, as is usual where a package picks "
                    "kernels by GPU",
                    cause.lacking, cause.total, describe(cause.gpu))};
  }

  Words operator()(const GpuRefused& cause) const {
    if (cause.only_backward) {
      return {fmt::format("{}, so on {} it serves for inference, and not for training",
                          cause.reason, describe(cause.gpu))};
    }
    const auto message = fmt::format("{}, so {} on {}", cause.reason,
                                     cause.too_old ? "no wheel of it will help" : "it will not run",
                                     describe(cause.gpu));
    const auto& alternative = rules.package(cause.package).alternative;
    return cause.too_old && !alternative.empty() ? advised(message, alternative) : Words{message};
  }

  Words operator()(const DriverTooOld& cause) const {
    return {fmt::format("{} is built for CUDA {}, and {}", owner_of_code(cause.torch),
                        cause.cuda_major, driver_in_words()),
            {},
            {newer_driver(Version::of({cause.cuda_major, 0}))}};
  }

  Words operator()(const DriverFailed& cause) const {
    const auto call = cause.call.empty() ? "starting CUDA" : cause.call;
    if (const auto* known = rules.cuda.error(cause.number)) {
      return {
          known->meaning,
          {fmt::format("{} failed with error {}, CUDA_ERROR_{}", call, cause.number, known->name)},
          {known->fix}};
    }
    return advised(fmt::format("{} failed with CUDA error {}", call, cause.number),
                   "See what the driver says of the GPU.", "nvidia-smi");
  }

  Words operator()(const NoDriver& /*cause*/) const {
    return advised("there is no NVIDIA driver here, and the probe covers NVIDIA's GPUs only",
                   "Run it on a machine with such a GPU. Start a container with --gpus all.");
  }

  Words operator()(const NoGpuToProbe& /*cause*/) const {
    return {target.amd_gpus.empty()
                ? "there is no GPU here to probe"
                : "the probe covers NVIDIA's GPUs only, and there is none here"};
  }

  Words operator()(const ProbeFailed& cause) const {
    const auto in_test = [&](std::string_view what) {
      return fmt::format("{} {} on GPU {}, {}", cause.test, what, cause.device,
                         describe(cause.gpu));
    };
    const QuotedFix ask_doctor{"See whether an installed package is to blame.", "whlfit doctor"};
    if (cause.how == ProbeFailed::How::wrong_numbers) {
      return {in_test("gave wrong numbers")};
    }
    if (cause.how == ProbeFailed::How::raised) {
      return {in_test("failed"), {}, {ask_doctor}};
    }
    const bool of_python = cause.child == ProbeFailed::Child::python;
    const auto before_tests =
        fmt::format("{} {}", of_python ? "importing torch" : "starting the driver", cause.ending);
    return {cause.test.empty() ? before_tests : in_test(cause.ending),
            {},
            {of_python ? ask_doctor
                       : QuotedFix{"Look for Xid errors in the kernel's log.",
                                   "sudo dmesg | grep -i xid"}}};
  }

  Words operator()(const NoGpuCodeToProbe& /*cause*/) const {
    return {"no GPU code was found in it to hand to the driver"};
  }

  Words operator()(const GpuCodeLoaded& cause) const {
    return {fmt::format("the driver loaded GPU code from {} on {} in {:.0f} ms", cause.library,
                        describe(cause.gpu), cause.milliseconds)};
  }
};

}  // namespace

std::optional<Words> gpu_words(const Wording& wording) {
  return words_among(GpuCauses(), GpuWording{wording});
}

}  // namespace whlfit
