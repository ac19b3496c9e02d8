// Builds the target. Each fact comes from an option, else from the profile or the image, else
// from this machine.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/find_python.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace whlfit {

class GpuQuery;
struct Image;
struct PlatformWish;
class PythonQuery;

/// How far to go with this machine's GPUs.
enum class GpuLook : uint8_t {
  none,
  list,
  start_driver,  ///< Also finds out whether CUDA starts, which takes ten times as long.
};

/// The options that choose and describe a target, as they were typed.
struct TargetOptions {
  std::string python;
  std::string profile;
  std::string python_version;
  std::string torch;
  std::string cxx11_abi;
  std::string glibc;
  std::string arch;
  Strings gpus;
  std::string driver;
  std::string image;
  std::string os;
  std::string platform;
  /// Opens `image`, once. It is set where there is one.
  std::function<const Image&(const PlatformWish&)> open_image;
  NamedIndexes named_indexes;
  GpuLook gpu_look = GpuLook::list;
  bool wants_torch_gpu_code = false;  ///< Even where no GPU is known.
  bool python_is_blank = false;       ///< As --python "$PYTHON" gives, where that is not set.
};

/// Asks the target's Python and driver, which answer while the caller does other work.
class TargetQuery {
 public:
  /// It forks, so no other thread may be running.
  explicit TargetQuery(TargetOptions options);
  ~TargetQuery();

  /// Call it once. Throws a usage Error for a wrong option, and an unreadable one for a broken
  /// Python or profile.
  Environment finish(const Knowledge& rules);

 private:
  Environment finish_live(const Knowledge& rules);
  Environment finish_image(const Knowledge& rules) const;

  TargetOptions m_options;
  std::unique_ptr<PythonQuery> m_python;
  std::optional<FoundPython> m_windows_python;  ///< Which is read, and not asked.
  std::unique_ptr<GpuQuery> m_gpus;
};

/// The whole of a TargetQuery.
Environment gather_target(const TargetOptions& options, const Knowledge& rules);

}  // namespace whlfit
