// Files, folders and variables of the machine that whlfit runs on. A question, such as `is_file`,
// never throws. Reading throws an unreadable Error, and writing a system Error.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/text.hpp"

#include <cerrno>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

/// Empty when it is unset.
std::string read_variable(const std::string& name);
/// The first of these variables that is set and not empty.
std::string first_variable(const Strings& names);

Strings variable_names();

/// Whether a setting's text turns it on.
bool is_on(std::string_view value);

/// XDG_CONFIG_HOME, or ~/.config.
std::string configuration_folder();

bool is_file(const std::string& path);
bool is_folder(const std::string& path);
std::string current_folder();
std::string absolute_path(const std::string& path);
/// The `file:` URL of a path, which may be relative.
std::string file_url(const std::string& path);
/// With links resolved; empty when it does not exist.
std::string real_path(const std::string& path);
/// Sorted names; none when the folder cannot be read.
Strings list_folder(const std::string& path);
/// Sets errno where it fails.
bool make_folders(const std::string& path);
void remove_tree(const std::string& path);
/// Searches PATH, passing over `skipped_folder`. Empty when there is none.
std::string find_program(const std::string& name, const std::string& skipped_folder = {});
/// The nearest folder at or above the current one that holds `name`, or empty.
std::string find_upwards(const std::string& name);

/// Throws an Error that ends in errno's meaning.
[[noreturn]] void fail_errno(Error::Kind kind, const std::string& what);

/// A new folder of this user's alone, which goes with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { remove_tree(m_path); }
  const std::string& path() const { return m_path; }

 private:
  std::string m_path;
};

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : m_fd(fd) {}
  Descriptor(Descriptor&& other) noexcept : m_fd(std::exchange(other.m_fd, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(m_fd, other.m_fd);
    return *this;
  }
  ~Descriptor();
  int get() const { return m_fd; }

 private:
  int m_fd;
};

/// Passes a file or pipe ("-" is standard input) to `consume`, piece by piece.
void stream_file(const std::string& path, const std::function<void(std::string_view)>& consume);
std::string read_file(const std::string& path, uint64_t limit = 64 * k_mib);
/// Nothing for what is not a regular file, is too large or cannot be read.
std::optional<std::string> try_read_file(const std::string& path, uint64_t limit = 64 * k_mib);
/// As UTF-8, in whichever Unicode encoding it was saved.
std::string read_text_file(const std::string& path, uint64_t limit = 64 * k_mib);
/// The same with line ends and spaces normalised, for a file that people type.
std::string read_typed_file(const std::string& path, uint64_t limit = 64 * k_mib);
/// Lower-case hexadecimal.
std::string sha256_of_file(const std::string& path);

/// Sets errno where it fails.
bool write_all(int fd, std::string_view bytes);
/// Readers see the old content or the new, and a failure leaves nothing behind.
void write_file(const std::string& path, std::string_view content);
/// The same through a link. A device or a pipe is written into.
void write_named_file(const std::string& path, std::string_view content);

/// A regular file read with pread, so that its pages do not count as this process's memory.
class FileSource : public ByteSource {
 public:
  explicit FileSource(const std::string& path);
  uint64_t size() const override { return m_size; }
  std::string_view chunk(uint64_t offset, uint64_t wanted) override;

 private:
  std::string m_path;
  Descriptor m_file;
  uint64_t m_size = 0;
  std::string m_buffer;
  uint64_t m_buffer_offset = 0;
};

class MappedFile {
 public:
  /// Null when `path` is not a readable regular file.
  static std::unique_ptr<MappedFile> open(const std::string& path);
  explicit MappedFile(std::string_view bytes) : m_bytes(bytes) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();
  std::string_view bytes() const { return m_bytes; }
  /// Maps the pages of a part of one in a single call, where the kernel can.
  static void bring_in(std::string_view part);

 private:
  std::string_view m_bytes;
};

}  // namespace whlfit
