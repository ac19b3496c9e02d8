// How facts are put inside a sentence.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// "H100 (sm_90)".
std::string describe(const Gpu& gpu);
/// "2 x H100 (sm_90), T4 (sm_75)".
std::string describe(std::span<const Gpu> gpus);
std::string describe(const std::vector<AmdGpu>& gpus);
/// Of both makers. Empty where it has none.
std::string describe_gpus(const Environment& target);
/// "2.4.0+cu121 (CUDA 12.1, old C++ ABI)".
std::string describe(const TorchBuild& torch);
/// "535.104.05 (up to CUDA 12.2)". Empty where nothing is known.
std::string describe(const Driver& driver);
/// "new C++ ABI".
std::string describe(StringAbi abi);
/// "cxx11abiTRUE", as wheels' names have it.
std::string abi_label(StringAbi abi);
std::string describe(const Publication& publication);

/// "2.1 to 2.3 or 2.6 or later".
std::string describe_releases(const Strings& releases, const Knowledge& rules);
/// "sm_8x and sm_9x, with driver 525 or later". Empty for a wheel with no GPU code.
std::string describe_served(const Served& served, const Knowledge& rules);

/// Machine code, then PTX.
Strings image_names(const GpuCode& code);

std::string_view name_of(ProbeTest::Result result);
/// With what an image's entry point may change.
Strings names_of(const std::vector<Unchecked>& checks, const Environment& target);

/// "sm_90" for 90.
Strings architectures(const std::vector<int>& capabilities);
Strings architectures(const ServedTogether& served);

Strings texts_of(const std::vector<Version>& versions);

/// In quotes, with what TOML escapes.
std::string toml_string(const std::string& text);

}  // namespace whlfit
