#include "whlfit/gather/index/source_archives.hpp"

#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <algorithm>
#include <iterator>
#include <vector>

namespace whlfit {

void SourceArchives::take_from(Listing& files, Index index) {
  const auto earlier = index.is_in_order ? m_of_earlier_indexes : std::vector<Version>();
  std::erase_if(files, [&](const ListedFile& file) {
    const auto archive = source_archive_at(file.url);
    if (!archive) {
      return false;
    }
    m_all.push_back({file, archive->version, index.is_found_by_name});
    if (index.is_in_order) {
      m_of_earlier_indexes.push_back(archive->version);
    } else if (!file.yanked && !archive->version.is_prerelease()) {
      (index.is_private ? m_private : m_public).insert(archive->version);
    }
    return true;
  });
  for (auto& file : files) {
    file.rival_sources = earlier;
  }
}

void SourceArchives::put_private_before_older(Listing& wheels) const {
  // A private index often mirrors the public one.
  std::vector<Version> own;
  std::ranges::set_difference(m_private, m_public, std::back_inserter(own));
  if (own.empty()) {
    return;
  }
  for (auto& wheel : wheels) {
    if (const auto name =
            wheel.from_default_index ? WheelName::parse(tidy_file_name(wheel.url)) : std::nullopt) {
      wheel.rival_sources.insert(wheel.rival_sources.end(),
                                 std::ranges::upper_bound(own, name->version), own.end());
    }
  }
}

}  // namespace whlfit
