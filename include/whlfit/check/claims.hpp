// Judges what a wheel says of itself: its name, its metadata and its label.

#pragma once

#include "whlfit/check/causes.hpp"
#include "whlfit/model/candidate.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace whlfit {

Finding tag_finding(const WheelName& file, TagMismatch mismatch, const Environment& target);
Findings judge_requires_python(const std::string& specifier, const Environment& target);

/// The file name, its tags and the metadata, as an installer judges them.
Findings judge_installability(const WheelFacts& facts, const Environment& target);

/// Whether installing with dependencies would replace torch.
Findings judge_torch_pin(const Metadata& metadata, const Environment& target, bool installed);

/// Whether the metadata requires torch, without tying it to one release.
bool may_use_any_torch(const Metadata& metadata, const Environment& target);

/// Whether a binary that links was built for another release, and whether it contradicts its name.
Findings judge_label_against_binary(const WheelFacts& facts, const TorchNeeds& needs,
                                    const Environment& target, bool links, bool strict);

/// The verdict from a name and the rules alone. Warnings are doubts that the binary could settle.
Findings judge_candidate(const Candidate& candidate, const Environment& target);

/// The CUDA major that the wheel's libraries link to; 0 where they do not tell.
uint64_t cuda_major_of(const std::vector<const Library*>& libraries);

}  // namespace whlfit
