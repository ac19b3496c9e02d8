#include "whlfit/model/gpu_code.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

std::string GpuImage::name() const {
  return fmt::format("{}_{}{}", ptx ? "compute" : "sm", architecture,
                     std::string(suffix != 0 ? 1 : 0, suffix));
}

std::optional<GpuImage> GpuImage::parse(std::string_view name) {
  auto [kind, number] = cut(name, "_");
  GpuImage image{kind == "compute"};
  if (number.ends_with('a') || number.ends_with('f')) {
    image.suffix = number.back();
    number.remove_suffix(1);
  }
  const uint64_t value = to_number(number).value_or(0);
  if ((!image.ptx && kind != "sm") || value < 10 || value > 999) {
    return std::nullopt;
  }
  image.architecture = static_cast<int>(value);
  return image;
}

void AmdCode::add(std::string target) {
  if (const auto place = std::ranges::lower_bound(targets, target);
      place == targets.end() || *place != target) {
    targets.insert(place, std::move(target));
  }
}

void AmdCode::add(const AmdCode& other) {
  for (const auto& target : other.targets) {
    add(target);
  }
  complete = complete && other.complete;
  is_elsewhere = is_elsewhere || other.is_elsewhere;
}

GpuCode GpuCode::of(const Strings& names) {
  GpuCode code;
  Group group;
  for (const auto& name : names) {
    if (name.starts_with("gfx")) {
      code.amd.add(name);
      continue;
    }
    const auto image = GpuImage::parse(name);
    if (!image) {
      fail_unreadable(fmt::format("'{}' is not a GPU target such as sm_90 or compute_90", name));
    }
    group.images.push_back(*image);
  }
  code.add(std::move(group));
  return code;
}

void GpuCode::add(Group group) {
  if (group.is_stub || group.images.empty()) {
    for (const auto& image : group.images) {
      add_unique(stubs, image);
    }
    return;
  }
  std::ranges::sort(group.images);
  group.images.erase(std::ranges::unique(group.images).begin(), group.images.end());
  const auto same = std::ranges::find(groups, group.images, &Group::images);
  if (same == groups.end()) {
    groups.push_back(std::move(group));
    return;
  }
  same->containers += group.containers;
  if (group.is_placed() && (!same->is_placed() || group.size < same->size)) {
    same->offset = group.offset;
    same->size = group.size;
  }
}

void GpuCode::add(const GpuCode& other) {
  for (const auto& group : other.groups) {
    add(group);
  }
  complete = complete && other.complete;
  amd.add(other.amd);
  size += other.size;
  seen += std::min(other.seen, other.size);
}

GpuCode GpuCode::with_stubs() const {
  auto all = *this;
  all.add(Group{stubs});
  return all;
}

bool GpuCode::has_whole_container() const {
  return std::ranges::any_of(groups, &Group::is_placed);
}

uint64_t GpuCode::percent_seen() const {
  if (complete || seen == 0 || size == 0) {
    return complete ? 100 : 0;
  }
  return std::clamp<uint64_t>(100 * seen / size, 1, 99);
}

Strings GpuCode::names(Form form) const {
  std::set<GpuImage> distinct;
  for (const auto& group : groups) {
    for (const auto& image : group.images) {
      if (image.ptx == (form == Form::ptx)) {
        distinct.insert({image.ptx, image.architecture, image.suffix});
      }
    }
  }
  Strings result;
  for (const auto& image : distinct) {
    result.push_back(image.name());
  }
  return result;
}

}  // namespace whlfit
