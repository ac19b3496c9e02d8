#pragma once

#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <vector>

namespace whlfit {

/// One wheel while it is judged, with what has been found so far.
struct WheelWork {
  const WheelFacts& facts;
  const Environment& target;
  const Knowledge& rules;
  Problems problems;
  WheelDetails details;
  std::vector<Unread> unread;
  Strings worth_reading;  ///< GPU code on which no verdict rests.
  bool gpu_refused = false;

  /// Whether the name or the metadata says which torch it is for, or that it needs none.
  bool name_vouches() const;
};

}  // namespace whlfit
