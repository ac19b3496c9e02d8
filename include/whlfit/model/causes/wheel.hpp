// What can be wrong with a wheel as a file: its name, its metadata and its label.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

struct BadFileName {
  static constexpr Code k_code = Code::wheel_name;
  std::string actual;
  std::string proper;    ///< Empty where it cannot be told.
  std::string saved_as;  ///< Its path; empty for one on a server.
  std::string location;
};

/// The name and METADATA give different projects or versions.
struct MetadataDisagrees {
  static constexpr Code k_code = Code::wheel_metadata;
  WheelName file;
  std::string name;
  std::string version;
};

/// They differ only after the version's plus sign.
struct LocalVersionDisagrees {
  static constexpr Code k_code = Code::wheel_metadata;
  Version in_name;
  std::string in_metadata;
};

struct InstallerRefuses {
  static constexpr Code k_code = Code::wheel_metadata;
  PackagingFlaw flaw;
  std::optional<Specifier> pip;  ///< The versions that refuse it; nothing where none does.
  std::optional<Specifier> uv;
};

struct WrongTag {
  static constexpr Code k_code = Code::wheel_tag;
  WheelName file;
  TagMismatch mismatch = TagMismatch::system;
};

struct RequiresOtherPython {
  static constexpr Code k_code = Code::wheel_tag;
  std::string specifier;
};

/// Built for glibc, and the system has musl.
struct NeedsGlibcSystem {
  static constexpr Code k_code = Code::wheel_tag;
  bool operator==(const NeedsGlibcSystem&) const = default;
};

struct AbiMislabelled {
  static constexpr Code k_code = Code::wheel_mislabelled;
  StringAbi real = StringAbi::old;
};

struct CudaMislabelled {
  static constexpr Code k_code = Code::wheel_mislabelled;
  Version said;
  uint64_t real_major = 0;
};

struct GlibcMislabelled {
  static constexpr Code k_code = Code::wheel_mislabelled;
  Version said;
  Version needed;
  std::string library;
};

struct TorchMislabelled {
  static constexpr Code k_code = Code::wheel_mislabelled;
  Version said;
  Strings releases;
};

/// In a library that the import needs.
struct GpuCodeDamaged {
  static constexpr Code k_code = Code::wheel_corrupt;
  std::string path;
  std::string damage;
};

/// A part of the wheel that the verdict depends on was not read.
struct NotRead {
  static constexpr Code k_code = Code::unverified;
  enum class Part : uint8_t {
    metadata,
    libraries,
    library,
    gpu_code,
    numpy_use,
    torch_marks,
    python_code
  };

  Part part = Part::libraries;
  std::string path;  ///< The library that it is about, if any.
  Unknown why;
  /// The name or the metadata says which torch it is for, or that it needs none.
  bool name_vouches = false;
  /// The whole file will be fetched and judged before it is used.
  bool is_left_to_download = false;

  /// Whether the server gave some of the wheel, and then failed.
  bool is_cut_off() const { return why.gap == Gap::fetch_failed && part != Part::metadata; }
};

/// Its name ends in a label of PEP 825.
struct VariantWheel {
  static constexpr Code k_code = Code::wheel_name;
  std::string label;
};

/// Input that could not be read, or a run that could not go on, in the words of its Error.
struct Breakdown {
  Code code = Code::usage;
  std::string message;
  std::string hint;
};

/// The rules know that its publisher has left parts out.
struct BuildLacksParts {
  static constexpr Code k_code = Code::unverified;
  std::string parts;
};

using WheelCauses =
    CauseList<BuildLacksParts, BadFileName, VariantWheel, MetadataDisagrees, LocalVersionDisagrees,
              InstallerRefuses, WrongTag, RequiresOtherPython, NeedsGlibcSystem, AbiMislabelled,
              CudaMislabelled, GlibcMislabelled, TorchMislabelled, GpuCodeDamaged, NotRead,
              Breakdown, KnownError>;

}  // namespace whlfit
