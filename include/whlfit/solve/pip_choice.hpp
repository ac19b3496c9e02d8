// What pip would install for a line of a requirements file. pip knows only versions and tags, so
// this may well be a wheel that does not fit.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/requirement.hpp"

#include <optional>

namespace whlfit {

/// `listing` is of pip's own indexes. Nothing means a source build. The judge's target must have a
/// Python.
std::optional<ListedFile> what_pip_would_take(const Listing& listing,
                                              const Requirement& requirement, const Judge& judge);

/// The source archive that it would take if it could take no wheel. Null where there is none.
const ListedSources* what_pip_would_build(const ProjectListing& listing,
                                          const Requirement& requirement,
                                          const Environment& target);

/// The same, only where it would take that one though `wheel` is there.
const ListedSources* what_pip_would_build_instead(const ListedFile& wheel,
                                                  const ProjectListing& listing,
                                                  const Requirement& requirement,
                                                  const Environment& target);

/// Whether it may be on a private index that a requirements file names.
bool is_on_files_index(const ListedFile& file, const Judge& judge);

}  // namespace whlfit
