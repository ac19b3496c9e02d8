#include "whlfit/base/embedded.hpp"
#include "whlfit/gather/probe/probe.hpp"

#include <doctest/doctest.h>

namespace whlfit {

TEST_CASE("on a real GPU, the attention kernel matches its reference and a wrong one is caught") {
  const auto right = probe_devices(0);
  if (has_code(right.findings, Code::no_gpu)) {
    MESSAGE("skipped: there is no GPU");
    return;
  }
  CHECK(right.findings.empty());
  // log2(e) with one digit changed makes the softmax 0.5% too sharp.
  const auto wrong_ptx = replace_all(embedded("probes/attention.ptx"), "0f3FB8AA3B", "0f3FB9AA3B");
  REQUIRE(wrong_ptx != embedded("probes/attention.ptx"));
  const auto wrong = probe_devices(0, wrong_ptx);
  REQUIRE(has_code(wrong.findings, Code::probe_failed));
  MESSAGE(wrong.findings[0].message, ": ", wrong.findings[0].evidence.at(0));
}

}  // namespace whlfit
