#pragma once

#include "whlfit/pep/wheel_name.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

/// Why an installer would refuse a wheel's tags. Later values are nearer misses.
enum class TagMismatch : uint8_t { system, processor, python, libc };

/// The tags that an interpreter accepts, in the order of the `packaging` library.
class TagSet {
 public:
  struct Interpreter {
    std::string implementation = "cpython";
    Version version;
    std::string abi;  ///< "cp312", "cp314t", "pypy310_pp73".
    std::string arch;
    bool musl = false;
    Version libc;
    bool windows = false;
  };

  struct Fit {
    size_t priority = 0;  ///< Lower is better.
    std::optional<TagMismatch> mismatch;
  };

  explicit TagSet(Interpreter interpreter);

  Fit fit(const WheelName& wheel) const;
  Strings all() const;

 private:
  std::optional<size_t> priority(std::string_view python_abi, std::string_view platform) const;
  TagMismatch platform_mismatch(std::string_view platform) const;

  Interpreter m_interpreter;
  Strings m_python_abis;  ///< "cp312-abi3"
  Strings m_platforms;
  Strings m_anywhere;  ///< Those of m_python_abis that go with the platform "any".
};

/// The lowest glibc that a platform tag promises to run on; nothing for plain "linux_x86_64".
std::optional<Version> manylinux_floor(std::string_view platform);

}  // namespace whlfit
