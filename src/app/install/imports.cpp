#include "whlfit/app/install/imports.hpp"

#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/io/tree.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
#include <string>
#include <vector>

namespace whlfit {

size_t Importer::try_together(std::span<const PackageImports> packages, From from,
                              std::vector<ImportFailure>& failures) const {
  ImportRun run{*m_target.python, m_stage.folder("imports"),
                [&](const Strings& command, const Variables& variables) {
                  return run_watched(command, variables,
                                     time_limit(300 + (5 * static_cast<int>(packages.size()))),
                                     m_watcher);
                },
                m_destination.site, from == From::stage ? m_stage.site() : ""};
  for (const auto& name : from == From::stage ? list_folder(m_stage.site()) : Strings()) {
    if (name.ends_with(".pth") && !status_at(join_path(m_stage.site(), name)).value().is_link()) {
      run.path_files.push_back(name);
    }
  }
  return import_together(packages, run, failures);
}

std::vector<ImportFailure> Importer::failures(const std::vector<PackageImports>& packages,
                                              From from) const {
  std::vector<ImportFailure> confirmed;
  for (auto rest = std::span(packages);
       std::ranges::any_of(rest, [](const PackageImports& one) { return !one.steps.empty(); });) {
    std::vector<ImportFailure> found;
    const size_t tried = try_together(rest, from, found);
    for (size_t index = 0; index < tried; ++index) {
      const auto is_its = [&](const ImportFailure& failure) {
        return failure.package == rest[index].package;
      };
      if (index == 0) {
        std::ranges::copy_if(found, std::back_inserter(confirmed), is_its);
      } else if (std::ranges::any_of(found, is_its)) {
        try_together(rest.subspan(index, 1), from, confirmed);
      }
    }
    rest = rest.subspan(tried);
  }
  return confirmed;
}

}  // namespace whlfit
