#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/report.hpp"

#include <string>

namespace whlfit {

struct IndexRequest {
  IndexAction action = IndexAction::list;
  Strings packages;           ///< Empty for all that the sources have.
  bool only_missing = false;  ///< Of a matrix.
  std::string output;         ///< Where an export goes; empty for the report.
};

IndexReport survey_index(const IndexRequest& request, Services& services);

}  // namespace whlfit
