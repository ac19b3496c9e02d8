#include "whlfit/solve/ranking.hpp"

#include "whlfit/solve/shortlist.hpp"
#include "world.hpp"

#include <doctest/doctest.h>

#include <string>
#include <vector>

namespace whlfit {

namespace {

ListedFile listed(const std::string& version,
                  const std::string& tags = "cp312-cp312-linux_x86_64") {
  return {"https://wheels.example/demo-" + version + "-" + tags + ".whl"};
}

Shortlist shortlist_of(const Listing& listing, const std::string& requirement = "demo") {
  return make_shortlist(listing, Requirement::parse(requirement), Judge(described({}), rules()),
                        {});
}

}  // namespace

TEST_CASE("of two wheels that pass, the better comes first however they are listed") {
  const auto plain = listed("1.0+cu121torch2.4");
  auto official = listed("1.0+cu120torch2.4");
  official.from_default_index = true;
  auto with_hash = listed("1.0+cu121torch2.4cxx11abifalse");
  with_hash.sha256 = std::string(64, 'a');

  struct Case {
    std::string what;
    ListedFile better;
    ListedFile worse;
  };
  const std::vector<Case> cases{
      {"newer, before all else", listed("1.1+cu124torch2.4"), official},
      {"official, before a nearer CUDA", official, plain},
      {"for CUDA, before a CPU build", plain, listed("1.0+cputorch2.4")},
      {"torch's own patch", listed("1.0+cu120torch2.4.0"), listed("1.0+cu121torch2.4.1")},
      {"torch's own CUDA", plain, listed("1.0+cu120torch2.4")},
      {"an older CUDA, before a newer", listed("1.0+cu120torch2.4"), listed("1.0+cu122torch2.4")},
      {"the installers' order of tags", listed("1.0"), listed("1.0", "cp39-abi3-linux_x86_64")},
      {"a later build", listed("1.0-10"), listed("1.0-9")},
      {"a known hash", with_hash, plain},
  };
  for (const auto& one : cases) {
    CAPTURE(one.what);
    for (const auto& listing : {Listing{one.better, one.worse}, Listing{one.worse, one.better}}) {
      const auto shortlist = shortlist_of(listing);
      REQUIRE(shortlist.contenders.size() == 2);
      CHECK(shortlist.contenders[0].candidate.listed.url == one.better.url);
    }
  }
}

TEST_CASE("a yanked wheel is taken only for a pin") {
  auto yanked = listed("1.1");
  yanked.yanked = "";
  const Listing listing{listed("1.0"), yanked};
  CHECK(shortlist_of(listing).contenders.at(0).candidate.listed.url == listing[0].url);
  CHECK(shortlist_of(listing, "demo==1.1").contenders.at(0).candidate.listed.url == yanked.url);
}

TEST_CASE("the nearest miss is the one that passes the most obstacles") {
  auto rejected =
      shortlist_of({listed("1.0+cu121torch2.4", "cp310-cp310-linux_x86_64"),
                    listed("1.0+cu121torch2.1"), listed("1.0+cu121torch2.5"),
                    listed("1.0+cu118torch2.4"), listed("1.0+cu121torch2.4cxx11abitrue")})
          .rejected;
  keep_nearest(rejected);
  Strings codes;
  for (const auto& rejection : rejected) {
    codes.emplace_back(name_of(rejection.reason.code()));
  }
  CHECK(join(codes, " ") == "torch-abi cuda-runtime torch-mismatch torch-mismatch wheel-tag");
  CHECK(rejected.at(2).url == listed("1.0+cu121torch2.5").url);
}

}  // namespace whlfit
