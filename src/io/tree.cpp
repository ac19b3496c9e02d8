#include "whlfit/io/tree.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/io/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <tuple>

namespace whlfit {
namespace {

namespace fs = std::filesystem;

uint64_t nanoseconds(const timespec& time) {
  return (static_cast<uint64_t>(time.tv_sec) * 1'000'000'000) + static_cast<uint64_t>(time.tv_nsec);
}

void flush_with(int (*flush)(int), const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // Some network file systems have nothing to flush for a folder, and say so in this way.
  if (file.get() < 0 || (flush(file.get()) != 0 && errno != EINVAL && errno != ENOSYS)) {
    fail_errno(Error::Kind::system, "cannot write " + path);
  }
}

}  // namespace

bool FileStatus::is_folder() const {
  return S_ISDIR(mode);
}

bool FileStatus::is_link() const {
  return S_ISLNK(mode);
}

std::optional<FileStatus> status_at(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return FileStatus{.mode = status.st_mode,
                    .owner = status.st_uid,
                    .group = status.st_gid,
                    .size = static_cast<uint64_t>(status.st_size),
                    .written = nanoseconds(status.st_mtim),
                    .changed = nanoseconds(status.st_ctim),
                    .device = status.st_dev,
                    .inode = status.st_ino};
}

bool is_writable(const std::string& folder) {
  const bool is_missing = !folder.empty() && !status_at(folder);
  return is_missing ? is_writable(dir_name(folder)) : access(folder.c_str(), W_OK | X_OK) == 0;
}

Strings files_under(const std::string& path) {
  if (const auto status = status_at(path); !status || !status->is_folder()) {
    return status ? Strings{path} : Strings();
  }
  Strings files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(path, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (std::error_code ignored; entry->is_symlink(ignored) || !entry->is_directory(ignored)) {
      files.push_back(entry->path());
    }
  }
  return files;
}

bool same_content(const std::string& path, const std::string& other) {
  const auto first = status_at(path);
  const auto second = status_at(other);
  if (!first || !second || first->size != second->size || first->is_link() != second->is_link()) {
    return false;
  }
  if (first->device == second->device && first->inode == second->inode) {
    return true;
  }
  if (std::error_code ignored; first->is_link()) {
    return fs::read_symlink(path, ignored) == fs::read_symlink(other, ignored);
  }
  const auto one = MappedFile::open(path);
  const auto two = MappedFile::open(other);
  return one && two && one->bytes() == two->bytes();
}

void copy_exactly(const std::string& from, const std::string& to) {
  const auto status = status_at(from);
  std::error_code error;
  fs::copy(from, to, fs::copy_options::copy_symlinks, error);
  if (error || !status) {
    errno = error.value();
    fail_errno(Error::Kind::system, "cannot copy " + from + " to " + to);
  }
  if (!status->is_link()) {
    set_owner_and_mode(to, *status);
    fs::last_write_time(to, fs::last_write_time(from, error), error);
    flush_to_disk(to);
  }
}

void link_or_copy(const std::string& from, const std::string& to) {
  if (link(from.c_str(), to.c_str()) != 0) {
    copy_exactly(from, to);
  }
}

void set_owner_and_mode(const std::string& path, const FileStatus& status) {
  std::ignore =
      lchown(path.c_str(), static_cast<uid_t>(status.owner), static_cast<gid_t>(status.group));
  if (chmod(path.c_str(), static_cast<mode_t>(status.mode & ALLPERMS)) != 0) {
    fail_errno(Error::Kind::system, "cannot set the mode of " + path);
  }
}

void flush_to_disk(const std::string& path) {
  flush_with(fsync, path);
}

void flush_file_system(const std::string& path) {
  flush_with(syncfs, path);
}

}  // namespace whlfit
