#include "whlfit/app/own_build.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/solve/supply.hpp"

#include <algorithm>

namespace whlfit {

bool is_own_build(const Distribution& package, const Environment& target, Services& services) {
  auto url = direct_url_of(package);
  const auto sha256 = take_sha256(url);
  const auto file = WheelName::parse(tidy_file_name(url));
  if (package.installer == "conda" || url.empty()) {
    return false;
  }
  if (!file) {
    return true;
  }
  // More builds of those are published than any source lists.
  const bool is_known = package.name == k_torch || services.rules().is_bound_to_torch(package.name);
  if (is_known && (is_http(url) || file->version.local.starts_with("cu"))) {
    return false;
  }
  // A wheel that no source lists may share only its name with a public package.
  const auto is_it = [&](const ListedFile& one) {
    return tidy_file_name(one.url) == file->file_name &&
           (sha256.empty() || one.sha256.empty() || one.sha256 == sha256);
  };
  return std::ranges::none_of(services.supply(target).list(package.name, target, Scope::all).files,
                              is_it);
}

bool is_own_or_condas(const Distribution& package, const Environment& target, Services& services) {
  return package.installer == "conda" || is_own_build(package, target, services);
}

}  // namespace whlfit
