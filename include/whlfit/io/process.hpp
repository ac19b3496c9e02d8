// Child processes that cannot hang whlfit or outlive it. Interpreters, installers and the GPU
// driver all run in one, since any of them may crash, hang or leave processes behind.

#pragma once

#include "whlfit/io/file.hpp"

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace whlfit {

struct Outcome {
  int exit_code = -1;
  int signal = 0;
  bool timed_out = false;
  std::string out;  ///< The last 4 to 8 MiB, where there was more.
  std::string err;

  bool ok() const { return exit_code == 0; }
  /// "exited with 1", "crashed (Segmentation fault)", "did not finish in time".
  std::string ending() const;
  /// The last line of standard error that says something.
  std::string last_error_line() const;
};

/// Changes to the variables that a child inherits. No value unsets one.
using Variables = std::map<std::string, std::optional<std::string>>;

/// A child in a process group of its own, with no standard input. It runs while the caller does
/// other work, and nothing in its group outlives this object.
class Child {
 public:
  /// Searches PATH. A program that cannot be started exits with 127.
  explicit Child(const Strings& arguments, const Variables& variables = {});
  /// Runs `work` in a fork, for code that may crash or hang. No other thread may be running.
  explicit Child(const std::function<void()>& work);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Collects the output until the child ends or `limit` has passed. Call it once. `on_tick` sees
  /// the output so far, many times a second.
  Outcome wait(std::chrono::seconds limit, const std::function<void(const Outcome&)>& on_tick = {});

 private:
  int reap();

  int m_pid = 0;
  Descriptor m_out;
  Descriptor m_err;
};

inline Outcome run(const Strings& arguments, std::chrono::seconds limit) {
  return Child(arguments).wait(limit);
}

/// `usual`, unless WHLFIT_TIMEOUT gives another number of seconds.
std::chrono::seconds time_limit(int usual);

}  // namespace whlfit
