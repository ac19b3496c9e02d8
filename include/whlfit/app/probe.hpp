#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/model/report.hpp"

#include <functional>
#include <optional>

namespace whlfit {

struct ProbeRequest {
  std::optional<int> device;
  bool with_python = true;  ///< Also try the attention back ends of the target's packages.
  std::function<void()> before_python = [] {};
};

ProbeReport probe(const ProbeRequest& request, Services& services);

}  // namespace whlfit
