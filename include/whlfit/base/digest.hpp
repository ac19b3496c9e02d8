#pragma once

#include <string>
#include <string_view>

namespace whlfit {

/// Lower-case hexadecimal.
std::string sha256(std::string_view bytes);
std::string sha256_of_file(const std::string& path);
bool is_sha256(std::string_view text);

std::string base64_encode(std::string_view bytes);
std::string base64_decode(std::string_view text);

/// Keeps OpenSSL from reading a configuration file under the prefix that it was built in.
void initialise_openssl();

}  // namespace whlfit
