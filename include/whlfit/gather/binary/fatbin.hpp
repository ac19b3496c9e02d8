// NVIDIA's fat binaries. The layout is undocumented; fatbin.cpp gives the fields read here.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/model/gpu_code.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace whlfit {

/// Searches a range for containers, reading forwards only. Each result is a group of one container.
/// What does not hold together as one is passed over, and its offset added to `broken`.
std::vector<GpuCode::Group> find_containers(ByteSource& source, Extent range,
                                            std::vector<uint64_t>* broken = nullptr);

[[noreturn]] void fail_broken_container();

/// The size of the container that starts at `offset`, by its header. Nothing where none does.
std::optional<uint64_t> container_size_at(ByteSource& source, uint64_t offset);

/// The entries in bytes from anywhere in a library, of which `is_known(offset, size)` says which
/// are real. They are known by their own headers, since a container's may lie megabytes before.
/// Those that are small enough to hold no kernel are left out.
std::vector<GpuImage> find_entries(std::string_view bytes,
                                   const std::function<bool(size_t, size_t)>& is_known);

/// Throws unless `containers` fill the section, since the driver would refuse what is left.
GpuCode gpu_code_in(const std::vector<GpuCode::Group>& containers, Extent section,
                    ByteSource& source);

}  // namespace whlfit
