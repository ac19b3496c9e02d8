#include "whlfit/judge/loading/startup.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>

namespace whlfit {

namespace {

/// torch retries only where the error's text names one of the libraries that it can preload.
bool can_rescue(const LoadResult& failure, const Torch& torch, const Knowledge& rules) {
  Strings named;
  for (const auto& missing : failure.libraries) {
    named.push_back(missing.name);
  }
  for (const auto& missing : failure.versions) {
    named.push_back(missing.provider->name());
  }
  for (const auto& missing : failure.symbols) {
    named.push_back(missing.needed_by->name());
  }
  return !torch.rescue_preloads.empty() && !named.empty() &&
         rules.cuda.library(named.front()) != nullptr;
}

/// Stops at the first that fails, and returns whether all loaded.
bool preload(Process& process, const Strings& paths, Verify verify) {
  for (const auto& path : paths) {
    Process attempt = process;
    if (attempt.open(path, {.verify = verify == Verify::symbols}).fails()) {
      return false;
    }
    process = attempt;
  }
  return true;
}

/// A rescue gives up at a library that no wheel has, even where the system has one. Some on its
/// list are only for other builds, so only those count that torch does load.
Problems gaps_in_rescue(const Process& process, const Torch& torch) {
  for (const auto* object : process.objects()) {
    const auto is_gap_for_it = [&](const Torch::Preload& preload) {
      return preload.path.empty() && object->name().starts_with(preload.stem);
    };
    if (std::ranges::any_of(torch.by_hand, is_gap_for_it)) {
      return {{TorchCannotPreload{object->name(), object->path}, Certainty::certain}};
    }
  }
  return {};
}

struct GlobalLoad {
  LoadResult result;
  bool was_rescued = false;
};

GlobalLoad load_global_dependencies(Process& process, const Torch& torch, const Knowledge& rules,
                                    Verify verify) {
  const auto path = torch.folder + "/lib/" + rules.torch.global_library;
  if (!process.store().open(path)) {
    return {};
  }
  const Process::Mode mode{.global = true, .verify = verify == Verify::symbols};
  Process attempt = process;
  GlobalLoad load{attempt.open(path, mode)};
  if (!load.result.fails()) {
    preload(attempt, torch.preloads, Verify::libraries);
  } else if (Process rescued = process; can_rescue(load.result, torch, rules) &&
                                        preload(rescued, torch.rescue_preloads, verify)) {
    attempt = rescued;
    load = {attempt.open(path, mode), true};
  }
  process = attempt;
  return load;
}

/// torch adds its folders to the search, and then loads every DLL that it has.
LoadResult import_windows_torch(Process& process, const Environment& target, const Knowledge& rules,
                                Verify verify) {
  const auto& python = *target.python;
  const auto lib = target.torch->folder + "/lib";
  process.add_dll_folder(lib);
  for (const auto& prefix : {python.prefix, python.base_prefix}) {
    for (const auto& folder : prefix.empty() ? Strings() : rules.windows.torch_folders) {
      process.add_dll_folder(join_path(prefix, folder));
    }
  }
  Strings paths;
  for (const auto& name : process.store().list(lib)) {
    append(paths, lower(name).ends_with(".dll") ? Strings{join_path(lib, name)} : Strings());
  }
  add_unique(paths, join_path(lib, torch_file_on(System::windows, rules.torch.python_library)));
  for (const auto& name : process.store().list(target.torch->folder)) {
    if (name.starts_with("_C.") && has_dll_name(name)) {
      paths.push_back(join_path(target.torch->folder, name));
    }
  }
  LoadResult result;
  for (const auto& path : paths) {
    result.add(process.open(path, {.verify = verify == Verify::symbols}));
  }
  return result;
}

LoadResult import_torch(Process& process, const Environment& target, const Knowledge& rules,
                        Verify verify) {
  const auto& torch = *target.torch;
  const bool all_global = target.loader.torch_global;
  auto [result, was_rescued] =
      all_global ? GlobalLoad() : load_global_dependencies(process, torch, rules, verify);

  // torch._C is a stub whose one job is to need libtorch_python, but its search path is inherited.
  const auto& abi = target.python->abi;
  auto entry = fmt::format("{}/_C.cpython-{}-{}-linux-gnu.so", torch.folder,
                           abi.substr(std::min<size_t>(abi.size(), 2)), *target.arch);
  if (torch.described || !process.store().open(entry)) {
    entry = torch.folder + "/lib/" + rules.torch.python_library;
  }
  const auto rest = process.open(
      entry, {.global = all_global, .verify = verify == Verify::symbols && !result.fails()});
  if (!result.fails()) {
    result.add(rest);
  }
  if (was_rescued && !result.fails()) {
    append(result.refusals, gaps_in_rescue(process, torch));
  }
  return result;
}

}  // namespace

Startup Startup::on(const std::shared_ptr<LibraryStore>& store) const {
  return {bare.on(store), with_torch.on(store), torch_result};
}

Startup start_python(const Environment& target, const Knowledge& rules, Verify verify) {
  const Process bare(target, rules);
  Startup startup{bare, bare};
  if (target.torch) {
    const auto import = target.is_windows() ? import_windows_torch : import_torch;
    startup.torch_result = import(startup.with_torch, target, rules, verify);
  }
  return startup;
}

}  // namespace whlfit
