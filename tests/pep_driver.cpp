// Answers test_pep.py's questions, one a line, with tabs between the fields.

#include "whlfit/base/error.hpp"
#include "whlfit/pep/requirement.hpp"

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

std::string answer(const std::vector<std::string_view>& fields) {
  const auto truth = [](bool value) { return value ? "True" : "False"; };
  const auto question = fields.at(0);
  if (question == "version") {
    return Version::require(fields.at(1)).str();
  }
  if (question == "less") {
    return truth(Version::require(fields.at(1)) < Version::require(fields.at(2)));
  }
  if (question == "name") {
    return Requirement::parse(fields.at(1)).name;
  }
  if (question == "marker") {
    return truth(evaluate_marker(fields.at(1), {{"python_version", "3.10"},
                                                {"sys_platform", "linux"},
                                                {"platform_machine", "x86_64"},
                                                {"extra", "a-b"}}));
  }
  const auto specifier = Specifier::parse(fields.at(1));
  return specifier ? truth(specifier->allows(Version::require(fields.at(2)))) : "invalid";
}

}  // namespace

}  // namespace whlfit

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << whlfit::answer(whlfit::split(line, '\t')) << '\n';
    } catch (const whlfit::Error&) {
      std::cout << "invalid\n";
    }
  }
}
