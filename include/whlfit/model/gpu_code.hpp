// The GPU code in a library: which architectures it has machine code or PTX for.

#pragma once

#include "whlfit/base/text.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// One entry of a fat binary: machine code or PTX for one architecture.
struct GpuImage {
  bool ptx = false;
  int architecture = 0;  ///< 90 for sm_90.
  char suffix = 0;       ///< 'a', 'f' or none.
  int ptx_isa = 0;       ///< 87 for PTX 8.7; 0 where unknown.
  bool zstd = false;

  /// "sm_90a" or "compute_90".
  std::string name() const;
  static std::optional<GpuImage> parse(std::string_view name);
  auto operator<=>(const GpuImage&) const = default;
};

/// The driver chooses for each container, of which there is about one for each source file.
struct GpuCode {
  /// Containers that hold the same set of images.
  struct Group {
    std::vector<GpuImage> images;
    uint64_t containers = 1;
    /// Where the smallest of them lies in its library.
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  std::vector<Group> groups;
  bool complete = true;  ///< False for a sample from the start of a library.

  static GpuCode of(const Strings& names);
  void add(Group group);
  void add(const GpuCode& other);
  enum class Form : uint8_t { machine_code, ptx };
  /// Sorted, without repeats.
  Strings names(Form form) const;
};

}  // namespace whlfit
