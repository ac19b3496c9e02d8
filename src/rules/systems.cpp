#include "whlfit/rules/systems.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/layers.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

void SystemRules::add(const JsonView& json) {
  json.allow_only({"source",
                   "distributions",
                   "named_glibc_versions",
                   "musl_systems",
                   "exec_stack_refused_from",
                   "hwcaps_from",
                   "static_tls_tunable_from",
                   "oldest_python",
                   "oldest_glibc",
                   "usual_build_glibc",
                   "static_tls_surplus",
                   "sanitizer_libraries",
                   "sanitizer_symbols",
                   "glibc_libraries",
                   "interpreter_libraries",
                   "base_libraries",
                   "base_versions",
                   "compiler_libraries",
                   "conda_libstdcxx",
                   "apt_packages"});
  lay_over(exec_stack_refused_from, json["exec_stack_refused_from"]);
  lay_over(static_tls_tunable_from, json["static_tls_tunable_from"]);
  lay_over(oldest_python, json["oldest_python"]);
  lay_over(hwcaps_from, json["hwcaps_from"]);
  lay_over(oldest_glibc, json["oldest_glibc"]);
  lay_over(usual_build_glibc, json["usual_build_glibc"]);
  lay_over(static_tls_surplus, json["static_tls_surplus"]);
  lay_over(sanitizer_libraries, json["sanitizer_libraries"]);
  lay_over(sanitizer_symbols, json["sanitizer_symbols"]);
  lay_over(glibc_libraries, json["glibc_libraries"]);
  lay_over(interpreter_libraries, json["interpreter_libraries"]);
  lay_over(base_versions, json["base_versions"]);
  lay_over(compiler_libraries, json["compiler_libraries"]);
  lay_over(conda_libstdcxx, json["conda_libstdcxx"]);
  for (const auto& row : json["distributions"].items()) {
    row.allow_only({"name", "pattern", "glibc", "glibcxx", "cxxabi", "suggested", "options"});
    put_row(distributions,
            {row["name"].required_text(), row["pattern"].required_text(), version_at(row["glibc"]),
             version_at(row["glibcxx"]), version_at(row["cxxabi"]), row["suggested"].flag(),
             row["options"].texts()},
            &LinuxDistribution::name);
  }
  std::ranges::stable_sort(distributions, {}, &LinuxDistribution::glibc);
  for (const auto& [name, release] : json["named_glibc_versions"].members()) {
    lay_over(named_glibc_versions[name], release);
  }
  for (const auto& [name, release] : json["musl_systems"].members()) {
    lay_over(musl_systems[name], release);
  }
  for (const auto& [name, prefixes] : json["base_libraries"].members()) {
    lay_over(base_libraries[name], prefixes);
  }
  for (const auto& [name, package] : json["apt_packages"].members()) {
    lay_over(apt_packages[name], package);
  }
}

std::optional<Version> SystemRules::glibc_release(std::string_view version_name) const {
  if (const auto named = named_glibc_versions.find(version_name);
      named != named_glibc_versions.end()) {
    return named->second;
  }
  return is_glibc_version(version_name) ? Version::parse(cut(version_name, "_").second)
                                        : std::nullopt;
}

const LinuxDistribution* SystemRules::named(std::string_view text) const {
  const auto plain = [](std::string_view name) {
    return Regex(R"(-(slim|minimal|\d{8})$|[\s:_/-]|linux)").replace(lower(name), "");
  };
  const auto given = plain(text);
  const auto found = std::ranges::find_if(distributions, [&](const LinuxDistribution& system) {
    return std::ranges::any_of(system.options, [&](const std::string& option) {
      return given == plain(option) || given.starts_with(plain(option) + ".");
    });
  });
  return found == distributions.end() ? nullptr : &*found;
}

const LinuxDistribution& SystemRules::typical(const Version& glibc) const {
  const auto after = std::ranges::upper_bound(distributions, glibc, {}, &LinuxDistribution::glibc);
  return after == distributions.begin() ? *after : *std::prev(after);
}

bool SystemRules::typically_has(const Version& glibc, std::string_view version_name) const {
  const auto [family, number] = cut(version_name, "_");
  const auto version = Version::parse(number);
  if (!version || (family != "GLIBCXX" && family != "CXXABI")) {
    return true;
  }
  return *version <= (family == "GLIBCXX" ? typical(glibc).glibcxx : typical(glibc).cxxabi);
}

std::string SystemRules::newest(const Strings& version_names) const {
  return std::ranges::max(version_names, {}, [&](const std::string& name) {
    const auto number = Version::parse(cut(name, "_").second).value_or(Version());
    return std::pair{name.starts_with("GLIBCXX"), glibc_release(name).value_or(number)};
  });
}

std::string SystemRules::apt_package_of(std::string_view library) const {
  auto found = apt_packages.find(library);
  found = found == apt_packages.end() ? apt_packages.find(cut(library, ".").first) : found;
  return found == apt_packages.end() ? "" : found->second;
}

}  // namespace whlfit
