#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/words.hpp"

#include <string>

namespace whlfit {

/// In the order of the evidence, but with the file that failed first.
Strings evidence_lines(const Problem& problem, const Backdrop& backdrop);

/// "LD_LIBRARY_PATH", "RUNPATH of libfoo.so".
std::string describe(const SearchRule& rule);

}  // namespace whlfit
