// SHA-256 and base64, through OpenSSL.

#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace whlfit {

/// The SHA-256 of bytes that come in pieces.
class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  /// Lower-case hexadecimal. Nothing may be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> m_context;
};

/// Lower-case hexadecimal.
std::string sha256(std::string_view bytes);
bool is_sha256(std::string_view text);

std::string base64_encode(std::string_view bytes);
/// Throws an unreadable Error where `text` is not base64.
std::string base64_decode(std::string_view text);

/// Keeps OpenSSL from reading a configuration file under the prefix that it was built in.
void initialise_openssl();

}  // namespace whlfit
