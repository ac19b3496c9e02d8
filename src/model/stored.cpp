#include "whlfit/model/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

Json to_json(const std::optional<Version>& version) {
  return version ? Json(version->str()) : Json();
}

Version required_version(const JsonView& json) {
  auto version = Version::parse(json.required_text());
  if (!version) {
    json.fail("must be a version");
  }
  return std::move(*version);
}

int small_number(const JsonView& json) {
  return static_cast<int>(std::min<uint64_t>(json.number(), 99999));
}

Json to_json(const GpuCode& code) {
  const auto image = [](const GpuImage& i) {
    return Json::object({{"target", i.name()}, {"ptx_isa", i.ptx_isa}, {"zstd", i.zstd}});
  };
  const auto group = [&](const GpuCode::Group& g) {
    return Json::object({{"images", Json::array(g.images, image)},
                         {"containers", g.containers},
                         {"offset", g.offset},
                         {"size", g.size}});
  };
  return Json::object({{"groups", Json::array(code.groups, group)}, {"complete", code.complete}});
}

GpuCode gpu_code_from_json(const JsonView& json) {
  GpuCode code;
  code.complete = json["complete"].optional_flag().value_or(true);
  for (const auto& row : json["groups"].items()) {
    GpuCode::Group group{
        {}, row["containers"].number(), row["offset"].number(), row["size"].number()};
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

Json to_json(const Python& python) {
  return Json::object({{"version", python.version.str()},
                       {"implementation", python.implementation},
                       {"abi", python.abi},
                       {"executable", Json::text_or_null(python.executable)},
                       {"binary", Json::text_or_null(python.binary)},
                       {"kind", Json::text_or_null(python.kind)},
                       {"prefix", Json::text_or_null(python.prefix)},
                       {"base_prefix", Json::text_or_null(python.base_prefix)},
                       {"site_packages", Json::text_or_null(python.site)},
                       {"paths", python.paths},
                       {"externally_managed", python.externally_managed},
                       {"uv_project", Json::text_or_null(python.uv_project)}});
}

Python python_from_json(const JsonView& json) {
  return {required_version(json["version"]),
          lower(json["implementation"].required_text()),
          lower(json["abi"].required_text()),
          json["executable"].text(),
          json["binary"].text(),
          json["prefix"].text(),
          json["base_prefix"].text(),
          json["kind"].text(),
          json["site_packages"].text(),
          json["paths"].texts(),
          json["externally_managed"].flag(),
          json["uv_project"].text()};
}

Json to_json(const Torch& torch) {
  return Json::object({{"version", torch.version.str()},
                       {"accelerator", Json::text_or_null(torch.accelerator)},
                       {"cuda", to_json(torch.cuda)},
                       {"cxx11_abi", torch.cxx11_abi},
                       {"folder", Json::text_or_null(torch.described ? "" : torch.folder)},
                       {"ngc", Json::text_or_null(torch.ngc)},
                       {"gpu_code", to_json(torch.gpu_code)},
                       {"preloads", torch.preloads},
                       {"rescue_preloads", torch.rescue_preloads}});
}

Torch torch_from_json(const JsonView& json) {
  return {required_version(json["version"]),
          lower(json["accelerator"].text()),
          optional_version(json["cuda"]),
          json["cxx11_abi"].optional_flag(),
          json["folder"].text(),
          !json["folder"].present(),
          json["ngc"].text(),
          gpu_code_from_json(json["gpu_code"]),
          json["preloads"].texts(),
          json["rescue_preloads"].texts()};
}

}  // namespace

std::optional<Version> optional_version(const JsonView& json) {
  return json.present() ? std::optional(required_version(json)) : std::nullopt;
}

Json to_json(const Driver& driver) {
  if (driver.version.empty() && !driver.cuda && driver.error == 0) {
    return {};
  }
  return Json::object({{"version", Json::text_or_null(driver.version)},
                       {"cuda", to_json(driver.cuda)},
                       {"error", driver.error != 0 ? Json(driver.error) : Json()}});
}

Json to_json(const Environment& target) {
  const auto gpu = [](const Gpu& g) {
    return Json::object({{"name", Json::text_or_null(g.name)},
                         {"architecture", fmt::format("sm_{}", g.capability)}});
  };
  auto origins = Json::object();
  for (const auto& [fact, origin] : target.origins) {
    origins.set(fact, origin);
  }
  return Json::object({{"python", target.python ? to_json(*target.python) : Json()},
                       {"torch", target.torch ? to_json(*target.torch) : Json()},
                       {"arch", Json::text_or_null(target.arch)},
                       {"glibc", target.musl ? Json() : to_json(target.libc)},
                       {"musl", target.musl ? to_json(target.libc) : Json()},
                       {"gpus", Json::array(target.gpus, gpu)},
                       {"driver", to_json(target.driver)},
                       {"origins", origins}});
}

Environment target_from_json(const JsonView& json) {
  Environment target;
  if (json["python"].present()) {
    target.python = python_from_json(json["python"]);
  }
  if (json["torch"].present()) {
    target.torch = torch_from_json(json["torch"]);
  }
  target.arch = lower(json["arch"].required_text());
  target.musl = json["musl"].present();
  target.libc = optional_version(json[target.musl ? "musl" : "glibc"]);
  for (const auto& gpu : json["gpus"].items()) {
    const auto image = GpuImage::parse(lower(gpu["architecture"].required_text()));
    if (!image) {
      gpu["architecture"].fail("must be like sm_90");
    }
    target.gpus.push_back({gpu["name"].text(), image->architecture});
  }
  target.driver = {json["driver"]["version"].text(), optional_version(json["driver"]["cuda"]),
                   small_number(json["driver"]["error"])};
  return target;
}

Json to_json(const Library& library, bool with_imports) {
  const auto& link = library.linkage;
  const auto exports = library.export_set();
  auto json = Json::object({{"machine", link.machine},
                            {"soname", link.soname},
                            {"needed", link.needed},
                            {"rpath", link.rpath},
                            {"runpath", link.runpath},
                            {"program", link.program},
                            {"exec_stack", link.exec_stack},
                            {"no_default_folders", link.no_default_folders},
                            {"defined_versions", link.defined_versions},
                            {"exports", exports ? Json(exports->encode()) : Json()}});
  if (with_imports) {
    json.set("versions", Json::array(link.versions, [](const VersionNeed& need) {
               return Json::object(
                   {{"library", need.library}, {"name", need.name}, {"weak", need.weak}});
             }));
    json.set("imports", Json::array(library.imports(), [](const Import& symbol) {
               return Json::object(
                   {{"name", symbol.name}, {"version", symbol.version}, {"weak", symbol.weak}});
             }));
  }
  return json;
}

LibraryPtr library_from_json(const JsonView& json) {
  Linkage link{json["machine"].text(),
               json["program"].flag(),
               json["exec_stack"].flag(),
               json["no_default_folders"].flag(),
               {},
               json["soname"].text(),
               json["needed"].texts(),
               json["rpath"].texts(),
               {},
               {},
               json["defined_versions"].texts()};
  if (json["runpath"].present()) {
    link.runpath = json["runpath"].texts();
  }
  for (const auto& need : json["versions"].items()) {
    link.versions.push_back({need["library"].text(), need["name"].text(), need["weak"].flag()});
  }
  std::vector<Import> imports;
  for (const auto& symbol : json["imports"].items()) {
    imports.push_back({symbol["name"].text(), symbol["version"].text(), symbol["weak"].flag()});
  }
  const auto exports = json["exports"];
  return std::make_shared<RecordedLibrary>(
      std::move(link), std::move(imports),
      exports.present() ? std::optional(ExportSet::decode(exports.text())) : std::nullopt);
}

Json content_to_json(const WheelFacts& facts) {
  const auto binary = [](const Binary& b) {
    return Json::object({{"path", b.path},
                         {"elf", b.elf ? to_json(*b.elf, true) : Json()},
                         {"gpu_code", to_json(b.gpu_code)},
                         {"python_module", b.python_module},
                         {"numpy1_only", b.numpy1_only},
                         {"mention", static_cast<int>(b.mention)},
                         {"inferred", b.inferred},
                         {"unexplained_strings", b.unexplained_strings}});
  };
  return Json::object({{"name", facts.metadata.name},
                       {"version", facts.metadata.version},
                       {"requires_python", facts.metadata.requires_python},
                       {"requires_dist", facts.metadata.requires_dist},
                       {"tags", facts.declared_tags},
                       {"top_level", facts.top_level},
                       {"can_read_on", facts.can_read_on},
                       {"binaries", Json::array(facts.binaries, binary)}});
}

void content_from_json(const JsonView& json, WheelFacts& facts) {
  facts.metadata = {json["name"].text(), json["version"].text(), json["requires_python"].text(),
                    json["requires_dist"].texts()};
  facts.declared_tags = json["tags"].texts();
  facts.top_level = json["top_level"].texts();
  facts.can_read_on = json["can_read_on"].flag();
  for (const auto& row : json["binaries"].items()) {
    facts.binaries.push_back(
        {row["path"].text(), row["elf"].present() ? library_from_json(row["elf"]) : nullptr,
         gpu_code_from_json(row["gpu_code"]), row["python_module"].flag(),
         row["numpy1_only"].flag(), static_cast<Binary::Mention>(row["mention"].number() % 4),
         row["inferred"].flag(), row["unexplained_strings"].flag()});
  }
}

}  // namespace whlfit
