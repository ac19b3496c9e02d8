#include "whlfit/judge/loading/load_plan.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

/// Blanks the version-like parts of paths: libbitsandbytes_cuda#.so, sm#/common_ops.so.
class FamilyNames {
 public:
  explicit FamilyNames(const Knowledge& rules)
      : m_token(fmt::format(R"((?<![a-z])({})([-_]?)\d+[a-z]?({})?)",
                            join(rules.variant_words, "|"), join(rules.variant_suffixes, "|"))) {}

  std::string of(const std::string& path) const {
    // Modules that differ only between their name and their Python tag: MPI.mpich.cpython-312….so
    static const Regex flavour(R"(\.[a-z]\w*(?=\.(cpython|abi3)[^/]*$))");
    return std::ranges::any_of(path, is_digit)
               ? m_token.replace(flavour.replace(path, ".#"), "$1$2#")
               : path;
  }

 private:
  Regex m_token;
};

/// Whether the name is for this Python, or else for this torch's CUDA. Nothing where it names
/// neither.
std::optional<bool> suits(const std::string& path, const Environment& target) {
  if (const auto abi = module_abi(path); !abi.empty() && target.python) {
    return abi == target.python->abi;
  }
  static const Regex token(R"((?<![a-z])(cuda|cu)_?(?<digits>\d{2,3})(?<rest>\w*))");
  const auto match = token.search(path);
  if (!match || !target.torch) {
    return std::nullopt;
  }
  const auto& cuda = target.torch->cuda;
  if (!cuda || !(*match)["rest"].empty()) {
    return false;
  }
  const auto digits = (*match)["digits"];
  return digits == std::to_string((*cuda)[0]) ||
         digits == fmt::format("{}{}", (*cuda)[0], (*cuda)[1]);
}

/// The names that the package's libraries need. What only a program needs is not among them, since
/// programs are not always read.
std::set<std::string, std::less<>> needed_by_libraries(const WheelFacts& facts) {
  std::multimap<std::string_view, const Binary*> oddly_named;
  std::vector<const Binary*> libraries;
  for (const auto& binary : facts.binary_list()) {
    if (has_library_name(binary.path)) {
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

/// `needed` are the names that the package's libraries need.
Role own_role(const Binary& binary, const WheelFacts& facts,
              const std::set<std::string, std::less<>>& needed, const Knowledge& rules) {
  if (binary.python_module) {
    return Role::required;
  }
  if (needed.contains(base_name(binary.path)) ||
      (binary.elf && needed.contains(binary.elf->linkage.soname))) {
    return Role::dependency;
  }
  if (!binary.elf) {
    return Role::required;
  }
  if (binary.elf->linkage.program || !has_library_name(binary.path)) {
    return Role::program;
  }
  const auto mention = facts.mentions.find(binary.path);
  const bool named = mention != facts.mentions.end() && mention->second != Mention::none;
  return named || rules.torch.is_linked_by(*binary.elf) ? Role::required : Role::unreferenced;
}

}  // namespace

std::string module_abi(std::string_view path) {
  const auto tag = cut(cut(base_name(path), ".cpython-").second, "-").first;
  return tag.empty() ? "" : "cp" + std::string(tag);
}

LoadPlan plan_loading(const WheelFacts& facts, const Environment& target, const Knowledge& rules) {
  if (facts.binary_list().empty()) {
    return {};
  }
  const FamilyNames families(rules);
  const auto needed = needed_by_libraries(facts);
  std::map<std::string, size_t> family_sizes;
  LoadPlan plan;
  for (const auto& binary : facts.binary_list()) {
    plan.push_back({.binary = &binary, .family = families.of(binary.path)});
    ++family_sizes[plan.back().family];
  }

  const auto& optional = rules.package(facts.name()).optional;
  for (auto& [binary, role, family] : plan) {
    role = own_role(*binary, facts, needed, rules);
    if (role == Role::program) {
      continue;
    }
    // The loader picks among the copies in such a folder, for whichever library needs one.
    const bool tuned_copy = contains(binary->path, "/glibc-hwcaps/");
    if (tuned_copy || matches_any(installed_path(binary->path), optional)) {
      role = Role::optional;
    } else if (family_sizes[family] > 1) {
      role = Role::variant;
      if (const auto chosen = suits(binary->path, target)) {
        role = *chosen ? Role::required : Role::optional;
      }
    }
  }
  return plan;
}

}  // namespace whlfit
