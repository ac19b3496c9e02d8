#include "whlfit/base/url.hpp"
#include "whlfit/check/claims.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/check/link_findings.hpp"
#include "whlfit/check/roles.hpp"
#include "whlfit/cli/context.hpp"
#include "whlfit/cli/json_view.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

WheelFacts read_library(const std::string& path) {
  FileSource file(path);
  try {
    auto binary = read_binary(file, path);
    if (!binary) {
      fail_corrupt("it is an object file or GPU code, not a library");
    }
    const auto& machine = binary->elf->linkage.machine;
    if (!ElfLayout(file).decodable()) {
      fail_corrupt(
          fmt::format("it is for {}, and only 64-bit little-endian files are read", machine));
    }
    return {.location = path, .binaries = {std::move(*binary)}};
  } catch (const Error& error) {
    fail_unreadable(fmt::format("{} cannot be read as a library: {}", path, error.what()));
  }
}

WheelFacts read_input(Context& context, const std::string& location) {
  if (is_file(location) && !location.ends_with(".whl")) {
    FileSource file(location);
    if (has_library_name(location) || (file.size() >= 4 && ElfLayout::is_elf(file.read(0, 4)))) {
      return read_library(location);
    }
  }
  Listed listed{context.network().http.keep_credentials(location)};
  if (is_http(listed.url)) {
    listed.sha256 = take_sha256(listed.url);
  }
  WheelReader reader(context.network(), listed);
  const auto& options = context.options;
  reader.read(options.full || (options.strict && !reader.facts.remote) ? WheelReader::Depth::full
                                                                       : WheelReader::Depth::heads);
  return std::move(reader.facts);
}

void date(InspectedWheel& wheel) {
  const auto& binaries = wheel.facts.binaries;
  const auto roles = assign_roles(wheel.facts, {});
  std::vector<const Library*> all;
  std::vector<const Library*> used;
  for (size_t i = 0; i < binaries.size(); ++i) {
    if (!binaries[i].elf) {
      wheel.findings.push_back(
          undecided(Code::unverified, binaries[i].path + " cannot be read without a large download",
                    {}, {{"Pass --full to download and read all of it."}}));
      continue;
    }
    all.push_back(binaries[i].elf.get());
    if (roles[i].kind != Role::Kind::optional && roles[i].kind != Role::Kind::program) {
      used.push_back(all.back());
    }
  }
  const auto needs = torch_needs(used, all);
  wheel.uses_torch = !needs.symbols.empty();
  wheel.stable_abi = needs.stable();
  if (wheel.uses_torch) {
    wheel.torch_releases =
        releases_of(TorchHistory::get().builds_with(needs.symbols, needs.libraries));
  }
}

/// The newest of each family, such as GLIBC_2.32 and GLIBCXX_3.4.29.
Strings newest_versions(const Linkage& linkage) {
  std::map<std::string, std::pair<std::optional<Version>, std::string>> newest;
  for (const auto& need : linkage.versions) {
    const auto version = Version::parse(need.name.substr(need.name.rfind('_') + 1));
    auto& entry = newest[version ? need.name.substr(0, need.name.rfind('_')) : need.name];
    entry = std::max(entry, {version, need.name});
  }
  Strings names;
  for (const auto& [family, entry] : newest) {
    if (!contains(family, ".so")) {
      names.push_back(entry.second);
    }
  }
  return names;
}

void show_binary(Terminal& out, const Binary& binary, bool verbose) {
  const auto& library = *binary.elf;
  out.paragraph(fmt::format("{} ({})", binary.path, library.linkage.machine), 2, Style::bold);
  show_fact(
      out, "needs",
      join(library.linkage.needed, ", ") + (binary.inferred ? " (inferred from its start)" : ""),
      4);
  show_fact(out, "versions", join(newest_versions(library.linkage), ", "), 4);
  if (const auto abi = cxx11_abi_of(library.imports())) {
    show_fact(out, "C++ ABI", *abi ? "new (cxx11abiTRUE)" : "old (cxx11abiFALSE)", 4);
  }
  auto targets = binary.gpu_code.names(false);
  append(targets, binary.gpu_code.names(true));
  if (!targets.empty()) {
    show_fact(
        out, "GPU code",
        join(targets, ", ") + (binary.gpu_code.complete ? "" : " (a sample; --full reads all)"), 4);
  }
  Strings of_torch;
  for (const auto& symbol : library.imports()) {
    if (is_torch_symbol(symbol.name)) {
      of_torch.push_back(signature_of(symbol.name));
    }
  }
  std::ranges::sort(of_torch);
  constexpr size_t k_shown = 3;
  show_fact(out, "undefined",
            fmt::format("{}, {} of them torch's{}", counted(library.imports().size(), "symbol"),
                        of_torch.size(),
                        verbose || of_torch.size() <= k_shown ? "" : " (--verbose lists all)"),
            4);
  for (const auto& signature : of_torch | std::views::take(verbose ? of_torch.size() : k_shown)) {
    out.paragraph("- ", Style::dim, signature, 6);
  }
  for (const auto& symbol : library.imports()) {
    if (verbose && !is_torch_symbol(symbol.name)) {
      out.line("- " + symbol.name, 6, Style::dim);
    }
  }
}

void show(Context& context, const InspectedWheel& wheel) {
  auto& out = context.out;
  out.line(tidy_file_name(wheel.facts.location), 0, Style::bold);
  show_findings(out, wheel.findings, context.options);
  if (wheel.uses_torch) {
    const auto releases =
        wheel.torch_releases.empty() ? "no known release" : describe_releases(wheel.torch_releases);
    show_fact(
        out, "torch",
        wheel.stable_abi
            ? fmt::format("{}, through the stable ABI", releases)
            : fmt::format("links with {}; tied to the release that it was built for", releases),
        2);
  }
  if (wheel.facts.binaries.empty() && wheel.findings.empty()) {
    out.line("no ELF files", 2);
  }
  for (const auto& binary : wheel.facts.binaries) {
    if (binary.elf && !context.options.quiet) {
      show_binary(out, binary, context.options.verbose);
    }
  }
}

}  // namespace

int run_inspect(Context& context) {
  if (context.options.inputs.empty()) {
    fail_usage("inspect needs a wheel, its URL, or a library");
  }
  std::vector<InspectedWheel> wheels;
  auto verdict = Verdict::fits;
  for (const auto& location : context.options.inputs) {
    auto& wheel = wheels.emplace_back(WheelFacts{.location = shown_url(location)});
    try {
      wheel.facts = read_input(context, location);
      date(wheel);
    } catch (const Error& error) {
      wheel.findings = error.kind() == Error::Kind::not_found
                           ? Findings{{Code::input_unreadable, Severity::error, error.what()}}
                           : Findings{finding_for(error)};
    }
    verdict = std::max(verdict, verdict_of(wheel.findings));
    if (!context.options.json) {
      show(context, wheel);
    }
  }
  if (context.options.json) {
    auto document = context.document({});
    add_keys(document, wheels);
    context.print(document);
  }
  return context.exit_code(verdict);
}

}  // namespace whlfit
