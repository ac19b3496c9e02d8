#pragma once

#include "whlfit/gather/index/sources.hpp"
#include "whlfit/pep/specifier.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// Which combinations of package version, torch, CUDA and Python have a wheel.
struct Matrix {
  struct Cell {
    std::string version;
    std::string torch;    ///< "2.4"
    std::string cuda;     ///< "12.1"
    std::string channel;  ///< "cu121"
    std::string python;
    bool has_wheel = false;
    bool is_target = false;
  };

  std::string package;
  std::vector<Cell> cells;  ///< Only those for which torch itself has a build.
};

/// For the newest version, or every one that `versions` allows where it is not empty.
Matrix make_matrix(const std::vector<Candidate>& wheels, const std::string& package,
                   const Specifier& versions, const Environment& target);

}  // namespace whlfit
