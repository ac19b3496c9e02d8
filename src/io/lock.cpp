#include "whlfit/io/lock.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/io/tree.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace whlfit {

bool is_still_at(const Descriptor& file, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

FileLock::FileLock(const std::string& path, const std::function<void()>& on_waiting) {
  for (auto folder = dir_name(path); !folder.empty() && !is_folder(folder);
       folder = dir_name(folder)) {
    m_made_folders.push_back(folder);
  }
  for (bool has_waited = false; m_file.get() < 0 || !is_still_at(m_file, path);) {
    make_folders(dir_name(path));
    m_file = Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
    if (m_file.get() < 0) {
      fail_errno(Error::Kind::system, "cannot make the lock " + path);
    }
    if (flock(m_file.get(), LOCK_EX | LOCK_NB) == 0) {
      continue;
    }
    const bool is_taken = errno == EWOULDBLOCK;
    if (is_taken && !std::exchange(has_waited, true)) {
      on_waiting();
    }
    if (!is_taken || flock(m_file.get(), LOCK_EX) != 0) {
      fail_errno(Error::Kind::system, "cannot lock " + path);
    }
  }
  m_path.emplace(path);
}

FileLock::~FileLock() {
  m_path.reset();
  for (const auto& folder : m_made_folders) {
    rmdir(folder.c_str());
  }
}

void FileLock::pass_to_children(bool passed) const {
  fcntl(m_file.get(), F_SETFD, passed ? 0 : FD_CLOEXEC);
}

uint64_t FileLock::time_on_disk() const {
  futimens(m_file.get(), nullptr);
  return status_at(m_path->path()).value_or(FileStatus()).changed;
}

bool FileLock::is_held(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file.get() >= 0 && flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace whlfit
