#include "whlfit/gather/binary/fatbin.hpp"

#include "whlfit/base/text.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// The magic number, version 1, and a header of 16 bytes.
constexpr std::string_view k_container_start{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};
constexpr uint64_t k_container_header_size = 16;
constexpr size_t k_most_containers = 200'000;
constexpr size_t k_most_entries = 1000;
constexpr size_t k_most_groups = 1000;

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t stored_size;
  uint32_t compressed_size;
  uint32_t options;
  uint16_t minor;
  uint16_t major;
  uint32_t architecture;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
};
/// Of a compressed entry, in its header.
constexpr uint64_t k_unpacked_size_at = 56;

/// With nvcc 13, machine code with no kernel takes up to 3.5 KiB.
constexpr uint64_t k_largest_stub = 4 * k_kib;
/// The headers and tables of a single kernel take more than this.
constexpr uint64_t k_surely_stub = k_kib;

constexpr uint16_t k_ptx = 1;
constexpr uint16_t k_cubin = 2;
constexpr uint64_t k_zstd = 0x8000;
constexpr uint64_t k_one_chip = 0x100000;
constexpr uint64_t k_family = 0x200000;

GpuImage image_of(const EntryHeader& entry) {
  GpuImage image{entry.kind == k_ptx, static_cast<int>(entry.architecture)};
  if ((entry.flags & k_one_chip) != 0) {
    image.suffix = 'a';
  } else if ((entry.flags & k_family) != 0) {
    image.suffix = 'f';
  }
  image.ptx_isa = image.ptx ? entry.major * 10 + entry.minor : 0;
  image.zstd = (entry.flags & k_zstd) != 0;
  return image;
}

/// Whether the machine code of the entry at `at` is known to hold no function.
bool holds_no_kernel(ByteSource& source, uint64_t at, const EntryHeader& entry) {
  if (entry.stored_size > k_largest_stub || entry.header_size < k_unpacked_size_at + 8) {
    return false;
  }
  const auto unpacked = load<uint64_t>(source.read(at + k_unpacked_size_at, 8), 0);
  if (unpacked != 0) {
    return unpacked < k_surely_stub;
  }
  const auto code = source.read(at + entry.header_size, entry.stored_size);
  return ElfLayout::is_elf(code) && !contains(code, ".text.");
}

/// Leaves `at` after the last header that it read, so that the search never goes back.
std::optional<GpuCode::Group> read_container(ByteSource& source, uint64_t& at, uint64_t limit) {
  GpuCode::Group group{.offset = at};
  at += k_container_start.size();
  if (!within(at, 8, limit)) {
    return std::nullopt;
  }
  const auto size = load<uint64_t>(source.read(at, 8), 0);
  at += 8;
  if (!within(at, size, limit)) {
    return std::nullopt;
  }
  group.size = k_container_header_size + size;
  const uint64_t end = at + size;
  bool has_kernel = false;
  for (size_t count = 0; at < end; ++count) {
    if (count == k_most_entries || !within(at, sizeof(EntryHeader), end)) {
      return std::nullopt;
    }
    const auto entry = load<EntryHeader>(source.read(at, sizeof(EntryHeader)), 0);
    if (entry.header_size < sizeof entry ||
        !within(at + entry.header_size, entry.stored_size, end)) {
      return std::nullopt;
    }
    if (entry.kind == k_ptx || entry.kind == k_cubin) {
      if (entry.architecture < 10 || entry.architecture > 999) {
        return std::nullopt;
      }
      group.images.push_back(image_of(entry));
    }
    // PTX beside it is of the same source.
    if (entry.kind == k_cubin) {
      has_kernel = has_kernel || !holds_no_kernel(source, at, entry);
      group.is_stub = !has_kernel;
    }
    at += entry.header_size + entry.stored_size;
  }
  return group;
}

/// Containers are 8-byte aligned in their section, and so in the file.
std::optional<uint64_t> find_start(ByteSource& source, uint64_t at, uint64_t end) {
  const auto wanted = load<uint64_t>(k_container_start, 0);
  for (uint64_t hint = 8; (at = align_up(at, 8)) + 8 <= end; hint = 256 * k_kib) {
    const auto piece = source.chunk(at, hint).substr(0, end - at);
    if (piece.size() < 8) {
      if (source.read(at, 8) == k_container_start) {
        return at;
      }
      at += 8;
      continue;
    }
    for (const char* word = piece.data(); word + 8 <= piece.end(); word += 8, at += 8) {
      uint64_t value = 0;
      std::memcpy(&value, word, 8);
      if (value == wanted) {
        return at;
      }
    }
  }
  return std::nullopt;
}

/// Stricter than read_container, which has the chain of sizes to go by.
bool is_surely_entry(const EntryHeader& entry) {
  constexpr uint64_t k_64_bit_linux = 0x11;
  constexpr uint64_t k_64_bit_windows = 0x41;
  return (entry.kind == k_ptx || entry.kind == k_cubin) && entry.header_size % 8 == 0 &&
         entry.header_size >= 64 && entry.header_size <= 4 * k_kib && entry.stored_size % 8 == 0 &&
         entry.stored_size > 0 && entry.stored_size < 4 * k_gib &&
         entry.compressed_size <= entry.stored_size && entry.architecture >= 10 &&
         entry.architecture <= 999 &&
         ((entry.flags & k_64_bit_linux) == k_64_bit_linux ||
          (entry.flags & k_64_bit_windows) == k_64_bit_windows) &&
         entry.flags >> 32U == 0;
}

void require_padding(ByteSource& source, uint64_t from, uint64_t to) {
  if (from < to &&
      source.read(from, std::min<uint64_t>(to - from, 4)) == k_container_start.substr(0, 4)) {
    fail_broken_container();
  }
}

}  // namespace

void fail_broken_container() {
  fail_corrupt("its GPU code is damaged: a fat binary's sizes do not add up");
}

std::optional<uint64_t> container_size_at(ByteSource& source, uint64_t offset) {
  if (!within(offset, k_container_header_size, source.size())) {
    return std::nullopt;
  }
  const auto header = source.read(offset, k_container_header_size);
  const auto size = load<uint64_t>(header, k_container_start.size());
  const bool is_sound = header.starts_with(k_container_start) && size < source.size();
  return is_sound ? std::optional(k_container_header_size + size) : std::nullopt;
}

std::vector<GpuImage> find_entries(std::string_view bytes,
                                   const std::function<bool(size_t, size_t)>& is_known) {
  // The kind's high byte, and the version that every CUDA so far writes.
  constexpr std::string_view k_mark{"\x00\x01\x01", 3};
  std::vector<GpuImage> images;
  for (size_t at = 0; within(at, sizeof(EntryHeader), bytes.size()); ++at) {
    const auto* mark = static_cast<const char*>(
        memmem(&bytes[at + 1], bytes.size() - sizeof(EntryHeader) - at + k_mark.size(),
               k_mark.data(), k_mark.size()));
    if (mark == nullptr) {
      break;
    }
    at = static_cast<size_t>(mark - bytes.data()) - 1;
    if (const auto entry = load<EntryHeader>(bytes, at); is_surely_entry(entry) &&
                                                         entry.stored_size > k_largest_stub &&
                                                         is_known(at, sizeof entry)) {
      images.push_back(image_of(entry));
    }
  }
  return images;
}

std::vector<GpuCode::Group> find_containers(ByteSource& source, Extent range,
                                            std::vector<uint64_t>* broken) {
  std::vector<GpuCode::Group> containers;
  const uint64_t end = range.offset + range.size;
  for (uint64_t at = range.offset;;) {
    const auto start = find_start(source, at, end);
    if (!start) {
      break;
    }
    at = *start;
    if (auto container = read_container(source, at, end)) {
      containers.push_back(std::move(*container));
    } else if (broken != nullptr && broken->size() < k_most_containers) {
      broken->push_back(*start);
    }
    if (containers.size() > k_most_containers) {
      fail_corrupt("it has more fat binaries than the limit");
    }
  }
  return containers;
}

GpuCode gpu_code_in(const std::vector<GpuCode::Group>& containers, Extent section,
                    ByteSource& source) {
  GpuCode code{.size = section.size, .seen = section.size};
  uint64_t covered = section.offset;
  for (const auto& container : containers) {
    if (container.offset < section.offset ||
        !within(container.offset - section.offset, container.size, section.size)) {
      continue;
    }
    if (container.offset - covered >= k_container_header_size) {
      require_padding(source, covered, container.offset);
    }
    covered = container.offset + container.size;
    code.add(container);
    if (code.groups.size() > k_most_groups) {
      fail_corrupt("it has more kinds of fat binary than the limit");
    }
  }
  require_padding(source, covered, section.offset + section.size);
  return code;
}

}  // namespace whlfit
