#include "whlfit/check/roles.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

bool links_torch(const Binary& binary) {
  return binary.elf && std::ranges::any_of(binary.elf->linkage.needed, is_torch_library);
}

/// The path with its version-like parts blanked: libbitsandbytes_cuda#.so, sm#/common_ops.so.
std::string family_of(const std::string& path) {
  static const Regex token(
      R"((?<![a-z])(cuda|cu|rocm|sm|ffmpeg|core|ops|decoder|cpython)([-_]?)\d+[a-z]?(_nocublaslt)?)");
  // Modules that differ only between their name and their Python tag: MPI.mpich.cpython-312….so
  static const Regex flavour(R"(\.[a-z]\w*(?=\.(cpython|abi3)[^/]*$))");
  return std::ranges::any_of(path, is_digit) ? token.replace(flavour.replace(path, ".#"), "$1$2#")
                                             : path;
}

/// Whether the name is for this torch's CUDA; nothing where it names no CUDA.
std::optional<bool> suits_cuda(const std::string& path, const Environment& target) {
  static const Regex token(R"((?<![a-z])(cuda|cu)_?(?<digits>\d{2,3})(?<rest>\w*))");
  const auto match = token.search(path);
  if (!match || !target.torch) {
    return std::nullopt;
  }
  const auto& cuda = target.torch->cuda;
  const auto digits = (*match)["digits"];
  return cuda && (*match)["rest"].empty() &&
         (digits == std::to_string((*cuda)[0]) ||
          digits == fmt::format("{}{}", (*cuda)[0], (*cuda)[1]));
}

Role::Kind own_kind(const Binary& binary, bool needed_by_sibling) {
  if (binary.python_module) {
    return Role::Kind::required;
  }
  if (binary.elf && (binary.elf->linkage.program || !has_library_name(binary.path))) {
    return needed_by_sibling ? Role::Kind::dependency : Role::Kind::program;
  }
  if (needed_by_sibling) {
    return Role::Kind::dependency;
  }
  const bool named =
      binary.mention == Binary::Mention::loose || binary.mention == Binary::Mention::exact;
  return links_torch(binary) || named || !binary.elf ? Role::Kind::required
                                                     : Role::Kind::unreferenced;
}

}  // namespace

std::string module_abi(std::string_view path) {
  const auto tag = cut(cut(base_name(path), ".cpython-").second, "-").first;
  return tag.empty() ? "" : "cp" + std::string(tag);
}

std::vector<Role> assign_roles(const WheelFacts& facts, const Environment& target) {
  std::set<std::string, std::less<>> needed;
  std::map<std::string, size_t> family_sizes;
  std::vector<Role> roles;
  for (const auto& binary : facts.binaries) {
    if (binary.elf) {
      for (const auto& name : binary.elf->linkage.needed) {
        needed.emplace(base_name(name));
      }
    }
    roles.push_back({.family = family_of(binary.path)});
    ++family_sizes[roles.back().family];
  }

  const auto& optional = Catalogue::get().package(facts.metadata.name).optional;
  for (size_t i = 0; i < roles.size(); ++i) {
    const auto& binary = facts.binaries[i];
    auto& role = roles[i];
    role.kind = own_kind(binary, needed.contains(base_name(binary.path)) ||
                                     (binary.elf && needed.contains(binary.elf->linkage.soname)));
    if (role.kind == Role::Kind::program) {
      continue;
    }
    if (std::ranges::any_of(optional, [&](const std::string& pattern) {
          return glob_match(pattern, installed_path(binary.path));
        })) {
      role.kind = Role::Kind::optional;
    } else if (family_sizes[role.family] > 1) {
      const auto abi = module_abi(binary.path);
      const auto chosen = !abi.empty() && target.python ? std::optional(abi == target.python->abi)
                                                        : suits_cuda(binary.path, target);
      role.kind = !chosen   ? Role::Kind::variant
                  : *chosen ? Role::Kind::required
                            : Role::Kind::optional;
    }
  }
  return roles;
}

}  // namespace whlfit
