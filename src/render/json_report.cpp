#include "whlfit/render/json_report.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/microsoft_names.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/words.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

constexpr int k_schema = 1;

Json verdict_json(Verdict verdict) {
  return text_or_null(name_of(verdict));
}

/// `package` is the one that they stand with, if any.
Json findings_json(const Findings& findings, const Backdrop& backdrop, std::string_view package) {
  const auto fix_json = [](const QuotedFix& fix) {
    Json json{{"description", fix.description}};
    if (!fix.command.empty()) {
      json["command"] = fix.command;
    }
    return json;
  };
  return json_array(findings, [&](const Finding& finding) {
    const auto words = words_for(finding, backdrop);
    const bool is_torchs = package.empty() && is_of_torch(finding.problem.subject());
    const auto* known = finding.problem.as<KnownError>();
    const std::string_view own =
        known != nullptr && !known->package.empty() ? known->package : package;
    return Json{{"code", name_of(finding.problem.code())},
                {"severity", name_of(finding.weight.severity)},
                {"package", text_or_null(is_torchs ? k_torch : own)},
                {"message", words.message},
                {"evidence", words.evidence},
                {"fixes", json_array(words.fixes, fix_json)}};
  });
}

Json start_document(std::string_view command, const Findings& findings, const Backdrop& backdrop,
                    std::string_view package = {}) {
  return {{"schema", k_schema},
          {"command", command},
          {"findings", findings_json(findings, backdrop, package)}};
}

std::string finish_document(const Json& document) {
  return without_credentials(json_text(document, 2)) + "\n";
}

Json library_json(const LibraryResult& library) {
  return {{"path", library.path},
          {"required", library.required},
          {"loads", or_null(library.loads)},
          {"missing_libraries", library.missing_libraries},
          {"missing_versions", library.missing_versions},
          {"missing_symbols", library.missing_symbols},
          {"inferred", false}};
}

Json served_json(const std::optional<ServedTogether>& known) {
  const auto served = known.value_or(ServedTogether());
  const auto limit_json = [](const ServedTogether::Limit& limit) {
    return Json{{"package", limit.package}, {"gpus", architectures(limit.gpus)}};
  };
  return {{"gpus", known ? Json(architectures(served)) : Json()},
          {"driver", served.driver == 0 ? Json() : Json(std::to_string(served.driver))},
          {"driver_set_by", text_or_null(served.driver_set_by)},
          {"cards", served.cards},
          {"narrowed_by", json_array(served.narrowed_by, limit_json)},
          {"complete", served.is_complete}};
}

Json check_document(const CheckReport& report, std::string_view command, const Knowledge& rules) {
  const Backdrop backdrop{report.target, rules};
  const auto wheel_json = [&](const WheelReport& wheel) {
    const auto& code = wheel.details.serves.code;
    return Json{
        {"name", text_or_null(wheel.name)},
        {"version", text_or_null(wheel.version)},
        {"location", wheel.place.empty() ? wheel.location
                                         : fmt::format("{} ({})", wheel.location, wheel.place)},
        {"verdict", verdict_json(verdict_of(wheel.findings))},
        {"findings", findings_json(wheel.findings, backdrop, wheel.name)},
        {"libraries", json_array(wheel.details.libraries, library_json)},
        {"serves", text_or_null(describe_served(wheel.details.serves, rules))},
        {"ignored", wheel.is_ignored},
        {"partly_read", wheel.details.partly_read},
        {"gpu_percent_seen", code.size == 0 ? Json() : Json(code.percent_seen())}};
  };
  auto document = start_document(command, report.findings, backdrop);
  document["verdict"] = verdict_json(verdict_of(report));
  document["target"] = target_to_json(report.target);
  document["not_checked"] = names_of(report.not_checked, report.target);
  document["serves"] = served_json(report.serves);
  document["wheels"] = json_array(report.wheels, wheel_json);
  return document;
}

Json choice_json(const Choice& choice, const Knowledge& rules) {
  const auto& candidate = choice.candidate;
  return {{"name", candidate.file().name},
          {"version", candidate.file().version.without_local().str()},
          {"url", choice.as_requirement().url},
          {"sha256", text_or_null(candidate.listed.sha256)},
          {"publisher", describe(candidate.publication)},
          {"official", candidate.publication.is_official()},
          {"evidence",
           std::array{"name", "metadata", "binary"}.at(static_cast<size_t>(choice.details.basis))},
          {"serves", text_or_null(describe_served(choice.details.serves, rules))},
          {"path", text_or_null(choice.path)}};
}

std::string package_of(const Resolution& result) {
  if (result.chosen) {
    return result.chosen->candidate.file().name;
  }
  const auto file = WheelName::parse(tidy_file_name(result.requirement));
  if (file) {
    return file->name;
  }
  const bool is_place = result.requirement.find_first_of("/:") < result.requirement.find('@');
  return is_place ? "" : project_required_by(result.requirement);
}

Json resolve_document(const ResolveReport& report, std::string_view command,
                      const Knowledge& rules) {
  const Backdrop backdrop{report.target, rules};
  const auto rejection_json = [&](const Rejection& rejection) {
    return Json{{"url", rejection.url},
                {"code", name_of(rejection.reason.code())},
                {"message", words_for(Finding{rejection.reason}, backdrop).message}};
  };
  const auto result_json = [&](const Resolution& result) {
    return Json{{"requirement", result.requirement},
                {"findings", findings_json(result.findings, backdrop, package_of(result))},
                {"rejected", json_array(result.rejected, rejection_json)},
                {"chosen", result.chosen ? choice_json(*result.chosen, rules) : Json()}};
  };
  auto document = start_document(command, report.findings, backdrop);
  document["verdict"] = verdict_json(verdict_of(report));
  document["target"] = target_to_json(report.target);
  document["not_checked"] = names_of(not_checked(report), report.target);
  document["results"] = json_array(report.results, result_json);
  return document;
}

void add_probe(Json& document, const ProbeResults& results) {
  const auto test_json = [](const ProbeTest& test) {
    return Json{{"name", test.name},
                {"outcome", name_of(test.result)},
                {"largest_error", or_null(test.largest_error)},
                {"tolerance", or_null(test.tolerance)},
                {"milliseconds", test.milliseconds},
                {"detail", text_or_null(test.detail)}};
  };
  document["driver"] = driver_to_json(results.driver);
  document["devices"] = json_array(results.devices, [&](const ProbedDevice& device) {
    return Json{{"index", device.index},
                {"name", device.gpu.name},
                {"architecture", fmt::format("sm_{}", device.gpu.capability)},
                {"memory", device.memory},
                {"tests", json_array(device.tests, test_json)}};
  });
}

Json binary_json(const Binary& binary, const Knowledge& rules) {
  constexpr size_t k_most_demangled = 20'000;
  const auto library = binary.library ? binary.library : RecordedLibrary::unknown();
  std::map<std::string, Strings> versions;
  for (const auto& need : library->linkage.versions) {
    versions[need.library].push_back(need.name);
  }
  Strings undefined;
  auto demangled = Json::object();
  for (const auto& symbol : library->imports()) {
    undefined.push_back(symbol.name);
    if ((symbol.name.starts_with("_Z") || is_microsoft_name(symbol.name)) &&
        rules.torch.is_symbol(symbol.name) && undefined.size() < k_most_demangled) {
      demangled[symbol.name] = demangle(symbol.name);
    }
  }
  const auto code = binary.gpu_code.with_stubs();
  return {{"path", binary.path},
          {"machine", text_or_null(library->linkage.machine)},
          {"program", library->linkage.program},
          {"needed", library->linkage.needed},
          {"versions", versions},
          {"undefined_symbols", undefined},
          {"demangled", demangled},
          {"cxx11_abi", or_null(flag_of(rules.torch.abi_of(library->imports())))},
          {"inferred", false},
          {"read", binary.library != nullptr},
          {"gpu_code",
           {{"sass", code.names(GpuCode::Form::machine_code)},
            {"ptx", code.names(GpuCode::Form::ptx)},
            {"amd", code.amd.targets},
            {"amd_elsewhere", code.amd.is_elsewhere},
            {"complete", code.complete && code.amd.complete},
            {"percent_seen", code.percent_seen()}}}};
}

Json listed_wheel_json(const Candidate& wheel) {
  const auto& label = wheel.facts.label;
  return {{"name", wheel.file().name},
          {"version", wheel.file().version.without_local().str()},
          {"url", wheel.listed.url},
          {"sha256", text_or_null(wheel.listed.sha256)},
          {"publisher", describe(wheel.publication)},
          {"official", wheel.publication.is_official()},
          {"tag", wheel.file().tag()},
          {"torch", version_to_json(label.torch)},
          {"cuda", version_to_json(label.cuda)},
          {"rocm", version_to_json(label.rocm)},
          {"cxx11_abi", or_null(flag_of(label.abi))},
          {"ngc", text_or_null(label.ngc)},
          {"yanked", wheel.listed.yanked.has_value()}};
}

/// In the shape of a GitHub Actions matrix.
Json cells_json(const std::vector<Matrix>& matrices) {
  auto cells = Json::array();
  for (const auto& matrix : matrices) {
    for (const auto& cell : matrix.cells) {
      cells.push_back({{"package", matrix.package},
                       {"version", cell.version.str()},
                       {"python", cell.python.str()},
                       {"torch", cell.torch.str()},
                       {"cuda", cell.cuda.str()},
                       {"channel", TorchBuild{.cuda = cell.cuda}.channel()},
                       {"has_wheel", cell.has_wheel},
                       {"is_target", cell.is_target}});
    }
  }
  return cells;
}

}  // namespace

std::string to_json(const CheckReport& report, std::string_view command, const Knowledge& rules) {
  return finish_document(check_document(report, command, rules));
}

std::string to_json(const ProjectReport& report, std::string_view command, const Knowledge& rules) {
  auto document = check_document(report, command, rules);
  const auto build_json = [](const auto& build) {
    return Json{{"package", build.first},
                {"kind", std::array{"unknown", "python", "native", "cuda"}.at(
                             static_cast<size_t>(build.second))}};
  };
  const auto& change = report.torch_change;
  document["project"] = {
      {"path", report.path},
      {"builds", json_array(report.built, build_json)},
      {"torch_change", change ? Json{{"from", change->from}, {"to", change->to}} : Json()}};
  return finish_document(document);
}

std::string to_json(const LockReport& report, std::string_view command, const Knowledge& rules,
                    const std::optional<std::string>& text) {
  auto document = resolve_document(report, command, rules);
  document["serves"] = served_json(report.serves);
  document["lock"] = or_null(text);
  return finish_document(document);
}

std::string to_json(const DoctorReport& report, std::string_view command, const Knowledge& rules) {
  auto document = check_document(report, command, rules);
  if (report.probe) {
    add_probe(document, *report.probe);
  }
  return finish_document(document);
}

std::string to_json(const ResolveReport& report, std::string_view command, const Knowledge& rules) {
  return finish_document(resolve_document(report, command, rules));
}

std::string to_json(const InstallReport& report, std::string_view command, const Knowledge& rules) {
  auto document = resolve_document(report, command, rules);
  document["changes"] = json_array(report.changes, [](const Change& change) {
    return Json{{"name", change.name},
                {"from", change.from.empty() ? Json() : Json(change.from)},
                {"to", text_or_null(change.to)},
                {"dependency", change.is_dependency}};
  });
  if (report.plan) {
    document["plan"] = json_array(*report.plan, shell_command);
  }
  return finish_document(document);
}

std::string to_json(const InspectReport& report, std::string_view command, const Knowledge& rules) {
  const Environment nowhere;
  auto document = start_document(command, {}, {nowhere, rules});
  document["wheels"] = json_array(report.wheels, [&](const InspectedWheel& wheel) {
    const auto& facts = wheel.facts;
    return Json{{"name", text_or_null(facts.name())},
                {"version", text_or_null(facts.version_text())},
                {"location", facts.location},
                {"findings", findings_json(wheel.findings, {nowhere, rules}, facts.name())},
                {"torch_releases", wheel.torch_releases},
                {"stable_abi", wheel.stable_abi},
                {"libraries", json_array(facts.binary_list(), [&](const Binary& binary) {
                   return binary_json(binary, rules);
                 })}};
  });
  return finish_document(document);
}

std::string to_json(const ProbeReport& report, std::string_view command, const Knowledge& rules) {
  auto document = start_document(command, report.findings, {Environment(), rules});
  document["verdict"] = verdict_json(verdict_of(report.findings));
  add_probe(document, report.results);
  return finish_document(document);
}

std::string to_json(const ExplainReport& report, std::string_view command, const Knowledge& rules) {
  auto document = start_document(command, {}, {report.target, rules});
  auto& all = document["findings"];
  for (const auto& package : report.packages) {
    const auto findings = findings_json(package.findings, {report.target, rules}, package.name);
    all.insert(all.end(), findings.begin(), findings.end());
  }
  document["target"] = target_to_json(report.target);
  document["target"].update(Json(report.other_facts));
  document["symbols"] = json_array(report.symbols, [](const DatedSymbol& symbol) {
    return Json{{"mangled", symbol.mangled},
                {"demangled", demangle(symbol.mangled)},
                {"torch_releases", symbol.torch_releases}};
  });
  return finish_document(document);
}

std::string to_json(const EnvReport& report, std::string_view command, const Knowledge& rules) {
  auto document = start_document(command, report.findings, {report.target, rules});
  document["tags"] = report.target.python ? report.target.tags().all() : Strings();
  const auto& library = report.libstdcxx;
  document["libstdcxx"] = library ? Json{{"path", library->path},
                                         {"glibcxx", library->glibcxx},
                                         {"cxxabi", library->cxxabi}}
                                  : Json();
  add_profile(document, report.target, report.files);
  return finish_document(document);
}

std::string to_json(const IndexReport& report, std::string_view command, const Knowledge& rules) {
  auto document = start_document(command, report.findings, {report.target, rules});
  document["action"] = name_of(report.action);
  auto& counts = document["counts"] = Json::object();
  for (const auto& [package, count] : report.counts) {
    counts[package] = count;
  }
  if (report.action == IndexAction::matrix) {
    document["include"] = cells_json(report.matrices);
  } else if (report.action != IndexAction::update) {
    document["wheels"] = json_array(report.wheels, listed_wheel_json);
  }
  return finish_document(document);
}

std::string to_json(const CacheReport& report, std::string_view command, const Knowledge& rules) {
  auto document = start_document(command, {}, {Environment(), rules});
  document.update({{"action", report.action},
                   {"folder", report.folder},
                   {"limit", report.limit},
                   {"bytes", report.bytes()},
                   {"removed_bytes", report.removed_bytes},
                   {"wheel_files", report.wheels},
                   {"entries", report.entries},
                   {"layers", report.layers}});
  return finish_document(document);
}

std::string to_json(const FailureReport& report, std::string_view command, const Knowledge& rules) {
  auto document = start_document(command, report.findings, {Environment(), rules});
  document["failed"] = true;
  document["verdict"] = verdict_json(verdict_of(report.findings));
  return finish_document(document);
}

}  // namespace whlfit
