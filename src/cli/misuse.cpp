#include "whlfit/cli/misuse.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/cli/options.hpp"
#include "whlfit/gather/project/project_file.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <array>
#include <string_view>
#include <utility>

namespace whlfit {

void require_use_of_image(const Options& options) {
  const auto& target = options.target;
  for (const auto& [is_given, option] :
       {std::pair{!target.profile.empty(), "--profile"}, {!target.os.empty(), "--os"}}) {
    if (is_given) {
      fail_usage(
          fmt::format("--image and {} each give the system, so only one can be used", option));
    }
  }
  if (options.command == "install" || options.command == "upgrade" || options.fix) {
    fail_usage(fmt::format("{} changes an environment, and an image is only read",
                           options.fix ? "--fix" : options.command),
               "With --image, `whlfit doctor` and `whlfit resolve --format dockerfile` print lines "
               "for its Dockerfile.");
  }
  if (options.command == "probe" || options.probe || options.really_import) {
    fail_usage(fmt::format("{} runs code, and nothing in an image is run",
                           options.really_import ? "--import" : "a probe"),
               "Run whlfit inside a container of it for that.");
  }
}

void require_no_project(const Strings& arguments, std::string_view command) {
  for (const auto& argument : arguments) {
    // A folder may have a package's name.
    if (!looks_like_project(argument) || (is_folder(argument) && is_project_name(argument))) {
      continue;
    }
    const auto path = shell_quote(argument);
    const bool takes_file =
        !is_folder(argument) && has(std::array{"resolve", "download", "install"}, command);
    fail_usage(
        fmt::format("{} is a project's {}, which {} does not take{}", argument,
                    is_folder(argument) ? "folder" : "file", command,
                    takes_file ? " without -r" : ""),
        fmt::format("Use `whlfit check {0}` to see whether it will work, or `whlfit lock {0}` for "
                    "a set that does.{1}",
                    path,
                    takes_file ? fmt::format(" For each line's wheel, use `whlfit {} -r {}`.",
                                             command, path)
                               : ""));
  }
}

}  // namespace whlfit
