#include "whlfit/gather/wheel/gpu_samples.hpp"

#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/hip_bundles.hpp"
#include "whlfit/gather/binary/parts.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <utility>

namespace whlfit {

namespace {

/// All in stored bytes.
constexpr uint64_t k_near = 2 * k_mib;
constexpr uint64_t k_largest_first_container = 16 * k_mib;
constexpr uint64_t k_spot = 512 * k_kib;

/// How many spots are read before the judge is asked again, and in all.
constexpr uint64_t k_spots_at_once = 2;
constexpr uint64_t k_most_spots = 32;

/// A spot's place is only estimated, so in a small section it could meet another's entries.
bool is_wide_enough_for_spots(const MemberSource& member, Extent part) {
  return member.as_stored(part.size) > k_near;
}

/// Past a quarter of what all would cost, reading all is the better bet.
uint64_t spots_worth_reading(const MemberSource& member, Extent part) {
  return is_wide_enough_for_spots(member, part)
             ? std::min(member.cost_of(part) / 4 / k_spot, k_most_spots)
             : 0;
}

/// Steps of the golden ratio spread any number of them evenly.
uint64_t place_of_spot(uint64_t number, Extent part) {
  const double share = std::fmod(static_cast<double>(number + 1) * std::numbers::phi, 1);
  return part.offset +
         static_cast<uint64_t>(std::lerp(0.1, 1.0, share) * static_cast<double>(part.size));
}

void read_all_gpu_code(MemberSource& member, Extent part, GpuCode& code) {
  // What the samples fetched is kept.
  const uint64_t cost = member.cost_of(part);
  member.require_budget(cost - std::min(cost, member.as_stored(code.seen)));
  auto amd = code.amd;
  code = gpu_code_in(find_containers(member, part), part, member);
  code.amd = std::move(amd);
}

/// Returns whether it did, and found code there.
bool read_first_container(MemberSource& member, Extent part, uint64_t allowance, GpuCode& code) {
  const uint64_t way_there = member.cost_of({part.offset, 0});
  if (way_there > allowance / 2) {
    return false;
  }
  const Extent first{part.offset, container_size_at(member, part.offset).value_or(0)};
  if (first.size == 0 || first.size > part.size || way_there + member.cost_of(first) > allowance) {
    return false;
  }
  member.require_budget(member.cost_of(first));
  for (auto& container : find_containers(member, first)) {
    code.add(std::move(container));
  }
  code.seen += first.size;
  return code.has_whole_container();
}

void read_spot(MemberSource& member, uint64_t end, uint64_t stored_bytes, GpuCode& code) {
  GpuCode::Group found;
  member.skim(end, stored_bytes, [&](BlindPiece piece) {
    append(found.images, find_entries(piece.first, [&](size_t offset, size_t size) {
             return piece.is_known(offset, size);
           }));
    code.seen += piece.first.size();
  });
  code.add(std::move(found));
}

void glance_at_nvidias(MemberSource& member, const Binary::Bookmarks& marks, uint64_t allowance,
                       GpuCode& code) {
  const Extent part = marks.gpu_code;
  code.complete = part.size == 0;
  code.size = part.size;
  if (code.complete) {
    return;
  }
  const bool takes_spots = is_wide_enough_for_spots(member, part);
  if (member.cost_of(part) <= std::min(allowance, k_near)) {
    read_all_gpu_code(member, part, code);
  } else if (!read_first_container(member, part, allowance, code) && takes_spots) {
    read_spot(member, part.end(), std::min(allowance, k_spot), code);
  }
}

void look_further_at_nvidias(MemberSource& member, Binary::Bookmarks& marks, GpuCode& code) {
  const Extent part = marks.gpu_code;
  code.size = part.size;
  const uint64_t most_spots = spots_worth_reading(member, part);
  if (marks.gpu_spots >= most_spots || most_spots < k_spots_at_once) {
    read_all_gpu_code(member, part, code);
    return;
  }
  if (marks.gpu_spots == 0 && !code.has_whole_container()) {
    try {
      if (read_first_container(member, part, k_largest_first_container, code)) {
        return;
      }
    } catch (const Error& error) {
      // The smaller look below may still be within the budget.
      if (error.kind() != Error::Kind::too_large) {
        throw;
      }
    }
  }
  for (const uint64_t until = marks.gpu_spots + k_spots_at_once; marks.gpu_spots < until;
       ++marks.gpu_spots) {
    member.require_budget(k_spot);
    read_spot(member, place_of_spot(marks.gpu_spots, part), k_spot, code);
  }
}

}  // namespace

void glance_at_gpu_code(MemberSource& member, const LibraryParts& parts, uint64_t allowance,
                        GpuCode& code) {
  const Extent part = parts.amd_code;
  code = {.amd = {.complete = part.size == 0, .is_elsewhere = parts.has_kpack}};
  glance_at_nvidias(member, parts, allowance, code);
  // Nearly every bundle of a library has the same targets.
  if (part.size > 0 && member.cost_of({part.offset, 0}) <= allowance) {
    code.amd = read_amd_code(member, part,
                             member.cost_of(part) <= std::min(allowance, k_near) ? SIZE_MAX : 1);
  }
}

bool look_further_at_gpu_code(MemberSource& member, Binary::Bookmarks& marks, GpuCode& code) {
  if (!code.complete) {
    look_further_at_nvidias(member, marks, code);
    return true;
  }
  if (code.amd.complete) {
    return false;
  }
  const Extent part = marks.amd_code;
  const bool is_first_look = code.amd.targets.empty();
  member.require_budget(member.cost_of(is_first_look ? Extent{part.offset, 0} : part));
  code.amd = read_amd_code(member, part, is_first_look ? 1 : SIZE_MAX);
  return code.amd.complete || (is_first_look && !code.amd.targets.empty());
}

}  // namespace whlfit
