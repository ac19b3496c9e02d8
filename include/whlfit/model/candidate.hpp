#pragma once

#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

/// A file as an index lists it.
struct Listed {
  std::string url;  ///< Without a fragment, and before any mirror is applied.
  std::string sha256;
  uint64_t size = 0;
  std::string requires_python;
  bool has_metadata = false;          ///< METADATA is served at the URL plus ".metadata".
  std::optional<std::string> yanked;  ///< The reason, which may be empty.
  bool from_default_index = false;    ///< Where projects publish their own wheels.
};

/// What the rules know of a publisher's builds without opening one.
struct BuildKnowledge {
  std::optional<Version> glibc_needed;  ///< It fails below this.
  std::optional<Version> glibc_enough;  ///< It works from this on; in between is doubt.
  std::optional<GpuCode> gpu_code;
  std::optional<bool> cxx11_abi;  ///< The real one, whatever the name says.
  bool nightly = false;           ///< Built against a nightly of the torch that it names.
  Specifier torch;                ///< What its metadata will require.
};

struct Candidate {
  Listed listed;
  WheelName file;
  std::string publisher;
  bool official = false;
  bool from_built_in_source = false;
  std::string release;  ///< The tag of a GitHub release.
  Label label;
  BuildKnowledge known;
};

}  // namespace whlfit
