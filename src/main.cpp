#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/cli/commands.hpp"
#include "whlfit/cli/options.hpp"
#include "whlfit/cli/terminal.hpp"
#include "whlfit/io/interrupt.hpp"

#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <new>

namespace whlfit {
namespace {

/// What stopped the run, as the user should hear of it.
Error as_error(const std::exception& exception, const Options& options) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) {
    return *error;
  }
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) {
    return {Error::Kind::system, "there is not enough memory"};
  }
  return {
      Error::Kind::system, "whlfit met a case that it does not handle",
      options.verbose ? exception.what() : "Please report it, with the output under --verbose."};
}

/// By default malloc hands large blocks back to the kernel, and each new page then costs a fault.
/// That is a tenth of a short run.
void reuse_freed_memory() {
  mallopt(M_TOP_PAD, 4 * k_mib);
  mallopt(M_MMAP_THRESHOLD, 8 * k_mib);
}

int run_program(const Strings& arguments) {
  Options options;
  try {
    const auto text = parse_command_line(arguments, options);
    Terminal out(STDOUT_FILENO, options.color);
    Terminal err(STDERR_FILENO, options.color);
    if (text) {
      out.write(*text);
    }
    const int code = text ? 0 : run_command(options, out, err);
    if (out.failed()) {
      options.json = false;
      throw Error(Error::Kind::system, "the output could not be written; the disk may be full");
    }
    return code;
  } catch (const std::exception& exception) {
    Terminal out(STDOUT_FILENO, options.color);
    Terminal err(STDERR_FILENO, options.color);
    return report_failure(as_error(exception, options), options, out, err);
  }
}

}  // namespace
}  // namespace whlfit

int main(int argc, char** argv) {
  whlfit::reuse_freed_memory();
  whlfit::install_signal_handlers();
  const int code = whlfit::run_program({argv + 1, argv + argc});
  whlfit::end_if_interrupted();
  // Nothing is buffered, and the libraries' own tidying up would only take time.
  std::quick_exit(code);
}
