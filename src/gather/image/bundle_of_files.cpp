#include "whlfit/gather/image/bundle_of_files.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/decompress.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/pump.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/image/manifest.hpp"
#include "whlfit/gather/image/rooted_files.hpp"
#include "whlfit/gather/image/tar_reader.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/file_system.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

constexpr uint64_t k_piece = 256 * k_kib;
constexpr size_t k_most_members = 20'000;

void send_part(const std::string& path, Extent part, const Sink& sink) {
  FileSource file(path);
  for (uint64_t at = part.offset; at < std::min(part.end(), file.size());) {
    const auto piece = file.chunk(at, k_piece).substr(0, part.end() - at);
    at = sink(piece) ? at + piece.size() : part.end();
  }
}

class FolderBundle : public BundleOfFiles {
 public:
  explicit FolderBundle(const std::string& folder)
      : m_folder(folder), m_files(files_in_folder(folder)) {}

  std::optional<Extent> find(const std::string& name) const override {
    const auto status = m_files->status(name);
    return status.kind == FileSystem::Status::Kind::file ? std::optional<Extent>({0, status.size})
                                                         : std::nullopt;
  }

  std::string file_of(const std::string& name) const override {
    return m_folder + m_files->real_path(name);
  }

  void send(const std::string& name, const Sink& sink) override {
    send_part(file_of(name), find(name).value(), sink);
  }

 private:
  std::string m_folder;
  std::shared_ptr<RootedFiles> m_files;
};

/// Reads a file from its start.
struct Cursor {
  explicit Cursor(const std::string& path) : file(path) {}

  size_t read(std::span<char> output) {
    const size_t count =
        at < file.size() ? file.chunk(at, output.size()).copy(output.data(), output.size()) : 0;
    at += count;
    return count;
  }

  uint64_t skip(uint64_t wanted) {
    const uint64_t count = std::min(wanted, file.size() - at);
    at += count;
    return count;
  }

  FileSource file;
  uint64_t at = 0;
};

Pull inflated(const std::string& path) {
  return decompressed([cursor = std::make_shared<Cursor>(path)](std::span<char> output) {
    return cursor->read(output);
  });
}

class ArchiveBundle : public BundleOfFiles {
 public:
  ArchiveBundle(std::string path, const Cache& cache) : m_path(std::move(path)) {
    Cursor cursor(m_path);
    m_is_compressed = is_compressed(cursor.file.read(0, std::min<uint64_t>(cursor.file.size(), 4)));
    if (!m_is_compressed) {
      list(TarReader([&](std::span<char> output) { return cursor.read(output); },
                     [&](uint64_t wanted) { return cursor.skip(wanted); }));
      return;
    }
    const auto key = "image archive " + state_of_file(real_path(m_path));
    if (const auto known = cache.get(key)) {
      for (const auto& [name, row] : JsonView::parse(known->content, key).members()) {
        m_members[name] = {
            {row["offset"].number(), row["size"].number()}, row["link"].text(), row["text"].text()};
      }
      return;
    }
    list(TarReader(inflated(m_path)));
    auto rows = Json::object();
    for (const auto& [name, member] : m_members) {
      rows[name] = {{"offset", member.data.offset},
                    {"size", member.data.size},
                    {"link", member.link},
                    {"text", member.text}};
    }
    cache.put(key, json_text(rows));
  }

  std::optional<Extent> find(const std::string& name) const override {
    const auto* member = member_named(name);
    return member != nullptr ? std::optional(member->data) : std::nullopt;
  }

  void send(const std::string& name, const Sink& sink) override {
    const auto part = find(name).value();
    if (!m_is_compressed) {
      send_part(m_path, part, sink);
      return;
    }
    if (!m_stream || m_passed > part.offset) {
      m_stream = inflated(m_path);
      m_passed = 0;
    }
    std::string piece(k_piece, '\0');
    for (size_t count = 1; count > 0 && m_passed < part.end();) {
      const bool is_wanted = m_passed >= part.offset;
      const uint64_t left = (is_wanted ? part.end() : part.offset) - m_passed;
      count = m_stream(std::span(piece).first(std::min(left, k_piece)));
      m_passed += count;
      if (is_wanted && !sink({piece.data(), count})) {
        return;
      }
    }
  }

  std::string read(const std::string& name) override {
    const auto& text = member_named(name)->text;
    return text.empty() ? BundleOfFiles::read(name) : text;
  }

  std::string file_of(const std::string& /*name*/) const override { return real_path(m_path); }
  bool is_one_stream() const override { return m_is_compressed; }

 private:
  struct Member {
    Extent data;
    std::string link;  ///< From the archive's root.
    std::string
        text;  ///< Of a document in a compressed archive, to which there is no quick way back.
  };

  void list(TarReader&& reader) {
    using Kind = TarEntry::Kind;
    uint64_t room = k_largest_document;
    while (const auto entry = reader.next()) {
      if (entry->kind == Kind::folder || entry->kind == Kind::other) {
        continue;
      }
      if (m_members.size() == k_most_members) {
        fail_corrupt(
            "it has too many files for an image's archive. If `docker export` made it, unpack it "
            "and give --image dir:FOLDER");
      }
      auto& member = m_members[entry->path] = {{entry->offset, entry->size}, entry->link};
      if (entry->kind == Kind::link) {
        member.link = normal_path(join_path(dir_name(entry->path), entry->link));
      } else if (m_is_compressed && entry->size <= std::min(room, k_mib)) {
        std::string text(entry->size, '\0');
        pull_fully([&](std::span<char> output) { return reader.read(output); }, text);
        if (text.starts_with('{') || text.starts_with("[{")) {
          room -= text.size();
          member.text = std::move(text);
        }
      }
    }
  }

  /// A layer that an image has twice is stored once, with a link to it.
  const Member* member_named(const std::string& name) const {
    auto member = m_members.find(normal_path(name));
    for (int links = 0; links < 8 && member != m_members.end(); ++links) {
      if (member->second.link.empty()) {
        return &member->second;
      }
      member = m_members.find(member->second.link);
    }
    return nullptr;
  }

  std::string m_path;
  bool m_is_compressed = false;
  std::map<std::string, Member> m_members;
  Pull m_stream;
  uint64_t m_passed = 0;
};

}  // namespace

std::string state_of_file(const std::string& path) {
  const auto status = status_at(path).value_or(FileStatus());
  return fmt::format("{} {} {} {}", status.device, status.inode, status.size, status.changed);
}

std::unique_ptr<BundleOfFiles> BundleOfFiles::open(const std::string& path, const Cache& cache) {
  if (is_folder(path)) {
    return std::make_unique<FolderBundle>(real_path(path));
  }
  try {
    return std::make_unique<ArchiveBundle>(path, cache);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    fail_unreadable(fmt::format("{} cannot be read: {}", path, error.what()));
  }
}

std::string BundleOfFiles::read(const std::string& name) {
  if (find(name).value().size > k_largest_document) {
    fail_unreadable(fmt::format("the image's {} is larger than the limit of {} MiB", name,
                                k_largest_document / k_mib));
  }
  std::string text;
  send(name, [&](std::string_view piece) {
    text += piece;
    return true;
  });
  return text;
}

}  // namespace whlfit
