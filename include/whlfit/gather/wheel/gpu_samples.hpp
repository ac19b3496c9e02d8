// Looks at the GPU code of a large library, which is most of its bytes, a little at a time.
//
// Nearly all of a library's source files are built for the same GPUs, so one container mostly
// settles which it serves. Where it does not, each further look costs more than the one before:
//
// 1. The first container if it is near and small, or else the entries at the section's end.
// 2. The first container, up to a larger size.
// 3. The entries at up to 32 places in between, two at a time.
// 4. All of it.

#pragma once

#include "whlfit/gather/binary/parts.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstdint>

namespace whlfit {

/// Takes about `allowance` stored bytes at most.
void glance_at_gpu_code(MemberSource& member, const LibraryParts& parts, uint64_t allowance,
                        GpuCode& code);

/// Takes the next look. Throws a too_large Error where that would take a large download.
/// Returns whether it saw more.
bool look_further_at_gpu_code(MemberSource& member, Binary::Bookmarks& marks, GpuCode& code);

}  // namespace whlfit
