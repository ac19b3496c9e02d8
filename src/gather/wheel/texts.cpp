#include "whlfit/gather/wheel/texts.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/borrowings.hpp"
#include "whlfit/gather/python/code_reader.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/gather/wheel/packaging.hpp"
#include "whlfit/gather/wheel/zip_directory.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/metadata.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_largest_text = 16 * k_mib;

std::string read_text(WheelArchive& archive, const ZipEntry& entry) {
  std::string text;
  with_member(*archive.source, entry, [&](ByteSource& source, const ZipEntry& member) {
    text = unpack_member(source, member, k_largest_text);
  });
  return text;
}

/// The members of the .dist-info folder that an installer would read.
struct InfoFolder {
  std::string name;
  std::map<std::string_view, const ZipEntry*> files;
};

/// Where there are several, the one that is named after the wheel.
InfoFolder find_info_folder(const WheelArchive& archive, const std::optional<WheelName>& file) {
  InfoFolder folder;
  for (const auto& entry : archive.directory.files) {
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
  for (const auto& entry : archive.directory.files) {
    if (const auto [top, rest] = cut(entry.name, "/"); top == folder.name) {
      folder.files[rest] = &entry;
    }
  }
  if (!folder.files.contains("WHEEL")) {
    fail_corrupt("it has no .dist-info/WHEEL file");
  }
  return folder;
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
                     .folders = archive.directory.folders,
                     .info_folder = folder.name,
                     .requires_dist = metadata.requires_dist,
                     .requires_python = metadata.requires_python,
                     .wheel_file = text_of("WHEEL"),
                     .entry_points = text_of("entry_points.txt"),
                     .metadata_is_utf8 = is_utf8(metadata_text)};
  for (const auto& entry : archive.directory.files) {
    layout.members.push_back(entry.name);
  }

  facts.metadata = {std::move(metadata), Origin::content};
  facts.holds_nothing = std::ranges::all_of(
      layout.members, [&](const std::string& name) { return is_under(name, folder.name); });
  facts.flaws = packaging_flaws(layout);
  facts.declared_tags = tags_in_wheel_file(layout.wheel_file);
}

Borrowings read_borrowings(WheelArchive& archive, const WheelFacts& facts, const Knowledge& rules) {
  // Each file would be a request of its own. A tiny wheel has come whole.
  if (archive.is_remote && archive.source->size() > k_tiny) {
    return {};
  }
  ModuleFiles sources;
  for (const auto& entry : archive.directory.files) {
    if (is_worth_reading(entry.name) && entry.size <= k_largest_text) {
      sources.emplace(module_name(installed_path(entry.name)), entry.name);
    }
  }
  const auto read = [&](const std::string& path) {
    std::string text;
    with_member(*archive.source, *std::ranges::find(archive.directory.files, path, &ZipEntry::name),
                [&](ByteSource& source, const ZipEntry& entry) {
                  text = MemberSource(source, entry).read(0, entry.size);
                });
    return text;
  };
  return read_borrowings(sources, facts, read, rules);
}

PythonCode read_python_code(WheelArchive& archive, const WheelFacts& facts,
                            const Knowledge& rules) {
  std::vector<const ZipEntry*> sources;
  uint64_t bytes = 0;
  for (const auto& entry : archive.directory.files) {
    if (is_worth_reading(entry.name) && entry.size <= k_largest_text) {
      sources.push_back(&entry);
      bytes += entry.stored_size;
    }
  }
  archive.source->require_budget(bytes);
  CodeReader reader(
      facts, [](const std::string& path) { return module_name(installed_path(path)); }, rules);
  each_member(archive, sources, [&](ByteSource& source, const ZipEntry& entry) {
    reader.add(entry.name, MemberSource(source, entry).read(0, entry.size));
  });
  return reader.finish();
}

}  // namespace whlfit
