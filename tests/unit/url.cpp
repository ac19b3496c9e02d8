#include "whlfit/base/url.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <doctest/doctest.h>

namespace whlfit {

TEST_CASE("the origin is where libcurl would connect") {
  CHECK(origin_of("HTTPS://me@Host:8/x") == "https://host:8");
  CHECK(origin_of("https://host?me@other") == "https://host");
  CHECK(origin_of("https://host#me@other") == "https://host");
  CHECK(origin_of("https://host:1@other/") == "https://other");
  CHECK(origin_of("https:///host/x") == "https://host");
  CHECK(host_of("http://[::1]:80/a b") == "[::1]:80");
  CHECK(origin_of("https://host:port/").empty());
  CHECK(origin_of("host/x").empty());
}

TEST_CASE("credentials are taken off a URL") {
  const auto* url = "https://me@corp:p@ss%2F@Host/a/../b@c";
  const auto credentials = Url::parse(url).value().credentials().value();
  CHECK(credentials.user == "me@corp");
  CHECK(credentials.password == "p@ss/");
  CHECK(without_login(url) == "https://Host/a/../b@c");
  CHECK(without_login("https://host?me@other") == "https://host?me@other");
  CHECK(!Url::parse("https://host/a@b").value().credentials());
}

TEST_CASE("credentials are never shown") {
  CHECK(without_credentials("git+ssh://git@host/a ssh://me:pass@host/") ==
        "git+ssh://git@host/a ssh://host/");
  CHECK(without_credentials("see https://me:p@ss@host/a@b and http://plain/") ==
        "see https://host/a@b and http://plain/");
  CHECK(shown_url("https://me:pa#ss@host/a?token=1") == "https://host/a");
}

TEST_CASE("links and percent codes") {
  CHECK(resolve_link("https://host/simple/a/", "../../f/a%2Bb.whl") == "https://host/f/a%2Bb.whl");
  CHECK(resolve_link("file:///links/a.html", "b c.whl") == "file:///links/b%20c.whl");
  CHECK(percent_decode("a%2Bb%zz%2") == "a+b%zz%2");
  CHECK(percent_encode("/a b/%2F+~") == "/a%20b/%252F%2B~");
  CHECK(local_path("file://localhost/a%20b#x") == "/a b");
  CHECK(tidy_file_name("https://host/a-1%2Bb-c-d-e.whl?download=true") == "a-1+b-c-d-e.whl");
  CHECK(tidy_file_name("/saved/a-1 b-c-d-e (2).whl") == "a-1+b-c-d-e.whl");
}

}  // namespace whlfit
