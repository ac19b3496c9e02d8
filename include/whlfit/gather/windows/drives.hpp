// Windows' disks, as they are mounted here: /mnt/c under WSL, a Wine prefix, or any mount point.

#pragma once

#include <map>
#include <string>
#include <string_view>

namespace whlfit {

/// Whether it starts with a drive's letter, as "C:\\" and a file URL's "/C:/" do.
bool has_drive_letter(std::string_view path);

/// The path of `relative` under `folder`, whatever the case of its names. Empty where it is absent.
std::string find_in_any_case(std::string folder, std::string_view relative);

class Drives {
 public:
  /// They are worked out from where `near` lies, which is on one of them.
  explicit Drives(std::string near);

  /// Finds its drive among the folders above `near`, where that is not known yet.
  void learn_from(std::string_view windows_path);

  /// With forward slashes, and its drive's folder where that is known.
  std::string here(std::string_view windows_path) const;
  /// Empty where it is on no known drive.
  std::string on_windows(const std::string& path) const;
  bool is_mounted(std::string_view windows_path) const;

 private:
  std::string m_near;
  std::map<char, std::string> m_roots;  ///< By small letter. Empty for this machine's own root.
};

}  // namespace whlfit
