#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/model/report.hpp"

#include <string>

namespace whlfit {

struct ExplainRequest {
  std::string input = "-";  ///< A file, "-" for standard input, or the error itself.
};

/// The report has no findings where nothing is recognised.
ExplainReport explain(const ExplainRequest& request, Services& services);

}  // namespace whlfit
