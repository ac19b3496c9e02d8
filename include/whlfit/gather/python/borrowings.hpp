// What a package's import surely takes from outside it. Only the files that the import surely gets
// to are read, which is cheap enough to do for every native package.

#pragma once

#include "whlfit/gather/python/callables.hpp"
#include "whlfit/gather/python/main_modules.hpp"
#include "whlfit/gather/python/statements.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <functional>
#include <string>

namespace whlfit {

/// Notes the imported names in a statement, or the head of a block, that is surely reached.
void note_borrowings(PythonTokens tokens, const Callables& callables, Borrowings& found);

/// `sources` are the package's Python files. Its binaries must have been read.
Borrowings read_borrowings(const ModuleFiles& sources, const WheelFacts& facts,
                           const std::function<std::string(const std::string& path)>& read,
                           const Knowledge& rules);

}  // namespace whlfit
