#include "whlfit/io/interrupt.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string>
#include <utility>

namespace whlfit {

namespace {

// Fixed slots of atomics, since a signal handler may not lock or allocate.
std::array<std::atomic<int>, 32> g_children;
std::array<std::atomic<const char*>, 32> g_paths;
std::atomic<bool> g_deferred;
std::atomic<int> g_pending;

template <typename T, size_t Size>
void replace_slot(std::array<std::atomic<T>, Size>& slots, T from, T to) {
  for (auto& slot : slots) {
    if (T expected = from; slot.compare_exchange_strong(expected, to)) {
      return;
    }
  }
}

void on_interrupt(int number) {
  for (const auto& child : g_children) {
    if (const int pid = child; pid > 0) {
      kill(-pid, SIGKILL);
    }
  }
  if (g_deferred) {
    g_pending = number;
    return;
  }
  for (const auto& slot : g_paths) {
    if (const char* path = slot) {
      unlink(path);
    }
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void install_signal_handlers() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, on_interrupt) == SIG_IGN) {
      std::signal(number, SIG_IGN);  // nohup
    }
  }
  // A closed pipe or a file size limit then comes back as an error from write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Some supervisors leave SIGCHLD ignored, and the kernel then discards each child's exit status.
  std::signal(SIGCHLD, SIG_DFL);
}

void watch_child(int pid) {
  replace_slot(g_children, 0, pid);
  // The interrupt may have come between the caller's last look and the fork.
  if (g_pending != 0) {
    kill(-pid, SIGKILL);
  }
}
void forget_child(int pid) {
  replace_slot(g_children, pid, 0);
}

TemporaryPath::TemporaryPath(std::string path) : m_path(std::move(path)) {
  replace_slot<const char*>(g_paths, nullptr, m_path.c_str());
}

TemporaryPath::~TemporaryPath() {
  unlink(m_path.c_str());
  replace_slot<const char*>(g_paths, m_path.c_str(), nullptr);
}

DeferredInterrupts::DeferredInterrupts() {
  g_deferred = true;
}

DeferredInterrupts::~DeferredInterrupts() {
  g_deferred = false;
}

bool DeferredInterrupts::pending() {
  return g_pending != 0;
}

void end_if_interrupted() {
  if (g_pending != 0) {
    std::raise(g_pending);
  }
}

}  // namespace whlfit
