#include "world.hpp"

#include <doctest/doctest.h>

#include <string>
#include <tuple>
#include <vector>

namespace whlfit {

namespace {

Problem missing_library(Certainty certainty) {
  return {LibraryNotFound{"libx.so"}, certainty};
}

Problem not_read(Gap gap, bool name_vouches, NotRead::Part part = NotRead::Part::metadata) {
  return {NotRead{.part = part, .why = {gap}, .name_vouches = name_vouches}, Certainty::open};
}

}  // namespace

TEST_CASE("a problem's weight follows from its certainty and the purpose") {
  using enum Certainty;
  using enum Purpose;
  constexpr Weight k_note{Severity::note, Verdict::fits};
  constexpr Weight k_warning{Severity::warning, Verdict::risky};
  constexpr Weight k_open{Severity::warning, Verdict::unknown};
  constexpr Weight k_error{Severity::error, Verdict::incompatible};
  const Problem corrupt(Breakdown{Code::wheel_corrupt}, certain);
  const Problem pin(PinReplacesTorch{}, possible);
  const auto cuda_packages = Problem(CudaPackagesDiffer{}, possible).about(Subject::torch_packages);

  const std::vector<std::tuple<std::string, Problem, Purpose, Weight>> cases{
      {"observed", missing_library(observed), check, k_error},
      {"certain", missing_library(certain), check, k_error},
      {"claimed", missing_library(claimed), check, k_error},
      {"possible", missing_library(possible), check, k_warning},
      {"open", missing_library(Certainty::open), check, k_open},
      {"harmless", missing_library(harmless), check, k_note},
      {"harmless, strictly", missing_library(harmless), check_strictly, k_warning},
      {"a remark, strictly", missing_library(remark), check_strictly, k_note},
      {"in passing", missing_library(certain), mention, k_note},
      {"shown by a paste", missing_library(observed), explain, k_error},
      {"waiting behind a paste's error", missing_library(certain), explain, k_warning},
      {"corrupt input", corrupt, check, {Severity::error, Verdict::none}},
      {"a corrupt listed file", corrupt, name_obstacle, k_warning},
      {"a pin on torch", pin, check, k_warning},
      {"a pin on torch, which pip would act on", pin, choose, k_error},
      {"harm to a package", {BreaksInstalled{}, possible}, check, k_warning},
      {"harm to a package, which pip would do", {BreaksInstalled{}, possible}, choose, k_error},
      {"not read", not_read(Gap::offline, true), check, k_open},
      {"chosen by a name that tells", not_read(Gap::offline, true), choose, k_note},
      {"chosen by a name that does not", not_read(Gap::offline, false), choose, k_open},
      {"chosen after a failed read", not_read(Gap::fetch_failed, true), choose, k_warning},
      {"chosen after a read that failed halfway",
       not_read(Gap::fetch_failed, true, NotRead::Part::libraries), choose, k_open},
      {"torch's packages, beside a wheel", cuda_packages, check, k_note},
      {"torch's packages, changed by it", cuda_packages.brought_by_wheel(), check, k_warning},
      {"torch's packages, in an examination", cuda_packages, examine, k_warning},
  };
  for (const auto& one : cases) {
    CAPTURE(std::get<0>(one));
    CHECK(weigh(std::get<1>(one), std::get<2>(one)) == std::get<3>(one));
  }
}

TEST_CASE("the worst problem gives the verdict, and the root cause comes first") {
  const Problem doubt(CpuBuild{}, Certainty::possible);
  const Problem glibc(GlibcTooOld{"GLIBC_2.32"}, Certainty::certain);
  const Problem inherited(BuiltOnFailingTorch{Code::driver_mismatch}, Certainty::certain);
  const auto library = missing_library(Certainty::certain);
  const auto unread = not_read(Gap::fetch_failed, true);

  CHECK(outcome({}) == "fits");
  CHECK(outcome({missing_library(Certainty::remark)}) == "fits");
  CHECK(outcome({doubt}) == "risky: gpu-arch");
  CHECK(outcome({doubt, unread}) == "unknown: unverified gpu-arch");
  CHECK(outcome({unread, library}) == "incompatible: library-missing unverified");
  CHECK(outcome({library, glibc}) == "incompatible: glibc-too-old library-missing");
  CHECK(outcome({inherited, library}) == "incompatible: library-missing driver-mismatch");
}

TEST_CASE("one cause is one finding, with the evidence of all that show it") {
  const auto library = missing_library(Certainty::certain);
  const auto findings = weigh_all({library.with({Needs{"a.so"}}),
                                   library.with({Needs{"b.so"}}),
                                   {LibraryNotFound{"liby.so"}, Certainty::certain}},
                                  Purpose::check);
  REQUIRE(findings.size() == 2);
  CHECK(findings[0].problem.evidence().size() == 2);
}

}  // namespace whlfit
