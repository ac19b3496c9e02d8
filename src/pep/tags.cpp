// Which wheel tags a Python accepts, and in what order, by PEP 425, 600 and 656.

#include "whlfit/pep/tags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr std::array<std::pair<uint64_t, std::string_view>, 3> k_old_names{
    {{17, "manylinux2014"}, {12, "manylinux2010"}, {5, "manylinux1"}}};

Strings platforms_of(const TagSet::Interpreter& interpreter) {
  const auto& arch = interpreter.arch;
  if (interpreter.windows) {
    return {arch == "aarch64" ? "win_arm64" : "win_amd64"};
  }
  Strings platforms{"linux_" + arch};
  const int intel_oldest = arch == "x86_64" || arch == "i686" ? 5 : 17;
  for (int minor = static_cast<int>(std::min<uint64_t>(interpreter.libc[1], 99));
       minor >= (interpreter.musl ? 0 : intel_oldest); --minor) {
    platforms.push_back(fmt::format("{}linux_{}_{}_{}", interpreter.musl ? "musl" : "many",
                                    interpreter.libc[0], minor, arch));
    for (const auto& [number, name] : k_old_names) {
      if (!interpreter.musl && std::cmp_equal(number, minor)) {
        platforms.push_back(fmt::format("{}_{}", name, arch));
      }
    }
  }

  return platforms;
}

std::optional<size_t> position(const Strings& list, std::string_view value) {
  const auto found = std::ranges::find(list, value);
  return found == list.end() ? std::nullopt : std::optional<size_t>(found - list.begin());
}

}  // namespace

TagSet::TagSet(Interpreter interpreter)
    : m_interpreter(std::move(interpreter)), m_platforms(platforms_of(m_interpreter)) {
  const bool cpython = m_interpreter.implementation == "cpython";
  const int minor = static_cast<int>(std::min<uint64_t>(m_interpreter.version[1], 99));
  const std::string short_name =
      m_interpreter.implementation == "pypy" ? "pp" : m_interpreter.implementation;
  const auto own = fmt::format("{}3{}", cpython ? "cp" : short_name, minor);
  const std::string stable = m_interpreter.abi.ends_with('t') ? "abi3t" : "abi3";

  m_python_abis.push_back(own + "-" + m_interpreter.abi);
  if (cpython) {
    m_python_abis.push_back(own + "-" + stable);
  }
  m_python_abis.push_back(own + "-none");
  for (int older = minor - 1; cpython && older >= 2; --older) {
    m_python_abis.push_back(fmt::format("cp3{}-{}", older, stable));
  }

  m_anywhere = {fmt::format("py3{}-none", minor), "py3-none"};
  for (int older = minor - 1; older >= 0; --older) {
    m_anywhere.push_back(fmt::format("py3{}-none", older));
  }
  append(m_python_abis, m_anywhere);
  m_anywhere.insert(m_anywhere.begin(), own + "-none");
}

std::optional<size_t> TagSet::priority(std::string_view python_abi,
                                       std::string_view platform) const {
  if (platform == "any") {
    const auto row = position(m_anywhere, python_abi);
    return row ? std::optional(m_python_abis.size() * m_platforms.size() + *row) : std::nullopt;
  }
  const auto row = position(m_python_abis, python_abi);
  const auto column = row ? position(m_platforms, platform) : std::nullopt;
  return row && column ? std::optional(*row * m_platforms.size() + *column) : std::nullopt;
}

TagMismatch TagSet::platform_mismatch(std::string_view platform) const {
  if (platform == "any") {
    return TagMismatch::python;
  }
  if (m_interpreter.windows) {
    if (has(m_platforms, platform)) {
      return TagMismatch::python;
    }
    return platform.starts_with("win") ? TagMismatch::processor : TagMismatch::system;
  }
  const bool for_musl = platform.starts_with("musllinux");
  if (!contains(platform, "linux") ||
      (!platform.starts_with("linux") && for_musl != m_interpreter.musl)) {
    return TagMismatch::system;
  }
  if (!platform.ends_with("_" + m_interpreter.arch)) {
    return TagMismatch::processor;
  }
  return has(m_platforms, platform) ? TagMismatch::python : TagMismatch::libc;
}

TagSet::Fit TagSet::fit(const WheelName& wheel) const {
  std::optional<size_t> best;
  bool python_fits = false;
  const auto platforms = split(wheel.platform, '.');
  for (const auto python : split(wheel.python, '.')) {
    for (const auto abi : split(wheel.abi, '.')) {
      const auto python_abi = std::string(python).append("-").append(abi);
      python_fits = python_fits || has(m_python_abis, python_abi);
      for (const auto platform : platforms) {
        if (const auto found = priority(python_abi, platform)) {
          best = std::min(best.value_or(*found), *found);
        }
      }
    }
  }
  if (best) {
    return {*best, std::nullopt};
  }
  auto nearest = TagMismatch::system;
  for (const auto platform : platforms) {
    nearest = std::max(nearest, platform_mismatch(platform));
  }
  return {0, python_fits ? nearest : std::min(nearest, TagMismatch::python)};
}

Strings TagSet::all() const {
  Strings tags;
  for (const auto& python_abi : m_python_abis) {
    for (const auto& platform : m_platforms) {
      tags.push_back(fmt::format("{}-{}", python_abi, platform));
    }
  }
  for (const auto& python_abi : m_anywhere) {
    tags.push_back(python_abi + "-any");
  }
  return tags;
}

std::optional<Version> manylinux_floor(std::string_view platform) {
  std::optional<uint64_t> lowest;
  for (const auto tag : split(platform, '.')) {
    auto minor = tag.starts_with("manylinux_2_") ? to_number(split(tag, '_')[2]) : std::nullopt;
    for (const auto& [number, name] : k_old_names) {
      if (cut(tag, "_").first == name) {
        minor = number;
      }
    }
    if (minor) {
      lowest = std::min(lowest.value_or(*minor), *minor);
    }
  }
  return lowest ? std::optional(Version::of({2, *lowest})) : std::nullopt;
}

}  // namespace whlfit
