#include "whlfit/gather/python/borrowings.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/source_file.hpp"
#include "whlfit/model/environment.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// Of one package. The files nearest to its front come first.
constexpr size_t k_most_source = k_mib;

/// An annotation may never be worked out. One starts at a colon outside brackets, or among the
/// parameters of a `def` or at its arrow, and goes on to a `=` or a comma.
std::vector<bool> annotated(PythonTokens tokens) {
  const int level = tokens[0].is("def") ? 1 : 0;
  std::vector<bool> marks(tokens.size());
  int depth = 0;
  bool is_inside = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const auto& token = tokens[at];
    depth += token.is("(") || token.is("[") || token.is("{") ? 1 : 0;
    depth -= token.is(")") || token.is("]") || token.is("}") ? 1 : 0;
    if ((depth == level && token.is(":")) || (depth < level && token.is(">"))) {
      is_inside = true;
    } else if (depth == level && (token.is("=") || token.is(","))) {
      is_inside = false;
    }
    marks[at] = is_inside;
  }
  return marks;
}

}  // namespace

void note_borrowings(PythonTokens tokens, const Callables& callables, Borrowings& found) {
  // Only a part of such a statement is sure to run.
  if (has(std::array{"elif", "except", "assert"}, tokens[0].text) ||
      has_token(tokens.subspan(1), "for") || has_token(tokens, "lambda")) {
    return;
  }
  std::vector<bool> is_annotation;
  for (size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (!tokens[at + 1].is(".") || tokens[at].kind != PythonToken::Kind::word ||
        (at > 0 && tokens[at - 1].is("."))) {
      continue;
    }
    size_t end = at + 1;
    while (end + 1 < tokens.size() && tokens[end].is(".")) {
      end += 2;
    }
    if (auto name = callables.imported_as(name_called_at(tokens.subspan(at), end - at));
        !name.empty()) {
      is_annotation = is_annotation.empty() ? annotated(tokens) : is_annotation;
      if (!is_annotation[at]) {
        found.insert(std::move(name));
      }
    }
  }
}

Borrowings read_borrowings(const ModuleFiles& sources, const WheelFacts& facts,
                           const std::function<std::string(const std::string& path)>& read,
                           const Knowledge& rules) {
  // torch's import has checks of its own.
  if (facts.binary_list().empty() || facts.name() == k_torch) {
    return {};
  }
  auto modules = sources;
  std::set<std::string> compiled;
  for (const auto& binary : facts.binary_list()) {
    if (const auto name = module_name(installed_path(binary.path)); binary.python_module) {
      modules.emplace(*compiled.insert(name).first, binary.path);
    }
  }
  std::set<std::string, std::less<>> own;
  for (const auto& [name, path] : modules) {
    own.emplace(cut(name, ".").first);
  }
  std::deque<const ModuleFiles::value_type*> waiting;
  std::set<std::string_view> seen;
  const auto enter = [&](std::string_view name) {
    for (; !name.empty(); name = parent_module(name)) {
      const auto file = sources.find(std::string(name));
      // Python takes a compiled module before its source.
      if (file != sources.end() && !compiled.contains(file->first) &&
          seen.insert(file->first).second) {
        waiting.push_back(&*file);
      }
    }
  };
  for (const auto& [name, path] : main_modules_among(modules, facts.name(), rules)) {
    enter(name);
  }
  Borrowings all;
  for (size_t bytes = 0; !waiting.empty() && bytes < k_most_source; waiting.pop_front()) {
    const auto& [name, path] = *waiting.front();
    const auto source = read(path);
    bytes += source.size();
    auto file = skim_source_file(source, facts.system);
    const auto package =
        library_stem(path) == "__init__" ? std::string_view(name) : parent_module(name);
    for (const auto* imports : {&file.modules, &file.members}) {
      for (const auto& [written, reach] : *imports) {
        if (reach == Reach::surely) {
          enter(absolute_name(written, package));
          file.borrowings.insert(written);
        }
      }
    }
    all.merge(file.borrowings);
  }
  std::erase_if(all, [&](const std::string& name) {
    return name.starts_with('.') || own.contains(cut(name, ".").first);
  });
  return all;
}

}  // namespace whlfit
