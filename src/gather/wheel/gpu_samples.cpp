#include "whlfit/gather/wheel/gpu_samples.hpp"

#include "whlfit/gather/binary/fatbin.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace whlfit {

namespace {

/// All in stored bytes.
constexpr uint64_t k_near = 2 * k_mib;
constexpr uint64_t k_largest_first_container = 16 * k_mib;
constexpr uint64_t k_spot = 512 * k_kib;

/// In ninths of the section.
constexpr std::array<uint64_t, 8> k_spots{3, 6, 1, 8, 4, 7, 2, 5};
constexpr uint64_t k_first_spots = 2;

Budget budget_for(const GpuCode& code) {
  return code.groups.empty() ? Budget::large : Budget::small;
}

void read_all_gpu_code(MemberSource& member, Extent part, GpuCode& code) {
  member.require_budget(member.cost_of(part), budget_for(code));
  code = gpu_code_in(find_containers(member, part), part, member);
}

/// Returns whether it did.
bool read_first_container(MemberSource& member, Extent part, uint64_t allowance, GpuCode& code) {
  const uint64_t way_there = member.cost_of({part.offset, 0});
  if (way_there > allowance / 2) {
    return false;
  }
  const Extent first{part.offset, container_size_at(member, part.offset).value_or(0)};
  if (first.size == 0 || first.size > part.size || way_there + member.cost_of(first) > allowance) {
    return false;
  }
  member.require_budget(member.cost_of(first), budget_for(code));
  for (auto& container : find_containers(member, first)) {
    code.add(std::move(container));
  }
  code.seen += first.size;
  return !code.groups.empty();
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

}  // namespace

void glance_at_gpu_code(MemberSource& member, const Binary::Bookmarks& marks, uint64_t allowance,
                        GpuCode& code) {
  const Extent part = marks.gpu_code;
  code = {.complete = part.size == 0, .size = part.size};
  if (code.complete) {
    return;
  }
  if (member.cost_of(part) <= std::min(allowance, k_near)) {
    read_all_gpu_code(member, part, code);
  } else if (!read_first_container(member, part, allowance, code)) {
    read_spot(member, part.end(), std::min(allowance, k_spot), code);
  }
}

void look_further_at_gpu_code(MemberSource& member, Binary::Bookmarks& marks, GpuCode& code) {
  const Extent part = marks.gpu_code;
  code.size = part.size;
  if (marks.gpu_spots >= k_spots.size() || member.cost_of(part) <= k_spots.size() * k_spot) {
    read_all_gpu_code(member, part, code);
    return;
  }
  if (marks.gpu_spots == 0 && std::ranges::none_of(code.groups, &GpuCode::Group::is_placed)) {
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
  for (const uint64_t until = marks.gpu_spots < k_first_spots ? k_first_spots : k_spots.size();
       marks.gpu_spots < until; ++marks.gpu_spots) {
    member.require_budget(k_spot, Budget::large);
    read_spot(member, part.offset + part.size / 9 * k_spots.at(marks.gpu_spots), k_spot, code);
  }
}

}  // namespace whlfit
