// The parts of a package that fail while the package itself can be imported.

#pragma once

#include "whlfit/judge/loading/importance.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/trials.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// A module's dotted name, or a library's file name.
std::string name_as_part(const Binary& binary);

/// One problem for each cause, with the parts that share it. `process` is the one that they were
/// tried in.
Problems describe_failing_parts(const std::vector<Trial>& trials,
                                const std::vector<Importance>& weights, const Process& process,
                                const ImportScene& scene);

}  // namespace whlfit
