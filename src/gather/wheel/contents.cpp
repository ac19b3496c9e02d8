#include "whlfit/gather/wheel/contents.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/gather/wheel/mentions.hpp"
#include "whlfit/gather/wheel/packaging.hpp"
#include "whlfit/gather/wheel/zip_directory.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/metadata.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_largest_text = 16 * k_mib;
/// Stored sizes up to which a member is read whole.
constexpr uint64_t k_small_local = 3 * k_mib;
constexpr uint64_t k_small_remote = 256 * k_kib;

/// Puts the member's name into any complaint about it.
template <typename Work>
auto naming(const ZipEntry& entry, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    fail_corrupt(fmt::format("{} is damaged: {}", entry.name, error.what()));
  }
}

std::string read_text(WheelArchive& archive, const ZipEntry& entry) {
  return naming(entry, [&] { return unpack_member(*archive.source, entry, k_largest_text); });
}

bool may_be_elf(const ZipEntry& entry) {
  static const std::set<std::string_view> k_text{
      "py", "pyi", "pyx", "pxd",  "h",  "hpp",  "cuh", "cu",    "c",    "cpp",
      "cc", "inl", "txt", "json", "md", "yaml", "yml", "cmake", "cubin"};
  const auto name = base_name(entry.name);
  return entry.size >= sizeof(Elf64_Ehdr) && !k_text.contains(name.substr(name.rfind('.') + 1));
}

bool is_named_as_module(const std::string& path) {
  return path.ends_with("-linux-gnu.so") || path.ends_with("-linux-musl.so");
}

enum class Reach : uint8_t { head, head_or_whole, whole };

Binary unread(const ZipEntry& entry) {
  return {.path = entry.name, .gpu_code = {.complete = false}};
}

std::optional<Binary> read_member(ByteSource& archive, const ZipEntry& entry, Reach reach,
                                  Thoroughness thoroughness) {
  MemberSource member(archive, entry);
  if (!may_be_elf(entry) || !ElfLayout::is_elf(member.read(0, 4))) {
    if (is_named_as_module(entry.name)) {
      fail_corrupt("it is not an ELF file");
    }
    if (thoroughness == Thoroughness::every_byte) {
      member.verify();
    }
    return std::nullopt;
  }
  if (reach != Reach::whole) {
    if (auto binary = read_binary_head(member, entry.name)) {
      return binary;
    }
  }
  if (reach == Reach::head) {
    return unread(entry);
  }
  auto binary = read_binary(member, entry.name);
  member.verify();
  return binary;
}

/// Runs `work` on each entry: the largest first and side by side for a local wheel.
void each_member(WheelArchive& archive, std::vector<const ZipEntry*> entries,
                 const std::function<void(ByteSource&, const ZipEntry&)>& work) {
  if (archive.path.empty()) {
    for (const auto* entry : entries) {
      naming(*entry, [&] { work(*archive.source, *entry); });
    }
    return;
  }
  std::ranges::stable_sort(entries, std::greater(), &ZipEntry::size);
  parallel_for(entries.size(), worker_count(), [&](size_t index) {
    FileSource own(archive.path);
    naming(*entries[index], [&] { work(own, *entries[index]); });
  });
}

/// Has `work` improve on each binary that `wanted` picks, as far as a remote wheel's budget goes.
void deepen(WheelArchive& archive, std::vector<Binary>& binaries,
            const std::function<bool(const Binary&, const ZipEntry&)>& wanted,
            const std::function<void(ByteSource&, const ZipEntry&, Binary&)>& work) {
  std::map<std::string, Binary*> by_path;
  for (auto& binary : binaries) {
    by_path[binary.path] = &binary;
  }
  std::vector<const ZipEntry*> entries;
  for (const auto& entry : archive.entries) {
    if (const auto found = by_path.find(entry.name);
        found != by_path.end() && wanted(*found->second, entry)) {
      entries.push_back(&entry);
    }
  }
  try {
    each_member(archive, entries, [&](ByteSource& source, const ZipEntry& entry) {
      work(source, entry, *by_path.at(entry.name));
    });
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::too_large) {
      throw;
    }
  }
}

/// The members of the .dist-info folder that an installer would read.
struct InfoFolder {
  std::string name;
  std::map<std::string_view, const ZipEntry*> files;
};

/// Where there are several, the one that is named after the wheel.
InfoFolder find_info_folder(const WheelArchive& archive, const std::optional<WheelName>& file) {
  InfoFolder folder;
  for (const auto& entry : archive.entries) {
    const auto [top, rest] = cut(entry.name, "/");
    const auto is_own = [&, top = top] {
      return file && normal_name(cut(top, "-").first) == file->name;
    };
    if (top.ends_with(".dist-info") && rest == "METADATA" && (folder.name.empty() || is_own())) {
      folder.name = top;
    }
  }
  if (folder.name.empty()) {
    fail_corrupt("it is a zip archive with no .dist-info/METADATA, perhaps of sources");
  }
  for (const auto& entry : archive.entries) {
    if (const auto [top, rest] = cut(entry.name, "/"); top == folder.name) {
      folder.files[rest] = &entry;
    }
  }
  if (!folder.files.contains("WHEEL")) {
    fail_corrupt("it has no .dist-info/WHEEL file");
  }
  return folder;
}

Reach reach_for(const ZipEntry& entry, const WheelArchive& archive, Thoroughness thoroughness) {
  const bool remote = archive.path.empty();
  if (thoroughness == Thoroughness::every_byte ||
      entry.stored_size <= (remote ? k_small_remote : k_small_local)) {
    return Reach::whole;
  }
  return remote ? Reach::head : Reach::head_or_whole;
}

/// Whether this many stored bytes can be had without a large download.
bool can_fetch(const WheelArchive& archive, uint64_t bytes) {
  return !archive.is_large_download || bytes <= archive.source->size() / 100;
}

}  // namespace

void read_metadata(WheelArchive& archive, WheelFacts& facts) {
  const auto folder = find_info_folder(archive, facts.file);
  const auto text_of = [&](std::string_view name) {
    return folder.files.contains(name) ? read_text(archive, *folder.files.at(name)) : "";
  };
  const auto metadata_text = text_of("METADATA");
  auto metadata = Metadata::parse(metadata_text);
  WheelLayout layout{.file = facts.file,
                     .info_folder = folder.name,
                     .requires_dist = metadata.requires_dist,
                     .requires_python = metadata.requires_python,
                     .wheel_file = text_of("WHEEL"),
                     .entry_points = text_of("entry_points.txt"),
                     .metadata_is_utf8 = is_utf8(metadata_text)};
  for (const auto& entry : archive.entries) {
    layout.members.push_back(entry.name);
  }

  facts.metadata = {std::move(metadata), Origin::content};
  facts.flaws = packaging_flaws(layout);

  facts.declared_tags.clear();
  for (const auto line : split(layout.wheel_file, '\n')) {
    if (line.starts_with("Tag:")) {
      facts.declared_tags.emplace_back(trim(line.substr(4)));
    }
  }
}

std::vector<Binary> read_binaries(WheelArchive& archive, Thoroughness thoroughness) {
  const bool remote = archive.path.empty();
  if (archive.source->size() <= k_tiny_wheel) {
    thoroughness = Thoroughness::every_byte;
  }
  std::vector<const ZipEntry*> entries;
  for (const auto& entry : archive.entries) {
    // Looking into every member of a remote wheel would cost a request each.
    if (thoroughness == Thoroughness::every_byte || has_library_name(entry.name) ||
        (!remote && may_be_elf(entry))) {
      entries.push_back(&entry);
    }
  }

  std::mutex mutex;
  std::vector<Binary> binaries;
  each_member(archive, entries, [&](ByteSource& source, const ZipEntry& entry) {
    std::optional<Binary> binary;
    try {
      binary = read_member(source, entry, reach_for(entry, archive, thoroughness), thoroughness);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::too_large) {
        throw;
      }
      binary = unread(entry);
    }
    const std::scoped_lock lock(mutex);
    if (binary) {
      binaries.push_back(std::move(*binary));
    }
  });
  std::ranges::sort(binaries, {}, &Binary::path);

  // A remote wheel's budget goes to every head first, and only then to whole members.
  std::set<std::string> unsettled;
  for (const auto& binary : binaries) {
    if (!binary.elf) {
      unsettled.insert(binary.path);
    }
  }
  read_whole(archive, binaries, unsettled);
  deepen(
      archive, binaries,
      [](const Binary& binary, const ZipEntry& /*entry*/) { return binary.inferred; },
      [](ByteSource& source, const ZipEntry& entry, Binary& binary) {
        MemberSource member(source, entry, MemberSource::Use::sample);
        sample_gpu_code(member, binary);
      });
  return binaries;
}

void read_whole(WheelArchive& archive, std::vector<Binary>& binaries,
                const std::set<std::string>& paths) {
  const auto wanted = [&](const Binary& binary, const ZipEntry& entry) {
    return paths.contains(binary.path) && can_fetch(archive, entry.stored_size);
  };
  auto updated = binaries;
  deepen(archive, updated, wanted, [](ByteSource& source, const ZipEntry& entry, Binary& binary) {
    binary = read_member(source, entry, Reach::whole, Thoroughness::heads).value_or(Binary());
  });
  // What looked like a library may have turned out to be an object file.
  std::erase_if(updated, [](const Binary& binary) { return binary.path.empty(); });
  binaries = std::move(updated);
}

void read_mentions(WheelArchive& archive, WheelFacts& facts,
                   const std::set<std::string>& libraries) {
  std::vector<const ZipEntry*> sources;
  uint64_t bytes = 0;
  for (const auto& entry : archive.entries) {
    if (entry.name.ends_with(".py") && entry.size <= k_largest_text) {
      sources.push_back(&entry);
      bytes += entry.stored_size;
    }
  }
  if (libraries.empty() || !can_fetch(archive, bytes)) {
    return;
  }
  MentionSearch search(libraries);
  for (const auto* entry : sources) {
    search.search(
        naming(*entry, [&] { return MemberSource(*archive.source, *entry).read(0, entry->size); }));
  }
  search.record_in(facts);
}

}  // namespace whlfit
