// Whether pip and uv would install a wheel: its file name, tags, metadata and layout.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>

namespace whlfit {

/// `tags` are the target's.
Problems judge_installability(const WheelFacts& facts, const TagSet& tags,
                              const Environment& target, const Knowledge& rules);

/// Nothing is held against a specifier that does not parse, as in pip.
Problems judge_requires_python(const std::string& specifier, const Environment& target);

Problem wrong_tag(const WheelName& file, TagMismatch mismatch);

}  // namespace whlfit
