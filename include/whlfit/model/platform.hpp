// The operating system and the processor, which decide what kind of binary can run.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whlfit {

enum class System : uint8_t { gnu_linux, windows, macos };

/// "linux", "windows" or "macos".
std::string_view name_of(System system);

struct Platform {
  std::string arch;  ///< "x86_64" or "aarch64".
  System system = System::gnu_linux;
};

/// Whether it ends in .dll or .pyd, in any case.
bool has_dll_name(std::string_view path);

/// A library's name as its loader compares it. Windows' takes no notice of case.
std::string library_key(std::string_view name);

}  // namespace whlfit
