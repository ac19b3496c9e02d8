// Requests to one repository of a registry, with the login or token that it asks for.
//
// A token goes to the registry's origin alone, and not to the storage that it redirects to. A login
// goes there, or to the token service that the registry itself names.

#pragma once

#include "whlfit/gather/image/docker_login.hpp"
#include "whlfit/gather/image/reference.hpp"
#include "whlfit/io/http.hpp"

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

namespace whlfit {

class RegistryAccess {
 public:
  RegistryAccess(const ImageReference& reference, Http& http);

  /// `request.url` is a path in the repository, such as "manifests/latest". Returns any status but
  /// a refusal, for which it throws a refused Error. Safe across threads.
  Response get(Request request);

 private:
  void try_without_tls();
  Response with_token(Request request, uint64_t& used);
  void answer_challenge(const std::string& challenge);
  std::string fetch_token(const std::string& challenge);
  [[noreturn]] void fail_refused(const Response& response) const;

  Http& m_http;
  std::string m_name;
  std::string m_base;  ///< Ends in "/v2/".
  bool m_may_be_plain = false;
  std::mutex m_mutex;
  std::optional<DockerLogin> m_login;
  std::string m_login_trouble;
  uint64_t m_logins = 0;  ///< How often a challenge was answered.
  std::string m_token;
  std::string m_token_kind;
};

}  // namespace whlfit
