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

/// The code for AMD's GPUs. There is nothing like PTX, so a target serves only what it names.
struct AmdCode {
  Strings targets;            ///< Sorted: "gfx90a:xnack-", "gfx11-generic".
  bool complete = true;       ///< False where only its first bundle was read, or none.
  bool is_elsewhere = false;  ///< In kpack files, which come in wheels of their own.

  /// Whether it is known to have none.
  bool is_absent() const { return targets.empty() && complete && !is_elsewhere; }
  void add(std::string target);
  void add(const AmdCode& other);
};

/// The driver chooses for each container, of which there is about one for each source file.
struct GpuCode {
  /// Containers that hold the same set of images.
  struct Group {
    std::vector<GpuImage> images;
    uint64_t containers = 1;
    /// Where the smallest of them lies in its library. Unset for entries that a sample met in
    /// passing, which may be of several containers, or only some of one.
    uint64_t offset = 0;
    uint64_t size = 0;
    bool is_stub = false;  ///< It holds no kernel.

    bool is_placed() const { return size != 0; }
  };

  std::vector<Group> groups;
  /// The images of containers with no kernel, which nvcc leaves for a file of host code. They are
  /// often for its default GPU, and say nothing of which GPUs are served.
  std::vector<GpuImage> stubs;
  bool complete = true;  ///< False for a sample.
  /// The bytes of all its containers, and how many were looked at. 0 where that is not known.
  uint64_t size = 0;
  uint64_t seen = 0;
  AmdCode amd;  ///< All else here is about NVIDIA's.

  static GpuCode of(const Strings& names);
  void add(Group group);
  void add(const GpuCode& other);
  /// As NVIDIA's tools list it.
  GpuCode with_stubs() const;
  bool has_whole_container() const;
  /// Whether any was seen, or may lie in what was not.
  bool may_have_nvidias() const { return !groups.empty() || size > seen; }
  /// In whole per cent, and from 1 to 99 for a sample that saw anything.
  uint64_t percent_seen() const;
  enum class Form : uint8_t { machine_code, ptx };
  /// Sorted, without repeats.
  Strings names(Form form) const;
};

}  // namespace whlfit
