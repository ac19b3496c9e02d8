#include "whlfit/io/process.hpp"

#include "whlfit/io/interrupt.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

namespace whlfit {

using namespace std::chrono_literals;

TEST_CASE("a crash, an exit code and a time limit are told apart") {
  CHECK(run({"sh", "-c", "exit 137"}, 10s).exit_code == 137);
  CHECK(run({"sh", "-c", "kill -9 $$"}, 10s).signal == SIGKILL);
  CHECK(run({"sleep", "30"}, 0s).timed_out);
  CHECK(run({"/no/such/program"}, 10s).exit_code == 127);
}

TEST_CASE("a grandchild that keeps the pipes open is not waited for") {
  const auto start = std::chrono::steady_clock::now();
  CHECK(run({"sh", "-c", "sleep 30 & echo done"}, 20s).out == "done\n");
  CHECK(std::chrono::steady_clock::now() - start < 10s);
}

TEST_CASE("exit codes are read even if SIGCHLD was ignored at the start") {
  const auto outcome = Child([] {
                         std::signal(SIGCHLD, SIG_IGN);
                         install_signal_handlers();
                         _exit(run({"sh", "-c", "exit 7"}, 10s).exit_code);
                       }).wait(20s);
  CHECK(outcome.exit_code == 7);
}

}  // namespace whlfit
