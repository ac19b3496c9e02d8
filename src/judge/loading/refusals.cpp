#include "whlfit/judge/loading/refusals.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstdint>
#include <string>

namespace whlfit {

namespace {

using Reason = LibraryRefused::Reason;

constexpr uint64_t k_smallest_page = 4 * k_kib;
constexpr uint64_t k_largest_page = 64 * k_kib;

/// glibc sets some bytes aside when a program starts, and all that is opened later shares them.
Problems judge_static_tls(const Opening& opening, const Environment& machine,
                          const Knowledge& rules) {
  const uint64_t needed = opening.link.static_tls;
  const bool tunable = machine.glibc() >= rules.system.static_tls_tunable_from;
  const uint64_t surplus =
      rules.system.static_tls_surplus + (tunable ? machine.loader.extra_static_tls : 0);
  const uint64_t left = surplus - std::min(surplus, opening.static_tls_used);
  if (needed <= left) {
    return {};
  }
  // Padding gives or takes some bytes, and other imports may come first, so a near thing is not
  // certain.
  constexpr uint64_t k_padding = 64;
  return {{LibraryRefused{Reason::static_tls, normal_path(opening.path), needed, left},
           needed > left + k_padding ? Certainty::certain : Certainty::possible}};
}

Problems judge_alignment(const Opening& opening, const Environment& machine) {
  const uint64_t suits = opening.link.largest_page;
  if (suits == 0 || suits >= k_largest_page) {
    return {};
  }
  if (suits < k_smallest_page) {
    return {{LibraryRefused{Reason::misaligned, normal_path(opening.path)}, Certainty::certain}};
  }
  const auto refused_with = [&](uint64_t page, Certainty certainty) {
    return suits < page ? Problems{{LibraryRefused{Reason::page_size, normal_path(opening.path),
                                                   suits, page},
                                    certainty}}
                        : Problems();
  };
  if (const auto page = machine.loader.page_size) {
    return refused_with(*page, Certainty::certain);
  }
  if (const auto page = machine.loader.usual_page_size) {
    return refused_with(*page, Certainty::possible);
  }
  return *machine.arch == "aarch64" ? refused_with(k_largest_page, Certainty::remark) : Problems();
}

Problems judge_isa_level(const Opening& opening, const Environment& machine) {
  const auto level = machine.loader.isa_level;
  if (opening.link.isa_level <= level.value_or(1)) {
    return {};
  }
  // Every processor that drives a GPU today has level 3, and many lack 4.
  const auto if_unknown = opening.link.isa_level > 3 ? Certainty::possible : Certainty::remark;
  return {{LibraryRefused{Reason::isa_level, normal_path(opening.path),
                          static_cast<uint64_t>(opening.link.isa_level),
                          static_cast<uint64_t>(level.value_or(0))},
           level ? Certainty::certain : if_unknown}};
}

}  // namespace

Problems refusals_of(const Opening& opening, const Environment& machine, const Knowledge& rules) {
  const auto& link = opening.link;
  const auto refused = [&](Reason reason) {
    return Problems{{LibraryRefused{reason, normal_path(opening.path)}, Certainty::certain}};
  };
  if (link.program) {
    return refused(Reason::program);
  }
  if (link.no_dlopen) {
    return refused(Reason::no_dlopen);
  }
  // A runtime that was preloaded is not opened again, and so does not come here.
  if (matches_any(std::string(base_name(opening.path)), rules.system.sanitizer_libraries)) {
    return refused(Reason::sanitizer);
  }
  auto problems = judge_static_tls(opening, machine, rules);
  append(problems, judge_alignment(opening, machine));
  append(problems, judge_isa_level(opening, machine));
  const bool stack_allowed = machine.loader.exec_stack_allowed || opening.program.exec_stack;
  if (link.exec_stack && !stack_allowed &&
      machine.glibc() >= rules.system.exec_stack_refused_from) {
    problems.emplace_back(ExecStackRefused{normal_path(opening.path)}, Certainty::certain);
  }
  return problems;
}

Problem unloadable(const std::string& path, const Linkage& link) {
  if (link.damaged) {
    return {LibraryDamaged{normal_path(path)}, Certainty::certain};
  }
  return {WrongProcessor{link.machine},
          Certainty::certain,
          {Named{Named::As::elf_header, std::string(base_name(path))}}};
}

}  // namespace whlfit
