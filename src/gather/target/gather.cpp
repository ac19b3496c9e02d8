#include "whlfit/gather/target/gather.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/gather/image/image.hpp"
#include "whlfit/gather/image/image_faults.hpp"
#include "whlfit/gather/image/image_python.hpp"
#include "whlfit/gather/image/image_target.hpp"
#include "whlfit/gather/image/other_environments.hpp"
#include "whlfit/gather/target/amd_gpus.hpp"
#include "whlfit/gather/target/find_python.hpp"
#include "whlfit/gather/target/gpus.hpp"
#include "whlfit/gather/target/host_files.hpp"
#include "whlfit/gather/target/overrides.hpp"
#include "whlfit/gather/target/profile.hpp"
#include "whlfit/gather/target/python.hpp"
#include "whlfit/gather/target/this_machine.hpp"
#include "whlfit/gather/target/toolchain.hpp"
#include "whlfit/gather/target/torch.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/gather/windows/windows_target.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

namespace whlfit {
namespace {

/// Empty where the Python has no site beside it.
std::string likely_site(const std::string& executable) {
  const auto lib = dir_name(dir_name(executable)) + "/lib/";
  for (const auto& name : list_folder(lib)) {
    if (auto site = lib + name + "/site-packages"; name.starts_with("python3") && is_folder(site)) {
      return site;
    }
  }
  return {};
}

bool wants_python(const TargetOptions& options) {
  const bool fully_described = !options.python_version.empty() && !options.torch.empty();
  return !options.python.empty() || (options.profile.empty() && !fully_described);
}

bool wants_gpus(const TargetOptions& options) {
  return options.gpu_look != GpuLook::none && options.profile.empty() && options.image.empty() &&
         (options.gpus.empty() || options.driver.empty());
}

/// A profile of a described machine holds none.
bool has_real_glibc(const Environment& target) {
  return target.has_musl() || target.is_windows() ||
         std::ranges::any_of(target.libraries->cached(k_libc), [&](const std::string& path) {
           const auto library = target.libraries->open(path);
           return library && !library->linkage.defined_versions.empty();
         });
}

/// Many processors have a small GPU of AMD's, which nobody means unless their torch is for it.
void drop_idle_amd_gpus(Environment& target, const Knowledge& rules) {
  if (target.amd_gpus.empty() || target.has_rocm_torch() ||
      target.gpus.origin() == Origin::option) {
    return;
  }
  std::erase_if(target.amd_gpus, [&](const AmdGpu& gpu) {
    return target.gpus || has(rules.rocm.built_into_processors, gpu.target);
  });
}

/// It takes a few thousand reads.
void add_torch_gpu_code(Environment& target, const Knowledge& rules) {
  if (!target.torch || !(target.torch->cuda || target.has_rocm_torch()) ||
      !target.torch->gpu_code.groups.empty()) {
    return;
  }
  auto& torch = *target.torch;
  if (target.torch.origin() == Origin::this_machine || target.torch.origin() == Origin::image) {
    read_torch_gpu_code(target, rules);
    // An image's bundles go by unread.
    if (!torch.gpu_code.amd.complete) {
      const auto known = describe_torch(torch.version, target.platform(), rules).gpu_code.amd;
      torch.gpu_code.amd = known.is_absent() ? torch.gpu_code.amd : known;
    }
  } else if (torch.cuda &&
             (torch.version.local.empty() || torch.version.local == torch.channel())) {
    // Older profiles of machines without a GPU do not hold it.
    torch.gpu_code =
        describe_cuda_torch(torch.version, *torch.cuda, target.platform(), rules).gpu_code;
  }
}

/// What packages look for as they run.
void add_run_time_facts(Environment& target, const std::string& usual_nvcc,
                        const VariableReader& variable, const Strings& set_names,
                        const Knowledge& rules) {
  const auto origin = target.libc.origin();
  target.nvcc = Fact<std::string>::found(std::nullopt, origin);
  for (const auto& path : {target.python->prefix + "/bin/nvcc", usual_nvcc}) {
    if (disk_of(target).is_file(path)) {
      target.nvcc = {path, origin};
    }
  }
  for (const auto& package : rules.packages) {
    if (const auto& name = package.opens_unless_set; !name.empty() && !variable(name).empty()) {
      add_unique(target.switches, name);
    }
    for (const auto& choice : package.library_variables) {
      if (has(set_names, choice.name)) {
        target.library_choices[choice.name] = variable(choice.name);
      }
    }
    for (const auto& limit : package.version_limits) {
      if (!limit.unless_set.empty() && variable(limit.unless_set) == "1") {
        add_unique(target.switches, limit.unless_set);
      }
    }
  }
}

}  // namespace

TargetQuery::TargetQuery(TargetOptions options) : m_options(std::move(options)) {
  if (const auto found = wants_python(m_options) && m_options.image.empty()
                             ? find_python(m_options.python)
                             : std::nullopt) {
    if (is_windows_program(found->executable)) {
      m_windows_python = found;
    } else {
      m_python = std::make_unique<PythonQuery>(*found);
    }
  }
  if (wants_gpus(m_options)) {
    m_gpus = std::make_unique<GpuQuery>(m_options.gpu_look);
  }
}

TargetQuery::~TargetQuery() = default;

Environment TargetQuery::finish_live(const Knowledge& rules) {
  auto target = m_windows_python
                    ? windows_target(m_windows_python->executable, m_windows_python->origin, rules)
                    : this_machine();
  if (m_windows_python) {
    target.packages = find_distributions(target.python->paths, {}, target.disk);
    if (m_options.torch.empty()) {
      target.torch = Fact<Torch>::found(find_torch(target, rules), Origin::this_machine);
    }
  } else if (m_python) {
    // The Python takes a while to answer, and its site can mostly be guessed.
    SiteContents ahead{likely_site(m_python->executable())};
    std::future<void> linking;
    if (m_options.torch.empty() && !ahead.site.empty()) {
      linking = std::async(std::launch::async | std::launch::deferred, read_torch_ahead, ahead.site,
                           std::ref(*target.libraries), std::cref(rules));
    }
    ahead.packages = every_distribution_in(ahead.site);
    m_python->finish(target);
    target.packages = find_distributions(target.python->paths, std::move(ahead));
    if (m_options.torch.empty()) {
      target.torch = Fact<Torch>::found(find_torch(target, rules), Origin::this_machine);
    }
  } else if (wants_python(m_options)) {
    target.python = Fact<Python>::found(std::nullopt, Origin::none);
  }
  if (m_gpus) {
    m_gpus->finish(target);
    target.amd_gpus = find_amd_gpus(host_files(), read_variable);
  }
  return target;
}

Environment TargetQuery::finish_image(const Knowledge& rules) const {
  const auto& options = m_options;
  // The options are tried first, since a layer may take minutes.
  auto asked = this_machine();
  apply_options(asked, options, rules);
  const auto& image = options.open_image({*asked.arch, asked.arch.origin() == Origin::option});
  auto target =
      target_in(image, options.image,
                wants_python(options) ? std::optional(options.python) : std::nullopt, rules);
  if (asked.arch.origin() == Origin::option && *asked.arch != *target.arch) {
    fail_usage(
        fmt::format("the image is for {}, and the options ask for {}", *target.arch, *asked.arch));
  }
  if (target.python) {
    target.packages = find_distributions(target.python->paths, {}, target.disk);
    if (options.torch.empty()) {
      target.torch = Fact<Torch>::found(find_torch(target, rules), Origin::image);
    }
    const auto variable = [&](const std::string& name) { return image.variable(name); };
    const auto find = [&](const std::string& name) { return program_in(image, name); };
    const auto names = std::views::keys(image.settings.variables);
    add_run_time_facts(target, place_of_nvcc(variable, find), variable,
                       Strings(names.begin(), names.end()), rules);
  }
  target.image->faults = find_image_faults(image, target);
  if (wants_python(options) && options.python.empty() && options.torch.empty()) {
    target.image->others = find_other_environments(image, target);
  }
  return target;
}

Environment TargetQuery::finish(const Knowledge& rules) {
  const auto& options = m_options;
  Environment target;
  if (!options.image.empty()) {
    target = finish_image(rules);
  } else {
    target = options.profile.empty() ? finish_live(rules) : read_profile(options.profile);
  }
  if (!options.profile.empty() && !options.python.empty()) {
    if (target.is_windows() || m_windows_python) {
      fail_usage("--profile and --python go together only for Linux", "Give one of the two.");
    }
    target = with_live_python(std::move(target), finish_live(rules));
  }
  const auto real_glibc = target.glibc();
  apply_options(target, options, rules);
  target.named_indexes = options.named_indexes;
  use_compat_driver(target, rules);
  if (options.profile.empty()) {
    drop_idle_amd_gpus(target, rules);
  }
  // The Python and torch that were found here cannot be those of a machine of another kind.
  if (!target.loader.system_known && target.python) {
    target.python->executable.clear();
    if (target.torch) {
      target.torch->described = true;
    }
  }
  if (target.has_any_gpu() || options.wants_torch_gpu_code) {
    add_torch_gpu_code(target, rules);
  }
  if (target.is_at_hand()) {
    add_run_time_facts(target, place_of_nvcc(), read_variable, variable_names(), rules);
  }

  const bool glibc_is_missing = !options.profile.empty() && !has_real_glibc(target);
  describe_libraries(target,
                     {.glibc = target.glibc() != real_glibc || !target.loader.system_known ||
                               glibc_is_missing || target.os,
                      .python = target.python && target.python->is_described()},
                     rules);
  return target;
}

Environment gather_target(const TargetOptions& options, const Knowledge& rules) {
  return TargetQuery(options).finish(rules);
}

}  // namespace whlfit
