// What rules/systems.json knows: Linux distributions, glibc and the libraries that come with them.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct LinuxDistribution {
  std::string name;
  std::string pattern;
  Version glibc;
  Version glibcxx;
  Version cxxabi;
  bool suggested = false;  ///< It is named to those who need a newer system.
  Strings options;         ///< How --os spells it, the usual way first.
};

struct SystemRules {
  std::vector<LinuxDistribution> distributions;  ///< Oldest glibc first.
  std::map<std::string, Version, std::less<>> named_glibc_versions;
  std::map<std::string, Version> musl_systems;  ///< By the name that --os takes.
  Version exec_stack_refused_from;
  Version hwcaps_from;
  Version static_tls_tunable_from;
  Version oldest_python;
  Version oldest_glibc;
  Version usual_build_glibc;
  uint64_t static_tls_surplus = 0;
  Strings sanitizer_libraries;  ///< Patterns.
  Strings sanitizer_symbols;    ///< How they begin.
  Strings glibc_libraries;
  Strings interpreter_libraries;
  std::map<std::string, Strings, std::less<>> base_libraries;  ///< With how their exports begin.
  Strings base_versions;
  Strings compiler_libraries;  ///< How their names begin.
  std::string conda_libstdcxx;
  std::map<std::string, std::string, std::less<>> apt_packages;  ///< By soname, or by its stem.

  /// Lays a file's `systems` object over what is known so far.
  void add(const JsonView& json);

  /// The glibc release that first had a version such as "GLIBC_2.32".
  std::optional<Version> glibc_release(std::string_view version_name) const;
  /// By any of its spellings, with or without a point release or a variant such as -slim. Null for
  /// none.
  const LinuxDistribution* named(std::string_view text) const;
  /// The newest distribution whose glibc is not newer than this, or else the oldest.
  const LinuxDistribution& typical(const Version& glibc) const;
  /// Whether that distribution's libstdc++ has a version such as "GLIBCXX_3.4.29".
  bool typically_has(const Version& glibc, std::string_view version_name) const;
  /// Of some version names, the one that asks the most.
  std::string newest(const Strings& version_names) const;
  /// Empty where none is known.
  std::string apt_package_of(std::string_view library) const;
};

constexpr const char* k_libc = "libc.so.6";
constexpr const char* k_libstdcxx = "libstdc++.so.6";

inline bool is_glibc_version(std::string_view name) {
  return name.starts_with("GLIBC_");
}

/// A version of libstdc++ or libgcc.
inline bool is_compiler_version(std::string_view name) {
  return name.starts_with("GLIBCXX") || name.starts_with("CXXABI") || name.starts_with("GCC_");
}

}  // namespace whlfit
