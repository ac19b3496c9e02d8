#include "whlfit/check/import_torch.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace whlfit {

namespace {

/// torch retries only where the error's text names one of the libraries that it can preload.
bool can_rescue(const LoadResult& failure, const Torch& torch) {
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
         cuda_rules().library(named.front()) != nullptr;
}

LoadResult preload(Process& process, const Strings& paths, bool verify) {
  for (const auto& path : paths) {
    Process attempt = process;
    auto result = attempt.open(path, {.verify = verify});
    if (result.fails()) {
      return result;
    }
    process = attempt;
  }
  return {};
}

LoadResult load_global_dependencies(Process& process, const Torch& torch, bool verify) {
  const auto path = torch.folder + "/lib/libtorch_global_deps.so";
  if (!process.store().open(path)) {
    return {};
  }
  Process attempt = process;
  auto result = attempt.open(path, {.global = true, .verify = verify});
  if (result.fails() && can_rescue(result, torch)) {
    Process rescued = process;
    if (!preload(rescued, torch.rescue_preloads, verify).fails()) {
      attempt = rescued;
      result = attempt.open(path, {.global = true, .verify = verify});
    }
  } else if (!result.fails()) {
    preload(attempt, torch.preloads, false);
  }
  process = attempt;
  return result;
}

}  // namespace

LoadResult import_torch(Process& process, const Environment& target, bool verify) {
  const auto& torch = target.torch.value();
  auto result =
      target.torch_global ? LoadResult() : load_global_dependencies(process, torch, verify);

  // torch._C is a stub whose one job is to need libtorch_python, but its search path is inherited.
  const auto& abi = target.python.value().abi;
  const auto module = fmt::format("{}/_C.cpython-{}-{}-linux-gnu.so", torch.folder,
                                  abi.substr(std::min<size_t>(abi.size(), 2)), target.arch);
  const auto entry = !torch.described && process.store().open(module)
                         ? module
                         : torch.folder + "/lib/libtorch_python.so";
  const auto second =
      process.open(entry, {.global = target.torch_global, .verify = verify && !result.fails()});
  if (!result.fails()) {
    result.add(second);
  }
  return result;
}

}  // namespace whlfit
