#include "whlfit/gather/wheel/libraries.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/numpy_marks.hpp"
#include "whlfit/gather/binary/parts.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/binary/torch_marks.hpp"
#include "whlfit/gather/wheel/gpu_samples.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/model/platform.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// The stored bytes of GPU code and strings that are read unasked. The libraries share them by
/// size, so that a remote wheel's budget is left for the ends of each.
constexpr uint64_t k_unasked_in_all = 16 * k_mib;
constexpr uint64_t k_least_unasked = 256 * k_kib;
constexpr uint64_t k_most_unasked = 5 * k_mib;
/// Some wheels mark every file as executable.
constexpr uint64_t k_least_program = 64 * k_kib;

using Entries = std::vector<const ZipEntry*>;

Entries entries_where(const WheelArchive& archive,
                      const std::function<bool(const ZipEntry&)>& is_wanted) {
  Entries entries;
  for (const auto& entry : archive.directory.files) {
    if (is_wanted(entry)) {
      entries.push_back(&entry);
    }
  }
  return entries;
}

bool may_be_elf(const ZipEntry& entry) {
  static const std::set<std::string_view> k_text{
      "py", "pyi", "pyx", "pxd",  "h",  "hpp",  "cuh", "cu",    "c",    "cpp",
      "cc", "inl", "txt", "json", "md", "yaml", "yml", "cmake", "cubin"};
  const auto name = base_name(entry.name);
  return entry.size >= sizeof(Elf64_Ehdr) && !k_text.contains(name.substr(name.rfind('.') + 1));
}

/// For a remote wheel, where looking into each data file would download it.
bool is_like_program(const ZipEntry& entry) {
  const auto name = base_name(entry.name);
  return entry.is_executable || !contains(name, ".") || contains(name, ".so.");
}

bool holds_library(MemberSource& member, const ZipEntry& entry, System system) {
  if (system == System::windows) {
    const bool is_dll =
        has_dll_name(entry.name) && entry.size >= 2 && PeLayout::is_pe(member.read(0, 2));
    if (!is_dll && has_dll_name(entry.name) && has_module_name(entry.name)) {
      fail_corrupt("it is not a Windows DLL");
    }
    return is_dll;
  }
  if (may_be_elf(entry) && ElfLayout::is_elf(member.read(0, 4))) {
    return true;
  }
  if (entry.name.ends_with("-linux-gnu.so") || entry.name.ends_with("-linux-musl.so")) {
    fail_corrupt("it is not an ELF file");
  }
  return false;
}

/// Damage to the zip archive's copy of a file throws. Damage to the file itself is noted.
std::optional<Binary> read_whole_member(ByteSource& archive, const ZipEntry& entry, System system,
                                        Thoroughness thoroughness) {
  MemberSource member(archive, entry);
  const bool is_library = holds_library(member, entry, system);
  if (is_library || thoroughness == Thoroughness::every_byte) {
    member.require_budget(entry.stored_size);
  }
  std::optional<Binary> binary;
  try {
    binary = is_library ? read_binary(member, entry.name) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    binary = {.path = entry.name,
              .library = RecordedLibrary::damaged(),
              .numpy = Binary::Numpy::any,
              .damage = error.what()};
  }
  if (is_library || thoroughness == Thoroughness::every_byte) {
    member.verify();
  }
  return binary;
}

LibraryParts find_parts(MemberSource& member, System system) {
  if (system == System::windows) {
    return parts_of(PeLayout(member));
  }
  const ElfLayout layout(member);
  return parts_of(layout, layout.sections(member), member.size());
}

/// Reads its strings and its GPU code, as far as that is cheap.
void glance_at(const LibraryParts& parts, MemberSource& member, uint64_t allowance,
               Binary& binary) {
  binary.bookmarks = parts;
  if (binary.numpy == Binary::Numpy::unread && member.cost_of(parts.constants) <= allowance / 2) {
    binary.numpy = read_numpy(binary, member, parts.constants);
  }
  glance_at_gpu_code(member, parts, allowance, binary.gpu_code);
}

std::optional<Binary> read_ends(ByteSource& archive, const ZipEntry& entry, System system,
                                uint64_t allowance) {
  MemberSource member(archive, entry, MemberSource::Use::parts);
  if (!holds_library(member, entry, system)) {
    return std::nullopt;
  }
  if (system == System::windows) {
    const PeLayout layout(member);
    auto binary = read_link_facts(layout, member, entry.name);
    within_budget([&] { glance_at(parts_of(layout), member, allowance, binary); });
    return binary;
  }
  const ElfLayout layout(member);
  if (!layout.loadable()) {
    return std::nullopt;
  }
  auto binary = read_link_facts(layout, member, entry.name);
  if (layout.decodable()) {
    within_budget([&] {
      glance_at(parts_of(layout, layout.sections(member), member.size()), member, allowance,
                binary);
    });
  }
  return binary;
}

std::optional<Binary> read_member(ByteSource& archive, const ZipEntry& entry, System system,
                                  Thoroughness thoroughness, uint64_t allowance) {
  if (thoroughness != Thoroughness::every_byte && entry.stored_size > k_tiny) {
    try {
      return read_ends(archive, entry, system, allowance);
    } catch (const Error& error) {
      // Only its CRC tells whether the file or its copy is damaged.
      if (error.kind() != Error::Kind::corrupt) {
        throw;
      }
    }
  }
  return read_whole_member(archive, entry, system, thoroughness);
}

std::vector<Binary> read_members(WheelArchive& archive, const Entries& entries,
                                 Thoroughness thoroughness,
                                 const std::function<bool(const ZipEntry&)>& is_library) {
  uint64_t total = 1;
  for (const auto* entry : entries) {
    total += has_library_name(entry->name, archive.system) ? entry->stored_size : 0;
  }
  std::mutex mutex;
  std::vector<Binary> binaries;
  each_member(archive, entries, [&](ByteSource& source, const ZipEntry& entry) {
    const uint64_t allowance =
        std::clamp(k_unasked_in_all * entry.stored_size / total, k_least_unasked, k_most_unasked);
    std::optional<Binary> binary;
    if (!within_budget([&] {
          binary = read_member(source, entry, archive.system, thoroughness, allowance);
        }) &&
        is_library(entry)) {
      binary = {.path = entry.name, .gpu_code = {.complete = false}};
    }
    const std::scoped_lock lock(mutex);
    if (binary) {
      binaries.push_back(std::move(*binary));
    }
  });
  return binaries;
}

/// Adds those that are needed under a name of another form, such as libssl.so.1.0.2k.
void add_needed_members(WheelArchive& archive, std::vector<Binary>& binaries) {
  std::set<std::string, std::less<>> seen;
  for (size_t next = 0; next < binaries.size();) {
    std::set<std::string, std::less<>> names;
    for (; next < binaries.size(); ++next) {
      for (const auto& name : binaries[next].needed_names()) {
        if (!has_library_name(name) && seen.insert(name).second) {
          names.insert(name);
        }
      }
    }
    if (names.empty()) {
      break;
    }
    const auto is_needed = [&](const ZipEntry& entry) {
      return names.contains(base_name(entry.name));
    };
    append(binaries, read_members(archive, entries_where(archive, is_needed),
                                  Thoroughness::libraries, is_needed));
  }
}

/// Returns whether it saw more of the GPU code.
bool read_on(ByteSource& archive, const ZipEntry& entry, System system, const ReadRequest& request,
             Binary& binary) {
  MemberSource member(archive, entry, MemberSource::Use::parts);
  if (request.torch_marks.contains(binary.path)) {
    within_budget([&] {
      const auto constants =
          (binary.bookmarks ? *binary.bookmarks : find_parts(member, system)).constants;
      member.require_budget(member.cost_of(constants));
      binary.torch_marks = read_torch_marks(member, constants);
    });
  }
  if (!binary.bookmarks) {
    return false;
  }
  auto& marks = *binary.bookmarks;
  if (request.numpy.contains(binary.path)) {
    within_budget([&] {
      member.require_budget(member.cost_of(marks.constants));
      binary.numpy = read_numpy(binary, member, marks.constants);
    });
  }
  return request.gpu_code.contains(binary.path) &&
         look_further_at_gpu_code(member, marks, binary.gpu_code);
}

}  // namespace

bool holds_programs(const WheelArchive& archive) {
  return std::ranges::any_of(archive.directory.files, [](const ZipEntry& entry) {
    return (entry.is_executable || contains(entry.name, ".data/scripts/")) &&
           entry.size >= k_least_program && !contains(base_name(entry.name), ".") &&
           !contains(entry.name, ".dist-info/");
  });
}

Strings false_modules(const WheelArchive& archive, const std::vector<Binary>& binaries) {
  Strings paths;
  for (const auto& entry : archive.directory.files) {
    if (may_be_imported(entry.name) &&
        !std::ranges::binary_search(binaries, entry.name, {}, &Binary::path)) {
      paths.push_back(entry.name);
    }
  }
  return paths;
}

std::vector<Binary> read_binaries(WheelArchive& archive, Thoroughness thoroughness) {
  if (archive.source->size() <= k_tiny) {
    thoroughness = Thoroughness::every_byte;
  }
  const auto is_named_as_library = [&](const ZipEntry& entry) {
    return has_library_name(entry.name, archive.system);
  };
  const bool is_elf = archive.system != System::windows;
  const auto entries = entries_where(archive, [&](const ZipEntry& entry) {
    return thoroughness == Thoroughness::every_byte || is_named_as_library(entry);
  });
  auto binaries = read_members(archive, entries, thoroughness, is_named_as_library);
  if (thoroughness != Thoroughness::every_byte && is_elf) {
    add_needed_members(archive, binaries);
  }
  std::ranges::sort(binaries, {}, &Binary::path);
  if (thoroughness == Thoroughness::programs_too && is_elf) {
    const auto others = entries_where(archive, [&](const ZipEntry& entry) {
      return !is_named_as_library(entry) && may_be_elf(entry) &&
             (!archive.is_remote || is_like_program(entry)) &&
             !std::ranges::binary_search(binaries, entry.name, {}, &Binary::path);
    });
    append(binaries, read_members(archive, others, thoroughness, is_named_as_library));
    std::ranges::sort(binaries, {}, &Binary::path);
  }
  return binaries;
}

ReadRequest read_further(WheelArchive& archive, std::vector<Binary>& binaries,
                         const ReadRequest& request) {
  const auto entries = entries_where(archive, [&](const ZipEntry& entry) {
    return request.numpy.contains(entry.name) || request.gpu_code.contains(entry.name) ||
           request.torch_marks.contains(entry.name);
  });
  auto updated = binaries;
  std::mutex mutex;
  ReadRequest exhausted = request;
  each_member(archive, entries, [&](ByteSource& source, const ZipEntry& entry) {
    auto& binary = *std::ranges::lower_bound(updated, entry.name, {}, &Binary::path);
    bool saw_more_code = false;
    within_budget([&] { saw_more_code = read_on(source, entry, archive.system, request, binary); });
    const std::scoped_lock lock(mutex);
    if (saw_more_code) {
      exhausted.gpu_code.erase(entry.name);
    }
  });
  binaries = std::move(updated);
  return exhausted;
}

}  // namespace whlfit
