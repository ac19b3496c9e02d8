#pragma once

#include "whlfit/io/cache.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

struct InstallOptions {
  bool offline = false;
  bool break_system_packages = false;
  Strings find_links;  ///< Folders in which the installer may find dependencies.
};

/// Throws where whlfit must not, or cannot, install into the target.
void require_installable(const Environment& target, const InstallOptions& options);

/// The commands that install_all would run.
Strings install_plan(const ResolveReport& report, const InstallOptions& options);

/// Installs the downloaded wheels with torch held where it is, and proves them by an import and,
/// where there is a GPU, the smoke test. On any failure all is put back, and the findings say why.
Findings install_all(const ResolveReport& report, const InstallOptions& options,
                     const Cache& cache);

}  // namespace whlfit
