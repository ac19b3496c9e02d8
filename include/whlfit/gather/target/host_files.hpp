#pragma once

#include "whlfit/model/file_system.hpp"

namespace whlfit {

/// This machine's files.
class HostFiles : public FileSystem {
 public:
  Status status(const std::string& path) const override;
  std::string real_path(const std::string& path) const override;
  Strings list(const std::string& folder) const override;
  std::vector<Entry> entries(const std::string& folder) const override;
  std::optional<std::string> read(const std::string& path) const override;
  std::optional<Content> view(const std::string& path) const override;
  LibraryPtr library(const std::string& path) const override;
  GpuCode gpu_code(const std::string& path) const override;
};

const FileSystem& host_files();

/// Those that an environment or a package lies in.
template <typename Owner>
const FileSystem& disk_of(const Owner& owner) {
  return owner.disk ? *owner.disk : host_files();
}

}  // namespace whlfit
