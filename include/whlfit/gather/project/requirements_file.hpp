#pragma once

#include "whlfit/pep/requirement.hpp"

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// pip's requirements file, with the files that it includes.
struct RequirementsFile {
  struct Line {
    std::string place;        ///< "requirements.txt:12"
    Requirement requirement;  ///< Has no name where the line is a bare path or URL of sources.
    bool editable = false;
  };

  std::vector<Line> lines;
  std::vector<Requirement> constraints;
  std::string index_url;
  Strings extra_indexes;  ///< --extra-index-url and --find-links.
  Strings links;          ///< Just --find-links.
  Strings trusted_hosts;
  Strings from_source;  ///< --no-binary: packages, or ":all:".
  bool no_index = false;
  bool allows_prereleases = false;
  bool has_met_lines = false;  ///< Some lines became constraints, since they are met already.
  /// As for pip, one --hash of any kind means that every package needs one.
  bool requires_hashes = false;
  std::map<std::string, Strings> hashes;  ///< The SHA-256s that are allowed, by package.

  Strings hashes_for(const std::string& package) const;

  /// Adds a file. Relative paths in it become absolute.
  void read(const std::string& path);
  /// Adds one requirement, wheel path or URL.
  void add(std::string_view text, const std::string& place, const std::string& folder = {});

 private:
  void read(const std::string& path, bool as_constraints, Strings& including);
  void read_hashes(const std::string& line, const std::string& place);
  /// The first of `tokens`, with its value.
  void read_option(const Strings& tokens, const std::string& place, const std::string& folder,
                   Strings& including);

  size_t m_files_read = 0;
};

}  // namespace whlfit
