#include "whlfit/gather/paste/culprit.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/matching.hpp"
#include "whlfit/gather/paste/mentions.hpp"
#include "whlfit/gather/paste/stated_facts.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_longest_name = 200;

class Search {
 public:
  Search(const std::string& text, const PastedEnvironment& stated, const Environment& target,
         const Knowledge& rules)
      : m_text(text), m_stated(stated), m_target(target), m_rules(rules) {}

  Culprit named_by(const Hit& hit) const {
    const auto& match = hit.match;
    if (!hit.signature->package.empty()) {
      return {hit.signature->package};
    }
    if (const auto name = match["package"]; is_project_name(name)) {
      const auto known = m_rules.package_of_module(name);
      return {known.empty() ? normal_name(name) : known};
    }
    if (const auto wheel = WheelName::parse(tidy_file_name(match["wheel"]))) {
      return {wheel->name};
    }
    if (const auto module = match["module"];
        !module.empty() && hit.signature->words.code != Code::build_isolation) {
      // Python names only the last part of a module that does not load, such as `_C`.
      const auto owner = of_module(module);
      return owner.is_guess && hit.signature->words.code == Code::windows_dll ? Culprit() : owner;
    }
    return of_file(replace_all(match["file"], "\\", "/"));
  }

  /// Failing the error line itself: what was being built, the frames before the error, or any other
  /// sign of a known package.
  Culprit from_context(size_t error_at) const {
    if (is_project_name(m_stated["built"])) {
      const auto name = m_stated["built"];
      const auto known = m_rules.package_of_module(name);
      return {known.empty() ? normal_name(name) : known};
    }
    auto frames = modules_in_frames(error_at);
    // A warning, such as NumPy's, comes before its traceback.
    if (frames.empty() && !contains(std::string_view(m_text).substr(0, error_at), "File \"")) {
      frames = modules_in_frames(m_text.size());
    }
    for (const auto& module : frames) {
      if (const auto known = m_rules.package_of_module(module); !known.empty()) {
        return module == frames[0] || !is_caller(known) ? of_module(module) : of_module(frames[0]);
      }
    }
    for (const auto& row : m_rules.paste()["signs"].items()) {
      if (Regex(row.texts().at(1)).search(m_text)) {
        return {row.texts().at(0), m_rules.package(row.texts().at(0)).name.empty()};
      }
    }
    if (m_stated.wheel) {
      return {m_stated.wheel->name};
    }
    return frames.empty() ? only_one_named() : of_module(frames[0]);
  }

  /// The one installed package, such as CuPy, that comes in a build for each CUDA.
  Culprit with_a_build_for_each_cuda() const {
    Strings names;
    for (const auto& package : m_target.packages) {
      if (!m_rules.package(package.name).builds_for_cuda.empty()) {
        names.push_back(package.name);
      }
    }
    return names.size() == 1 ? Culprit{names[0]} : Culprit();
  }

 private:
  /// A package that imports many others is seldom at fault for one that fails further down.
  bool is_caller(const std::string& package) const {
    return has(m_rules.paste()["callers"].texts(), package);
  }

  Culprit of_module(const std::string& module) const {
    auto name = normal_name(module);
    if (!m_target.pasted && !module.empty() && m_target.package(name) == nullptr) {
      for (const auto& package : m_target.packages) {
        const auto is_of_module = [&](std::string_view file) {
          const auto inside = cut(file, package.site + "/").second;
          return inside.substr(0, inside.find_first_of("/.")) == module;
        };
        if (std::ranges::any_of(recorded_files(package), is_of_module)) {
          return {package.name};
        }
      }
    }
    // Several distributions may have one module, and the paste may show which is there.
    for (const auto& package : m_rules.packages) {
      if (has(package.modules, module) && m_target.package(package.name) != nullptr) {
        return {package.name};
      }
    }
    if (const auto known = m_rules.package_of_module(module); !known.empty()) {
      return {known};
    }
    if (!is_project_name(module)) {
      return {};
    }
    const bool is_sure = m_target.package(name) != nullptr ||
                         m_rules.is_published_elsewhere(name) ||
                         has(m_rules.paste()["own_names"].texts(), name);
    return {name, !is_sure};
  }

  /// From ".../site-packages/vllm/_C.abi3.so" or
  /// "flash_attn_2_cuda.cpython-310-x86_64-linux-gnu.so".
  Culprit of_file(const std::string& path) const {
    const std::string name(base_name(path));
    if (m_rules.torch.is_library(name) || contains(path, "/torch/lib/")) {
      return {std::string(k_torch)};
    }
    if (m_rules.cuda.library(name) != nullptr) {
      return {};
    }
    const auto outer = contains(path, ".egg/") ? ".egg/" : "-packages/";
    const auto inside = normal_path(cut(path, outer).second);
    const std::string top(cut(cut(inside.empty() ? name : inside, "/").first, ".").first);
    if (auto owner = of_module(top); !owner.is_guess || contains(inside, "/")) {
      if (!owner.name.empty()) {
        return owner;
      }
    }
    // A checkout, or a path that was cut short.
    const auto folders = split(inside.empty() ? path : std::string_view(), '/');
    for (const auto folder : folders | std::views::reverse | std::views::take(4)) {
      if (const auto owner = of_module(std::string(folder));
          !owner.is_guess && !owner.name.empty()) {
        return owner;
      }
    }
    return {};
  }

  /// The last first, and without those that only pass an import on.
  Strings modules_in_frames(size_t error_at) const {
    const auto passers = m_rules.paste()["passers"].texts();
    const auto frames = Regex(m_rules.paste()["frame"].text(), Regex::use_for(m_text))
                            .search_all(std::string_view(m_text).substr(0, error_at));
    Strings modules;
    for (const auto& frame : frames | std::views::reverse) {
      // torch is in nearly every traceback, and at fault only where it is being imported.
      const bool is_torch_starting = modules.empty() && frame["rest"] == "__init__.py";
      if (frame["top"] == k_torch ? is_torch_starting : !has(passers, frame["top"])) {
        add_unique(modules, frame["top"]);
      }
    }
    return modules;
  }

  Culprit only_one_named() const {
    Strings named;
    for (const auto& name : m_rules.paste()["likely_packages"].texts()) {
      if (Regex(R"((?i)(?<![\w-]))" + replace_all(name, "-", "[-_ ]?") +
                R"((?![\w-]|\W{0,3}(None|N/A)))")
              .search(m_text)) {
        named.push_back(name);
      }
    }
    return named.size() == 1 ? Culprit{named[0]} : Culprit();
  }

  const std::string& m_text;
  const PastedEnvironment& m_stated;
  const Environment& m_target;
  const Knowledge& m_rules;
};

}  // namespace

Culprit find_culprit(const std::vector<Hit>& hits, const std::string& text,
                     const PastedEnvironment& stated, const Environment& target,
                     const Knowledge& rules) {
  const Search search(text, stated, target, rules);
  for (const auto& hit : hits) {
    if (auto culprit = search.named_by(hit); !culprit.name.empty()) {
      return culprit.name.size() > k_longest_name ? Culprit() : culprit;
    }
  }
  const auto culprit = search.from_context(hits[0].match.begin);
  const bool lacks_cuda_library = rules.cuda.library(hits[0].match["library"]) != nullptr;
  return culprit.name.empty() && lacks_cuda_library ? search.with_a_build_for_each_cuda() : culprit;
}

}  // namespace whlfit
