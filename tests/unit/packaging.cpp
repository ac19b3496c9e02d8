// The rows follow what the real pip and uv do. rules/installers.json has their versions.

#include "whlfit/gather/wheel/packaging.hpp"

#include <doctest/doctest.h>

#include <optional>
#include <string>
#include <vector>

namespace whlfit {

namespace {

using Flaw = PackagingFlaw::Kind;

struct PackagingCase {
  std::string text;
  std::optional<Flaw> flaw;
};

WheelLayout sound_wheel(const std::string& info = "demo-1.0.dist-info") {
  return {.file = WheelName::parse("demo-1.0-py3-none-any.whl"),
          .members = {"demo/__init__.py", info + "/METADATA", info + "/WHEEL", info + "/RECORD"},
          .info_folder = info,
          .wheel_file = "Wheel-Version: 1.0\nTag: py3-none-any\n"};
}

/// `change` puts a row's text into a sound wheel, which must then have that row's flaw alone.
template <typename Change>
void check_rows(const Change& change, const std::vector<PackagingCase>& rows) {
  for (const auto& row : rows) {
    CAPTURE(row.text);
    auto wheel = sound_wheel();
    change(wheel, row.text);
    const auto flaws = packaging_flaws(wheel);
    CHECK(flaws.size() == (row.flaw ? 1 : 0));
    for (const auto& flaw : flaws) {
      CHECK(flaw.kind == row.flaw);
    }
  }
}

}  // namespace

TEST_CASE("requirement lines are sorted by who refuses them") {
  check_rows([](WheelLayout& wheel, const std::string& text) { wheel.requires_dist = {text}; },
             {{"base (>=1.0)"},
              {"base[x] >=1,<3 ; python_version >= '3.8'"},
              {"base[]"},
              {"base!=1.0+x"},
              {"base; os.name == 'posix'"},
              {"base @ file:///x.whl ; extra == 'more'"},
              {"", Flaw::bad_requirement},
              {"base 2.0 or later", Flaw::bad_requirement},
              {"base=2.0", Flaw::bad_requirement},
              {"base (>=1.0", Flaw::bad_requirement},
              {"base>=1.0 # why", Flaw::bad_requirement},
              {"base>=1.0 <3", Flaw::bad_requirement},
              {"base>=1.0,,<3", Flaw::bad_requirement},
              {"base~=2", Flaw::bad_requirement},
              {"base[x y]", Flaw::bad_requirement},
              {"base;", Flaw::bad_requirement},
              {"base,>=1.0", Flaw::bad_requirement},
              {"base; python_version >= 3.8", Flaw::bad_requirement},
              {"base (>=1.8.*)", Flaw::legacy_specifier},
              {"base>=1.0<3; extra == 'more'", Flaw::legacy_specifier},
              {"base>='1.0'", Flaw::legacy_specifier},
              {"base>dev", Flaw::legacy_specifier},
              {"base>=1.0+cpu", Flaw::bad_specifier_version},
              {"base>=one", Flaw::bad_specifier_version},
              {"base>=1.0*", Flaw::bad_specifier_version},
              {"base>=1.0,", Flaw::trailing_comma},
              {"base>=1.0,; extra == 'more'", Flaw::spare_comma},
              {"base ()", Flaw::empty_version_clause}});
}

TEST_CASE("Requires-Python is held to what uv reads, or could once mend") {
  check_rows([](WheelLayout& wheel, const std::string& text) { wheel.requires_python = text; },
             {{">=3.6, <4"},
              {">=3.6.*", Flaw::legacy_requires_python},
              {">=3.6,"},
              {">=2.7,!=3.0*,!=3.1*", Flaw::legacy_requires_python},
              {"UNKNOWN"},
              {"3.6", Flaw::bad_requires_python},
              {">=3.6 <4", Flaw::bad_requires_python},
              {">=3.6*", Flaw::bad_requires_python}});
}

TEST_CASE("the dist-info folder is named after the project") {
  check_rows([](WheelLayout& wheel, const std::string& text) { wheel = sound_wheel(text); },
             {{"Demo-1.0.dist-info"},
              {"demo-2.0.dist-info"},
              {"demo.dist-info"},
              {"other-1.0.dist-info", Flaw::foreign_dist_info},
              {"demo_gpu-1.0.dist-info", Flaw::dist_info_of_longer_name},
              {"demo-gpu-1.0.dist-info", Flaw::bad_dist_info_version}});
}

TEST_CASE("members lie where an installer can put them") {
  check_rows([](WheelLayout& wheel, const std::string& text) { wheel.members.push_back(text); },
             {{"demo-1.0.data/scripts/run"},
              {"demo-1.0.data/data/share/a.txt"},
              {"other.data/scripts/a/b"},
              {"demo/tables.data/lib/a.txt"},
              {"demo/_vendor/other-1.0.dist-info/METADATA"},
              {"other-1.0.dist-info/METADATA", Flaw::second_dist_info},
              {"other-1.0.dist-info/LICENSE", Flaw::stray_dist_info},
              {"demo-1.0.data/lib/a.txt", Flaw::unknown_data_key},
              {"demo-1.0.data/scripts", Flaw::unknown_data_key},
              {"other.data/foo", Flaw::foreign_data_folder},
              {"demo-1.0.data/scripts/more/a.sh", Flaw::folder_in_scripts}});
  check_rows([](WheelLayout& wheel, const std::string& text) { wheel.folders = {text}; },
             {{"demo-1.0.data/"},
              {"demo-1.0.data/scripts/"},
              {"demo-1.0.data/lib/"},
              {"other-1.0.dist-info/"},
              {"demo-1.0.data/scripts/more/", Flaw::folder_in_scripts}});
  check_rows([](WheelLayout& wheel, const std::string& text) { std::erase(wheel.members, text); },
             {{"demo-1.0.dist-info/RECORD", Flaw::no_record}});
}

TEST_CASE("the version of the wheel format is one that installers know") {
  check_rows([](WheelLayout& wheel, const std::string& text) { wheel.wheel_file = text; },
             {{"Wheel-Version: 1.9\r\n"},
              {"Wheel-Version: 0.1\n"},
              {"Tag: py3-none-any\n", Flaw::no_wheel_version},
              {"Tag: py3-none-any\n\nWheel-Version: 1.0\n", Flaw::no_wheel_version},
              {"Wheel-Version: one\n", Flaw::no_wheel_version},
              {"Wheel-Version: 2.0\n", Flaw::newer_wheel_version},
              {"Wheel-Version: 1\n", Flaw::odd_wheel_version},
              {"wheel-version: 1.0\n", Flaw::odd_wheel_version},
              {"Wheel-Version: 1.x\n", Flaw::wheel_version_with_text}});
}

TEST_CASE("a script names a module and a function") {
  check_rows(
      [](WheelLayout& wheel, const std::string& text) {
        wheel.entry_points = "[console_scripts]\n" + text + "\n";
      },
      {{"demo = demo.a.b:c.d"},
       {"demo-run=demo:main [more]"},
       {"demo = demo:main # why"},
       {"# none yet"},
       {"demo", Flaw::bad_script},
       {"demo = demo", Flaw::bad_script},
       {"demo = demo:", Flaw::bad_script},
       {"demo = demo:cli:main", Flaw::bad_script},
       {"demo = demo:main [", Flaw::bad_script},
       {"demo = demo-cli:main", Flaw::odd_script_target},
       {"demo = demo : main", Flaw::odd_script_target},
       {"demo = demo:main()", Flaw::text_after_script}});
}

TEST_CASE("other entry points need only an equals sign") {
  check_rows([](WheelLayout& wheel, const std::string& text) { wheel.entry_points = text; },
             {{"[demo.plugins]\ndemo = not a module\n"},
              {"junk\n[a]\nx=y\n", Flaw::entry_point_in_no_group},
              {"[demo.plugins]\ndemo\n", Flaw::bad_entry_points}});
}

TEST_CASE("only the first flaw of a kind is kept") {
  auto wheel = sound_wheel();
  wheel.requires_dist = {"a", "b>=1.*", "c>=2.*", "d 3"};
  const auto flaws = packaging_flaws(wheel);
  REQUIRE(flaws.size() == 2);
  CHECK(flaws[0].text == "b>=1.*");
  CHECK(flaws[1].text == "d 3");
}

}  // namespace whlfit
