// What `import torch` does to a process. Extensions depend on it: most name no search path, and
// find torch's libraries, and CUDA's, only because torch has loaded them.

#pragma once

#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <memory>

namespace whlfit {

/// A Python process before and after `import torch`. Without a torch the two are the same.
struct Startup {
  Process bare;
  Process with_torch;
  LoadResult torch_result;  ///< What would stop the import.

  const Process& process(bool uses_torch) const { return uses_torch ? with_torch : bare; }
  /// The same on other files, which must not differ in any that it has loaded or missed.
  Startup on(const std::shared_ptr<LibraryStore>& store) const;
};

/// `libraries` finds what torch loads, and `symbols` also finds out whether that links.
enum class Verify : uint8_t { libraries, symbols };

/// `target` must have a Python and libraries.
Startup start_python(const Environment& target, const Knowledge& rules, Verify verify);

}  // namespace whlfit
