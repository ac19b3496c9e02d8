#include "whlfit/gather/image/layers.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/decompress.hpp"
#include "whlfit/base/digest.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/pump.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/image/bundle_of_files.hpp"
#include "whlfit/gather/image/layer_reading.hpp"
#include "whlfit/gather/image/layer_record.hpp"
#include "whlfit/gather/image/manifest.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/network.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// As many as Docker fetches at once.
constexpr size_t k_layers_at_once = 3;

/// The number is that of the record's format, and of the choice of what is kept.
std::string key_of(const Blob& layer) {
  return fmt::format("image layer 3 {}{}", layer.digest,
                     layer.is_digest_of_tar ? " of its tar" : "");
}

/// What the cache knows of a layer says nothing of a copy that has been written to since.
class SeenFiles {
 public:
  SeenFiles(const BlobSource& source, const Cache& cache) : m_source(source), m_cache(cache) {}

  bool has_changed(const Blob& layer) {
    const auto file = m_source.file_of(layer);
    if (file.empty()) {
      return false;
    }
    const auto key = fmt::format("image file {} {}", layer.digest, file);
    const auto before = m_cache.get(key);
    const auto now = state_of_file(file);
    if (!before || before->content != now) {
      m_news[key] = now;
    }
    return before && before->content != now;
  }

  /// Call it once all layers have passed.
  void remember() const {
    for (const auto& [key, state] : m_news) {
      m_cache.put(key, state);
    }
  }

 private:
  const BlobSource& m_source;
  const Cache& m_cache;
  std::map<std::string, std::string> m_news;
};

/// What the threads share.
struct Streaming {
  BlobSource& source;
  const Network& network;
  std::string title;
  uint64_t total = 0;
  std::atomic<uint64_t> done = 0;
  std::atomic<bool> has_failed = false;
};

/// A layer's stored bytes, which are counted and hashed on the sender's thread.
class StoredLayer {
 public:
  StoredLayer(const Blob& layer, Streaming& all)
      : m_layer(layer), m_pump([this, &all](const Sink& sink) { send(all, sink); }) {}

  size_t read(std::span<char> output) { return m_pump.read(output); }

  /// Reads to the end, and returns the digest. Throws where there are too few bytes.
  std::string finish() {
    for (std::string rest(256 * k_kib, '\0'); read(rest) > 0;) {
    }
    if (m_layer.size && m_count < m_layer.size) {
      fail_unreadable(fmt::format("the image's layer {} is cut short: it has {} of {} bytes",
                                  m_layer.name(), m_count, *m_layer.size));
    }
    return m_hash.finish();
  }

 private:
  void send(Streaming& all, const Sink& sink) {
    all.source.send(m_layer, [&](std::string_view piece) {
      m_count += piece.size();
      if (m_layer.size && m_count > m_layer.size) {
        fail_unreadable(
            fmt::format("the image's layer {} is longer than the {} bytes that its manifest gives",
                        m_layer.name(), *m_layer.size));
      }
      m_hash.add(piece);
      if (const uint64_t done = all.done += piece.size();
          all.network.progress && done != all.total) {
        all.network.progress(all.title, done, all.total);
      }
      return !all.has_failed && sink(piece);
    });
  }

  const Blob& m_layer;
  Sha256 m_hash;
  uint64_t m_count = 0;
  Pump m_pump;  ///< Last, since its thread uses the others.
};

void stream_layer(const Blob& layer, const std::string& path, Streaming& all) {
  LayerRecordWriter record(path);
  StoredLayer stored(layer, all);
  bool is_packed = false;
  bool is_start = true;
  Sha256 tar_hash;
  std::string damage;
  try {
    const auto tar = decompressed([&](std::span<char> output) {
      const size_t count = stored.read(output);
      is_packed = is_packed || (is_start && is_compressed({output.data(), count}));
      is_start = false;
      return count;
    });
    record_layer(
        [&](std::span<char> output) {
          const size_t count = tar(output);
          if (layer.is_digest_of_tar && is_packed) {
            tar_hash.add({output.data(), count});
          }
          return count;
        },
        record);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt && error.kind() != Error::Kind::too_large) {
      throw;
    }
    damage = fmt::format("the image's layer {} cannot be read: {}", layer.name(), error.what());
    if (error.kind() == Error::Kind::too_large || (layer.is_digest_of_tar && is_packed)) {
      fail_unreadable(damage);
    }
  }
  // A wrong digest is the cause of any other damage, so it is said first.
  const auto stored_digest = stored.finish();
  const auto digest = layer.is_digest_of_tar && is_packed ? tar_hash.finish() : stored_digest;
  if (digest != layer.digest) {
    fail_unreadable(
        fmt::format("the image's layer {} has the wrong digest: its content is sha256:{}",
                    layer.name(), digest));
  }
  if (!damage.empty()) {
    fail_unreadable(damage);
  }
  record.finish();
}

using Records = std::map<std::string, std::shared_ptr<const LayerRecord>>;

void stream_all(const std::vector<Blob>& layers, Streaming& all, Records& records) {
  std::mutex mutex;
  std::exception_ptr failure;
  parallel_for(layers.size(), all.source.is_one_stream() ? 1 : k_layers_at_once, [&](size_t index) {
    const auto key = key_of(layers[index]);
    try {
      if (!all.has_failed) {
        const auto path = all.network.cache.workspace(key) + "/" + Cache::k_layer;
        stream_layer(layers[index], path, all);
        auto record = LayerRecord::open(path);
        if (!record) {
          throw Error(Error::Kind::system, "cannot read back " + path);
        }
        const std::scoped_lock lock(mutex);
        records[key] = std::move(record);
      }
    } catch (...) {
      // The others then stop short, which is no news.
      const std::scoped_lock lock(mutex);
      failure = all.has_failed.exchange(true) ? failure : std::current_exception();
    }
  });
  if (all.network.progress) {
    all.network.progress(all.title, all.total, all.total);
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace

std::vector<std::shared_ptr<const LayerRecord>> read_layers(const std::vector<Blob>& layers,
                                                            BlobSource& source,
                                                            const Network& network) {
  Records records;
  std::vector<Blob> unknown;
  Streaming all{source, network};
  SeenFiles seen(source, network.cache);
  for (const auto& layer : layers) {
    if (const auto [record, is_new] = records.try_emplace(key_of(layer)); is_new) {
      if (!seen.has_changed(layer)) {
        record->second = LayerRecord::open(network.cache.kept_file(record->first, Cache::k_layer));
      }
      if (!record->second) {
        unknown.push_back(layer);
        all.total += layer.size.value_or(0);
      }
    }
  }
  if (!unknown.empty()) {
    // The largest sets the time, so it starts first.
    std::ranges::stable_sort(unknown, {}, [&](const Blob& layer) {
      return source.is_one_stream() ? source.place_of(layer) : UINT64_MAX - layer.size.value_or(0);
    });
    all.title = "Reading " + counted(unknown.size(), "layer");
    stream_all(unknown, all, records);
    network.cache.shrink_to(network.cache.limit());
  }
  seen.remember();
  std::vector<std::shared_ptr<const LayerRecord>> in_order;
  in_order.reserve(layers.size());
  for (const auto& layer : layers) {
    in_order.push_back(records.at(key_of(layer)));
  }
  return in_order;
}

}  // namespace whlfit
