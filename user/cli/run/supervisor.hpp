#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "host/child.hpp"

namespace waitscope {

/// A signal has stopped work that is of no use unless it is complete. Nothing of it is left.
struct Interrupted : std::exception {
  explicit Interrupted(int number) : signal(number) {}
  int signal;
};

/// Looks after what outlasts the tracing: CMD, and the signals that ask us to stop.
class Supervisor {
 public:
  /// Forks CMD, if `command` is not empty, and holds it. From then on SIGINT, SIGTERM and SIGHUP arrive through
  /// `signal_fd`, and a closed pipe or a file size limit makes a write fail instead of killing us.
  void begin(const std::vector<std::string>& command, const std::optional<User>& user, bool prints_to_stderr = false);
  /// The two halves of that, for a command that has no CMD.
  void watch_signals();
  static void let_writes_fail();

  /// Null without CMD.
  Child* child() { return child_ ? &*child_ : nullptr; }
  int signal_fd() const { return signals_.get(); }
  /// Whether a signal has asked us to stop since the last call. One that a process sent is passed on to CMD.
  bool take_signals();
  void throw_if_interrupted();

  /// CMD's exit status, or 0 without CMD. Call it once the probes are gone: CMD may run for long yet.
  int wait_for_command();
  /// Whether Ctrl-C has been pressed.
  bool was_interrupted_by_key();

 private:
  std::optional<Child> child_;
  Fd signals_;
  int last_signal_ = 0;
  bool has_seen_key_ = false;
};

}  // namespace waitscope
