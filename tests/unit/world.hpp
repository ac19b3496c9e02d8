// Environments and wheels that exist only as values, for testing the judge with no file or process.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/finding.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// The built-in rules.
const Knowledge& rules();

/// An empty text, or 0, is a fact that is absent.
struct Machine {
  std::string python = "3.12";
  std::string torch = "2.4.0+cu121";
  std::string glibc = "2.35";
  std::string arch = "x86_64";
  int gpu = 0;
  std::string driver;
  int driver_error = 0;
  std::string numpy;
  std::optional<uint64_t> page_size;
  std::optional<int> isa_level;
};

Environment described(const Machine& machine);

/// A library that was read whole.
struct Elf {
  std::string path = "demo/_C.so";
  Strings needed;
  Strings imports;
  Strings exports;
  std::vector<VersionNeed> versions;
  Strings gpu_code;
  Binary::Numpy numpy = Binary::Numpy::any;
  Linkage marks;  ///< All that the other fields do not set.
};

Binary binary_of(const Elf& elf);

/// A wheel of which only the name is known.
WheelFacts named(const std::string& file_name);

/// One that was read whole, and whose Python code names no library.
WheelFacts wheel_of(const std::vector<Elf>& libraries, const Strings& requires_dist = {},
                    const std::string& file_name = "demo-1.0-cp312-cp312-linux_x86_64.whl");

/// The verdict, and then the codes of the errors and warnings: "incompatible: torch-abi".
std::string outcome(const Problems& problems, Purpose purpose = Purpose::check);

}  // namespace whlfit
