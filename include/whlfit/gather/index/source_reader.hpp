// Reads a source of any kind, and none twice.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/gather/index/remote.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace whlfit {

struct Source {
  enum class Layout : uint8_t { unknown, repository, links };

  std::string location;
  Layout layout = Layout::unknown;
  bool built_in = false;
  bool is_default_index = false;
  bool is_in_order = false;  ///< It is one of the indexes that uv asks one after another.
  std::vector<int> ignored_statuses;
  bool needs_login = false;
  Strings guesses;  ///< The URLs that its files would have, for the case that it lists none.
};

Outage forbidden_outage(const std::string& location);

class SourceReader {
 public:
  SourceReader(Network& network, const Knowledge& rules) : m_network(network), m_rules(rules) {}

  /// An empty project means all. `forbidden` stays only where the source is not known to say that
  /// of what it lacks. Safe across threads.
  Fetched read(const Source& source, const std::string& project, Freshness freshness);

 private:
  struct Remembered {
    Fetched fetched;  ///< Without its listing.
    std::map<std::string, Listing> by_project;
  };

  Fetched read_page(const std::string& location, const std::string& project, bool is_whole,
                    Freshness freshness);
  Fetched read_project(const Source& source, const std::string& project, Freshness freshness);
  bool says_forbidden_of_missing(const Source& source) const;

  Network& m_network;
  const Knowledge& m_rules;
  std::mutex m_mutex;
  std::map<std::string, Remembered> m_pages;
};

}  // namespace whlfit
