// The documents that describe an image: indexes, manifests and the configuration. Every function
// throws an unreadable Error for what is not sound.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/pump.hpp"
#include "whlfit/base/text.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

constexpr uint64_t k_largest_document = uint64_t{16} << 20U;

struct Blob {
  std::string digest;  ///< SHA-256, in hexadecimal.
  std::optional<uint64_t> size;
  std::string path;  ///< In a folder or an archive, where that is not given by the digest.
  bool is_digest_of_tar = false;  ///< So it is that of the layer once it is inflated.

  /// As Docker shortens it.
  std::string name() const { return digest.substr(0, 12); }
};

struct ImageSettings {
  std::string arch;
  std::map<std::string, std::string> variables;
  std::string working_folder;
  std::string user;
  std::string program;  ///< The first that a container runs.
  bool has_entry_point = false;
  Strings tar_digests;
};

struct ImagePlan {
  std::string digest;  ///< Of its configuration.
  ImageSettings settings;
  std::vector<Blob> layers;  ///< Lowest first.
};

/// The processor to take where there is a choice.
struct PlatformWish {
  std::string arch;
  bool is_required = false;  ///< Else an image that exists for one other alone will do.
};

/// Where an image's blobs come from.
class BlobSource {
 public:
  BlobSource() = default;
  BlobSource(const BlobSource&) = delete;
  BlobSource& operator=(const BlobSource&) = delete;
  virtual ~BlobSource() = default;

  virtual ImagePlan plan(const PlatformWish& wish) = 0;
  /// Its bytes as they are stored. The caller checks them.
  virtual void send(const Blob& layer, const Sink& sink) = 0;
  /// Whether its layers can be sent only one at a time, and best by `place_of`.
  virtual bool is_one_stream() const { return false; }
  virtual uint64_t place_of(const Blob& /*layer*/) const { return 0; }
  /// The file on this machine that holds the layer. Empty where none does.
  virtual std::string file_of(const Blob& /*layer*/) const { return {}; }
  /// Whether a tag was answered from the cache.
  virtual bool is_offline_copy() const { return false; }
};

Blob blob_in(const JsonView& descriptor);

/// Throws unless `content` is the blob's.
void require_digest(const Blob& blob, std::string_view content);

/// The `config` of an image's configuration, or the `process` of a bundle's.
std::map<std::string, std::string> variables_in(const JsonView& list);
ImageSettings read_settings(const JsonView& configuration);

/// Fetches a manifest or an index where `is_manifest` is set, and else a configuration.
using ReadDocument = std::function<std::string(const Blob&, bool is_manifest)>;

/// Of several manifests, the one for that processor.
JsonView choose_platform(const std::vector<JsonView>& descriptors, const PlatformWish& wish);

/// Follows a manifest or an index down to one image.
ImagePlan plan_from(JsonView document, const PlatformWish& wish, const ReadDocument& read);

/// Throws where the configuration lists other layers than the manifest does, or too many.
void require_all_layers(const ImagePlan& plan);

}  // namespace whlfit
