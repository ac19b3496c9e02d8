// A user's rules file is laid over the built-in ones. These say how, for each shape of value.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/pep/version.hpp"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

/// A single value is replaced.
inline void lay_over(Version& value, const JsonView& json) {
  value = optional_version(json).value_or(value);
}

inline void lay_over(std::string& value, const JsonView& json) {
  if (json.present()) {
    value = json.text();
  }
}

inline void lay_over(uint64_t& value, const JsonView& json) {
  if (json.present()) {
    value = json.number();
  }
}

/// A list grows.
inline void lay_over(Strings& list, const JsonView& json) {
  append(list, json.texts());
}

/// A row takes the place of one with the same key, and is otherwise added.
template <typename Row, typename Key>
void put_row(std::vector<Row>& rows, Row row, Key Row::* key) {
  const auto same = std::ranges::find(rows, row.*key, key);
  if (same == rows.end()) {
    rows.push_back(std::move(row));
  } else {
    *same = std::move(row);
  }
}

}  // namespace whlfit
