#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace whlfit {

/// A breakdown, as opposed to bad news: a wheel that does not fit is a Finding, not an Error.
/// The message is written for the user, and the hint says what to do next.
class Error : public std::runtime_error {
 public:
  enum class Kind : uint8_t { usage, unreadable, corrupt, wheel_name, network, system };

  Error(Kind kind, const std::string& message, std::string hint = {})
      : std::runtime_error(message), m_kind(kind), m_hint(std::move(hint)) {}

  Kind kind() const { return m_kind; }
  const std::string& hint() const { return m_hint; }

 private:
  Kind m_kind;
  std::string m_hint;
};

[[noreturn]] inline void fail_corrupt(const std::string& message) {
  throw Error(Error::Kind::corrupt, message);
}
[[noreturn]] inline void fail_unreadable(const std::string& message) {
  throw Error(Error::Kind::unreadable, message);
}
[[noreturn]] inline void fail_usage(const std::string& message, std::string hint = {}) {
  throw Error(Error::Kind::usage, message, std::move(hint));
}

}  // namespace whlfit
