#include "whlfit/solve/holds.hpp"

#include "world.hpp"

#include <doctest/doctest.h>

#include <set>
#include <string>
#include <vector>

namespace whlfit {

namespace {

Distribution installed(const std::string& name, const std::string& version,
                       const Strings& requires_dist = {}) {
  Distribution package;
  package.name = name;
  package.version = version;
  package.requires_dist = requires_dist;
  return package;
}

Environment with(const std::vector<Distribution>& packages, const Machine& machine = {}) {
  auto target = described(machine);
  target.packages = packages;
  target.torch->described = false;
  return target;
}

std::string text_of(const std::vector<VersionConflict>& holds) {
  std::set<std::string> lines;
  for (const auto& hold : holds) {
    lines.insert(hold.package + hold.allowed.str());
  }
  return join(Strings(lines.begin(), lines.end()), " ");
}

}  // namespace

TEST_CASE("what is held is what torch needs") {
  struct Case {
    std::string what;
    std::vector<Distribution> packages;
    std::string held;
    std::string torch = "2.4.0+cu121";
  };
  const std::vector<Case> cases{
      {"no other build of the same version", {installed("torch", "2.4.0")}, "torch===2.4.0"},
      {"a build's own label", {installed("torch", "2.4.0+cu121")}, "torch==2.4.0+cu121"},
      {"a pin, a range, and no hold where there is neither",
       {installed("torch", "2.4.0", {"triton==3.0.0", "sympy>=1.13", "jinja2"}),
        installed("triton", "3.0.0"), installed("sympy", "1.14"), installed("jinja2", "3.1")},
       "sympy>=1.13 torch===2.4.0 triton===3.0.0"},
      {"a pin behind an extra",
       {installed("torch", "2.4.0", {"kit[blas]"}),
        installed("kit", "1", {"blas==2; extra == 'blas'", "fft==2; extra == 'fft'"}),
        installed("blas", "2"), installed("fft", "2")},
       "blas===2 torch===2.4.0"},
      {"a version that was swapped in on purpose",
       {installed("torch", "2.4.0", {"nccl==2.20"}), installed("nccl", "2.27")},
       "nccl===2.27 torch===2.4.0"},
      {"not a name that only looks like torch's",
       {installed("torch", "2.4.0"), installed("nvidia-ml-py", "12")},
       "torch===2.4.0"},
      {"NumPy 1 for a torch built on it",
       {installed("torch", "2.1.2")},
       "numpy<2 torch===2.1.2",
       "2.1.2+cu121"},
  };
  for (const auto& one : cases) {
    CAPTURE(one.what);
    CHECK(text_of(held_for_torch(with(one.packages, {.torch = one.torch}), rules())) == one.held);
  }
}

TEST_CASE("a change breaks only the pins that are met now, of packages that stay") {
  const auto target =
      with({installed("helper", "1"), installed("met", "1", {"helper<2"}),
            installed("unmet", "1", {"helper<1"}), installed("indirect", "1", {"met"})});
  const Change upgrade{"helper", "1", "2"};
  CHECK(text_of(pins_broken_by({upgrade}, target)) == "helper<2");
  CHECK(pins_broken_by({upgrade, {"met", "1", "2"}}, target).empty());
  CHECK(users_of({upgrade}, target, rules()) == std::set<std::string>{"indirect", "met", "unmet"});
}

TEST_CASE("a package's other half is held to it, and the package uses that half") {
  const auto target = with({installed(
      "demo", "2", {"demo-binary==2; extra == 'a'", "demo-binary>=1.9,<=2; extra == 'b'"})});
  const Change added{"demo-binary", "", "3"};
  CHECK(text_of(halves_parted_by({added}, target, rules())) == "demo-binary>=1.9,<=2");
  CHECK(halves_parted_by({{"demo-binary", "2", "1.9"}}, target, rules()).empty());
  CHECK(halves_parted_by({{"demo-binary", "1", "3"}}, target, rules()).size() == 1);
  CHECK(halves_parted_by({added, {"demo", "2", "3"}}, target, rules()).empty());
  CHECK(users_of({added}, target, rules()) == std::set<std::string>{"demo"});
}

}  // namespace whlfit
