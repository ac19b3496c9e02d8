#include "whlfit/io/file.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/io/interrupt.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace whlfit {

namespace {

namespace fs = std::filesystem;

/// Follows links.
fs::file_status status_of(const std::string& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

/// O_NONBLOCK keeps a named pipe with no writer from hanging us.
Descriptor open_regular(const std::string& path, uint64_t& size) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    return Descriptor();
  }
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    return Descriptor();
  }
  size = static_cast<uint64_t>(status.st_size);
  return file;
}

}  // namespace

std::string read_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

std::string first_variable(const Strings& names) {
  for (const auto& name : names) {
    if (auto value = read_variable(name); !value.empty()) {
      return value;
    }
  }
  return {};
}

Strings variable_names() {
  Strings names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    names.emplace_back(cut(*entry, "=").first);
  }
  return names;
}

bool is_on(std::string_view value) {
  return has(Strings{"1", "true", "yes", "on"}, lower(value));
}

std::string configuration_folder() {
  const auto folder = read_variable("XDG_CONFIG_HOME");
  return folder.empty() ? read_variable("HOME") + "/.config" : folder;
}

bool is_file(const std::string& path) {
  return fs::is_regular_file(status_of(path));
}
bool is_folder(const std::string& path) {
  return fs::is_directory(status_of(path));
}

std::string current_folder() {
  std::error_code ignored;
  return fs::current_path(ignored).string();
}

std::string absolute_path(const std::string& path) {
  return normal_path(join_path(current_folder(), path));
}

std::string file_url(const std::string& path) {
  return "file://" + percent_encode(absolute_path(path));
}

std::string real_path(const std::string& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

Strings list_folder(const std::string& path) {
  Strings names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.emplace_back(base_name(entry->path().native()));
  }
  std::ranges::sort(names);
  return names;
}

bool make_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  errno = error.value();
  return !error;
}

void remove_tree(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::string find_program(const std::string& name, const std::string& skipped_folder) {
  const auto folders = read_variable("PATH");
  for (const auto folder : split(folders, ':')) {
    const auto path = join_path(folder, name);
    if (folder.empty() || !is_file(path) || access(path.c_str(), X_OK) != 0) {
      continue;
    }
    if (skipped_folder.empty() || real_path(std::string(folder)) != skipped_folder) {
      return absolute_path(path);
    }
  }
  return {};
}

std::string find_upwards(const std::string& name) {
  for (auto folder = current_folder(); !folder.empty();
       folder = folder == "/" ? "" : dir_name(folder)) {
    if (fs::exists(status_of(join_path(folder, name)))) {
      return folder;
    }
  }
  return {};
}

void fail_errno(Error::Kind kind, const std::string& what) {
  throw Error(kind, what + ": " + std::strerror(errno));
}

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  m_path = std::filesystem::temp_directory_path(error) / "whlfit-XXXXXX";
  errno = error.value();
  if (error || mkdtemp(m_path.data()) == nullptr) {
    fail_errno(Error::Kind::system, "cannot make a temporary folder");
  }
}

Descriptor::~Descriptor() {
  if (m_fd >= 0) {
    close(m_fd);
  }
}

void stream_file(const std::string& path, const std::function<void(std::string_view)>& consume) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) {
    fail_errno(Error::Kind::unreadable, "cannot read " + path);
  }
  constexpr size_t k_piece = 64 * k_kib;
  const auto buffer = std::make_unique_for_overwrite<std::array<char, k_piece>>();
  for (ssize_t count = 0; (count = read(file.get(), buffer->data(), k_piece)) != 0;) {
    if (count > 0) {
      consume({buffer->data(), static_cast<size_t>(count)});
    } else if (errno != EINTR) {
      fail_errno(Error::Kind::unreadable, "cannot read " + path);
    }
  }
}

std::string read_file(const std::string& path, uint64_t limit) {
  std::string content;
  std::error_code unknown;
  if (const uint64_t size = fs::file_size(path, unknown); !unknown) {
    content.reserve(std::min(size, limit));
  }
  stream_file(path, [&](std::string_view piece) {
    if (content.size() + piece.size() > limit) {
      fail_unreadable(fmt::format("{} is larger than the limit of {} MiB", path, limit / k_mib));
    }
    content += piece;
  });
  return content;
}

std::optional<std::string> try_read_file(const std::string& path, uint64_t limit) {
  if (!is_file(path)) {
    return std::nullopt;
  }
  try {
    return read_file(path, limit);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string read_text_file(const std::string& path, uint64_t limit) {
  return decode_text(read_file(path, limit));
}

std::string read_typed_file(const std::string& path, uint64_t limit) {
  return normalise_typed_text(read_text_file(path, limit));
}

std::string sha256_of_file(const std::string& path) {
  Sha256 hash;
  stream_file(path, [&](std::string_view piece) { hash.add(piece); });
  return hash.finish();
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

void write_file(const std::string& path, std::string_view content) {
  static std::atomic<int> serial;
  const TemporaryPath temporary(fmt::format("{}.{}-{}.tmp", path, getpid(), ++serial));
  const Descriptor file(
      open(temporary.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0 || !write_all(file.get(), content) ||
      std::rename(temporary.path().c_str(), path.c_str()) != 0) {
    fail_errno(Error::Kind::system, "cannot write " + path);
  }
}

void write_named_file(const std::string& path, std::string_view content) {
  if (const auto real = real_path(path); is_file(path) || !std::filesystem::exists(path)) {
    write_file(real.empty() ? path : real, content);
    return;
  }
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (file.get() < 0 || !write_all(file.get(), content)) {
    fail_errno(Error::Kind::system, "cannot write " + path);
  }
}

FileSource::FileSource(const std::string& path) : m_path(path) {
  m_file = open_regular(path, m_size);
  if (m_file.get() < 0) {
    fail_errno(Error::Kind::unreadable, "cannot read " + path);
  }
}

std::string_view FileSource::chunk(uint64_t offset, uint64_t wanted) {
  if (offset < m_buffer_offset || offset >= m_buffer_offset + m_buffer.size()) {
    m_buffer.resize(std::clamp<uint64_t>(wanted, 512, 256 * k_kib));
    const ssize_t count =
        pread(m_file.get(), m_buffer.data(), m_buffer.size(), static_cast<off_t>(offset));
    m_buffer.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    m_buffer_offset = offset;
    if (count < 0) {
      fail_errno(Error::Kind::unreadable, "cannot read " + m_path);
    }
    if (count == 0) {
      fail_corrupt("it is cut short");
    }
  }
  return std::string_view(m_buffer).substr(offset - m_buffer_offset);
}

std::unique_ptr<MappedFile> MappedFile::open(const std::string& path) {
  uint64_t size = 0;
  const Descriptor file = open_regular(path, size);
  if (file.get() < 0) {
    // A library that is there must not be reported as missing.
    if (errno == EMFILE || errno == ENFILE) {
      fail_errno(Error::Kind::system, "cannot open " + path);
    }
    return nullptr;
  }
  if (size == 0) {
    return std::make_unique<MappedFile>(std::string_view());
  }
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) {
    if (errno == ENOMEM) {
      fail_errno(Error::Kind::system, "cannot map " + path);
    }
    return nullptr;
  }
  return std::make_unique<MappedFile>(std::string_view(static_cast<const char*>(start), size));
}

void MappedFile::bring_in(std::string_view part) {
  constexpr int k_populate_read = 22;  // MADV_POPULATE_READ, which old headers lack.
  const size_t lead = reinterpret_cast<uintptr_t>(part.data()) % static_cast<size_t>(getpagesize());
  if (!part.empty()) {
    madvise(const_cast<char*>(part.data()) - lead, lead + part.size(), k_populate_read);
  }
}

MappedFile::~MappedFile() {
  if (!m_bytes.empty()) {
    munmap(const_cast<char*>(m_bytes.data()), m_bytes.size());
  }
}

}  // namespace whlfit
