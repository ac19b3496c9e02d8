// The DLLs of a Windows target that are not at hand: the system's, and a described torch's.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <memory>
#include <string_view>

namespace whlfit {

/// Where the loader finds the DLLs that are taken to be there, by their names in lower case.
constexpr const char* k_assumed_dlls = "/<windows>";

/// Windows' own DLLs are always assumed. So are the C++ runtime and the driver where System32 is
/// not at hand, and Python's own where the interpreter is not.
void describe_windows(Environment& target, const Knowledge& rules);

/// The target's libraries, with those of `torch` in its folder.
std::shared_ptr<LibraryStore> with_windows_torch(const Environment& target, const Torch& torch,
                                                 const Knowledge& rules);

/// Whether a GPU build's torch_cpu.dll or torch_python.dll may have that name, though no CPU build
/// has.
bool may_be_of_gpu_build(std::string_view symbol);

/// The DLLs that a recorded build needs, and that neither it, its requirements nor Windows have.
Strings dlls_missed_by(const RecordedTorch& build, const Knowledge& rules);

}  // namespace whlfit
