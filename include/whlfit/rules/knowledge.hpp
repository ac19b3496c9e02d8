// All that whlfit knows without looking: the files of rules/, with the user's own laid over them.
//
// It is one value, made once and passed to whatever needs it. It must outlive the environments that
// were described with it.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/gpu_names.hpp"
#include "whlfit/rules/install.hpp"
#include "whlfit/rules/packages.hpp"
#include "whlfit/rules/rocm.hpp"
#include "whlfit/rules/signatures.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/rules/torch.hpp"
#include "whlfit/rules/torch_history.hpp"  // IWYU pragma: export
#include "whlfit/rules/windows.hpp"

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

class Knowledge {
 public:
  /// An earlier file of the user's wins over a later one. Throws an Error that names what is wrong
  /// with one.
  explicit Knowledge(const std::vector<JsonView>& user_files = {});

  /// Null where no rule names the URL's publisher.
  const Publisher* publisher_of(std::string_view url) const;
  /// The project's own, whose grammar a copy of unknown origin most likely follows.
  const Publisher* own_publisher_of(std::string_view project) const;
  /// Whether its wheels are with a publisher, and not on the default index.
  bool comes_from_elsewhere(const std::string& project) const;
  /// Whether its builds differ by torch or CUDA, so that whlfit chooses it, and no installer.
  bool is_bound_to_torch(const std::string& project) const;
  /// Whether any publisher's index has it.
  bool is_published_elsewhere(const std::string& project) const;
  /// Whether wheels of it are known to be published, there or on the default index.
  bool has_wheels(const std::string& project) const;
  /// A known package for which an unknown name looks like a slip, or whose module it is.
  std::string package_meant_by(const std::string& name) const;
  /// Defaults for a package that has no entry.
  const PackageRules& package(std::string_view name) const;
  /// The package that an import name such as flash_attn_2_cuda belongs to; empty where no rule
  /// says.
  std::string package_of_module(std::string_view module) const;
  /// Whether it lies in a folder for tests or their data.
  bool is_among_test_files(std::string_view path) const;
  /// By its path alone, for a file that cannot be decoded.
  bool may_be_module(std::string_view path) const;

  // Few runs need these, so they are read on first use.
  const TorchHistory& history(System of = System::gnu_linux) const;
  /// The releases whose headers could have left all these marks. None where none of the marks is
  /// of a header on record.
  std::vector<Version> torches_leaving(const Strings& marks) const;
  const std::vector<Signature>& signatures() const;
  const JsonView& paste() const;
  /// rules/images.json, read at its first use.
  static const JsonView& images();

  std::string date;
  TorchRules torch;
  CudaRules cuda;
  RocmRules rocm;
  SystemRules system;
  WindowsRules windows;
  InstallRules install;
  std::vector<Publisher> publishers;
  std::vector<PackageRules> packages;
  std::vector<ModuleOwner> module_owners;
  std::vector<GpuKind> gpus;
  std::map<PackagingFlaw::Kind, InstallerRefusal> refusals;
  Strings stray_modules;       ///< Top-level names that wheels hold by mistake.
  Strings test_folders;        ///< Patterns of the names of folders for tests or their data.
  Strings development_extras;  ///< Patterns of extras that say nothing of what it needs to run.

 private:
  /// Puts the file's entries before those that are there.
  void add(const JsonView& file);

  std::vector<Signature> m_user_signatures;
  mutable std::array<std::once_flag, 2> m_history_read;
  mutable std::once_flag m_paste_read;
  mutable std::once_flag m_assertions_read;
  mutable std::optional<JsonView> m_assertions;
  mutable std::array<std::unique_ptr<TorchHistory>, 2> m_histories;  ///< Linux's and Windows'.
  mutable std::vector<Signature> m_signatures;
  mutable std::optional<JsonView> m_paste;
};

}  // namespace whlfit
