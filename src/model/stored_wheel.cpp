// What was read of a remote wheel, as the cache keeps it.

#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/stored_library.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

Json bookmarks_to_json(const Binary::Bookmarks& marks) {
  const auto range = [](Extent part) { return Json{{"offset", part.offset}, {"size", part.size}}; };
  return {{"constants", range(marks.constants)},
          {"gpu_code", range(marks.gpu_code)},
          {"gpu_spots", marks.gpu_spots}};
}

std::optional<Binary::Bookmarks> bookmarks_from_json(const JsonView& json) {
  if (!json.present()) {
    return std::nullopt;
  }
  const auto range = [](const JsonView& part) {
    return Extent{part["offset"].number(), part["size"].number()};
  };
  return {{range(json["constants"]), range(json["gpu_code"]), json["gpu_spots"].number()}};
}

}  // namespace

Json content_to_json(const WheelFacts& facts) {
  const auto binary = [](const Binary& b) {
    return Json{
        {"path", b.path},
        {"elf", b.elf ? library_to_json(*b.elf, Keep::exports_and_needs) : Json()},
        {"gpu_code", gpu_code_to_json(b.gpu_code)},
        {"python_module", b.python_module},
        {"numpy1_only",
         b.numpy == Binary::Numpy::unread ? Json() : Json(b.numpy == Binary::Numpy::only_1)},
        {"damage", b.damage},
        {"gpu_stubs", gpu_code_to_json({.groups = {{b.gpu_code.stubs}}})},
        {"gpu_bytes", b.gpu_code.size},
        {"gpu_bytes_seen", b.gpu_code.seen},
        {"bookmarks", b.bookmarks ? bookmarks_to_json(*b.bookmarks) : Json()}};
  };
  const auto flaw = [](const PackagingFlaw& f) {
    return Json{{"kind", name_of(f.kind)}, {"text", f.text}};
  };
  const auto mention = [](const std::pair<const std::string, Mention>& m) {
    return Json{{"library", m.first},
                {"named", m.second != Mention::none},
                {"exactly", m.second == Mention::exact}};
  };
  return {{"name", facts.metadata->name},
          {"version", facts.metadata->version},
          {"requires_python", facts.metadata->requires_python},
          {"requires_dist", facts.metadata->requires_dist},
          {"tags", facts.declared_tags},

          {"has_programs", facts.has_programs},
          {"hash_unchecked", facts.hash_unchecked},
          {"flaws", json_array(facts.flaws, flaw)},
          {"mentions", json_array(facts.mentions, mention)},
          {"binaries", facts.binaries ? json_array(*facts.binaries, binary) : Json()}};
}

void content_from_json(const JsonView& json, WheelFacts& facts) {
  facts.metadata = {{json["name"].text(), json["version"].text(), json["requires_python"].text(),
                     json["requires_dist"].texts()},
                    Origin::content};
  facts.declared_tags = json["tags"].texts();

  facts.has_programs = json["has_programs"].flag();
  facts.hash_unchecked = json["hash_unchecked"].flag();
  facts.flaws.clear();
  for (const auto& row : json["flaws"].items()) {
    if (const auto kind = flaw_named(row["kind"].text())) {
      facts.flaws.push_back({*kind, row["text"].text()});
    }
  }
  for (const auto& row : json["mentions"].items()) {
    const auto named = row["exactly"].flag() ? Mention::exact : Mention::loose;
    facts.mentions[row["library"].text()] = row["named"].flag() ? named : Mention::none;
  }
  if (!json["binaries"].present()) {
    return;
  }
  std::vector<Binary> binaries;
  for (const auto& row : json["binaries"].items()) {
    Binary binary{.path = row["path"].text(),
                  .elf = row["elf"].present() ? library_from_json(row["elf"]) : nullptr,
                  .gpu_code = gpu_code_from_json(row["gpu_code"]),
                  .python_module = row["python_module"].flag(),
                  .damage = row["damage"].text(),
                  .bookmarks = bookmarks_from_json(row["bookmarks"])};
    for (const auto& group : gpu_code_from_json(row["gpu_stubs"]).groups) {
      binary.gpu_code.stubs = group.images;
    }
    binary.gpu_code.size = row["gpu_bytes"].number();
    binary.gpu_code.seen = row["gpu_bytes_seen"].number();
    if (const auto only_1 = row["numpy1_only"].optional_flag()) {
      binary.numpy = *only_1 ? Binary::Numpy::only_1 : Binary::Numpy::any;
    }
    binaries.push_back(std::move(binary));
  }
  facts.binaries = {std::move(binaries), Origin::content};
}

}  // namespace whlfit
