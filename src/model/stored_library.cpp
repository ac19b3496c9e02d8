#include "whlfit/model/stored_library.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/stored.hpp"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// Format 1 gives a damaged file this machine.
constexpr const char* k_damaged = "damaged";

}  // namespace

Json gpu_code_to_json(const GpuCode& code) {
  const auto image = [](const GpuImage& i) {
    return Json{{"target", i.name()}, {"ptx_isa", i.ptx_isa}, {"zstd", i.zstd}};
  };
  const auto group = [&](const GpuCode::Group& g) {
    return Json{{"images", json_array(g.images, image)},
                {"containers", g.containers},
                {"offset", g.offset},
                {"size", g.size}};
  };
  Json json{{"groups", json_array(code.groups, group)}, {"complete", code.complete}};
  if (const auto& amd = code.amd; !amd.is_absent()) {
    json["amd"] = {
        {"targets", amd.targets}, {"complete", amd.complete}, {"elsewhere", amd.is_elsewhere}};
  }
  return json;
}

GpuCode gpu_code_from_json(const JsonView& json) {
  GpuCode code;
  code.complete = json["complete"].optional_flag().value_or(true);
  if (const auto amd = json["amd"]; amd.present()) {
    code.amd.add(AmdCode{amd["targets"].texts(), amd["complete"].flag(), amd["elsewhere"].flag()});
  }
  for (const auto& row : json["groups"].items()) {
    GpuCode::Group group{.containers = row["containers"].number(),
                         .offset = row["offset"].number(),
                         .size = row["size"].number()};
    for (const auto& entry : row["images"].items()) {
      auto image = GpuImage::parse(entry["target"].required_text());
      if (!image) {
        entry["target"].fail("must be a GPU target");
      }
      image->ptx_isa = small_number(entry["ptx_isa"]);
      image->zstd = entry["zstd"].flag();
      group.images.push_back(*image);
    }
    code.add(std::move(group));
  }
  return code;
}

Json library_to_json(const Library& library, Keep keep) {
  const auto& link = library.linkage;
  const auto exports = library.export_set();
  Json json{{"machine", link.damaged ? k_damaged : link.machine},
            {"soname", link.soname},
            {"needed", link.needed},
            {"rpath", link.rpath},
            {"runpath", or_null(link.runpath)},
            {"program", link.program},
            {"exec_stack", link.exec_stack},
            {"no_default_folders", link.no_default_folders},
            {"no_dlopen", link.no_dlopen},
            {"filters", link.filters},
            {"auxiliaries", link.auxiliaries},
            {"largest_page", link.largest_page},
            {"static_tls", link.static_tls},
            {"isa_level", link.isa_level},
            {"defined_versions", link.defined_versions},
            {"exports", exports ? Json(exports->encode()) : Json()}};
  if (!link.interpreter.empty()) {
    json["interpreter"] = link.interpreter;
  }
  for (const auto& [key, version] :
       {std::pair{"file_version", link.file_version}, {"own_mutexes_by", link.own_mutexes_by}}) {
    if (version) {
      json[key] = version->str();
    }
  }
  if (keep == Keep::exports_and_needs) {
    json["versions"] = json_array(link.versions, [](const VersionNeed& need) {
      return Json{{"library", need.library}, {"name", need.name}, {"weak", need.weak}};
    });
    json["imports"] = json_array(library.imports(), [](const Import& symbol) {
      return symbol.library.empty()
                 ? Json{{"name", symbol.name}, {"version", symbol.version}, {"weak", symbol.weak}}
                 : Json{{"name", symbol.name}, {"library", symbol.library}};
    });
  }
  return json;
}

LibraryPtr library_from_json(const JsonView& json) {
  Linkage link{.machine = json["machine"].text(),
               .damaged = json["machine"].text() == k_damaged,
               .program = json["program"].flag(),
               .exec_stack = json["exec_stack"].flag(),
               .no_default_folders = json["no_default_folders"].flag(),
               .no_dlopen = json["no_dlopen"].flag(),
               .interpreter = json["interpreter"].text(),
               .soname = json["soname"].text(),
               .needed = json["needed"].texts(),
               .filters = json["filters"].texts(),
               .auxiliaries = json["auxiliaries"].texts(),
               .rpath = json["rpath"].texts(),
               .defined_versions = json["defined_versions"].texts(),
               .largest_page = json["largest_page"].number(),
               .static_tls = json["static_tls"].number(),
               .isa_level = small_number(json["isa_level"]),
               .file_version = optional_version(json["file_version"]),
               .own_mutexes_by = optional_version(json["own_mutexes_by"])};
  if (json["runpath"].present()) {
    link.runpath = json["runpath"].texts();
  }
  for (const auto& need : json["versions"].items()) {
    link.versions.push_back({need["library"].text(), need["name"].text(), need["weak"].flag()});
  }
  std::vector<Import> imports;
  for (const auto& symbol : json["imports"].items()) {
    imports.push_back({symbol["name"].text(), symbol["version"].text(), symbol["weak"].flag(),
                       symbol["library"].text()});
  }
  std::optional<ExportSet> exports;
  if (json["exports"].present()) {
    exports = ExportSet::decode(json["exports"].text());
  }
  return std::make_shared<RecordedLibrary>(std::move(link), std::move(imports), std::move(exports));
}

}  // namespace whlfit
