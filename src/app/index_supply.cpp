#include "whlfit/app/index_supply.hpp"

#include "whlfit/app/reading_on.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/target/toolchain.hpp"
#include "whlfit/gather/wheel/sdist.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/download.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/model/toolchain.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/metadata.hpp"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

using Depth = WheelReader::Depth;

/// Where the wheel cannot be fetched, the facts that are still unknown say why.
void try_reading(WheelReader& reader, Depth depth) {
  auto& facts = reader.facts;
  const auto gap = facts.binaries.why_unknown().value_or(Unknown()).gap;
  if (gap != Gap::not_asked && !(gap == Gap::too_large && depth == Depth::full)) {
    return;
  }
  try {
    reader.read(depth);
  } catch (const Error& error) {
    if (!error.is_from_fetching() || error.kind() == Error::Kind::not_found) {
      throw;
    }
    facts.binaries = Fact<std::vector<Binary>>(Unknown::because(error));
    if (!facts.metadata) {
      facts.metadata = Fact<Metadata>(Unknown::because(error));
    }
  }
}

/// A fresh listing may give the same URL another hash.
std::string key_of(const ListedFile& listed) {
  return with_sha256(listed.url, listed.sha256);
}

}  // namespace

WheelReader& IndexSupply::reader_for(const Candidate& candidate) {
  auto& reader =
      m_readers
          .try_emplace(key_of(candidate.listed), m_network, candidate.listed, m_rules, m_system)
          .first->second;
  reader.will_download = will_download;
  return reader;
}

void IndexSupply::note_copy(Candidate& candidate) const {
  if (const auto copy = m_copies.find(key_of(candidate.listed)); copy != m_copies.end()) {
    candidate.copy = copy->second.path;
    candidate.listed.sha256 = copy->second.sha256;
  }
}

ListedFile IndexSupply::locate(const std::string& location) {
  auto listed = named_wheel(location, m_network);
  if (!contains(listed.url, "://")) {
    listed.url = file_url(listed.url);
  }
  return listed;
}

void IndexSupply::read_metadata(Candidate& candidate) {
  auto& reader = reader_for(candidate);
  try_reading(reader, Depth::metadata);
  // From a server that sends no parts of a file, only a whole download gives the metadata.
  if (!reader.facts.metadata && m_depth == Depth::full) {
    try_reading(reader, Depth::full);
  }
  candidate.facts = reader.facts;
  // The binaries that an earlier look has read are judged in read_and_assess, and only there.
  if (candidate.facts.binaries) {
    candidate.facts.binaries = {};
  }
}

WheelAssessment IndexSupply::read_and_assess(Candidate& candidate, const Judge& judge) {
  auto& reader = reader_for(candidate);
  try_reading(reader, m_depth);
  std::vector<Readable> wheels{readable(reader, judge)};
  for (const auto& lender : candidate.lenders) {
    try_reading(reader_for(lender), Depth::ends);
    wheels.push_back(without_reading_on(readable(reader_for(lender), judge).facts));
  }
  auto assessment = assess_reading_on(wheels, judge);
  candidate.facts = reader.facts;
  for (auto& lender : candidate.lenders) {
    lender.facts = reader_for(lender).facts;
  }
  note_copy(candidate);
  return std::move(assessment.wheels[0]);
}

void IndexSupply::download(Candidate& candidate) {
  const auto& listed = candidate.listed;
  if (!reader_for(candidate).is_remote()) {
    return;
  }
  try {
    Download whole(m_network, listed.url, listed.sha256, {}, candidate.file().file_name);
    whole.commit();
    // The candidate is about to get the hash of the copy.
    for (const auto& key : {key_of(listed), with_sha256(listed.url, whole.sha256())}) {
      m_copies[key] = {whole.path(), whole.sha256()};
      m_readers.erase(key);
      m_readers.try_emplace(key, m_network, listed, m_rules, m_system, whole.path());
    }
    note_copy(candidate);
  } catch (const Error& error) {
    // The read that follows says what is wrong with the server.
    if (!error.is_from_fetching()) {
      throw;
    }
  }
}

void IndexSupply::prefetch_metadata(const std::vector<const Candidate*>& candidates) {
  std::vector<WheelReader*> readers;
  for (const auto* candidate : candidates) {
    if (!m_readers.contains(key_of(candidate->listed))) {
      readers.push_back(&reader_for(*candidate));
    }
  }
  parallel_for(readers.size(), readers.size(), [&](size_t index) {
    try {
      try_reading(*readers[index], Depth::metadata);
    } catch (const Error&) {
      // It comes up again, and is reported, when this wheel's turn comes.
      return;
    }
  });
}

Toolchain IndexSupply::toolchain(const Python& python) {
  return m_toolchain ? *m_toolchain : m_toolchain.emplace(find_toolchain(python));
}

SourceFacts IndexSupply::read_sources(const ListedFile& archive) {
  try {
    return read_sdist(m_network, archive);
  } catch (const Error&) {
    // It is read only for the sake of advice, and the installer will say what is wrong with it.
    return {};
  }
}

}  // namespace whlfit
