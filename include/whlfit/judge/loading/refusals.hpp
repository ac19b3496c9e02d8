// What dlopen refuses a library for, even where all that it needs is there.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <string>

namespace whlfit {

/// A library that dlopen is about to map.
struct Opening {
  const std::string& path;
  const Linkage& link;
  const Linkage& program;
  uint64_t static_tls_used = 0;  ///< By the libraries that were opened before it.
};

/// Of `machine`, only the processor, the libc and the loader's settings are used.
Problems refusals_of(const Opening& opening, const Environment& machine, const Knowledge& rules);

/// For a file that is damaged, or built for another processor.
Problem unloadable(const std::string& path, const Linkage& link);

}  // namespace whlfit
