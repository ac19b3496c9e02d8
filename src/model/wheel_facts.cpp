#include "whlfit/model/wheel_facts.hpp"

#include <string>

namespace whlfit {

std::string installed_path(const std::string& member) {
  const auto [top, inside] = cut(member, "/");
  if (!top.ends_with(".data")) {
    return member;
  }
  const auto [scheme, rest] = cut(inside, "/");
  if (scheme == "platlib" || scheme == "purelib") {
    return std::string(rest);
  }
  // site-packages is PREFIX/lib/pythonX.Y/site-packages.
  return (scheme == "scripts" ? "../../../bin/" : "../../../") + std::string(rest);
}

}  // namespace whlfit
