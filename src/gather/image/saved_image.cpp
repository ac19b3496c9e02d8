#include "whlfit/gather/image/saved_image.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/pump.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/image/bundle_of_files.hpp"
#include "whlfit/gather/image/manifest.hpp"
#include "whlfit/gather/image/reference.hpp"
#include "whlfit/io/cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// "app:1" and "1" both name docker.io/library/app:1.
bool is_named_by(const std::string& given, const std::string& name) {
  return name == given || name.ends_with("/" + given) || name.ends_with(":" + given) ||
         name == given + ":latest" || name.ends_with("/" + given + ":latest");
}

Strings names_in_layout(const JsonView& descriptor) {
  Strings names;
  for (const char* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
    if (const auto name = descriptor["annotations"][key]; name.present()) {
      names.push_back(name.text());
    }
  }
  return names;
}

class SavedImage : public BlobSource {
 public:
  SavedImage(ImageReference reference, const Cache& cache)
      : m_reference(std::move(reference)), m_files(BundleOfFiles::open(m_reference.place, cache)) {}

  ImagePlan plan(const PlatformWish& wish) override {
    // Docker's list has only what was saved, while its index may name platforms that were not.
    const bool is_dockers =
        m_files->find("manifest.json") && !(wish.is_required && m_files->find("index.json"));
    auto plan = is_dockers ? plan_of_docker(wish) : plan_of_layout(wish);
    for (auto& layer : plan.layers) {
      const uint64_t size = require(path_of(layer), "layer " + layer.name());
      if (layer.size && size < layer.size) {
        fail_unreadable(fmt::format("the image's layer {} is cut short: it has {} of {} bytes",
                                    layer.name(), size, *layer.size));
      }
      layer.size = layer.size.value_or(size);
    }
    return plan;
  }

  void send(const Blob& layer, const Sink& sink) override { m_files->send(path_of(layer), sink); }
  std::string file_of(const Blob& layer) const override { return m_files->file_of(path_of(layer)); }
  bool is_one_stream() const override { return m_files->is_one_stream(); }
  uint64_t place_of(const Blob& layer) const override {
    return m_files->find(path_of(layer)).value().offset;
  }

 private:
  /// skopeo's own kind of folder has the blobs beside the manifest.
  std::string path_of(const Blob& blob) const {
    if (!blob.path.empty()) {
      return blob.path;
    }
    return m_files->find(blob.digest) ? blob.digest : "blobs/sha256/" + blob.digest;
  }

  /// Returns its size.
  uint64_t require(const std::string& path, const std::string& what) const {
    const auto found = m_files->find(path);
    if (!found) {
      fail_unreadable(fmt::format("{} lacks the image's {}: there is no {:.200}", m_reference.place,
                                  what, path));
    }
    return found->size;
  }

  JsonView list_in(const std::string& name) const {
    if (!m_files->find(name)) {
      throw Error(
          Error::Kind::unreadable,
          m_reference.place + " has no manifest.json or index.json, so it is not a saved image",
          "Make one with `docker save`. What `docker export` makes, unpack and give as --image "
          "dir:FOLDER.");
    }
    return JsonView::parse(m_files->read(name), join_path(m_reference.place, name));
  }

  std::string document(const Blob& blob, bool is_manifest) const {
    require(path_of(blob), is_manifest ? "manifest" : "configuration");
    auto text = m_files->read(path_of(blob));
    require_digest(blob, text);
    return text;
  }

  /// Those that the tag names. With no tag, all must be one image.
  std::vector<JsonView> chosen_among(
      std::vector<JsonView> images, const std::function<Strings(const JsonView&)>& names_of) const {
    const auto& tag = m_reference.tag;
    Strings all;
    Strings contents;
    for (const auto& image : images) {
      if (const auto names = names_of(image); !names.empty()) {
        add_unique(all, names[0]);
        add_unique(contents, image["digest"].text() + image["Config"].text());
      }
    }
    std::erase_if(images, [&](const JsonView& image) {
      const auto is_it = [&](const std::string& name) { return is_named_by(tag, name); };
      return !tag.empty() && std::ranges::none_of(names_of(image), is_it);
    });
    if (tag.empty() && all.size() > 1 && contents.size() > 1) {
      fail_usage(
          fmt::format("{} holds several images: {}", m_reference.place, listed(all)),
          fmt::format("Add one's name to the path, as in {}:{}.", m_reference.place, all[0]));
    }
    if (images.empty()) {
      fail_unreadable(fmt::format("{} holds no image{}{}", m_reference.place,
                                  tag.empty() ? "" : " called " + tag,
                                  all.empty() ? "" : ", only " + listed(all)));
    }
    return images;
  }

  ImagePlan plan_below(const JsonView& top, const PlatformWish& wish) const {
    return plan_from(top, wish, [this](const Blob& blob, bool is_manifest) {
      return document(blob, is_manifest);
    });
  }

  ImagePlan plan_of_layout(const PlatformWish& wish) const {
    const auto images = chosen_among(list_in("index.json")["manifests"].items(), names_in_layout);
    const auto top = document(blob_in(choose_platform(images, wish)), true);
    return plan_below(JsonView::parse(top, "the image's manifest"), wish);
  }

  ImagePlan plan_of_docker(const PlatformWish& wish) const {
    const auto list = list_in("manifest.json");
    if (!list.is_list()) {
      return plan_below(list, wish);
    }
    std::vector<ImagePlan> plans;
    for (const auto& image :
         chosen_among(list.items(), [](const JsonView& one) { return one["RepoTags"].texts(); })) {
      if (plans.emplace_back(plan_in_list(image)).settings.arch == wish.arch) {
        return plans.back();
      }
    }
    return plans[0];
  }

  ImagePlan plan_in_list(const JsonView& image) const {
    const auto path = image["Config"].required_text();
    require(path, "configuration");
    const auto text = m_files->read(path);
    if (const std::string named(cut(base_name(replace_all(path, ":", "/")), ".").first);
        is_sha256(named)) {
      require_digest({named}, text);
    }
    ImagePlan plan{sha256(text), read_settings(JsonView::parse(text, "the image's configuration"))};
    const auto& tar_digests = plan.settings.tar_digests;
    for (const auto& layer : image["Layers"].texts()) {
      // In the older layout, the names of the folders are not digests of anything that is there.
      const std::string name(base_name(layer));
      const size_t index = plan.layers.size();
      const bool is_by_digest = is_sha256(name) || index >= tar_digests.size();
      plan.layers.push_back({.digest = is_by_digest ? name : tar_digests[index],
                             .path = layer,
                             .is_digest_of_tar = !is_by_digest});
    }
    require_all_layers(plan);
    return plan;
  }

  ImageReference m_reference;
  std::unique_ptr<BundleOfFiles> m_files;
};

}  // namespace

std::unique_ptr<BlobSource> saved_image(const ImageReference& reference, const Cache& cache) {
  return std::make_unique<SavedImage>(reference, cache);
}

}  // namespace whlfit
