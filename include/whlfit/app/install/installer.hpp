#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <vector>

namespace whlfit {

struct InstallOptions {
  bool offline = false;
  bool break_system_packages = false;
  Strings find_links;  ///< Folders in which the installer may find dependencies.
};

/// Throws where whlfit must not, or cannot, install into the target.
void require_installable(const Environment& target, const InstallOptions& options);

/// The commands that install_all would run.
std::vector<Strings> install_plan(const ResolveReport& report, const InstallOptions& options);

/// Installs the downloaded wheels with torch held where it is, and proves them by an import and,
/// where there is a GPU, the smoke test. On any failure all is put back, and the problems say why.
Problems install_all(const ResolveReport& report, const InstallOptions& options, const Cache& cache,
                     const Knowledge& rules);

}  // namespace whlfit
