// What a problem rests on. Several libraries can show one cause, so evidence stands apart from it.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace whlfit {

/// `needed_by` needs a library, or these versions of one for the sake of `symbols`.
struct Needs {
  std::string needed_by;
  Strings names;
  Strings symbols;
};

/// The places that one search rule tried in vain.
struct Searched {
  struct Folder {
    std::string path;
    std::string other_machine;  ///< Set where it holds a copy for another processor.
  };

  SearchRule rule;
  std::vector<Folder> folders;
};

/// The copy of a library that the loader takes.
struct CopyInUse {
  std::string path;
  std::optional<SearchRule> found_by;
};

struct WantsSymbol {
  Import symbol;
  std::string needed_by;  ///< Empty where it goes without saying.
  std::string nearest;    ///< What torch has in its place, if anything.
};

struct PythonLacks {
  Strings symbols;
};

struct SymbolCount {
  size_t count = 0;
};

/// The torch releases that have what it needs.
struct TorchReleases {
  enum class Of : uint8_t { wheel, wheel_with_its_abi, symbol };

  Of of = Of::wheel;
  Strings releases;
};

/// The symbol is of this ABI too, so the release may not be the only cause.
struct AlsoStringAbi {
  StringAbi abi = StringAbi::old;
};

struct HoldsGpuCode {
  GpuCode code;
};

struct BrokenPin {
  std::string requirement;
  std::optional<Version> have;
};

/// A name or a line from outside, and the part that it plays.
struct Named {
  enum class As : uint8_t {
    text,
    tag,
    failing_file,
    elf_header,
    numpy1_module,
    not_found,
    driver_library
  };

  As as = As::text;
  std::string text;
};

/// The CUDA level in torch's message about an old driver.
struct DriverLevel {
  uint64_t number = 0;
};

struct DuringTest {
  std::string test;
  int device = 0;
  Gpu gpu;
};

struct Deviation {
  double largest = 0;
  double allowed = 0;
};

/// Only these parts of the package fail over it.
struct InParts {
  Strings names;
  bool are_modules = false;
};

enum class Circumstance : uint8_t {
  name_known_to_lie,
  only_name_says,
  second_cuda_installed,
  symbol_completed,
  usual_torch_has_symbol,
  build_asks_for_nvcc,
  opened_by_name,
  dated_by_assertions,
  torch_serves_gpu,
  may_be_on_windows_path,
};

using Evidence = std::variant<Needs, Searched, CopyInUse, WantsSymbol, PythonLacks, SymbolCount,
                              TorchReleases, AlsoStringAbi, HoldsGpuCode, BrokenPin, Named,
                              DriverLevel, DuringTest, Deviation, InParts, Circumstance>;

}  // namespace whlfit
