#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

struct EnvRequest {
  bool as_profile =
      false;  ///< Also keep what is needed to judge wheels for this machine elsewhere.
};

EnvReport describe_environment(const EnvRequest& request, Services& services);

}  // namespace whlfit
