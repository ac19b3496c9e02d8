// The real imports of an install, from its stage or from the environment.

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/real_imports.hpp"
#include "whlfit/model/environment.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace whlfit {

class Importer {
 public:
  enum class From : uint8_t { environment, stage };

  Importer(const Environment& target, const Destination& destination, const Stage& stage,
           const Watcher& watcher)
      : m_target(target), m_destination(destination), m_stage(stage), m_watcher(watcher) {}

  /// One process imports them all, and a package that fails there is tried again by itself.
  std::vector<ImportFailure> failures(const std::vector<PackageImports>& packages, From from) const;

 private:
  size_t try_together(std::span<const PackageImports> packages, From from,
                      std::vector<ImportFailure>& failures) const;

  const Environment& m_target;
  const Destination& m_destination;
  const Stage& m_stage;
  const Watcher& m_watcher;
};

}  // namespace whlfit
