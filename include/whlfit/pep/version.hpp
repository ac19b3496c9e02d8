#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

/// A PEP 440 version. It also serves for glibc, CUDA and driver numbers.
class Version {
 public:
  static std::optional<Version> parse(std::string_view text);
  /// Throws an Error that calls the text `what` where it is not a version.
  static Version require(std::string_view text, std::string_view what = "version");
  static Version of(std::vector<uint64_t> release);

  /// The release number at `index`; 0 past the end.
  uint64_t operator[](size_t index) const { return index < release.size() ? release[index] : 0; }
  bool is_prerelease() const { return pre || dev; }

  Version without_local() const;
  /// Epoch and release alone.
  Version base() const;
  /// The first two numbers: 2.4 for 2.4.1+cu121.
  Version minor() const { return of({(*this)[0], (*this)[1]}); }
  /// The normal form.
  std::string str() const;

  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

  uint64_t epoch = 0;
  std::vector<uint64_t> release;
  std::optional<std::pair<char, uint64_t>> pre;  ///< 'a', 'b' or 'r'.
  std::optional<uint64_t> post;
  std::optional<uint64_t> dev;
  std::string local;  ///< Lower case, with dots between its parts.
};

}  // namespace whlfit
