// From the names that people give GPUs to compute capabilities, by rules/gpus.json.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// Some names, and what they mean.
struct GpuKind {
  Strings names;
  int capability = 0;  ///< 0 where the names are ambiguous.
  Strings one_of;      ///< What an ambiguous name may mean.
  std::string arch;    ///< Set where the GPU is only sold with such a processor.
  std::optional<uint64_t> usual_page_size;
  Strings well_known;  ///< The cards to give as examples.

  static GpuKind read(const JsonView& row);
};

struct NamedGpu {
  Gpu gpu;
  const GpuKind* kind = nullptr;  ///< Null for one that was given by its number.
};

/// In a name, # is any digit, and a space is a space, a dash, an underscore or nothing.
Regex pattern_for_names(Strings names);

/// The GPUs that a text names, in order. Where names overlap the longest wins, and then the kind
/// that comes first.
std::vector<NamedGpu> gpus_in(std::string_view text, const std::vector<GpuKind>& kinds);

/// "sm_90", "9.0" or a name such as "RTX-4090". Throws a usage Error for an unknown or ambiguous
/// one.
NamedGpu parse_gpu(const std::string& text, const std::vector<GpuKind>& kinds);

/// A number such as 90.
int capability_at(const JsonView& json);

}  // namespace whlfit
