#include "whlfit/cli/json_view.hpp"

#include "whlfit/base/url.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/model/stored.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

namespace {

Json to_json(const LibraryResult& library) {
  return Json::object({{"path", library.path},
                       {"required", library.required},
                       {"loads", library.loads},
                       {"missing_libraries", library.missing_libraries},
                       {"missing_versions", library.missing_versions},
                       {"missing_symbols", library.missing_symbols},
                       {"inferred", library.inferred}});
}

Json to_json(const WheelResult& wheel) {
  return Json::object(
      {{"name", Json::text_or_null(wheel.name)},
       {"version", Json::text_or_null(wheel.version)},
       {"location", wheel.location},
       {"verdict", to_json(verdict_of(wheel.findings))},
       {"findings", to_json(wheel.findings)},
       {"libraries", Json::array(wheel.libraries,
                                 [](const LibraryResult& library) { return to_json(library); })},
       {"serves", Json::text_or_null(wheel.serves)},
       {"partly_read", wheel.partly_read}});
}

Json to_json(const Choice& choice) {
  const auto& candidate = choice.candidate;
  return Json::object({{"name", candidate.file.name},
                       {"version", candidate.file.version.without_local().str()},
                       {"url", with_sha256(choice.url, candidate.listed.sha256)},
                       {"sha256", Json::text_or_null(candidate.listed.sha256)},
                       {"publisher", candidate.publisher},
                       {"official", candidate.official},
                       {"evidence", std::array{"name", "metadata", "binary"}.at(
                                        static_cast<size_t>(choice.evidence))},
                       {"serves", Json::text_or_null(choice.serves)},
                       {"path", Json::text_or_null(choice.path)}});
}

Json to_json(const Binary& binary) {
  const RecordedLibrary unread({}, {}, std::nullopt);
  const auto& library = binary.elf ? *binary.elf : unread;
  std::map<std::string, Strings> by_library;
  for (const auto& need : library.linkage.versions) {
    by_library[need.library].push_back(need.name);
  }
  auto versions = Json::object();
  for (const auto& [name, needs] : by_library) {
    versions.set(name, needs);
  }
  Strings undefined;
  auto demangled = Json::object();
  for (const auto& symbol : library.imports()) {
    undefined.push_back(symbol.name);
    if (is_torch_symbol(symbol.name) && symbol.name.starts_with("_Z") &&
        undefined.size() < 20'000) {
      demangled.set(symbol.name, demangle(symbol.name));
    }
  }
  return Json::object({{"path", binary.path},
                       {"machine", Json::text_or_null(library.linkage.machine)},
                       {"needed", library.linkage.needed},
                       {"versions", versions},
                       {"undefined_symbols", undefined},
                       {"demangled", demangled},
                       {"cxx11_abi", cxx11_abi_of(library.imports())},
                       {"inferred", binary.inferred},
                       {"read", binary.elf != nullptr},
                       {"gpu_code", Json::object({{"sass", binary.gpu_code.names(false)},
                                                  {"ptx", binary.gpu_code.names(true)},
                                                  {"complete", binary.gpu_code.complete}})}});
}

Json to_json(const ProbedDevice& device) {
  const auto test = [](const ProbeTest& t) {
    return Json::object({{"name", t.name},
                         {"outcome", t.outcome},
                         {"largest_error", t.largest_error},
                         {"tolerance", t.tolerance},
                         {"milliseconds", t.milliseconds},
                         {"detail", Json::text_or_null(t.detail)}});
  };
  return Json::object({{"index", device.index},
                       {"name", device.gpu.name},
                       {"architecture", fmt::format("sm_{}", device.gpu.capability)},
                       {"memory", device.memory},
                       {"tests", Json::array(device.tests, test)}});
}

}  // namespace

Json to_json(const Findings& findings) {
  const auto fix = [](const Fix& f) {
    auto json = Json::object({{"description", f.description}});
    return f.command.empty() ? json : json.set("command", f.command);
  };
  return Json::array(findings, [&](const Finding& f) {
    return Json::object({{"code", name_of(f.code)},
                         {"severity", name_of(f.severity)},
                         {"message", f.message},
                         {"evidence", f.evidence},
                         {"fixes", Json::array(f.fixes, fix)}});
  });
}

Json to_json(Verdict verdict) {
  return Json::text_or_null(std::string(name_of(verdict)));
}

void add_keys(Json& document, const CheckReport& report) {
  document.set("verdict", to_json(verdict_of(report)))
      .set("target", to_json(report.target))
      .set("not_checked", report.not_checked);
  document.set("wheels",
               Json::array(report.wheels, [](const WheelResult& wheel) { return to_json(wheel); }));
}

void add_keys(Json& document, const ResolveReport& report) {
  const auto rejection = [](const Rejection& r) {
    return Json::object(
        {{"url", r.url}, {"code", name_of(r.reason.code)}, {"message", r.reason.message}});
  };
  document.set("verdict", to_json(verdict_of(report)))
      .set("target", to_json(report.target))
      .set("not_checked", not_checked(report));
  document.set(
      "results", Json::array(report.results, [&](const Resolution& result) {
        return Json::object({{"requirement", result.requirement},
                             {"findings", to_json(result.findings)},
                             {"rejected", Json::array(result.rejected, rejection)},
                             {"chosen", result.chosen ? to_json(*result.chosen) : Json()}});
      }));
}

void add_keys(Json& document, const ProbeReport& report) {
  document.set("driver", to_json(report.driver))
      .set("devices",
           Json::array(report.devices, [](const ProbedDevice& device) { return to_json(device); }));
}

void add_keys(Json& document, const ExplainReport& report) {
  auto target = to_json(report.target);
  for (const auto& [fact, value] : report.other_facts) {
    target.set(fact, value);
  }
  document.set("target", target);
  document.set("symbols", Json::array(report.symbols, [](const DatedSymbol& symbol) {
                 return Json::object({{"mangled", symbol.mangled},
                                      {"demangled", symbol.demangled},
                                      {"torch_releases", symbol.torch_releases}});
               }));
}

void add_keys(Json& document, const std::vector<InspectedWheel>& wheels) {
  document.set(
      "wheels", Json::array(wheels, [](const InspectedWheel& wheel) {
        const auto& facts = wheel.facts;
        return Json::object({{"name", Json::text_or_null(facts.metadata.name)},
                             {"version", Json::text_or_null(facts.file ? facts.file->version.str()
                                                                       : facts.metadata.version)},
                             {"location", facts.location},
                             {"findings", to_json(wheel.findings)},
                             {"torch_releases", wheel.torch_releases},
                             {"stable_abi", wheel.stable_abi},
                             {"libraries", Json::array(facts.binaries, [](const Binary& binary) {
                                return to_json(binary);
                              })}});
      }));
}

}  // namespace whlfit
