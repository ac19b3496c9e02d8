#include "whlfit/judge/loading/load_plan.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/rocm.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using Family = std::vector<LoadStep*>;

/// The versions of torch and CUDA in a path.
struct NamedVersions {
  LoadStep* step = nullptr;
  std::string family;
  std::optional<Version> torch;
  std::optional<Version> cuda;  ///< Or ROCm.
  bool is_rocm = false;
  bool has_suffix = false;  ///< As in libbitsandbytes_cuda121_nocublaslt.so.
};

using Members = std::vector<NamedVersions>;
using Axis = std::optional<Version> NamedVersions::*;

NamedVersions versions_in(const std::string& path) {
  static const Regex token(
      R"((?<![a-z])((cuda|cu)[-_]?(?<cuda>1\d(\.?\d)?)|rocm(?<rocm>\d\.?\d\d?))"
      R"(|(lib|py)?torch[-_]?(?<torch>[12][._]?\d\d?(\.\d+)?))(?!\d)(?=cu|[^a-z]))");
  NamedVersions named;
  size_t end = 0;
  for (const auto& match : contains(path, "cu") || contains(path, "torch") || contains(path, "rocm")
                               ? token.search_all(path)
                               : std::vector<Match>()) {
    const bool of_torch = !match["torch"].empty();
    named.is_rocm = named.is_rocm || !match["rocm"].empty();
    auto number = replace_all(match["torch"] + match["cuda"] + match["rocm"], "_", ".");
    named.family += path.substr(end, match.end - number.size() - end) + "#";
    end = match.end;
    if (const size_t major = match["cuda"].empty() ? 1 : 2;
        !contains(number, ".") && number.size() > major) {
      number.insert(major, ".");
    }
    (of_torch ? named.torch : named.cuda) = Version::require(number);
  }
  if (end > 0) {
    named.has_suffix = path[end] == '_';
    named.family +=
        path.substr(named.has_suffix ? std::min(path.find_first_of("./", end), path.size()) : end);
  }
  return named;
}

/// The path with its numbers blanked, and for a module all that follows its name.
std::string shape_of(const Binary& binary) {
  const auto& path = binary.path;
  const size_t end = binary.python_module ? path.find('.', path.rfind('/') + 1) : path.rfind(".so");
  std::string shape;
  for (size_t at = 0; at < std::min(end, path.size()); ++at) {
    // sm_90a and sm_100f are numbers too.
    const bool is_in_number =
        is_digit(path[at]) ||
        (shape.ends_with('#') && (path[at] == 'a' || path[at] == 'f') && !is_alnum(path[at + 1]));
    if (!is_in_number || !shape.ends_with('#')) {
      shape += is_in_number ? '#' : path[at];
    }
  }
  return shape;
}

bool names_gpu(const std::string& path, const Knowledge& rules) {
  static const Regex number(R"((?<n>\d+))");
  return std::ranges::any_of(number.search_all(cut(path, ".").first), [&](const Match& match) {
    const auto value = to_number(match["n"]).value_or(0);
    return value != 0 && std::ranges::any_of(rules.gpus, [&](const GpuKind& kind) {
             return std::cmp_equal(kind.capability, value);
           });
  });
}

bool differ_in(const Members& members, Axis axis) {
  return members[0].*axis && std::ranges::any_of(members, [&](const NamedVersions& member) {
           return member.*axis != members[0].*axis;
         });
}

/// Those that agree with `have` in their first `parts` numbers.
Members agreeing(Members members, Axis axis, const Version& have, size_t parts) {
  std::erase_if(members, [&](const NamedVersions& member) {
    const auto version = (member.*axis).value_or(Version());
    return !std::ranges::all_of(
        std::views::iota(size_t{0}, std::min(parts, version.release.size())),
        [&](size_t part) { return version[part] == have[part]; });
  });
  return members;
}

/// Leaves the members that are for `have`, and returns whether they are so exactly.
bool narrow(Members& members, Axis axis, const Version& have, const Environment& target,
            LoadPlan& plan) {
  if (auto exact = agreeing(members, axis, have, 3); !exact.empty()) {
    members = std::move(exact);
    return true;
  }
  NoVariant gap{
      .of_torch = axis == &NamedVersions::torch, .wanted = have, .of_rocm = members[0].is_rocm};
  for (const auto& member : members) {
    add_unique(gap.versions, (member.*axis).value_or(Version()));
  }
  std::ranges::sort(gap.versions);
  const Named family{Named::As::text, members[0].family};
  // Some packages make do with a member of the same torch minor or CUDA major, and some do not.
  members = agreeing(members, axis, have, gap.of_torch ? 2 : 1);
  const bool is_certain = members.empty() && (gap.of_torch || target.has_any_gpu());
  plan.gaps.push_back({gap, is_certain ? Certainty::certain : Certainty::possible, {family}});
  return false;
}

/// Within the same major.
Version nearest_to(const Version& have, const Members& members, LoadPlan& plan) {
  std::set<Version> versions;
  for (const auto& member : agreeing(members, &NamedVersions::cuda, have, 1)) {
    versions.insert(member.cuda.value_or(have));
  }
  if (versions.empty() || versions.contains(have.minor())) {
    return have;
  }
  auto taken = nearest_of(versions, have);
  plan.gaps.emplace_back(NoVariant{.wanted = have, .of_rocm = members[0].is_rocm, .taken = taken},
                         Certainty::remark);
  return taken;
}

bool is_set(const PackageRules::LibraryVariable& variable, const Environment& target) {
  const auto found = target.library_choices.find(variable.name);
  return found != target.library_choices.end() &&
         (variable.counts_if_empty || !found->second.empty());
}

/// The one that the variable names. The package has no fallback for a wrong name.
std::optional<Version> named_by(const PackageRules::LibraryVariable& variable, const Version& own,
                                const Members& members, const Environment& target, LoadPlan& plan) {
  NoVariant gap{.wanted = own,
                .of_rocm = members[0].is_rocm,
                .variable = variable.name,
                .value = target.library_choices.at(variable.name)};
  for (const auto& member : members) {
    add_unique(gap.versions, member.cuda.value_or(Version()));
    if (member.cuda && !variable.is_refused && digits_of(*member.cuda) == gap.value) {
      gap.taken = member.cuda;
    }
  }
  std::ranges::sort(gap.versions);
  const auto if_none = target.has_any_gpu() ? Certainty::certain : Certainty::possible;
  plan.gaps.emplace_back(gap, gap.taken ? Certainty::remark : if_none);
  return gap.taken;
}

/// How a package picks among its libraries.
struct Picking {
  const UsesTorch& uses_torch;
  const PackageRules& package;
  std::optional<Version> version;
};

void choose_by_version(Members members, const Environment& target, const Picking& picking,
                       const Knowledge& rules, LoadPlan& plan) {
  const bool by_torch = differ_in(members, &NamedVersions::torch);
  const bool by_cuda = differ_in(members, &NamedVersions::cuda);
  if (!by_torch && !by_cuda) {
    return;
  }
  plan.follows_torch = plan.follows_torch || by_torch;
  const bool torch_chooses =
      target.torch && (by_torch || picking.uses_torch(*members[0].step->binary));
  for (const auto& member : members) {
    member.step->role = torch_chooses ? Role::passed_over : Role::variant;
    member.step->family = member.family;
    member.step->is_by_gpu = true;
  }
  if (!torch_chooses) {
    return;
  }
  auto own_cuda = members[0].is_rocm ? rules.rocm.hip_of(*target.torch) : target.torch->cuda;
  if (!by_torch && !own_cuda) {
    return;
  }
  const bool takes_nearest = picking.package.takes_nearest_from &&
                             picking.version >= picking.package.takes_nearest_from && own_cuda &&
                             own_cuda->release.size() > 1;
  if (const auto* variable = picking.package.library_variable(picking.version, members[0].is_rocm);
      own_cuda && variable != nullptr && is_set(*variable, target)) {
    LoadPlan unset;
    const auto own = takes_nearest ? nearest_to(*own_cuda, members, unset) : *own_cuda;
    own_cuda = named_by(*variable, own, members, target, plan);
    if (!own_cuda) {
      return;
    }
  } else if (takes_nearest && own_cuda) {
    own_cuda = nearest_to(*own_cuda, members, plan);
  }
  bool is_exact = !by_torch || narrow(members, &NamedVersions::torch, target.torch->version.base(),
                                      target, plan);
  if (by_cuda && !members.empty()) {
    is_exact =
        own_cuda && narrow(members, &NamedVersions::cuda, *own_cuda, target, plan) && is_exact;
  }
  const bool has_plain = !std::ranges::all_of(members, &NamedVersions::has_suffix);
  for (const auto& member : members) {
    if (!has_plain || !member.has_suffix) {
      member.step->role = is_exact ? Role::chosen : Role::variant;
    }
  }
}

/// bitsandbytes 0.48 has a library for each CUDA, and none for any ROCm.
void note_other_maker(const std::map<std::string, Members>& families, const Environment& target,
                      LoadPlan& plan) {
  const auto is_passed_over = [](const Members& members) {
    return differ_in(members, &NamedVersions::cuda) && members[0].step->role == Role::passed_over;
  };
  const auto all = families | std::views::values;
  if (!target.has_rocm_torch() || std::ranges::none_of(all, is_passed_over) ||
      std::ranges::any_of(all, [](const Members& members) { return members[0].is_rocm; })) {
    return;
  }
  plan.gaps.push_back(target.has_only_amd_gpus()
                          ? Problem(ForOtherGpuMaker{}, Certainty::certain)
                          : Problem(NeedsCudaTorch{*target.torch}, Certainty::possible));
}

void choose_by_shape(const Family& family, const std::string& shape, const Environment& target,
                     const Knowledge& rules) {
  Family found;
  std::ranges::copy_if(family, std::back_inserter(found), [&](const LoadStep* step) {
    return !step->binary->python_module || is_found_by_python(step->binary->path, target);
  });
  const bool is_by_gpu = std::ranges::all_of(family, [&](const LoadStep* step) {
    return names_gpu(step->binary->path, rules) ||
           module_name(step->binary->path) == module_name(family[0]->binary->path);
  });
  for (auto* step : family) {
    step->family = shape;
    step->is_by_gpu = is_by_gpu;
    if (!found.empty() && !has(found, step)) {
      step->role = Role::optional;
    } else if (found.size() != 1 && !step->is_needed) {
      step->role = Role::variant;
    }
  }
}

void find_families(LoadPlan& plan, const Environment& target, const Picking& picking,
                   const Knowledge& rules) {
  std::map<std::string, Members> by_version;
  for (auto& step : plan.steps) {
    auto named = versions_in(step.binary->path);
    named.step = &step;
    if (!named.family.empty() && step.role <= Role::dependency &&
        (!step.binary->python_module || is_found_by_python(step.binary->path, target))) {
      by_version[named.family].push_back(named);
    }
  }
  for (const auto& [family, members] : by_version) {
    choose_by_version(members, target, picking, rules, plan);
  }
  note_other_maker(by_version, target, plan);
  std::map<std::string, Family> by_shape;
  for (auto& step : plan.steps) {
    if (step.role <= Role::dependency) {
      by_shape[shape_of(*step.binary)].push_back(&step);
    }
  }
  for (const auto& [shape, family] : by_shape) {
    if (family.size() > 1) {
      choose_by_shape(family, shape, target, rules);
    }
  }
}

/// The names that the package's libraries need. What only a program needs is not among them, since
/// programs are not always read.
std::set<std::string, std::less<>> needed_by_libraries(const WheelFacts& facts) {
  std::multimap<std::string_view, const Binary*> oddly_named;
  std::vector<const Binary*> libraries;
  for (const auto& binary : facts.binary_list()) {
    if (has_library_name(binary.path, facts.system)) {
      libraries.push_back(&binary);
    } else {
      oddly_named.emplace(base_name(binary.path), &binary);
    }
  }
  std::set<std::string, std::less<>> needed;
  for (size_t index = 0; index < libraries.size(); ++index) {
    for (const auto& name : libraries[index]->needed_names()) {
      needed.insert(name);
      while (auto other = oddly_named.extract(name)) {
        libraries.push_back(other.mapped());
      }
    }
  }
  return needed;
}

Role role_of(const Binary& binary, bool is_needed, const Strings& optional) {
  if (!binary.python_module && !is_needed && binary.library &&
      (binary.library->linkage.program ||
       !(has_library_name(binary.path) || has_dll_name(binary.path)))) {
    return Role::program;
  }
  // The loader picks among the copies in such a folder, for whichever library needs one.
  if (contains(binary.path, "/glibc-hwcaps/") ||
      matches_any(installed_path(binary.path), optional)) {
    return Role::optional;
  }
  return is_needed && !binary.python_module ? Role::dependency : Role::own;
}

}  // namespace

std::optional<Version> torch_named_in(const std::string& path) {
  return versions_in(path).torch;
}

std::optional<Version> rocm_named_in(const std::string& path) {
  const auto named = versions_in(path);
  return named.is_rocm ? named.cuda : std::nullopt;
}

void blame_variable(Problems& problems) {
  const auto gap = std::ranges::find_if(problems, [](const Problem& problem) {
    const auto* cause = problem.as<NoVariant>();
    return cause != nullptr && !cause->variable.empty() && cause->taken &&
           cause->taken->minor() != cause->wanted.minor();
  });
  const auto follows = [](const Problem& problem) {
    constexpr std::array k_codes{Code::cuda_runtime, Code::library_missing, Code::symbol_missing,
                                 Code::gpu_arch, Code::driver_too_old};
    const auto* lacking = problem.as<AmdCodeLacking>();
    return problem.is_failure() && problem.subject() == Subject::own &&
           has(k_codes, problem.code()) && (lacking == nullptr || !lacking->setting);
  };
  const auto first = std::ranges::find_if(problems, follows);
  if (gap == problems.end() || first == problems.end()) {
    return;
  }
  const auto blamed =
      gap->with(first->certainty()).with_only({first->evidence().begin(), first->evidence().end()});
  problems.erase(gap);
  std::erase_if(problems, follows);
  problems.push_back(blamed);
}

Version nearest_of(const std::set<Version>& versions, const Version& have) {
  const auto later = versions.upper_bound(have);
  return later == versions.begin() ? *later : *std::prev(later);
}

std::string digits_of(const Version& toolkit) {
  return replace_all(toolkit.str(), ".", "");
}

std::string module_abi(std::string_view path) {
  if (const auto ending = cut(base_name(path), ".").second; ending.ends_with(".pyd")) {
    return ending.starts_with("cp3") ? std::string(cut(ending, "-").first) : "";
  }
  const auto tag = cut(cut(base_name(path), ".cpython-").second, "-").first;
  return tag.empty() ? "" : "cp" + std::string(tag);
}

bool is_found_by_python(std::string_view path, const Environment& target) {
  if (!target.python || target.python->implementation != "cpython") {
    return true;
  }
  const auto abi = module_abi(path);
  if (target.is_windows()) {
    const auto ending = lower(cut(base_name(path), ".").second);
    return ending == "pyd" ||
           ending == target.python->abi +
                         (*target.arch == "aarch64" ? "-win_arm64.pyd" : "-win_amd64.pyd");
  }
  const auto system = cut(cut(base_name(path), ".cpython-").second, "-").second;
  // Some Pythons on musl take glibc's ending.
  return (abi.empty() || abi == target.python->abi) && !contains(base_name(path), ".pypy") &&
         (system.empty() || system.starts_with(*target.arch + "-linux-") ||
          !has(std::array{"x86_64", "aarch64"}, *target.arch));
}

LoadPlan plan_loading(const WheelFacts& facts, const Environment& target,
                      const UsesTorch& uses_torch, const Knowledge& rules) {
  const auto needed = needed_by_libraries(facts);
  const auto& package = rules.package(facts.name());
  const bool is_unused = package.unused_from_torch && target.torch &&
                         target.torch->version.minor() >= *package.unused_from_torch;
  const auto optional = is_unused ? Strings{"*"} : package.optional;
  LoadPlan plan;
  for (const auto& binary : facts.binary_list()) {
    const bool is_needed = needed.contains(library_key(base_name(binary.path))) ||
                           (binary.library && needed.contains(binary.library->linkage.soname));
    plan.steps.push_back({&binary, role_of(binary, is_needed, optional), is_needed});
  }
  if (plan.steps.size() > 1) {
    find_families(plan, target, {uses_torch, package, facts.version()}, rules);
  }
  return plan;
}

}  // namespace whlfit
