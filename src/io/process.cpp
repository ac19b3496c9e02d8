// Each child leads a process group, so that one signal ends all that it started, and dies with
// whlfit. Its own end, not that of its pipes, ends the wait.
//
// That takes fork and exec. reproc 14.2 gives a child no process group, reports a segmentation
// fault and `exit 139` alike, and waits for as long as any grandchild lives.

#include "whlfit/io/process.hpp"

#include "whlfit/io/interrupt.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_kept_output = 4 * k_mib;

std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail_errno(Error::Kind::system, "cannot start a process");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Strings inherited_with(const Variables& variables) {
  Strings entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains(std::string(cut(*entry, "=").first))) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : variables) {
    if (value) {
      entries.push_back(name + "=" + *value);
    }
  }
  return entries;
}

std::vector<char*> pointers_to(const Strings& texts) {
  std::vector<char*> pointers;
  for (const auto& text : texts) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// Both lists are laid out before the fork, after which a threaded program may not allocate. They
/// must outlive the result.
std::function<void()> executor(const Strings& arguments, const Strings& variables) {
  return [argv = pointers_to(arguments), envp = pointers_to(variables)] {
    execvpe(argv[0], argv.data(), envp.data());
    write_all(STDERR_FILENO, std::strerror(errno));
    _exit(127);
  };
}

/// Moves what is ready into `text`, and retires the stream at its end.
void drain(pollfd& stream, std::string& text) {
  if (stream.fd < 0 || stream.revents == 0) {
    return;
  }
  std::array<char, 16 * k_kib> buffer{};
  const ssize_t count = read(stream.fd, buffer.data(), buffer.size());
  if (count > 0) {
    text.append(buffer.data(), static_cast<size_t>(count));
  } else if (count == 0 || errno != EINTR) {
    stream.fd = -1;
  }
  if (text.size() > 2 * k_kept_output) {
    text.erase(0, k_kept_output);
  }
}

/// Runs in the fork: it leaves the parent's process group, handlers and standard streams.
void become_child(pid_t parent, const Descriptor& out, const Descriptor& err) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) {
    _exit(1);  // The parent died before the line above took effect.
  }
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) {
    std::signal(number, SIG_DFL);
  }
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(out.get(), STDOUT_FILENO);
  dup2(err.get(), STDERR_FILENO);
}

/// The child is not reaped, so that its number cannot go to another process before its group is
/// killed.
bool has_ended(int pid) {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

}  // namespace

std::string Outcome::ending() const {
  if (timed_out) {
    return "did not finish in time";
  }
  if (signal != 0) {
    return fmt::format("crashed ({})", strsignal(signal));
  }
  return fmt::format("exited with {}", exit_code);
}

std::string Outcome::last_error_line() const {
  return std::string(trim(split(trim(err), '\n').back()).substr(0, 1000));
}

Child::Child(const Strings& arguments, const Variables& variables)
    : Child(executor(arguments, inherited_with(variables))) {}

Child::Child(const std::function<void()>& work) {
  auto [out, out_end] = make_pipe();
  auto [err, err_end] = make_pipe();
  const pid_t parent = getpid();
  m_pid = fork();
  if (m_pid < 0) {
    fail_errno(Error::Kind::system, "cannot start a process");
  }
  if (m_pid == 0) {
    become_child(parent, out_end, err_end);
    try {
      work();
    } catch (const std::exception& error) {
      write_all(STDERR_FILENO, error.what());
      _exit(1);
    }
    _exit(0);
  }
  setpgid(m_pid, m_pid);
  watch_child(m_pid);
  // The child often waits on this core, and moves to an idle one only at its exec.
  sched_yield();
  m_out = std::move(out);
  m_err = std::move(err);
}

Child::~Child() {
  if (m_pid > 0) {
    reap();
  }
}

int Child::reap() {
  kill(-m_pid, SIGKILL);
  // A process stuck inside a GPU driver does not die even now, and must not hold us up.
  for (int tries = 0; tries < 3000 && !has_ended(m_pid); ++tries) {
    usleep(1000);
  }
  forget_child(m_pid);
  int status = SIGKILL;  // Stands for a process that has still not ended.
  waitpid(std::exchange(m_pid, 0), &status, WNOHANG);
  return status;
}

Outcome Child::wait(std::chrono::seconds limit,
                    const std::function<void(const Outcome&)>& on_tick) {
  Outcome outcome;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::array<pollfd, 2> streams{{{m_out.get(), POLLIN, 0}, {m_err.get(), POLLIN, 0}}};
  // The child's own end decides, since something that it started may keep the pipes open.
  for (bool ended = false;;) {
    const bool streaming = streams[0].fd >= 0 || streams[1].fd >= 0;
    const timespec pause{0, streaming ? 20'000'000 : 50'000};
    const timespec none{};
    const int ready = ppoll(streams.data(), streams.size(), ended ? &none : &pause, nullptr);
    if (ready > 0) {
      drain(streams[0], outcome.out);
      drain(streams[1], outcome.err);
    } else if (ended) {
      break;
    }
    ended = has_ended(m_pid);
    if (on_tick) {
      on_tick(outcome);
    }
    if (std::chrono::steady_clock::now() > deadline) {
      outcome.timed_out = !ended;
      break;
    }
  }
  const int status = reap();
  if (WIFEXITED(status)) {
    outcome.exit_code = WEXITSTATUS(status);
  } else {
    outcome.signal = WTERMSIG(status);
  }
  return outcome;
}

std::chrono::seconds time_limit(int usual) {
  const auto given = to_number(read_variable("WHLFIT_TIMEOUT")).value_or(0);
  return std::chrono::seconds(given > 0 ? static_cast<int>(std::min<uint64_t>(given, 86400))
                                        : usual);
}

}  // namespace whlfit
