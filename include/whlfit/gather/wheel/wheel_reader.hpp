// One wheel, read as deeply as is asked for and no more.
//
// Facts about a remote wheel are cached, and only after a read that went well. A failed one leaves
// the facts as they were, so that they still say what is unknown.

#pragma once

#include "whlfit/gather/wheel/archive.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <functional>
#include <string>

namespace whlfit {

class WheelReader {
 public:
  /// `ends` are those of the libraries, and `programs` those of the other ELF files too.
  enum class Depth : uint8_t { nothing, metadata, ends, programs, full };

  /// Starts with what the name and the rules tell. `listed.url` is a path or a URL. `copy` is a
  /// download of it to read in its place. `system` says whose libraries count in a wheel that is
  /// not tagged for one.
  WheelReader(Network& network, ListedFile listed, const Knowledge& rules, System system,
              const std::string& copy = {});

  /// Throws an Error where the wheel is not there, not whole, or cannot be fetched.
  void read(Depth depth);

  /// Returns whether the facts have changed. Where the request cannot be met, `facts.stopped` says
  /// why. Throws only where the wheel turns out to be damaged.
  bool read_more(const ReadRequest& wanted);

  /// A piece of a member.
  std::string extract(const std::string& path, uint64_t offset, uint64_t size);

  bool is_remote() const { return m_remote; }

  WheelFacts facts;
  bool will_download = false;  ///< Then less of it is worth fetching by parts.

 private:
  void naming_the_wheel(const std::function<void()>& work) const;
  void read_to(Depth depth);
  void download();
  void check_hash(Depth depth);
  void meet(const ReadRequest& request);
  void open();
  WheelArchive& archive();
  std::string identity();
  bool read_served_metadata();
  std::string cache_key(Depth depth, bool before_download);
  bool load_cached(Depth depth);
  void store();

  Network& m_network;
  ListedFile m_listed;
  const Knowledge& m_rules;
  bool m_remote = false;
  std::string m_path;  ///< Empty while the wheel is only on a server.
  Depth m_depth = Depth::nothing;
  std::string m_validator;
  std::string m_identity;
  WheelArchive m_archive;
  ReadRequest m_exhausted;  ///< What was asked for, and is read or takes a large download.
};

}  // namespace whlfit
