// What was read of a remote wheel, as the cache keeps it.

#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/stored_library.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

Json bookmarks_to_json(const Binary::Bookmarks& marks) {
  const auto range = [](Extent part) { return Json{{"offset", part.offset}, {"size", part.size}}; };
  return {{"constants", range(marks.constants)},
          {"gpu_code", range(marks.gpu_code)},
          {"amd_code", range(marks.amd_code)},
          {"gpu_spots", marks.gpu_spots}};
}

std::optional<Binary::Bookmarks> bookmarks_from_json(const JsonView& json) {
  if (!json.present()) {
    return std::nullopt;
  }
  const auto range = [](const JsonView& part) {
    return Extent{part["offset"].number(), part["size"].number()};
  };
  return {{range(json["constants"]), range(json["gpu_code"]), range(json["amd_code"]),
           json["gpu_spots"].number()}};
}

std::set<std::string> set_at(const JsonView& list) {
  const auto texts = list.texts();
  return {texts.begin(), texts.end()};
}

Json code_to_json(const PythonCode& code) {
  return {{"imported", code.imported},
          {"outside", code.outside},
          {"named", code.named},
          {"lost", code.lost},
          {"opens", code.opens},
          {"with_source", code.with_source},
          {"main_modules", code.main_modules},
          {"patched", code.patches.attributes},
          {"steers_imports", code.patches.steers_imports},
          {"dll_folders", code.dll_folders}};
}

PythonCode code_from_json(const JsonView& json) {
  const auto reaches = [&](std::string_view part) {
    Reaches found;
    for (const auto& [key, reach] : json[part].members()) {
      found.emplace(key, static_cast<Reach>(reach.number()));
    }
    return found;
  };
  return {reaches("imported"),
          reaches("outside"),
          reaches("named"),
          reaches("lost"),
          static_cast<Reach>(json["opens"].number()),
          set_at(json["with_source"]),
          json["main_modules"].texts(),
          {set_at(json["patched"]), json["steers_imports"].flag()},
          static_cast<DllFolders>(json["dll_folders"].number())};
}

}  // namespace

Json content_to_json(const WheelFacts& facts) {
  const auto binary = [](const Binary& b) {
    return Json{
        {"path", b.path},
        {"library", b.library ? library_to_json(*b.library, Keep::exports_and_needs) : Json()},
        {"gpu_code", gpu_code_to_json(b.gpu_code)},
        {"python_module", b.python_module},
        {"numpy1_only",
         b.numpy == Binary::Numpy::unread ? Json() : Json(b.numpy == Binary::Numpy::only_1)},
        {"torch_marks", or_null(b.torch_marks)},
        {"damage", b.damage},
        {"gpu_stubs", gpu_code_to_json({.groups = {{b.gpu_code.stubs}}})},
        {"gpu_bytes", b.gpu_code.size},
        {"gpu_bytes_seen", b.gpu_code.seen},
        {"bookmarks", b.bookmarks ? bookmarks_to_json(*b.bookmarks) : Json()}};
  };
  const auto flaw = [](const PackagingFlaw& f) {
    return Json{{"kind", name_of(f.kind)}, {"text", f.text}};
  };
  return {{"name", facts.metadata->name},
          {"version", facts.metadata->version},
          {"requires_python", facts.metadata->requires_python},
          {"requires_dist", facts.metadata->requires_dist},
          {"tags", facts.declared_tags},

          {"has_programs", facts.has_programs},
          {"holds_nothing", facts.holds_nothing},
          {"hash_unchecked", facts.hash_unchecked},
          {"flaws", json_array(facts.flaws, flaw)},
          {"false_modules", facts.false_modules},
          {"borrowings", facts.borrowings},
          {"code", facts.code ? code_to_json(*facts.code) : Json()},
          {"binaries", facts.binaries ? json_array(*facts.binaries, binary) : Json()}};
}

void content_from_json(const JsonView& json, WheelFacts& facts) {
  facts.metadata = {{json["name"].text(), json["version"].text(), json["requires_python"].text(),
                     json["requires_dist"].texts()},
                    Origin::content};
  facts.declared_tags = json["tags"].texts();

  facts.has_programs = json["has_programs"].flag();
  facts.holds_nothing = json["holds_nothing"].flag();
  facts.hash_unchecked = json["hash_unchecked"].flag();
  facts.flaws.clear();
  for (const auto& row : json["flaws"].items()) {
    if (const auto kind = flaw_named(row["kind"].text())) {
      facts.flaws.push_back({*kind, row["text"].text()});
    }
  }
  facts.false_modules = json["false_modules"].texts();
  facts.borrowings = set_at(json["borrowings"]);
  if (json["code"].present()) {
    facts.code = code_from_json(json["code"]);
  }
  if (!json["binaries"].present()) {
    return;
  }
  std::vector<Binary> binaries;
  for (const auto& row : json["binaries"].items()) {
    Binary binary{.path = row["path"].text(),
                  .library = row["library"].present() ? library_from_json(row["library"]) : nullptr,
                  .gpu_code = gpu_code_from_json(row["gpu_code"]),
                  .python_module = row["python_module"].flag(),
                  .damage = row["damage"].text(),
                  .bookmarks = bookmarks_from_json(row["bookmarks"])};
    for (const auto& group : gpu_code_from_json(row["gpu_stubs"]).groups) {
      binary.gpu_code.stubs = group.images;
    }
    if (row["torch_marks"].present()) {
      binary.torch_marks = row["torch_marks"].texts();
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
