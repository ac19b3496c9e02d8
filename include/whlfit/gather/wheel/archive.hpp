// An open wheel, on disk or on a server, and the way to work on many of its members at once.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/wheel/zip_directory.hpp"
#include "whlfit/model/platform.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace whlfit {

/// A wheel or a member of up to this many stored bytes is read whole, which costs next to nothing.
constexpr uint64_t k_tiny = 512 * k_kib;

struct WheelArchive {
  std::unique_ptr<ByteSource> source;
  /// Gives the same file to another thread.
  std::function<std::unique_ptr<ByteSource>()> open_again;
  bool is_remote = false;
  ZipDirectory directory;
  System system = System::gnu_linux;  ///< Whose kind of library is read.
};

using MemberWork = std::function<void(ByteSource& archive, const ZipEntry& entry)>;

/// Runs `work` on each of `entries`, which are in the archive's order, side by side and the largest
/// first. From a server, small members that lie close together come in one request. A corrupt
/// Error gets the member's name.
void each_member(WheelArchive& archive, const std::vector<const ZipEntry*>& entries,
                 const MemberWork& work);

/// The same for one member, on this thread.
void with_member(ByteSource& archive, const ZipEntry& entry, const MemberWork& work);

/// Returns false where it stopped short of a large download.
bool within_budget(const std::function<void()>& read);

}  // namespace whlfit
