#include "whlfit/app/install/sharing.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/holds.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// By the package that writes, and the one that has the file too.
using Counts = std::map<std::pair<std::string, std::string>, size_t>;

std::vector<SharesFiles> as_list(const Counts& counts) {
  std::vector<SharesFiles> all;
  for (const auto& [packages, count] : counts) {
    all.push_back({packages.first, packages.second, count});
  }
  return all;
}

/// Many wheels carry a README or a `tests` folder at the top, which nothing uses.
bool is_code(const std::string& path, const std::string& site, const Knowledge& rules) {
  const auto inside = is_under(path, site) ? path.substr(site.size() + 1) : "";
  return (contains(inside, "/") || inside.ends_with(".py") || has_library_name(path)) &&
         !path.ends_with(".pyc") &&
         !has(rules.stray_modules, inside.substr(0, inside.find_first_of("/.")));
}

/// A package without a RECORD names only its folders. What another's RECORD lists there is not its.
Strings files_owned_by(const Distribution& owner, const Footprint& footprint) {
  if (is_file(owner.info_folder + "/RECORD")) {
    return recorded_files(owner);
  }
  Strings files;
  for (const auto& path : recorded_files(owner)) {
    append(files, files_under(path));
  }
  std::erase_if(files, [&](const std::string& path) { return footprint.removed.contains(path); });
  return files;
}

/// The checksum and size that its RECORD gives for each file.
std::map<std::string, std::string> checksums_of(const Distribution& package) {
  std::map<std::string, std::string> checksums;
  const auto record = try_read_file(package.info_folder + "/RECORD").value_or("");
  for (const auto line : split(record, '\n')) {
    const auto [path, rest] = line.starts_with('"') ? cut(line.substr(1), "\",") : cut(line, ",");
    checksums.emplace(normal_path(join_path(package.site, path)), trim(rest));
  }
  return checksums;
}

}  // namespace

void add_owners(Footprint& footprint, const std::set<std::string>& names,
                const std::vector<Incoming>& incoming, const Stage& stage,
                const Destination& destination, const Environment& target, const Knowledge& rules) {
  std::map<std::string, std::string> staged_copies;
  for (const auto& package : incoming) {
    for (const auto& file : package.files) {
      staged_copies.emplace(stage.destination_of(file), file);
    }
  }
  // Most installs touch no file that is there, and then no RECORD in the site need be read.
  const bool touches_any = !footprint.removed.empty() || !footprint.at_risk.empty() ||
                           std::ranges::any_of(footprint.written, [](const auto& file) {
                             return status_at(file.first).has_value();
                           });
  const auto torch_needs = needed_by_torch(target);

  Counts overwritten;
  Counts hidden;
  for (auto owner : target.packages) {
    owner.site = real_path(owner.site);
    const bool is_elsewhere =
        owner.site != destination.site && owner.site != destination.compiled_site;
    if (names.contains(owner.name) || !(touches_any || is_elsewhere)) {
      continue;
    }
    const auto is_changed_by = [&](const std::string& path, const std::string& written) {
      const auto staged = staged_copies.find(written);
      return staged != staged_copies.end() && is_code(path, owner.site, rules) && status_at(path) &&
             !same_content(path, staged->second);
    };
    for (const auto& path : files_owned_by(owner, footprint)) {
      const auto writer = footprint.written.find(path);
      const bool is_written = writer != footprint.written.end();
      if ((is_written || footprint.removed.contains(path) || footprint.at_risk.contains(path)) &&
          !path.ends_with(".pyc")) {
        footprint.owners.emplace(path, owner.name);
      }
      // Other packages often share a script on purpose.
      if (is_written && (is_changed_by(path, path) || (torch_needs.contains(owner.name) &&
                                                       is_under(path, destination.scripts)))) {
        ++overwritten[{writer->second, owner.name}];
      } else if (is_elsewhere && is_under(path, owner.site)) {
        if (const auto twin = destination.site + path.substr(owner.site.size());
            is_changed_by(path, twin)) {
          ++hidden[{footprint.written.at(twin), owner.name}];
        }
      }
    }
  }
  footprint.overwritten = as_list(overwritten);
  footprint.hidden = as_list(hidden);
}

std::vector<SharesFiles> shared_among(const std::vector<Incoming>& incoming,
                                      const Knowledge& rules) {
  std::map<std::string_view, const Incoming*> first;
  std::map<const Incoming*, std::map<std::string, std::string>> checksums;
  const auto checksum = [&](const Incoming* package, const std::string& file) {
    if (!checksums.contains(package)) {
      checksums[package] = checksums_of(package->staged);
    }
    return checksums[package][file];
  };
  Counts counts;
  for (const auto& package : incoming) {
    for (const auto& file : package.files) {
      const auto* other = first.emplace(file, &package).first->second;
      if (other != &package && is_code(file, package.staged.site, rules) &&
          checksum(other, file) != checksum(&package, file)) {
        ++counts[{package.change.name, other->change.name}];
      }
    }
  }
  return as_list(counts);
}

}  // namespace whlfit
