#pragma once

#include "whlfit/gather/wheel/contents.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"

#include <cstdint>
#include <set>
#include <string>

namespace whlfit {

/// What a judge would like to know before its verdict is final.
struct Wants {
  std::set<std::string> whole;     ///< Libraries of which the head was not enough.
  std::set<std::string> mentions;  ///< Libraries that matter only if the package's code names them.
};

/// One wheel, read as deeply as is asked for and no more. Facts about remote ones are cached.
class WheelReader {
 public:
  enum class Depth : uint8_t { nothing, metadata, heads, full };

  /// `listed.url` is a path or a URL. `file_name` is for a file that does not have its name yet.
  WheelReader(Network& network, Listed listed, const std::string& file_name = {});

  void read(Depth depth);
  /// Returns whether anything new was learnt.
  bool read_more(const Wants& wants);
  /// A piece of a member.
  std::string extract(const std::string& path, uint64_t offset, uint64_t size);

  WheelFacts facts;

 private:
  void read_to(Depth depth);
  void open();
  WheelArchive& archive();
  bool read_served_metadata();
  std::string cache_key(Depth depth);
  bool load_cached(Depth depth);
  void store();

  Network& m_network;
  Listed m_listed;
  std::string m_path;  ///< Empty while the wheel is only on a server.
  Depth m_depth = Depth::nothing;
  std::string m_validator;
  WheelArchive m_archive;
};

}  // namespace whlfit
