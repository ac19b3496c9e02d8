#include "whlfit/gather/image/layered_files.hpp"

#include "whlfit/base/decompress.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/kept_library.hpp"
#include "whlfit/gather/image/layer_record.hpp"
#include "whlfit/gather/image/rooted_files.hpp"
#include "whlfit/gather/image/tar_reader.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

using EntryKind = TarEntry::Kind;
using Layers = std::vector<std::shared_ptr<const LayerRecord>>;

constexpr std::string_view k_whiteout = ".wh.";
constexpr std::string_view k_opaque = ".wh..wh..opq";
constexpr uint64_t k_most_files = 3'000'000;
/// In letters of the paths that are looked up.
constexpr uint64_t k_most_work = 1'000'000'000;

struct Node {
  using Children = std::map<std::string_view, Node, std::less<>>;

  EntryKind kind = EntryKind::folder;
  LayerEntry::Kept kept = LayerEntry::Kept::nothing;
  uint32_t number = 0;  ///< Hard links share it.
  uint64_t size = 0;
  std::string_view content;  ///< For a link, where it leads.
  Access access;
  std::unique_ptr<Children> children;  ///< Null for a folder that never had any.
};

class LayeredFiles : public RootedFiles {
 public:
  explicit LayeredFiles(Layers layers) : m_layers(std::make_shared<Layers>(std::move(layers))) {
    for (const auto& layer : *m_layers) {
      // A whiteout hides only what lower layers have, wherever it stands in its own.
      layer->each_entry([&](const LayerEntry& entry) { apply_whiteout(entry); });
      m_last_folder.reset();
      layer->each_entry([&](const LayerEntry& entry) { add(entry); });
    }
  }

  Status status(const std::string& path) const override {
    const auto* node = node_for(path);
    if (node == nullptr) {
      return {};
    }
    const auto other = node->kind == EntryKind::folder ? Status::Kind::folder : Status::Kind::other;
    return {
        node->kind == EntryKind::file ? Status::Kind::file : other, node->size, {0, node->number}};
  }

  Strings list(const std::string& folder) const override {
    const auto names = children_of(folder) | std::views::keys;
    return {names.begin(), names.end()};
  }

  std::vector<Entry> entries(const std::string& folder) const override {
    std::vector<Entry> all;
    for (const auto& [name, node] : children_of(folder)) {
      const bool is_link = node.kind == EntryKind::link;
      all.push_back({std::string(name),
                     is_link ? is_folder(join_path(folder, name)) : node.kind == EntryKind::folder,
                     is_link});
    }
    return all;
  }

  std::optional<std::string> read(const std::string& path) const override {
    const auto* node = node_for(path);
    return node != nullptr && node->kept == LayerEntry::Kept::text
               ? std::optional(zstd_unpack(node->content, node->size))
               : std::nullopt;
  }

  std::optional<Content> view(const std::string& path) const override {
    auto text = read(path);
    if (!text) {
      return std::nullopt;
    }
    const auto kept = std::make_shared<const std::string>(std::move(*text));
    return Content{*kept, kept};
  }

  LibraryPtr library(const std::string& path) const override {
    const auto* node = node_for(path);
    if (node == nullptr || node->kind != EntryKind::file) {
      return nullptr;
    }
    return node->kept == LayerEntry::Kept::library ? open_kept_library(node->content, m_layers)
                                                   : RecordedLibrary::damaged();
  }

  GpuCode gpu_code(const std::string& path) const override {
    const auto* node = node_for(path);
    if (node == nullptr || node->kept != LayerEntry::Kept::library) {
      fail_corrupt("it is not an ELF file");
    }
    return kept_gpu_code(node->content);
  }

 private:
  /// No link is followed.
  const Node* node_at(std::string_view resolved) const {
    const Node* node = &m_root;
    while (!resolved.empty()) {
      resolved.remove_prefix(1);
      const auto name = resolved.substr(0, resolved.find('/'));
      resolved.remove_prefix(name.size());
      if (!node->children) {
        return nullptr;
      }
      const auto child = node->children->find(name);
      if (child == node->children->end()) {
        return nullptr;
      }
      node = &child->second;
    }
    return node;
  }

  const Node* node_for(const std::string& path) const {
    const auto place = place_of(path);
    return place ? node_at(*place) : nullptr;
  }

  const Node::Children& children_of(const std::string& folder) const {
    static const Node::Children none;
    const auto* node = node_for(folder);
    return node != nullptr && node->children ? *node->children : none;
  }

  Found look(const std::string& resolved) const override {
    const auto* node = node_at(resolved);
    if (node == nullptr) {
      return {};
    }
    if (node->kind == EntryKind::link) {
      return {Found::Kind::link, std::string(node->content)};
    }
    return {node->kind == EntryKind::folder ? Found::Kind::folder : Found::Kind::other, "",
            node->access};
  }

  /// While the layers are laid, no answer may be remembered.
  Resolved folder_of(std::string_view path) {
    return resolve_in_root(
        "", path.substr(0, path.size() - base_name(path).size()),
        [this](const std::string& resolved) {
          m_work += resolved.size();
          if (m_work > k_most_work) {
            fail_unreadable("the image's paths and links are too tangled to follow");
          }
          return look(resolved);
        });
  }

  void apply_whiteout(const LayerEntry& entry) {
    const auto name = base_name(entry.path);
    if (!name.starts_with(k_whiteout)) {
      return;
    }
    // Under a folder that takes the place of a link, it says nothing of where the link led.
    const auto* folder = node_at(folder_of(entry.path).path);
    if (name == k_opaque) {
      folder = node_at(entry.path == name ? "" : "/" + dir_name(entry.path));
    }
    if (folder == nullptr || !folder->children) {
      return;
    }
    if (name == k_opaque) {
      folder->children->clear();
    } else {
      folder->children->erase(name.substr(k_whiteout.size()));
    }
  }

  Node& child_of(Node& folder, std::string_view name) {
    if (++m_count > k_most_files) {
      fail_unreadable(fmt::format("the image has more than the limit of {} files", k_most_files));
    }
    if (!folder.children) {
      folder.children = std::make_unique<Node::Children>();
    }
    return (*folder.children)[name];
  }

  /// Makes the folders that a layer does not list.
  Node& folder_for(std::string_view path) {
    const auto given = path.substr(0, path.size() - base_name(path).size());
    if (m_last_folder && m_last_folder->first == given) {
      return *m_last_folder->second;
    }
    const auto resolved = folder_of(path);
    if (resolved.end == Resolved::End::loop || resolved.path.size() > 4096) {
      fail_unreadable(fmt::format("a layer puts /{:.200} behind links that do not end", path));
    }
    Node* folder = &m_root;
    for (const auto name : split(resolved.path, '/') | std::views::drop(1)) {
      const bool is_there = folder->children && folder->children->contains(name);
      folder = is_there ? &folder->children->find(name)->second
                        : &child_of(*folder, m_made_names.emplace_back(name));
      if (folder->kind != EntryKind::folder) {
        *folder = {};
      }
    }
    m_last_folder = {given, folder};
    return *folder;
  }

  void add(const LayerEntry& entry) {
    const auto name = base_name(entry.path);
    if (entry.path.empty() || name.starts_with(k_whiteout) || entry.path.starts_with(k_whiteout)) {
      return;
    }
    Node node{entry.kind,
              entry.kept,
              static_cast<uint32_t>(m_count + 1),
              entry.size,
              entry.kind == EntryKind::link ? entry.link : entry.content,
              entry.access};
    if (entry.kind == EntryKind::hard_link) {
      const auto* first =
          node_at(folder_of(entry.link).path + "/" + std::string(base_name(entry.link)));
      if (first == nullptr || first->kind == EntryKind::folder) {
        fail_unreadable(fmt::format(
            "a layer makes /{:.200} a hard link to /{:.200}, which is no file of the image",
            entry.path, entry.link));
      }
      node = {first->kind, first->kept, first->number, first->size, first->content, first->access};
    }
    auto& place = child_of(folder_for(entry.path), name);
    if (node.kind != EntryKind::folder || place.kind != EntryKind::folder) {
      place = std::move(node);
    } else {
      place.access = entry.access;
    }
  }

  std::shared_ptr<const Layers> m_layers;
  std::deque<std::string> m_made_names;
  Node m_root;
  uint64_t m_count = 0;
  uint64_t m_work = 0;
  /// Most entries are in the folder of the one before.
  std::optional<std::pair<std::string_view, Node*>> m_last_folder;
};

}  // namespace

std::shared_ptr<RootedFiles> files_in_layers(Layers layers) {
  return std::make_shared<LayeredFiles>(std::move(layers));
}

}  // namespace whlfit
