#include "whlfit/gather/paste/excerpt.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/text.hpp"

#include <doctest/doctest.h>

#include <cstddef>
#include <string>

namespace whlfit {

TEST_CASE("an anchor is kept wherever the halves and the pieces of a log meet") {
  constexpr size_t k_piece = 300 * k_kib;
  constexpr size_t k_scanned = k_piece - 64 * k_kib;
  const std::string line = "Undefined \n   symbol";
  for (const size_t seam : {k_scanned / 2, k_scanned}) {
    for (size_t shift = 0; shift <= line.size(); ++shift) {
      // An odd length leaves a byte between the halves.
      const size_t odd = shift % 2;
      std::string log(2 * k_piece, '.');
      log.replace(seam - shift, line.size(), line);
      Excerpt excerpt({"undefined symbol"});
      excerpt.add(log.substr(0, k_piece + odd));
      excerpt.add(log.substr(k_piece + odd));
      const auto kept = excerpt.finish();
      CAPTURE(seam - shift);
      CHECK(contains(kept, line));
      CHECK(kept.size() < k_scanned / 2);
    }
  }
}

}  // namespace whlfit
