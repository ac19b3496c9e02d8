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
  enum class Kind : uint8_t {
    usage,
    unreadable,
    corrupt,
    wrong_hash,  ///< A whole file, and not the one that was listed.

    system,
    network,    ///< A server did not answer, or answered with a failure.
    refused,    ///< A login page, a server or a proxy will not let the user have it.
    web_page,   ///< Some other page came in its place.
    offline,    ///< --offline forbids the request.
    not_found,  ///< The server is there, and says that the file is not.
    too_large,  ///< Reading on would take a download that nobody asked for.
  };

  Error(Kind kind, const std::string& message, std::string hint = {}, int status = 0)
      : std::runtime_error(message), m_kind(kind), m_hint(std::move(hint)), m_status(status) {}

  Kind kind() const { return m_kind; }
  const std::string& hint() const { return m_hint; }
  /// HTTP's, where a server's answer is the cause.
  int status() const { return m_status; }
  /// Whether something could not be fetched, which says nothing about the thing itself.
  bool is_from_fetching() const { return m_kind >= Kind::network; }

 private:
  Kind m_kind;
  std::string m_hint;
  int m_status;
};

[[noreturn]] inline void fail_corrupt(const std::string& message) {
  throw Error(Error::Kind::corrupt, message);
}
[[noreturn]] inline void fail_wrong_hash(const std::string& location, const std::string& actual,
                                         const std::string& listed) {
  throw Error(Error::Kind::wrong_hash, location + " has the wrong hash: its SHA-256 is " + actual +
                                           ", and " + listed + " was listed");
}

[[noreturn]] inline void fail_unreadable(const std::string& message) {
  throw Error(Error::Kind::unreadable, message);
}
[[noreturn]] inline void fail_usage(const std::string& message, std::string hint = {}) {
  throw Error(Error::Kind::usage, message, std::move(hint));
}

}  // namespace whlfit
