#include "world.hpp"

#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <fmt/format.h>

#include <memory>
#include <utility>

namespace whlfit {

const Knowledge& rules() {
  static const Knowledge built_in;
  return built_in;
}

Environment described(const Machine& machine) {
  constexpr auto k_origin = Origin::option;
  Environment target;
  target.arch = {machine.arch, k_origin};
  target.libc = {{Version::require(machine.glibc)}, k_origin};
  target.python = {Python::described(Version::require(machine.python)), k_origin};
  target.torch = Fact<Torch>::found(std::nullopt, k_origin);
  if (!machine.torch.empty()) {
    target.torch = {describe_torch(Version::require(machine.torch), {machine.arch}, rules()),
                    k_origin};
  }
  target.set_gpus(machine.gpu != 0 ? std::vector<Gpu>{{"", machine.gpu}} : std::vector<Gpu>(),
                  k_origin);
  auto driver = machine.driver.empty() ? Driver() : rules().cuda.driver(machine.driver);
  driver.error = machine.driver_error;
  target.set_driver(driver, k_origin);
  if (!machine.numpy.empty()) {
    target.packages.push_back({"numpy", machine.numpy});
  }
  target.loader.page_size = machine.page_size;
  target.loader.isa_level = machine.isa_level;
  describe_libraries(target, {.glibc = true, .python = true}, rules());
  return target;
}

Binary binary_of(const Elf& elf) {
  auto linkage = elf.marks;
  linkage.needed = elf.needed;
  linkage.versions = elf.versions;
  std::vector<Import> imports;
  imports.reserve(elf.imports.size());
  for (const auto& name : elf.imports) {
    imports.push_back({name});
  }
  ExportSet exports;
  for (const auto& name : elf.exports) {
    exports.add(ExportSet::hash_of(name), "", true);
  }
  exports.seal();
  return {.path = elf.path,
          .library = std::make_shared<RecordedLibrary>(linkage, imports, exports),
          .gpu_code = elf.gpu_code.empty() ? GpuCode() : GpuCode::of(elf.gpu_code),
          .python_module = !contains(elf.path, "/lib"),
          .numpy = elf.numpy,
          .torch_marks = Strings()};
}

WheelFacts named(const std::string& file_name) {
  return make_candidate({"https://wheels.example/" + file_name},
                        WheelName::parse(file_name).value(), rules())
      .facts;
}

WheelFacts wheel_of(const std::vector<Elf>& libraries, const Strings& requires_dist,
                    const std::string& file_name) {
  auto facts = named(file_name);
  const auto& file = facts.file.value();
  facts.metadata = {{file.name, file.version.str(), "", requires_dist}, Origin::content};
  facts.code.emplace();
  std::vector<Binary> binaries;
  for (const auto& elf : libraries) {
    binaries.push_back(binary_of(elf));
    if (binaries.back().python_module) {
      facts.code->imported[elf.path] = Reach::surely;
    }
  }
  facts.binaries = {std::move(binaries), Origin::content};
  return facts;
}

std::string outcome(const Problems& problems, Purpose purpose) {
  const auto findings = weigh_all(problems, purpose);
  Strings codes;
  for (const auto& finding : findings) {
    if (finding.weight.severity != Severity::note) {
      add_unique(codes, std::string(name_of(finding.problem.code())));
    }
  }
  const auto verdict = name_of(verdict_of(findings));
  return codes.empty() ? std::string(verdict) : fmt::format("{}: {}", verdict, join(codes, " "));
}

}  // namespace whlfit
