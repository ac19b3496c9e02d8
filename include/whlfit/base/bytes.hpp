// Bounds-checked access to bytes from strangers. Every format read here is little-endian.

#pragma once

#include "whlfit/base/error.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace whlfit {

constexpr uint64_t k_kib = 1024;
constexpr uint64_t k_mib = k_kib * k_kib;
constexpr uint64_t k_gib = k_mib * k_kib;

/// Whether [offset, offset + size) lies within `total` bytes, with no overflow.
constexpr bool within(uint64_t offset, uint64_t size, uint64_t total) {
  return offset <= total && size <= total - offset;
}

constexpr uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// A range of a file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;

  uint64_t end() const { return offset + size; }
};

/// Out of line, so that the checks below are small enough to be inlined.
[[noreturn, gnu::noinline]] inline void fail_outside() {
  fail_corrupt("an offset points outside the data");
}

inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (!within(offset, size, bytes.size())) {
    fail_outside();
  }
  return {bytes.data() + offset, size};
}

template <typename T>
inline T load(std::string_view bytes, uint64_t offset) {
  T value;
  const auto part = slice(bytes, offset, sizeof(T));
  std::memcpy(&value, part.data(), part.size());
  return value;
}

template <typename T>
void append_raw(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

inline std::string_view c_string_at(std::string_view bytes, uint64_t offset) {
  const size_t end = bytes.find('\0', offset);
  if (end == std::string_view::npos) {
    fail_corrupt("a name runs past the end of its table");
  }
  return bytes.substr(offset, end - offset);
}

/// Random access to a file, a URL or a zip member.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  virtual uint64_t size() const = 0;

  /// At least one byte from `offset`, which must be below size(). `wanted` says how many the
  /// caller expects to use; fewer or more may come. The view lasts until the next call.
  virtual std::string_view chunk(uint64_t offset, uint64_t wanted) = 0;

  /// Says that a range is about to be read, so that from a server it can come in one request.
  virtual void prefetch(Extent /*range*/) {}
  /// Throws a too_large Error where fetching this many more bytes would take a large download.
  virtual void require_budget(uint64_t /*bytes*/) const {}

  /// Exactly `count` bytes.
  std::string read(uint64_t offset, uint64_t count) {
    std::string bytes;
    read_onto(bytes, offset, count);
    return bytes;
  }

  /// `bytes` is a string or a vector.
  template <typename Bytes>
  void read_onto(Bytes& bytes, uint64_t offset, uint64_t count) {
    if (!within(offset, count, size())) {
      fail_corrupt("it is cut short, or an offset in it is wrong");
    }
    bytes.reserve(bytes.size() + count);
    for (const uint64_t end = offset + count; offset < end;) {
      const auto piece = chunk(offset, end - offset).substr(0, end - offset);
      bytes.insert(bytes.end(), piece.begin(), piece.end());
      offset += piece.size();
    }
  }
};

/// A range of another source, which must hold it.
class PartSource : public ByteSource {
 public:
  PartSource(ByteSource& whole, Extent part) : m_whole(whole), m_part(part) {}
  uint64_t size() const override { return m_part.size; }
  std::string_view chunk(uint64_t offset, uint64_t wanted) override {
    const uint64_t left = m_part.size - offset;
    return m_whole.chunk(m_part.offset + offset, std::min(wanted, left)).substr(0, left);
  }
  void prefetch(Extent range) override {
    m_whole.prefetch({m_part.offset + range.offset, range.size});
  }
  void require_budget(uint64_t bytes) const override { m_whole.require_budget(bytes); }

 private:
  ByteSource& m_whole;
  Extent m_part;
};

/// Does not own its bytes.
class MemorySource : public ByteSource {
 public:
  explicit MemorySource(std::string_view bytes) : m_bytes(bytes) {}
  uint64_t size() const override { return m_bytes.size(); }
  std::string_view chunk(uint64_t offset, uint64_t /*wanted*/) override {
    return m_bytes.substr(offset);
  }

 private:
  std::string_view m_bytes;
};

}  // namespace whlfit
