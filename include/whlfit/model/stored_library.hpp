// A library's facts as JSON. Profiles and the cache both hold these.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"

#include <cstdint>

namespace whlfit {

Json gpu_code_to_json(const GpuCode& code);
GpuCode gpu_code_from_json(const JsonView& json);

/// `exports` is enough for a library whose own needs are known to be met.
enum class Keep : uint8_t { exports, exports_and_needs };

Json library_to_json(const Library& library, Keep keep);
LibraryPtr library_from_json(const JsonView& json);

}  // namespace whlfit
