// A thin face on nlohmann_json. Its errors name the place in the document, and it keeps the
// library's heavy header out of the rest of the build.

#pragma once

#include "whlfit/base/text.hpp"

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

/// A place in a parsed document. A missing key reads as null, and null reads as empty.
/// A value of the wrong type throws an Error such as "profile.json: torch.cuda must be text".
class JsonView {
 public:
  /// Comments are allowed. Members called one of `dropped` are thrown away while parsing.
  static JsonView parse(std::string_view text, std::string name, const Strings& dropped = {});

  JsonView operator[](std::string_view key) const;
  bool present() const;
  bool is_text() const;
  bool is_flag() const;

  std::string text() const;
  std::string required_text() const;
  Strings texts() const;
  bool flag() const;
  std::optional<bool> optional_flag() const;
  uint64_t number() const;
  double real() const;
  std::vector<JsonView> items() const;
  std::vector<std::pair<std::string, JsonView>> members() const;

  /// Rejects any other key, so that a typing mistake is not silently ignored.
  void allow_only(const Strings& keys) const;
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  struct Document;
  JsonView(std::shared_ptr<const Document> document, const nlohmann::json* value)
      : m_document(std::move(document)), m_value(value) {}
  void expect(bool satisfied, const char* what) const;

  std::shared_ptr<const Document> m_document;
  const nlohmann::json* m_value;
};

/// A document being built. Keys keep their order.
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor): values convert, so that documents read as literals.
  Json();
  Json(bool value);
  Json(int value);
  Json(uint64_t value);
  Json(double value);
  Json(const char* value);
  Json(const std::string& value);
  Json(std::string_view value);
  Json(const Strings& values);
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  // NOLINTEND(google-explicit-constructor)

  static Json object(std::initializer_list<std::pair<const char*, Json>> members = {});
  static Json array();
  /// Null in place of the empty string.
  static Json text_or_null(const std::string& value);

  template <typename Range, typename Convert>
  static Json array(const Range& range, const Convert& convert) {
    Json result = array();
    for (const auto& item : range) {
      result.push(convert(item));
    }
    return result;
  }

  Json& set(const std::string& key, const Json& value);
  Json& push(const Json& value);
  /// Always valid UTF-8, with control characters escaped.
  std::string dump(int indent = -1) const;

 private:
  /// Copies of a Json share this, so building goes from the leaves up.
  std::shared_ptr<nlohmann::ordered_json> m_value;
};

}  // namespace whlfit
