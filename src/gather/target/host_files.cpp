#include "whlfit/gather/target/host_files.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/mapped_library.hpp"
#include "whlfit/gather/binary/parts.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

namespace whlfit {

FileSystem::Status HostFiles::status(const std::string& path) const {
  struct stat found{};
  if (stat(path.c_str(), &found) != 0) {
    return {};
  }
  const auto other = S_ISDIR(found.st_mode) ? Status::Kind::folder : Status::Kind::other;
  return {S_ISREG(found.st_mode) ? Status::Kind::file : other,
          static_cast<uint64_t>(found.st_size),
          {found.st_dev, found.st_ino}};
}

std::string HostFiles::real_path(const std::string& path) const {
  return whlfit::real_path(path);
}
Strings HostFiles::list(const std::string& folder) const {
  return list_folder(folder);
}

std::vector<FileSystem::Entry> HostFiles::entries(const std::string& folder) const {
  std::vector<Entry> all;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    all.push_back({std::string(base_name(entry->path().native())), entry->is_directory(error),
                   entry->is_symlink(error)});
    error.clear();
  }
  return all;
}

std::optional<std::string> HostFiles::read(const std::string& path) const {
  return try_read_file(path);
}

std::optional<FileSystem::Content> HostFiles::view(const std::string& path) const {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  return file ? std::optional<Content>({file->bytes(), file}) : std::nullopt;
}

LibraryPtr HostFiles::library(const std::string& path) const {
  return MappedLibrary::open(path);
}

GpuCode HostFiles::gpu_code(const std::string& path) const {
  FileSource file(path);
  return read_gpu_code(file);
}

const FileSystem& host_files() {
  static const HostFiles files;
  return files;
}

}  // namespace whlfit
