#include "whlfit/gather/binary/hip_bundles.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/decompress.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/inflate.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/gpu_code.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

constexpr std::string_view k_plain_bundle = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view k_packed_bundle = "CCOB";
constexpr uint64_t k_longest_bundle_header = 32;
constexpr uint64_t k_most_bundle_entries = 1000;
constexpr size_t k_most_bundles = 200'000;
constexpr size_t k_longest_bundle_id = 256;
constexpr size_t k_most_amd_targets = 200;
constexpr uint16_t k_zlib_method = 0;
constexpr uint16_t k_newest_bundle_version = 3;

[[noreturn]] void fail_broken_bundle() {
  fail_corrupt("its GPU code is damaged: an offload bundle's sizes do not add up");
}

Pull bytes_of(ByteSource& source, Extent range) {
  return [&source, range](std::span<char> output) mutable {
    const uint64_t wanted = std::min({range.size, uint64_t{output.size()}, 16 * k_kib});
    const size_t count =
        wanted == 0 ? 0 : source.chunk(range.offset, wanted).copy(output.data(), wanted);
    range = {range.offset + count, range.size - count};
    return count;
  };
}

/// "gfx90a:xnack-" for "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-". Empty for the host's entry.
std::string target_in_id(std::string_view id) {
  auto target = cut(id, "-amdhsa-").second;
  target.remove_prefix(std::min(target.find_first_not_of('-'), target.size()));
  if (!std::ranges::all_of(target,
                           [](char c) { return is_alnum(c) || contains(":+-", {&c, 1}); })) {
    fail_broken_bundle();
  }
  return std::string(target);
}

/// Returns the size of the plain bundle that `pull` gives.
uint64_t read_bundle_table(const Pull& pull, AmdCode& code) {
  uint64_t table_size = 0;
  const auto take = [&](size_t size) {
    std::string bytes(size, '\0');
    if (pull_fully(pull, bytes) != size) {
      fail_broken_bundle();
    }
    table_size += size;
    return bytes;
  };
  const auto head = take(k_plain_bundle.size() + 8);
  const auto count = load<uint64_t>(head, k_plain_bundle.size());
  if (!head.starts_with(k_plain_bundle) || count > k_most_bundle_entries) {
    fail_broken_bundle();
  }
  uint64_t end = 0;
  for (uint64_t index = 0; index < count; ++index) {
    const auto entry = take(24);
    const Extent content{load<uint64_t>(entry, 0), load<uint64_t>(entry, 8)};
    const auto id_size = load<uint64_t>(entry, 16);
    if (id_size > k_longest_bundle_id || !within(content.offset, content.size, UINT64_MAX)) {
      fail_broken_bundle();
    }
    end = std::max(end, content.size == 0 ? 0 : content.end());
    if (auto target = target_in_id(take(id_size)); !target.empty()) {
      code.add(std::move(target));
    }
  }
  if (code.targets.size() > k_most_amd_targets) {
    fail_corrupt("its GPU code has more targets than the limit");
  }
  return std::max(end, table_size);
}

/// zlib's two bytes of header stand before a plain deflate stream.
std::string inflated_start(ByteSource& source, Extent data) {
  const auto stored = source.read(data.offset, std::min(data.size, 64 * k_kib));
  auto input = std::string_view(stored).substr(std::min<size_t>(2, stored.size()));
  std::string start(64 * k_kib, '\0');
  start.resize(Inflater().inflate(input, start));
  return start;
}

/// Returns how far it is to where the next bundle may start.
uint64_t read_packed_bundle(ByteSource& source, Extent rest, std::string_view header,
                            AmdCode& code) {
  const auto version = load<uint16_t>(header, 4);
  const uint64_t header_size = version == 3 ? 32 : 16 + 4 * version;
  // The first version does not say where it ends.
  const uint64_t stated = version == 3 ? load<uint64_t>(header, 8) : load<uint32_t>(header, 8);
  const uint64_t size = version == 1 ? rest.size : stated;
  if (size < header_size || size > rest.size) {
    fail_broken_bundle();
  }
  const Extent data{rest.offset + header_size, size - header_size};
  if (load<uint16_t>(header, 6) == k_zlib_method) {
    const auto start = inflated_start(source, data);
    MemorySource inflated(start);
    read_bundle_table(bytes_of(inflated, {0, start.size()}), code);
  } else {
    read_bundle_table(decompressed(bytes_of(source, data)), code);
  }
  return version == 1 ? header_size : size;
}

/// Padding lies between bundles, and each starts at a multiple of 8 at least.
std::optional<uint64_t> find_bundle(ByteSource& source, uint64_t at, Extent section) {
  for (at = section.offset + align_up(at - section.offset, 8); at + 8 <= section.end();) {
    const auto block = source.read(at, std::min(4 * k_kib, section.end() - at));
    for (std::string_view rest = block; rest.size() >= 8; rest.remove_prefix(8), at += 8) {
      const bool is_packed =
          rest.starts_with(k_packed_bundle) && rest[4] != 0 && rest[5] == 0 && rest[7] == 0;
      if (is_packed || rest.starts_with(k_plain_bundle.substr(0, 8))) {
        return at;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

AmdCode read_amd_code(ByteSource& source, Extent section, size_t most) {
  AmdCode code;
  uint64_t at = section.offset;
  for (size_t count = 0; const auto start = find_bundle(source, at, section); ++count) {
    const Extent rest{*start, section.end() - *start};
    const auto header = source.read(rest.offset, std::min(rest.size, k_longest_bundle_header));
    const bool is_packed = header.starts_with(k_packed_bundle);
    if (is_packed && load<uint16_t>(header, 4) > k_newest_bundle_version) {
      code.complete = false;
      break;
    }
    const uint64_t size = is_packed ? read_packed_bundle(source, rest, header, code)
                                    : read_bundle_table(bytes_of(source, rest), code);
    if (size > rest.size || count == k_most_bundles) {
      fail_broken_bundle();
    }
    at = rest.offset + size;
    if (count + 1 == most) {
      code.complete = section.end() - at < 4 * k_kib;
      break;
    }
  }
  return code;
}

}  // namespace whlfit
