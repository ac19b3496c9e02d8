// Shorthands for the files that build JSON. The library's header is heavy, so no header includes
// this.

#pragma once

#include <nlohmann/json.hpp>

namespace whlfit {

inline Json text_or_null(std::string_view text) {
  return text.empty() ? Json() : Json(text);
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename Range, typename Convert>
Json json_array(const Range& range, const Convert& convert) {
  auto result = Json::array();
  for (const auto& item : range) {
    result.push_back(convert(item));
  }
  return result;
}

}  // namespace whlfit
