// What the libraries of any described target are made of.

#pragma once

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/symbol_table.hpp"

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

/// One library of a build in torch's history.
class HistoryLibrary : public Library {
 public:
  HistoryLibrary(const std::string& name, size_t slot, const SymbolTable& table)
      : m_table(table), m_slot(slot) {
    linkage.soname = name;
  }

  std::optional<bool> exports(const SymbolQuery& query) const override {
    return m_table.find(query.name).has(m_slot);
  }
  Strings exports_starting_with(std::string_view prefix) const override {
    auto names = m_table.starting_with(prefix, 200);
    std::erase_if(names, [&](const std::string& name) { return !m_table.find(name).has(m_slot); });
    return names;
  }
  bool is_real() const override { return false; }

 protected:
  bool is_on_record(std::string_view name) const { return !m_table.find(name).bits.empty(); }

 private:
  const SymbolTable& m_table;
  size_t m_slot;
};

/// Answers for some paths itself, with one object for each file name, and passes on the rest.
class Overlay : public LibraryStore {
 public:
  using Made = std::optional<LibraryPtr>;  ///< Nothing for a path that is not the overlay's.

  Overlay(std::shared_ptr<LibraryStore> below, const Knowledge& rules)
      : m_rules(rules), m_below(std::move(below)) {}

  LibraryPtr open(const std::string& path) override {
    const std::string name(base_name(path));
    const auto made = make(path, name);
    if (!made) {
      return m_below ? m_below->open(path) : nullptr;
    }
    const std::scoped_lock lock(m_mutex);
    return *made ? m_made.try_emplace(name, *made).first->second : nullptr;
  }
  Strings cached(const std::string& name) override {
    return m_below ? m_below->cached(name) : Strings();
  }

  Strings list(const std::string& folder) override {
    return m_below ? m_below->list(folder) : Strings();
  }

  std::optional<Strings> libraries_of(const Distribution& package) override {
    return m_below ? m_below->libraries_of(package) : std::nullopt;
  }
  bool is_hooked(const std::string& module, const std::string& site) override {
    return m_below && m_below->is_hooked(module, site);
  }

 protected:
  virtual Made make(const std::string& path, const std::string& name) = 0;

  const Knowledge& m_rules;

  std::shared_ptr<LibraryStore> m_below;

 private:
  std::mutex m_mutex;
  std::map<std::string, LibraryPtr> m_made;
};

}  // namespace whlfit
