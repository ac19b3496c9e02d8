#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/render/page.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/text/sheet.hpp"
#include "whlfit/render/text_report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

namespace whlfit {
namespace {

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

void show_imports(const Library& library, const Sheet& sheet) {
  constexpr size_t k_shown = 3;
  Strings of_torch;
  Strings others;
  for (const auto& symbol : library.imports()) {
    if (sheet.backdrop.rules.torch.is_symbol(symbol.name)) {
      of_torch.push_back(signature_of(symbol.name));
    } else if (sheet.verbose()) {
      others.push_back(symbol.name);
    }
  }
  std::ranges::sort(of_torch);
  const size_t shown = sheet.verbose() ? of_torch.size() : k_shown;
  sheet.fact("undefined",
             fmt::format("{}, {} of them torch's{}", counted(library.imports().size(), "symbol"),
                         of_torch.size(), of_torch.size() > shown ? " (--verbose lists all)" : ""),
             4);
  for (const auto& signature : of_torch | std::views::take(shown)) {
    sheet.page.paragraph("- ", Style::dim, signature, 6);
  }
  for (const auto& name : others) {
    sheet.page.line("- " + name, 6, Style::dim);
  }
}

void show_binary(const Binary& binary, const Sheet& sheet) {
  const auto& library = *binary.library;
  const auto& link = library.linkage;
  const auto* kind = !link.program         ? ""
                     : link.needed.empty() ? ", a static program"
                                           : ", a program";
  sheet.page.paragraph(
      fmt::format("{} ({}{})", binary.path, link.damaged ? "damaged" : link.machine, kind), 2,
      Style::bold);
  sheet.fact("damage", binary.damage, 4);
  sheet.fact("needs", join(link.needed, ", "), 4);
  sheet.fact("versions", join(newest_versions(link), ", "), 4);
  if (const auto abi = sheet.backdrop.rules.torch.abi_of(library.imports())) {
    sheet.fact("C++ ABI",
               fmt::format("{} ({})", abi == StringAbi::cxx11 ? "new" : "old", abi_label(*abi)), 4);
  }
  const auto code = binary.gpu_code.with_stubs();
  if (const auto images = image_names(code); !code.complete && code.seen == 0) {
    sheet.fact("GPU code", "not read; --full reads all", 4);
  } else if (!code.complete) {
    sheet.fact("GPU code",
               fmt::format("{} (in the {}% that was read; --full reads all)",
                           images.empty() ? "none seen" : join(images, ", "), code.percent_seen()),
               4);
  } else if (!code.amd.is_absent()) {
    auto parts = images;
    append(parts, code.amd.is_elsewhere ? Strings{"for AMD's GPUs in kpack files"} : Strings());
    sheet.fact(
        "GPU code",
        join(parts, ", ") + (code.amd.complete ? "" : " (as far as it was read; --full reads all)"),
        4);
  } else if (!images.empty()) {
    sheet.fact("GPU code",
               join(images, ", ") +
                   (binary.gpu_code.groups.empty() ? " (stubs, which hold no kernel)" : ""),
               4);
  }
  show_imports(library, sheet);
}

std::string torch_in_words(const InspectedWheel& wheel, const Knowledge& rules) {
  const auto releases = wheel.torch_releases.empty()
                            ? "no known release"
                            : describe_releases(wheel.torch_releases, rules);
  return wheel.stable_abi
             ? releases + ", through the stable ABI"
             : fmt::format("links with {}; tied to the release that it was built for", releases);
}

}  // namespace

void show(const InspectReport& report, const Screen& screen) {
  const Environment nowhere;
  const Sheet sheet{screen.answer, {nowhere, screen.rules}, screen.detail};
  for (const auto& wheel : report.wheels) {
    sheet.page.line(tidy_file_name(wheel.facts.location), 0, Style::bold);
    sheet.findings(wheel.findings, 2);
    if (wheel.uses_torch) {
      sheet.fact("torch", torch_in_words(wheel, screen.rules), 2);
    }
    if (wheel.facts.binary_list().empty() && wheel.findings.empty()) {
      sheet.page.line("no native libraries", 2);
    }
    for (const auto& binary : wheel.facts.binary_list()) {
      if (binary.library && !sheet.quiet()) {
        show_binary(binary, sheet);
      }
    }
  }
}

}  // namespace whlfit
