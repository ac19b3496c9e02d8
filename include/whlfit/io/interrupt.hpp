// What Ctrl-C, SIGTERM and SIGHUP clean up before they end the program.

#pragma once

#include <string>

namespace whlfit {

/// Call it first: it also undoes inherited settings under which children cannot be waited for.
void install_signal_handlers();

/// Has an interrupt kill the process group `pid`, until forget_child.
void watch_child(int pid);
void forget_child(int pid);

/// A file that is removed on destruction or on an interrupt, unless it was renamed away.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::string path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();
  const std::string& path() const { return m_path; }

 private:
  std::string m_path;
};

/// While one exists, an interrupt kills child processes only, so that the caller can undo its work.
/// The program should then report, and call end_if_interrupted.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts();
  static bool pending();
};

/// Ends the program by a signal that was deferred, so that a shell sees it as interrupted.
void end_if_interrupted();

}  // namespace whlfit
