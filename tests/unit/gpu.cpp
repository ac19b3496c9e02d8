#include "whlfit/base/embedded.hpp"
#include "whlfit/gather/probe/probe.hpp"
#include "world.hpp"

#include <doctest/doctest.h>

namespace whlfit {

// It needs a GPU, so it runs only when asked for: whlfit-unit-tests --no-skip.
TEST_CASE("on a real GPU, the attention kernel matches its reference and a wrong one is caught" *
          doctest::skip()) {
  CHECK(outcome(probe_devices(0, rules()).problems) == "fits");
  // log2(e) with one digit changed makes the softmax 0.5% too sharp.
  const auto wrong_ptx = replace_all(embedded("probes/attention.ptx"), "0f3FB8AA3B", "0f3FB9AA3B");
  REQUIRE(wrong_ptx != embedded("probes/attention.ptx"));
  CHECK(outcome(probe_devices(0, rules(), wrong_ptx).problems) == "incompatible: probe-failed");
}

}  // namespace whlfit
