#include "whlfit/app/probe.hpp"

#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/gather/probe/probe.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

ProbeReport probe(const ProbeRequest& request, Services& services) {
  if (request.device && *request.device < 0) {
    fail_usage("--device takes a number from 0");
  }
  const auto& rules = services.rules();
  auto results = probe_devices(request.device, rules);
  if (request.with_python && !results.devices.empty()) {
    request.before_python();
    const auto target = gather_target(
        {.python = services.settings.target.python, .gpu_look = GpuLook::none}, rules);
    if (target.is_linux()) {
      probe_python(results, target, rules);
    }
  }
  return {results, weigh_all(results.problems, Purpose::examine)};
}

}  // namespace whlfit
