#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// Where the installer will put each kind of file. Links in these paths are resolved.
struct Destination {
  std::string site;
  std::string compiled_site;  ///< The same, except on systems that keep lib64 apart.
  std::string scripts;
  std::string headers;
  std::string data;
  bool is_users = false;       ///< The user's own site, as for `pip install --user`.
  std::string site_in_prefix;  ///< "lib/python3.12/site-packages"
  Strings all_sites;           ///< Wherever an install into this Python may have gone.
};

/// As pip chooses: the user's site where its settings say so, or the Python's own is read-only.
Destination find_destination(const Environment& target);

/// The environment's own, or the other where that is missing.
Installer installer_at_hand(const Environment& target, const Destination& destination);

// These throw a usage Error where whlfit must not, or cannot, install into the target.
void require_python(const Environment& target);
void require_permission(const Environment& target, bool break_system_packages);
void require_writable_site(const Destination& destination);
void require_installer(const Environment& target, const Destination& destination);

}  // namespace whlfit
