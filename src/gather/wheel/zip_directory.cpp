// A zip archive ends in a directory of its members, with their sizes and offsets. That alone is
// read here, which for a remote wheel takes a request or two.

#include "whlfit/gather/wheel/zip_directory.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_most_members = 1'000'000;
constexpr uint64_t k_largest_directory = 128 * k_mib;
constexpr uint64_t k_largest_member = 8 * k_gib;
constexpr uint64_t k_largest_total = 32 * k_gib;

constexpr std::string_view k_end_mark = "PK\x05\x06";
constexpr size_t k_end_size = 22;
constexpr size_t k_locator_size = 20;
constexpr size_t k_record_size = 46;
constexpr size_t k_local_header_size = 30;
constexpr uint32_t k_see_zip64 = 0xFFFFFFFF;

[[noreturn]] void fail_by_content(ByteSource& archive) {
  if (archive.size() == 0) {
    fail_corrupt("it is empty");
  }
  const auto start = archive.read(0, std::min<uint64_t>(archive.size(), 512));
  const auto text = lower(trim(start));
  if (text.starts_with("version https://git-lfs")) {
    throw Error(Error::Kind::corrupt, "it is a Git LFS pointer, not the file itself",
                "Fetch the real file with `git lfs pull`, or from the project's download link.");
  }
  if (is_web_page(start)) {
    throw Error(Error::Kind::corrupt, "it is a web page",
                "Use the link to the file itself, not to the page about it. A login page or a "
                "proxy may also have answered.");
  }
  if (start.starts_with("PK\x03\x04")) {
    throw Error(Error::Kind::corrupt,
                fmt::format("it is cut short: its {} end before the zip directory",
                            human_size(archive.size())),
                "Download it again.");
  }
  if (start.starts_with("\x1F\x8B") || start.starts_with("BZh") ||
      start.starts_with("\xFD\x37zXZ") || contains(start, "ustar")) {
    throw Error(Error::Kind::corrupt, "it is a tar archive, probably of sources",
                "`whlfit resolve NAME` finds a prebuilt wheel.");
  }
  if (start.starts_with("\x7F\x45LF")) {
    throw Error(Error::Kind::corrupt, "it is a single library",
                "`whlfit inspect` reads libraries.");
  }
  fail_corrupt("it is not a zip archive");
}

struct Directory {
  uint64_t count;
  uint64_t size;
  uint64_t offset;
};

Directory find_directory(ByteSource& archive) {
  // The end record may be followed by a comment of up to 64 KiB. For a remote wheel this one read
  // usually brings the directory and the metadata too.
  const uint64_t tail_size =
      std::min<uint64_t>(archive.size(), 64 * k_kib + k_end_size + k_locator_size);
  const auto tail = archive.read(archive.size() - tail_size, tail_size);
  const size_t end = tail.size() < k_end_size ? std::string::npos
                                              : tail.rfind(k_end_mark, tail.size() - k_end_size);
  if (end == std::string::npos) {
    fail_by_content(archive);
  }
  Directory directory{load<uint16_t>(tail, end + 10), load<uint32_t>(tail, end + 12),
                      load<uint32_t>(tail, end + 16)};
  if (end >= k_locator_size && tail.compare(end - k_locator_size, 4, "PK\x06\x07") == 0) {
    const auto record = archive.read(load<uint64_t>(tail, end - k_locator_size + 8), 56);
    if (!record.starts_with("PK\x06\x06")) {
      fail_corrupt("its ZIP64 directory is damaged");
    }
    directory = load<Directory>(record, 32);
  }
  if (directory.count > k_most_members || directory.size > k_largest_directory) {
    fail_corrupt(fmt::format("it has more than the limit of {} files", k_most_members));
  }
  if (!within(directory.offset, directory.size, archive.size())) {
    fail_corrupt("it is cut short, or its zip directory is damaged");
  }
  return directory;
}

void apply_zip64(ZipEntry& entry, std::string_view extra) {
  for (size_t at = 0; at + 4 <= extra.size(); at += 4 + load<uint16_t>(extra, at + 2)) {
    if (load<uint16_t>(extra, at) != 1) {
      continue;
    }
    size_t field = at + 4;
    for (uint64_t* value : {&entry.size, &entry.stored_size, &entry.offset}) {
      if (*value == k_see_zip64) {
        *value = load<uint64_t>(extra, std::exchange(field, field + 8));
      }
    }
  }
}

void check_name(const std::string& name) {
  const auto path = "/" + replace_all(name, "\\", "/") + "/";
  if (path.starts_with("//") || contains(path, "/../") || has(name, '\0')) {
    fail_corrupt(fmt::format("its member '{}' would be written outside the package", name));
  }
}

void check_layout(std::vector<ZipEntry>& entries, uint64_t directory_offset) {
  std::ranges::sort(entries, {}, &ZipEntry::offset);
  std::unordered_set<std::string_view> names;
  uint64_t total = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    auto& entry = entries[i];
    entry.end = i + 1 < entries.size() ? entries[i + 1].offset : directory_offset;
    if (!names.insert(entry.name).second) {
      fail_corrupt(fmt::format("it holds '{}' twice", entry.name));
    }
    total += entry.size;
    if (entry.size > k_largest_member || total > k_largest_total) {
      fail_corrupt(
          fmt::format("it would unpack to more than the limit of {} GiB a file or {} GiB in all, "
                      "like a zip bomb",
                      k_largest_member / k_gib, k_largest_total / k_gib));
    }
    if (entry.offset > directory_offset ||
        !within(entry.offset + k_local_header_size + entry.name.size(), entry.stored_size,
                entry.end)) {
      fail_corrupt(fmt::format("its member '{}' overlaps the next", entry.name));
    }
  }
}

}  // namespace

ZipDirectory read_zip_directory(ByteSource& archive) {
  const auto directory = find_directory(archive);
  const auto records = archive.read(directory.offset, directory.size);
  std::vector<ZipEntry> entries;
  for (size_t at = 0; at < records.size();) {
    if (records.compare(at, 4, "PK\x01\x02") != 0 || entries.size() > k_most_members) {
      fail_corrupt("its zip directory is damaged");
    }
    const auto [name_size, extra_size, comment_size] =
        load<std::array<uint16_t, 3>>(records, at + 28);
    ZipEntry entry{std::string(slice(records, at + k_record_size, name_size)),
                   load<uint16_t>(records, at + 10),
                   load<uint32_t>(records, at + 16),
                   load<uint32_t>(records, at + 20),
                   load<uint32_t>(records, at + 24),
                   load<uint32_t>(records, at + 42)};
    // The upper half of its attributes is the Unix mode.
    entry.is_executable = (load<uint16_t>(records, at + 40) & S_IXUSR) != 0;
    apply_zip64(entry, slice(records, at + k_record_size + name_size, extra_size));
    if ((load<uint16_t>(records, at + 8) & 1U) != 0) {
      fail_corrupt("it is encrypted");
    }
    check_name(entry.name);
    entries.push_back(std::move(entry));
    at += k_record_size + name_size + extra_size + comment_size;
  }
  check_layout(entries, directory.offset);
  const auto is_folder = [](const ZipEntry& entry) { return entry.name.ends_with('/'); };
  Strings folders;
  for (const auto& entry : entries | std::views::filter(is_folder)) {
    folders.push_back(entry.name);
  }
  std::erase_if(entries, is_folder);
  return {std::move(entries), std::move(folders)};
}

}  // namespace whlfit
