#include "whlfit/gather/binary/kept_library.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/decompress.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/mapped_library.hpp"
#include "whlfit/gather/binary/numpy_marks.hpp"
#include "whlfit/gather/binary/parts.hpp"
#include "whlfit/gather/binary/passing_file.hpp"
#include "whlfit/gather/binary/static_tls.hpp"
#include "whlfit/gather/binary/table_places.hpp"
#include "whlfit/gather/binary/torch_marks.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/stored_library.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// Then come the ranges, the GPU code as JSON, the strings, and the bytes of the ranges.
struct KeptHead {
  uint64_t file_size = 0;
  uint64_t ranges = 0;
  uint64_t gpu_bytes = 0;
  uint64_t string_bytes = 0;
  uint64_t is_unread = 0;

  uint64_t gpu_at() const { return sizeof(KeptHead) + ranges * sizeof(Extent); }
};

/// Notes what is read through it.
class WatchedSource : public ByteSource {
 public:
  explicit WatchedSource(ByteSource& file) : m_file(file) {}

  uint64_t size() const override { return m_file.size(); }

  std::string_view chunk(uint64_t offset, uint64_t wanted) override {
    const auto piece = m_file.chunk(offset, wanted).substr(0, wanted);
    auto& end = m_ends[offset];
    end = std::max(end, offset + piece.size());
    return piece;
  }

  void touch(Extent range) {
    for (uint64_t at = range.offset;
         within(range.offset, range.size, size()) && at < range.end();) {
      at += chunk(at, range.end() - at).size();
    }
  }

  /// In order, with those that meet made one.
  std::vector<Extent> ranges() const {
    std::vector<Extent> all;
    for (const auto& [offset, end] : m_ends) {
      if (all.empty() || offset > all.back().end()) {
        all.push_back({offset, 0});
      }
      all.back().size = std::max(all.back().end(), end) - all.back().offset;
    }
    return all;
  }

 private:
  ByteSource& m_file;
  std::map<uint64_t, uint64_t> m_ends;
};

/// Reads all that MappedLibrary will, up to any damage, at which that stops too.
void touch_tables(WatchedSource& source) {
  try {
    const ElfLayout layout(source);
    layout.linkage(source);
    std::string copy;
    const auto places = TablePlaces::find(layout, [&](uint64_t offset, uint64_t size) {
      copy = source.read(offset, size);
      return std::string_view(copy);
    });
    for (const Extent table :
         {places.symbols, places.strings, places.gnu_hash, places.sysv_hash, places.version_indexes,
          places.version_definitions, places.version_needs}) {
      source.touch(table);
    }
    static_tls(layout, places, source);
  } catch (const Error&) {
    return;
  }
}

/// Stands for the gaps between containers, which have gone by.
class Zeros : public ByteSource {
 public:
  uint64_t size() const override { return UINT64_MAX; }
  std::string_view chunk(uint64_t /*offset*/, uint64_t /*wanted*/) override {
    static constexpr std::array<char, 4> k_zeros{};
    return {k_zeros.data(), k_zeros.size()};
  }
};

struct Containers {
  std::optional<std::vector<GpuCode::Group>> whole;  ///< Nothing where the search gave up.
  std::vector<uint64_t> broken;
};

Containers pass_through(PassingFile& file) {
  Containers containers;
  try {
    containers.whole = find_containers(file, {0, file.size()}, &containers.broken);
  } catch (const Error&) {
    containers.whole.reset();
  } catch (const PassingFile::NotHeld&) {
    containers.whole.reset();
  }
  file.pass_the_rest();
  return containers;
}

struct SectionFacts {
  Json gpu;
  Extent constants;
};

SectionFacts read_sections(PassingFile& file, const Containers& containers) {
  SectionFacts facts{gpu_code_to_json({.complete = false}), {0, file.size()}};
  try {
    const ElfLayout layout(file);
    const auto parts = parts_of(layout, layout.sections(file), file.size());
    facts.constants = parts.constants;
    const auto part = parts.gpu_code;
    if (std::ranges::any_of(containers.broken,
                            [&](uint64_t at) { return at - part.offset < part.size; })) {
      fail_broken_container();
    }
    if (containers.whole || part.size == 0) {
      Zeros gaps;
      auto code = gpu_code_in(containers.whole.value_or(std::vector<GpuCode::Group>()), part, gaps);
      // AMD's bundles have gone by unread.
      code.amd = {.complete = parts.amd_code.size == 0, .is_elsewhere = parts.has_kpack};
      facts.gpu = gpu_code_to_json(code);
      facts.gpu["size"] = code.size;
      facts.gpu["stubs"] = json_array(code.stubs, [](const GpuImage& one) { return one.name(); });
    }
  } catch (const Error& error) {
    facts.gpu = Json{{"damage", error.what()}};
  } catch (const PassingFile::NotHeld&) {
    return facts;
  }
  return facts;
}

std::string strings_within(Extent constants, const PassingFile& file) {
  std::set<std::string_view> seen;
  std::string all;
  for (const auto& [offset, text] : file.excerpts()) {
    if (offset - constants.offset < constants.size && seen.insert(text).second) {
      all.append(text) += '\n';
    }
  }
  return all;
}

/// The ranges that were kept, at their old offsets.
class KeptRanges : public ByteSource {
 public:
  KeptRanges(std::string_view kept, const KeptHead& head) : m_size(head.file_size) {
    uint64_t at = head.gpu_at() + head.gpu_bytes + head.string_bytes;
    for (uint64_t index = 0; index < head.ranges; ++index) {
      const auto range = load<Extent>(kept, sizeof head + index * sizeof(Extent));
      m_ranges.emplace(range.offset, slice(kept, at, range.size));
      at += range.size;
    }
  }

  uint64_t size() const override { return m_size; }

  std::string_view chunk(uint64_t offset, uint64_t /*wanted*/) override {
    const auto after = m_ranges.upper_bound(offset);
    if (after == m_ranges.begin() ||
        offset - std::prev(after)->first >= std::prev(after)->second.size()) {
      fail_outside();
    }
    return std::prev(after)->second.substr(offset - std::prev(after)->first);
  }

 private:
  uint64_t m_size;
  std::map<uint64_t, std::string_view> m_ranges;
};

}  // namespace

void keep_library(const Pull& pull, uint64_t size, Strings anchors,
                  const std::function<void(std::string_view)>& write) {
  anchors.insert(anchors.end(), k_numpy_anchors.begin(), k_numpy_anchors.end());
  anchors.emplace_back(k_torch_anchor);
  PassingFile file(pull, size, std::move(anchors));
  const auto [gpu, constants] = read_sections(file, pass_through(file));
  const auto gpu_text = json_text(gpu);
  const auto strings = strings_within(constants, file);
  KeptHead head{.file_size = size, .gpu_bytes = gpu_text.size(), .string_bytes = strings.size()};
  std::vector<Extent> ranges;
  try {
    WatchedSource source(file);
    touch_tables(source);
    ranges = source.ranges();
  } catch (const PassingFile::NotHeld&) {
    head.is_unread = 1;
  }
  head.ranges = ranges.size();
  std::string start;
  append_raw(start, head);
  for (const auto& range : ranges) {
    append_raw(start, range);
  }
  write(start + gpu_text + strings);
  for (const auto& range : ranges) {
    for (uint64_t at = range.offset; at < range.end();) {
      const auto piece = file.chunk(at, range.end() - at).substr(0, range.end() - at);
      write(piece);
      at += piece.size();
    }
  }
}

LibraryPtr open_kept_library(std::string_view kept, std::shared_ptr<const void> keeper) {
  const auto head = load<KeptHead>(kept, 0);
  if (head.is_unread != 0) {
    return RecordedLibrary::unknown();
  }
  KeptRanges file(kept, head);
  return std::make_shared<MappedLibrary>(
      file, std::move(keeper), slice(kept, head.gpu_at() + head.gpu_bytes, head.string_bytes));
}

GpuCode kept_gpu_code(std::string_view kept) {
  const auto head = load<KeptHead>(kept, 0);
  const auto json = JsonView::parse(slice(kept, head.gpu_at(), head.gpu_bytes), "GPU code");
  if (json["damage"].present()) {
    fail_corrupt(json["damage"].text());
  }
  auto code = gpu_code_from_json(json);
  code.size = code.seen = json["size"].number();
  for (const auto& name : json["stubs"].texts()) {
    code.stubs.push_back(GpuImage::parse(name).value_or(GpuImage()));
  }
  return code;
}

}  // namespace whlfit
