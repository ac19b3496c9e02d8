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

namespace whlfit {

namespace {

/// Of one package. The files nearest to its front come first.
constexpr size_t k_most_source = k_mib;

bool steers_imports(std::string_view name, PythonTokens rest) {
  const bool sets_item = !rest.empty() && rest[0].is("[") &&
                         std::ranges::any_of(rest, [](const auto& one) { return one.is("="); });
  return name.starts_with("sys.path") || name.starts_with("sys.meta_path") ||
         (name == "sys.modules" && sets_item) ||
         has(std::array{"sys.modules.update", "sys.modules.setdefault", "site.addsitedir"}, name);
}

/// An annotation may never be worked out. In a `def`, only the defaults are.
bool is_worked_out(PythonTokens tokens, size_t at) {
  if (tokens[0].is("def")) {
    return tokens[at - 1].is("=");
  }
  const auto before = tokens.first(at);
  return std::ranges::none_of(before, [](const auto& one) { return one.is(":"); }) ||
         std::ranges::any_of(before, [](const auto& one) { return one.is("="); });
}

}  // namespace

void note_borrowings(PythonTokens tokens, Reach reach, const Callables& callables,
                     Borrowings& found) {
  if (tokens.size() > 4 && tokens[0].is("setattr") && tokens[4].kind == PythonToken::Kind::text) {
    found.assigned.insert(callables.imported_as(tokens[2].text) + "." +
                          std::string(tokens[4].text));
  }
  for (size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (!tokens[at + 1].is(".") || tokens[at].kind != PythonToken::Kind::word ||
        (at > 0 && tokens[at - 1].is("."))) {
      continue;
    }
    size_t end = at + 1;
    while (end + 1 < tokens.size() && tokens[end].is(".")) {
      end += 2;
    }
    const auto name = callables.imported_as(name_called_at(tokens.subspan(at), end - at));
    const auto rest = tokens.subspan(end);
    if (name.empty()) {
      continue;
    }
    found.steers_imports = found.steers_imports || steers_imports(name, rest);
    if (at == 0 && !rest.empty() && rest[0].is("=")) {
      found.assigned.insert(name);
    } else if (reach == Reach::surely && is_worked_out(tokens, at)) {
      found.names.insert(name);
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
  std::set<std::string, std::less<>> own;
  std::set<std::string> compiled;
  for (const auto& [name, path] : sources) {
    own.emplace(cut(name, ".").first);
  }
  for (const auto& binary : facts.binary_list()) {
    own.emplace(cut(*compiled.insert(module_name(installed_path(binary.path))).first, ".").first);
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
  for (const auto& [name, path] : main_modules_among(sources, facts.name(), rules)) {
    enter(name);
  }
  Borrowings all;
  for (size_t bytes = 0; !waiting.empty() && bytes < k_most_source; waiting.pop_front()) {
    const auto& [name, path] = *waiting.front();
    const auto source = read(path);
    bytes += source.size();
    auto file = skim_source_file(source);
    const auto package =
        library_stem(path) == "__init__" ? std::string_view(name) : parent_module(name);
    for (const auto* imports : {&file.modules, &file.members}) {
      for (const auto& [written, reach] : *imports) {
        if (reach == Reach::surely) {
          enter(absolute_name(written, package));
          file.borrowings.names.insert(written);
        }
      }
    }
    all.names.merge(file.borrowings.names);
    all.assigned.merge(file.borrowings.assigned);
    all.steers_imports = all.steers_imports || file.borrowings.steers_imports;
  }
  std::erase_if(all.names, [&](const std::string& name) {
    return name.starts_with('.') || own.contains(cut(name, ".").first);
  });
  return all;
}

}  // namespace whlfit
