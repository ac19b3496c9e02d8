#include "whlfit/cli/context.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <map>
#include <new>
#include <string>

namespace whlfit {
namespace {

int run_command(Context& context) {
  const auto own_rules = configuration_folder() + "/whlfit/rules.json";
  for (const auto& path : context.options.rules) {
    Catalogue::add_user_file(path);
  }
  if (is_file(own_rules)) {
    Catalogue::add_user_file(own_rules);
  }
  const std::map<std::string, int (*)(Context&)> commands{
      {"check", run_check},     {"doctor", run_doctor},   {"download", run_download},
      {"env", run_env},         {"explain", run_explain}, {"index", run_index},
      {"inspect", run_inspect}, {"install", run_install}, {"probe", run_probe},
      {"resolve", run_resolve}};
  return commands.at(context.options.command)(context);
}

int report_failure(const Options& options, const Error& error) {
  Context context(options);
  const Findings findings{finding_for(error)};
  if (options.json) {
    context.print(context.document(findings)
                      .set("failed", true)
                      .set("verdict", error.is_from_fetching() ? "unknown" : Json()));
  } else {
    show_findings(context.err, findings, {}, 0);
  }
  return error.is_from_fetching() ? 3 : 2;
}

int run(const Strings& arguments) {
  Options options;
  try {
    const auto text = parse_command_line(arguments, options);
    Context context(options);
    if (text) {
      context.out.write(*text);
    }
    const int code = text ? 0 : run_command(context);
    options.json = false;
    if (context.out.failed()) {
      throw Error(Error::Kind::system, "the output could not be written; the disk may be full");
    }
    return code;
  } catch (const Error& error) {
    return report_failure(options, error);
  } catch (const std::bad_alloc&) {
    return report_failure(options, Error(Error::Kind::system, "there is not enough memory"));
  } catch (const std::exception& error) {
    return report_failure(
        options, Error(Error::Kind::system, "whlfit met a case that it does not handle",
                       options.verbose ? error.what()
                                       : "Please report it, with the output under --verbose."));
  }
}

}  // namespace
}  // namespace whlfit

int main(int argc, char** argv) {
  whlfit::install_signal_handlers();
  return whlfit::run({argv + 1, argv + argc});
}
