#include "whlfit/gather/wheel/contents.hpp"

#include "whlfit/base/parallel.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/remote_file.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <algorithm>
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
/// Stored sizes up to which a member is read whole, and up to which every CRC of a wheel is
/// checked.
constexpr uint64_t k_small_local = 3 * k_mib;
constexpr uint64_t k_small_remote = 256 * k_kib;
constexpr uint64_t k_tiny_wheel = 512 * k_kib;

/// Puts the member's name into any complaint about it.
template <typename Work>
auto about(const ZipEntry& entry, const Work& work) {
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
  return about(entry, [&] { return unpack_member(*archive.source, entry, k_largest_text); });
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
                                  bool verify_any) {
  MemberSource member(archive, entry);
  if (!may_be_elf(entry) || !ElfLayout::is_elf(member.read(0, 4))) {
    if (is_named_as_module(entry.name)) {
      fail_corrupt("it is not an ELF file");
    }
    if (verify_any) {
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
      about(*entry, [&] { work(*archive.source, *entry); });
    }
    return;
  }
  std::ranges::stable_sort(entries, std::greater(), &ZipEntry::size);
  parallel_for(entries.size(), worker_count(), [&](size_t index) {
    FileSource own(archive.path);
    about(*entries[index], [&] { work(own, *entries[index]); });
  });
}

/// Has `work` improve on each binary that `wanted` picks, as far as a remote wheel's budget goes.
void deepen(WheelArchive& archive, WheelFacts& facts,
            const std::function<bool(const Binary&, const ZipEntry&)>& wanted,
            const std::function<void(ByteSource&, const ZipEntry&, Binary&)>& work) {
  std::map<std::string, Binary*> by_path;
  for (auto& binary : facts.binaries) {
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
    return;
  }
}

}  // namespace

void read_metadata(WheelArchive& archive, WheelFacts& facts) {
  std::vector<const ZipEntry*> metadata;
  const ZipEntry* wheel = nullptr;
  std::set<std::string> importable;
  for (const auto& entry : archive.entries) {
    const auto [top, rest] = cut(entry.name, "/");
    if (top.ends_with(".dist-info") && rest == "METADATA") {
      metadata.push_back(&entry);
    }
    if (top.ends_with(".dist-info") && rest == "WHEEL") {
      wheel = &entry;
    }
    if (!entry.name.ends_with(".py") && !entry.name.ends_with(".so")) {
      continue;
    }
    const auto path = installed_path(entry.name);
    const auto [first, inside] = cut(path, "/");
    if (inside == "__init__.py" || (inside.empty() && !first.starts_with("lib"))) {
      importable.emplace(cut(first, ".").first);
    }
  }
  if (metadata.empty()) {
    fail_corrupt("it is a zip archive with no .dist-info/METADATA, perhaps of sources");
  }
  if (metadata.size() > 1) {
    fail_corrupt("it has more than one .dist-info folder");
  }
  if (wheel == nullptr) {
    fail_corrupt("it has no .dist-info/WHEEL file");
  }
  facts.metadata = Metadata::parse(read_text(archive, *metadata[0]));
  facts.top_level.assign(importable.begin(), importable.end());
  facts.declared_tags.clear();
  const auto description = read_text(archive, *wheel);
  for (const auto line : split(description, '\n')) {
    if (line.starts_with("Tag:")) {
      facts.declared_tags.emplace_back(trim(line.substr(4)));
    }
  }
}

void read_binaries(WheelArchive& archive, WheelFacts& facts, bool full) {
  const bool remote = archive.path.empty();
  const bool verify_all = full || (!remote && archive.source->size() <= k_tiny_wheel);
  std::vector<const ZipEntry*> entries;
  // Looking into every member of a remote wheel would cost a request each.
  for (const auto& entry : archive.entries) {
    if (verify_all || has_library_name(entry.name) || (!remote && may_be_elf(entry))) {
      entries.push_back(&entry);
    }
  }

  std::mutex mutex;
  facts.binaries.clear();
  each_member(archive, entries, [&](ByteSource& source, const ZipEntry& entry) {
    const bool whole = full || entry.stored_size <= (remote ? k_small_remote : k_small_local);
    std::optional<Binary> binary;
    try {
      binary = read_member(source, entry,
                           whole    ? Reach::whole
                           : remote ? Reach::head
                                    : Reach::head_or_whole,
                           verify_all);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::too_large) {
        throw;
      }
      binary = unread(entry);
    }
    const std::scoped_lock lock(mutex);
    if (binary) {
      facts.binaries.push_back(std::move(*binary));
    }
  });
  std::ranges::sort(facts.binaries, {}, &Binary::path);

  // A remote wheel's budget goes to every head first, and only then to whole members.
  std::set<std::string> unsettled;
  for (const auto& binary : facts.binaries) {
    if (!binary.elf) {
      unsettled.insert(binary.path);
    }
  }
  read_on(archive, facts, unsettled);
  deepen(
      archive, facts,
      [](const Binary& binary, const ZipEntry& /*entry*/) { return binary.inferred; },
      [](ByteSource& source, const ZipEntry& entry, Binary& binary) {
        MemberSource member(source, entry);
        sample_gpu_code(member, binary);
      });
}

void read_on(WheelArchive& archive, WheelFacts& facts, const std::set<std::string>& paths) {
  const auto wanted = [&](const Binary& binary, const ZipEntry& entry) {
    return paths.contains(binary.path) &&
           (facts.can_read_on || entry.stored_size <= archive.source->size() / 100);
  };
  deepen(archive, facts, wanted, [](ByteSource& source, const ZipEntry& entry, Binary& binary) {
    auto whole = read_member(source, entry, Reach::whole, false).value_or(Binary());
    whole.mention = binary.mention;
    binary = std::move(whole);
  });
  std::erase_if(facts.binaries, [](const Binary& binary) { return binary.path.empty(); });
}

void note_mentions(std::string_view python_source, const std::set<std::string>& paths,
                   std::vector<Binary>& binaries) {
  const auto holds = [&](std::string_view part) {
    return memmem(python_source.data(), python_source.size(), part.data(), part.size()) != nullptr;
  };
  for (auto& binary : binaries) {
    if (binary.mention == Binary::Mention::exact || !paths.contains(binary.path)) {
      continue;
    }
    std::string stem(cut(base_name(binary.path), ".").first);
    // A number at its end is often filled in, as in f"libtorio_ffmpeg{version}".
    if (const auto pattern = stem.substr(0, stem.find_last_not_of("0123456789") + 1) + "{";
        pattern.size() <= stem.size() && holds(pattern)) {
      stem = pattern;
    }
    const bool loose = holds(stem.substr(stem.starts_with("lib") ? 3 : 0));
    if (loose && holds(stem)) {
      binary.mention = Binary::Mention::exact;
    } else {
      binary.mention =
          std::max(binary.mention, loose ? Binary::Mention::loose : Binary::Mention::none);
    }
  }
}

void read_mentions(WheelArchive& archive, WheelFacts& facts, const std::set<std::string>& paths) {
  if (!facts.can_read_on) {
    return;
  }
  note_mentions("", paths, facts.binaries);
  for (const auto& entry : archive.entries) {
    if (entry.name.ends_with(".py") && entry.size <= k_largest_text) {
      note_mentions(
          about(entry, [&] { return MemberSource(*archive.source, entry).read(0, entry.size); }),
          paths, facts.binaries);
    }
  }
}

}  // namespace whlfit
