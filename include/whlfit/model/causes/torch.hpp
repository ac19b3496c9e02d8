// How a wheel and torch fail to match, and how torch itself fails to suit the machine.
// `have` is the torch that was compared with, which a paste may leave unknown.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct NeedsCudaTorch {
  static constexpr Code k_code = Code::torch_not_cuda;
  std::optional<TorchBuild> have;

  bool operator==(const NeedsCudaTorch&) const = default;
};

struct OtherAccelerator {
  static constexpr Code k_code = Code::torch_mismatch;
  Accelerator built_for = Accelerator::unknown;
  std::optional<TorchBuild> have;

  bool operator==(const OtherAccelerator&) const = default;
};

/// It loads with this CUDA torch, and has no GPU code.
struct CpuBuild {
  static constexpr Code k_code = Code::gpu_arch;
};

/// By its symbols or libraries. With no `releases`, no known one has all that it needs.
struct OtherTorchRelease {
  static constexpr Code k_code = Code::torch_mismatch;
  Strings releases;
  std::optional<TorchBuild> have;
  bool stable_abi = false;

  bool operator==(const OtherTorchRelease&) const = default;
};

/// The paste states a torch that has the very symbol which was not found.
struct OtherTorchThanStated {
  static constexpr Code k_code = Code::torch_mismatch;
  Strings releases;
  TorchBuild stated;

  bool operator==(const OtherTorchThanStated&) const = default;
};

struct NamesOtherTorch {
  static constexpr Code k_code = Code::torch_mismatch;
  Label label;
  TorchBuild have;
};

/// By what the rules know of its metadata.
struct RequiresOtherTorch {
  static constexpr Code k_code = Code::torch_mismatch;
  Specifier wanted;
  TorchBuild have;
};

struct OtherStringAbi {
  static constexpr Code k_code = Code::torch_abi;
  std::optional<StringAbi> built_with;  ///< Nothing where a paste cuts that part off.
  std::optional<TorchBuild> have;

  bool operator==(const OtherStringAbi&) const = default;
};

/// torch has the symbols, in a library that this one does not link to.
struct TorchLibraryNotLinked {
  static constexpr Code k_code = Code::symbol_missing;
  std::string library;
};

struct OtherCudaMajor {
  static constexpr Code k_code = Code::cuda_runtime;
  uint64_t built_for = 0;
  std::optional<Version> torch_cuda;
  uint64_t or_from = 0;  ///< The first major, where a library has one name in several.

  bool operator==(const OtherCudaMajor&) const = default;
};

struct CudaLibraryTooOld {
  static constexpr Code k_code = Code::cuda_runtime;
  std::string needed_by;
  std::string library;
};

/// A paste misses the very runtime that its stated torch would have brought.
struct CudaRuntimeNotBrought {
  static constexpr Code k_code = Code::cuda_runtime;
  std::string library;

  bool operator==(const CudaRuntimeNotBrought&) const = default;
};

struct TorchUntested {
  static constexpr Code k_code = Code::torch_untested;
  enum class Reason : uint8_t { links_with_other_release, built_for_nightly, torch_is_snapshot };

  Reason reason = Reason::links_with_other_release;
  Version built_for;
  TorchBuild have;
};

/// Installing it with its dependencies would replace torch.
struct PinReplacesTorch {
  static constexpr Code k_code = Code::torch_replaced;
  Specifier wanted;
  Version have;
  bool installed = false;
};

/// A paste shows that `--force-reinstall` of another package brought a new torch.
struct ForceReplacedTorch {
  static constexpr Code k_code = Code::torch_replaced;
  Version brought;
};

/// A requirements file asks for another torch than the installed one.
struct LineReplacesTorch {
  static constexpr Code k_code = Code::torch_replaced;
  Version installed;
  Version asked;
};

struct NoTorch {
  static constexpr Code k_code = Code::package_missing;
  bool installed = false;  ///< Whether the package that needs it is.
};

/// The history does not say what this described torch exports.
struct TorchNotOnRecord {
  static constexpr Code k_code = Code::unverified;
  TorchBuild have;
  bool name_vouches = false;  ///< The name or the metadata says which torch it is for.
};

/// The wheel shares the fate of a torch that has a problem of its own, of this code.
struct BuiltOnFailingTorch {
  Code code = Code::usage;
  TorchBuild have;
  bool is_torch = false;  ///< The wheel, or the line, is that torch itself.
};

struct TorchNeedsGlibc {
  static constexpr Code k_code = Code::glibc_too_old;
  TorchBuild have;
  Version needed;
};

struct TorchLacksPython {
  static constexpr Code k_code = Code::wheel_tag;
  TorchBuild have;
  Specifier pythons;
};

/// No such release is known. It may be a slip, or newer than the rules.
struct TorchReleaseUnknown {
  static constexpr Code k_code = Code::unverified;
  TorchBuild have;
};

/// The release exists, and is not known to have been built for this CUDA.
struct TorchCudaUnknown {
  static constexpr Code k_code = Code::unverified;
  TorchBuild have;
  std::vector<Version> known;
};

struct TorchNeedsNumpy1 {
  static constexpr Code k_code = Code::numpy_abi;
  TorchBuild have;
  Version numpy;
};

/// torch's libraries were overwritten with another release's, and its Python files were not.
struct TorchOfTwoReleases {
  static constexpr Code k_code = Code::torch_mismatch;
  Version version;
  Strings libraries_from;
};

/// torch has to open NVIDIA's wheels by hand, and stops at a library that none of them has.
struct TorchCannotPreload {
  static constexpr Code k_code = Code::library_missing;
  std::string library;
  std::string other_copy;
};

/// NVIDIA's wheels are not those that torch pins.
struct CudaPackagesDiffer {
  static constexpr Code k_code = Code::cuda_runtime;
  Strings pins;

  bool operator==(const CudaPackagesDiffer&) const = default;
};

struct SecondCudaMajor {
  static constexpr Code k_code = Code::cuda_runtime;
  Strings others;  ///< The packages that are not torch's.
  Strings pins;    ///< torch's own of the same libraries.
  bool overwrite = false;

  bool operator==(const SecondCudaMajor&) const = default;
};

struct NoPython {
  static constexpr Code k_code = Code::package_missing;
};

struct PackageNotInstalled {
  static constexpr Code k_code = Code::package_missing;
  std::string name;
  std::string meant;       ///< An installed one that it may stand for, or empty.
  bool is_module = false;  ///< The name is that of a module of `meant`.
};

/// A profile or a description holds no package's files.
struct PackagesNotAtHand {
  static constexpr Code k_code = Code::unverified;
};

/// What `explain` took for granted about the torch of a paste.
struct TorchAssumed {
  static constexpr Code k_code = Code::unverified;
  enum class What : uint8_t { default_build, cuda_is_torchs, dot_left_out, one_of_several };

  What what = What::default_build;
  Version taken;  ///< A torch, or a CUDA.
  std::vector<Version> mentioned;
};

/// The files of the package that a paste is about no longer have its fault.
struct ErrorIsPast {
  Code code = Code::unverified;
  std::string package;
  std::string version;

  bool operator==(const ErrorIsPast&) const = default;
};

using TorchCauses =
    CauseList<ErrorIsPast, NeedsCudaTorch, OtherAccelerator, CpuBuild, OtherTorchRelease,
              OtherTorchThanStated, NamesOtherTorch, RequiresOtherTorch, OtherStringAbi,
              TorchLibraryNotLinked, OtherCudaMajor, CudaLibraryTooOld, CudaRuntimeNotBrought,
              TorchUntested, PinReplacesTorch, ForceReplacedTorch, LineReplacesTorch, NoTorch,
              TorchNotOnRecord, BuiltOnFailingTorch, TorchNeedsGlibc, TorchLacksPython,
              TorchReleaseUnknown, TorchCudaUnknown, TorchNeedsNumpy1, TorchOfTwoReleases,
              TorchCannotPreload, CudaPackagesDiffer, SecondCudaMajor, NoPython,
              PackageNotInstalled, PackagesNotAtHand, TorchAssumed>;

}  // namespace whlfit
