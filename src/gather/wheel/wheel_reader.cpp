#include "whlfit/gather/wheel/wheel_reader.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/io/download.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/remote_file.hpp"
#include "whlfit/model/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace whlfit {

WheelReader::WheelReader(Network& network, Listed listed, const std::string& file_name)
    : m_network(network), m_listed(std::move(listed)) {
  const auto source = network.http.mirrored(m_listed.url);
  facts.remote = is_http(source);
  if (!facts.remote) {
    m_path = local_path(source);
  }
  const auto name = file_name.empty() ? tidy_file_name(facts.remote ? source : m_path) : file_name;
  facts.location = file_name.empty() ? shown_url(m_listed.url) : file_name;
  facts.file = WheelName::parse(name);
  if (!facts.remote && file_name.empty() &&
      (!facts.file || !facts.file->is_valid() || base_name(m_path) != name)) {
    facts.saved_as = m_path;
  }
}

void WheelReader::open() {
  if (!m_archive.source && !m_path.empty()) {
    m_archive.source = std::make_unique<FileSource>(m_path);
    m_archive.path = m_path;
  } else if (!m_archive.source) {
    auto remote = std::make_unique<RemoteFile>(m_network.http, m_listed.url);
    m_validator = remote->validator();
    facts.can_read_on = remote->is_small();
    m_archive.source = std::move(remote);
  }
}

WheelArchive& WheelReader::archive() {
  open();
  if (m_archive.entries.empty()) {
    m_archive.entries = read_zip_directory(*m_archive.source);
  }
  return m_archive;
}

void WheelReader::read(Depth depth) {
  if (depth <= m_depth) {
    return;
  }
  try {
    read_to(depth);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    throw Error(
        error.kind(),
        fmt::format("{} is not a whole wheel: {}", tidy_file_name(facts.location), error.what()),
        error.hint());
  }
}

void WheelReader::read_to(Depth depth) {
  if (load_cached(depth)) {
    return;
  }
  const bool by_parts = facts.remote && depth != Depth::full;
  if (by_parts && depth == Depth::metadata && read_served_metadata()) {
    m_depth = depth;
    store();
    return;
  }
  std::optional<Download> download;
  if (facts.remote && depth == Depth::full) {
    download.emplace(m_network, m_listed.url, m_listed.sha256,
                     join_path(m_network.cache.workspace(m_listed.url),
                               facts.file ? facts.file->file_name : "wheel"));
    download->commit();
    m_path = download->path();
    m_archive = {};
    facts.can_read_on = true;
  } else if (!facts.remote && depth == Depth::full && !m_listed.sha256.empty() &&
             sha256_of_file(m_path) != m_listed.sha256) {
    fail_corrupt("its SHA-256 is not the one listed");
  }
  open();
  // Only now is the validator known, which stands in for a missing hash.
  if (by_parts && m_listed.sha256.empty() && load_cached(depth)) {
    return;
  }
  read_metadata(archive(), facts);
  if (depth > Depth::metadata) {
    read_binaries(m_archive, facts, depth == Depth::full);
  }
  m_depth = depth;
  store();
}

bool WheelReader::read_served_metadata() {
  if (!m_listed.has_metadata) {
    return false;
  }
  const auto response =
      m_network.http.get({.url = m_listed.url + ".metadata", .limit = 16 * k_mib});
  facts.metadata = response.status == 200 ? Metadata::parse(response.body) : Metadata();
  return !facts.metadata.name.empty();
}

bool WheelReader::read_more(const Wants& wants) {
  if (wants.whole.empty() && wants.mentions.empty()) {
    return false;
  }
  const auto progress = [&] {
    return std::ranges::count_if(facts.binaries, &Binary::whole) -
           std::ranges::count(facts.binaries, Binary::Mention::unsearched, &Binary::mention);
  };
  const auto before = progress();
  try {
    read_on(archive(), facts, wants.whole);
    if (!wants.mentions.empty()) {
      read_mentions(m_archive, facts, wants.mentions);
    }
  } catch (const Error& error) {
    if (!error.is_from_fetching()) {
      throw;
    }
  }
  if (progress() == before) {
    return false;
  }
  store();
  return true;
}

std::string WheelReader::extract(const std::string& path, uint64_t offset, uint64_t size) {
  const auto entry = std::ranges::find(archive().entries, path, &ZipEntry::name);
  if (entry == m_archive.entries.end()) {
    fail_corrupt(path + " is no longer in the wheel");
  }
  return MemberSource(*m_archive.source, *entry).read(offset, size);
}

std::string WheelReader::cache_key(Depth depth) {
  if (!facts.remote || (m_listed.sha256.empty() && m_validator.empty())) {
    return {};
  }
  // The URL is part of it even with a hash: parts of a file cannot be checked against the hash, so
  // one server must not speak for another.
  return fmt::format("facts {} {} {} {}", WHLFIT_VERSION, static_cast<int>(depth), m_listed.url,
                     m_listed.sha256.empty() ? m_validator : m_listed.sha256);
}

bool WheelReader::load_cached(Depth depth) {
  for (const auto enough : {Depth::full, Depth::heads, Depth::metadata}) {
    const auto key = enough < depth ? "" : cache_key(enough);
    const auto entry = key.empty() ? std::nullopt : m_network.cache.get(key);
    if (!entry) {
      continue;
    }
    facts.binaries.clear();
    content_from_json(JsonView::parse(entry->content, "the cache"), facts);
    m_depth = enough;
    return true;
  }
  return false;
}

void WheelReader::store() {
  if (const auto key = cache_key(m_depth); !key.empty()) {
    m_network.cache.put(key, content_to_json(facts).dump());
  }
}

}  // namespace whlfit
