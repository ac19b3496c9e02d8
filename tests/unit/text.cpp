#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <doctest/doctest.h>

#include <string>

namespace whlfit {

TEST_CASE("text from outside cannot steer a terminal") {
  CHECK(printable("caf\xC3\xA9") == "caf\xC3\xA9");
  CHECK(printable("\x1b[2J\n") == "\\x1b[2J\\x0a");
  CHECK(printable("\xC2\x9B") == "\\x9b");
  CHECK(printable("\xC0\xAF\xED\xA0\x80") == "\\xc0\\xaf\\xed\\xa0\\x80");
}

TEST_CASE("shell words are quoted only where they must be") {
  CHECK(shell_quote("torch==2.4.0+cu121") == "torch==2.4.0+cu121");
  CHECK(shell_quote("numpy<2") == "'numpy<2'");
  CHECK(shell_quote("it's") == R"('it'\''s')");
  CHECK(shell_quote("") == "''");
}

TEST_CASE("UTF-16 decodes however it is cut into pieces") {
  const std::string bytes("\xFF\xFE\x61\x00\x3D\xD8\x00\xDE\x62\x00", 10);
  for (size_t cut_at = 2; cut_at < bytes.size(); ++cut_at) {
    TextDecoder decoder;
    std::string text(decoder.decode(bytes.substr(0, cut_at)));
    CHECK(text.append(decoder.decode(bytes.substr(cut_at))) == "a\xF0\x9F\x98\x80\x62");
  }
}

TEST_CASE("paths and URLs") {
  CHECK(normal_path("/a/./b//../../../c") == "/c");
  CHECK(normal_path("../a/..") == "..");
  CHECK(without_credentials("see https://me:p@ss@host/a@b and http://plain/") ==
        "see https://host/a@b and http://plain/");
  CHECK(origin_of("HTTPS://me@Host:8/x") == "https://host:8");
  CHECK(resolve_link("https://host/simple/a/", "../../f/a%2Bb.whl") == "https://host/f/a%2Bb.whl");
  CHECK(tidy_file_name("https://host/a-1%2Bb-c-d-e.whl?download=true") == "a-1+b-c-d-e.whl");
  CHECK(tidy_file_name("/saved/a-1 b-c-d-e (2).whl") == "a-1+b-c-d-e.whl");
}

}  // namespace whlfit
