#include "whlfit/gather/python/code_reader.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/main_modules.hpp"
#include "whlfit/gather/python/source_file.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

namespace whlfit {

namespace {

constexpr size_t k_largest_helper = 256 * k_kib;
constexpr int k_longest_call_chain = 10;

/// Of files with one name, as a source tree may have, the lowest counts whichever is read first.
auto rank_of(std::string_view path) {
  return std::tuple{library_stem(path) != "__init__", std::ranges::count(path, '/'), path.size(),
                    path};
}

}  // namespace

bool is_worth_reading(std::string_view path) {
  return path.ends_with(".py") && !contains(path, "/tests/");
}

CodeReader::CodeReader(const WheelFacts& facts, Namer name_of_file, const Knowledge& rules)
    : m_facts(facts), m_rules(rules), m_name_of_file(std::move(name_of_file)) {
  const auto add_compiled = [&](const std::string& path) {
    if (const auto name = m_name_of_file(path); !name.empty() && !contains(path, ".so.")) {
      m_modules[name].compiled.push_back(path);
    }
  };
  for (const auto& binary : facts.binary_list()) {
    add_compiled(binary.path);
    m_libraries.add(binary.path);
    if (binary.is_stray) {
      m_strays.push_back(&binary);
    }
    for (const auto& name : binary.needed_names()) {
      m_libraries.add(name);
    }
  }
  std::ranges::for_each(facts.false_modules, add_compiled);
  for (const auto& library : rules.cuda.libraries) {
    m_libraries.add(library.name);
  }
}

void CodeReader::add(const std::string& path, std::string_view source) {
  auto file = read_source_file(source, m_libraries, m_facts.system);
  const auto name = m_name_of_file(path);
  const std::scoped_lock lock(m_mutex);
  // A script that no import can name may still load a library.
  auto& module = m_modules[name.empty() ? "/" + path : name];
  if (module.path.empty() || rank_of(path) < rank_of(module.path)) {
    module.path = path;
    const bool may_open = file.opens != Reach::unseen || !file.libraries.empty();
    module.text = may_open && source.size() <= k_largest_helper ? source : "";
    module.source = std::move(file);
  }
}

void CodeReader::import(const std::string& name, Reach reach, Reach opening,
                        bool is_surely_module) {
  bool is_own = false;
  bool is_in_compiled = false;
  for (std::string_view part = name; !part.empty(); part = parent_module(part)) {
    const auto found = m_modules.find(part);
    if (found == m_modules.end()) {
      continue;
    }
    auto& module = found->second;
    is_own = true;
    is_in_compiled = is_in_compiled || !module.compiled.empty();
    for (const auto& path : module.compiled) {
      raise_reach(m_code.imported, path, reach);
    }
    if (reach > module.reach || opening > module.opening) {
      module.reach = std::max(module.reach, reach);
      module.opening = std::max(module.opening, opening);
      m_waiting.emplace_back(part);
    }
  }
  const auto last = std::string_view(name).substr(name.rfind('.') + 1);
  const auto inside = m_modules.lower_bound(name + ".");
  const bool is_folder = inside != m_modules.end() && inside->first.starts_with(name + ".");
  if (!is_folder && !m_modules.contains(name) &&
      reach >= (is_own ? Reach::perhaps : Reach::guarded)) {
    note_strays(name, reach, is_own);
  }
  if (!is_own && !is_folder) {
    raise_reach(m_code.outside, cut(name, ".").first, reach);
  } else if (is_surely_module && last.starts_with('_') && !is_in_compiled && !is_folder &&
             !m_modules.contains(name)) {
    raise_reach(m_code.lost, name, reach);
  }
}

/// Code that changes the path may get a name which the package lacks from elsewhere in its sources.
void CodeReader::note_strays(const std::string& name, Reach reach, bool is_own) {
  // What is taken from a plain module is no module itself.
  const auto parent = m_modules.find(parent_module(name));
  if (m_strays.empty() ||
      (parent != m_modules.end() && library_stem(parent->second.path) != "__init__")) {
    return;
  }
  const auto ending =
      "/" + (is_own ? name.substr(name.rfind('.') + 1) : replace_all(name, ".", "/"));
  for (const auto* stray : m_strays) {
    if (without_ending(stray->path).ends_with(ending)) {
      raise_reach(m_code.imported, stray->path, reach);
    }
  }
}

void CodeReader::call(const std::string& name, const SourceFile::Call& call, Reach caller) {
  auto owner = parent_module(name);
  while (!owner.empty() && !m_modules.contains(owner)) {
    owner = parent_module(owner);
  }
  const auto reach = std::min(caller, call.reach);
  if (owner.empty() || reach <= Reach::later) {
    return;
  }
  auto& module = m_modules.find(owner)->second;
  auto& known = module.called[name.substr(owner.size() + 1)];
  const auto raise = [&](Reach& from, Reach to) {
    if (!module.text.empty() && to > from) {
      from = to;
      m_newly_called.emplace(owner);
    }
  };
  raise(known.reach, reach);
  for (const auto& [stem, named] : call.libraries) {
    raise(known.libraries[stem], std::min(reach, named));
  }
}

void CodeReader::follow(const std::string& name, Module& module) {
  const Reach own = module.reach;
  const Reach opening = module.opening;
  const auto opening_in = [&](const std::string& written) {
    return std::min(opening, reach_in(module.source.openings, written));
  };
  const bool is_package = library_stem(module.path) == "__init__";
  const auto package = is_package ? std::string_view(name) : parent_module(name);
  for (const auto& [written, reach] : module.source.modules) {
    import(absolute_name(written, package), std::min(own, reach), opening_in(written), true);
  }
  for (const auto& [written, reach] : module.source.members) {
    // A package has no need to import from itself what it has defined.
    const auto member = absolute_name(written, package);
    import(member, std::min(own, reach), opening_in(written),
           is_package && parent_module(member) == name);
  }
  if (const auto& [attributes, steers_imports] = module.source.patches; own > Reach::later) {
    m_code.patches.attributes.insert(attributes.begin(), attributes.end());
    m_code.patches.steers_imports = m_code.patches.steers_imports || steers_imports;
  }
  // A .pth file may run such code as Python starts, as pywin32's does.
  if (own > Reach::later || module.source.dll_folders == DllFolders::own) {
    m_code.dll_folders = std::max(m_code.dll_folders, module.source.dll_folders);
  }
  m_code.opens = std::max(m_code.opens, std::min(opening, module.source.opens));
  for (const auto& [stem, reach] : module.source.libraries) {
    raise_reach(m_code.named, stem, std::min(opening, reach));
  }
  for (const auto& [written, one] : module.source.calls) {
    call(absolute_name(written, package), one, opening);
  }
}

void CodeReader::follow_waiting() {
  while (!m_waiting.empty()) {
    const auto name = std::move(m_waiting.back());
    m_waiting.pop_back();
    follow(name, m_modules.at(name));
  }
}

PythonCode CodeReader::finish() {
  ModuleFiles files;
  for (const auto& [name, module] : m_modules) {
    m_waiting.push_back(name);
    if (!module.path.empty()) {
      m_code.with_source.insert(module.compiled.begin(), module.compiled.end());
    }
    const auto file = module.path.empty() ? module.compiled[0] : module.path;
    if (!name.starts_with('/') && (!module.path.empty() || m_rules.may_be_module(file))) {
      files.emplace(name, file);
    }
  }
  const auto mains = main_modules_among(files, m_facts.name(), m_rules);
  for (const auto& [name, file] : mains) {
    m_code.main_modules.push_back(name);
    import(name, Reach::surely, Reach::surely, true);
  }
  follow_waiting();
  for (int step = 0; step < k_longest_call_chain; ++step) {
    for (const auto& name : std::exchange(m_newly_called, {})) {
      auto& module = m_modules.at(name);
      module.source = read_source_file(module.text, m_libraries, m_facts.system, module.called);
      m_waiting.push_back(name);
    }
    follow_waiting();
  }
  return std::move(m_code);
}

}  // namespace whlfit
