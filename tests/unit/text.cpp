#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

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

TEST_CASE("text decodes however it is cut into pieces") {
  using namespace std::string_literals;
  const auto smiling = "ab\xF0\x9F\x98\x80z"s;
  const std::vector<std::pair<std::string, std::string>> cases{
      {smiling, smiling},
      {"\xEF\xBB\xBF" + smiling, smiling},
      {"\xFF\xFE\x61\0b\0\x3D\xD8\0\xDEz\0"s, smiling},
      {"\xFE\xFF\0a\0b\xD8\x3D\xDE\0\0z"s, smiling},
      {"a\0b\0\x3D\xD8\0\xDEz\0"s, smiling},
      {"\0a\0b\xD8\x3D\xDE\0\0z"s, smiling},
      {"\xFF\xFE\0\0z\0\0\0"s, "z"},
      {"\xFF\xFEx\0\0\0z\0"s, "x\0z"s},
      {"\xFF\xFEx\0\0\xDCz\0"s, "xz"},
      {"\xFF\xFEx\0z"s, "x"},
      {"caf\xE9\nx\r\n\xC2\xA0", "caf\xE9\nx\r\n\xC2\xA0"},
      {"\xEF\xBB\xBF", ""},
      {"\xFF\xFE", ""},
      {"a", "a"},
      {"", ""},
  };
  for (const auto& [bytes, expected] : cases) {
    CAPTURE(printable(bytes));
    CHECK(decode_text(bytes) == expected);
    for (size_t size = 1; size <= bytes.size(); ++size) {
      TextDecoder decoder;
      std::string text;
      for (size_t at = 0; at < bytes.size(); at += size) {
        text += decoder.decode(bytes.substr(at, size));
      }
      CHECK(text.append(decoder.finish()) == expected);
    }
  }
}

TEST_CASE("a stray byte is spelled out alone") {
  CHECK(printable("caf\xE9 au lait\xE2\x80") == "caf\\xe9 au lait\\xe2\\x80");
}

TEST_CASE("typed text gets plain line ends and spaces") {
  CHECK(normalise_typed_text("x\r\ny\rz\xC2\xA0!") == "x\ny\nz !");
  CHECK(normalise_typed_text("x\n\xEF\xBB\xBFy") == "x\ny");
}

TEST_CASE("a line that takes too much work costs only itself, and is counted") {
  const auto monstrous = std::string(60, 'a') + "!b\n";
  for (const auto hot : {Regex::Use::light, Regex::Use::heavy}) {
    const Regex regex(R"((a|aa)+\sb)", hot);
    const size_t before = Regex::lines_skipped();
    CHECK(!regex.search("nothing here"));
    CHECK(Regex::lines_skipped() == before);
    CHECK(regex.search(monstrous + "a\nb").value_or(Match()).begin == monstrous.size());
    CHECK(Regex::lines_skipped() == before + 1);
    CHECK(regex.replace("a b\n" + monstrous + "a b", "x") == "x\n" + monstrous + "x");
    CHECK(Regex::lines_skipped() == before + 2);
  }
}

TEST_CASE("paths") {
  CHECK(normal_path("/a/./b//../../../c") == "/c");
  CHECK(normal_path("../a/..") == "..");
  CHECK(normal_path("//a/b/") == "/a/b");
  CHECK(normal_path("//") == "/");
  CHECK(normal_path("a/..").empty());
  CHECK(dir_name("/a") == "/");
  CHECK(dir_name("a").empty());
  CHECK(join_path("a/", "b") == "a/b");
  CHECK(join_path("a", "/b") == "/b");
  CHECK(join_path("", "b") == "b");
  CHECK(!is_under("/ab", "/a"));
}

}  // namespace whlfit
