// The files of an OCI layout or of `docker save`, by name: in a folder, or in a tar archive that
// may be compressed.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/pump.hpp"
#include "whlfit/io/cache.hpp"

#include <memory>
#include <optional>
#include <string>

namespace whlfit {

/// A text that changes whenever the file is written or replaced.
std::string state_of_file(const std::string& path);

class BundleOfFiles {
 public:
  /// A compressed archive has to be inflated to be listed, so its list is kept in the cache.
  /// Throws an unreadable Error, as all else here does.
  static std::unique_ptr<BundleOfFiles> open(const std::string& path, const Cache& cache);

  BundleOfFiles() = default;
  BundleOfFiles(const BundleOfFiles&) = delete;
  BundleOfFiles& operator=(const BundleOfFiles&) = delete;
  virtual ~BundleOfFiles() = default;

  /// Its size, and in an archive where it lies. Nothing where there is no such file.
  virtual std::optional<Extent> find(const std::string& name) const = 0;
  /// The file on this machine that holds it.
  virtual std::string file_of(const std::string& name) const = 0;
  /// It must be there.
  virtual void send(const std::string& name, const Sink& sink) = 0;
  /// A small file that must be there.
  virtual std::string read(const std::string& name);
  virtual bool is_one_stream() const { return false; }
};

}  // namespace whlfit
