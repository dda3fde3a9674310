#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "host/user.hpp"

namespace waitscope {

// Exit statuses with CMD, as env and timeout have them.
inline constexpr int status_own_failure = 125;
inline constexpr int status_not_executable = 126;
inline constexpr int status_not_found = 127;
inline constexpr int status_signal_base = 128;

/// CMD could not be run.
class ExecError : public Error {
 public:
  ExecError(const Error& error, int status) : Error(error), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

/// Searches as execvp does, but ahead of time, so that a mistyped command is refused before any tracing.
/// Returns 0 or an errno.
int find_program(const std::string& name, std::string& found);

/// The process that runs CMD. It is held before its exec, so that the probes can know its pid in time. If we fail or
/// die before `release`, it exits without running anything.
class Child {
 public:
  /// Forks, changes user and finds the program, or throws. CMD inherits the signal mask and dispositions of this
  /// moment, so call it before changing them, and before starting any thread.
  explicit Child(std::vector<std::string> argv, const std::optional<User>& user = std::nullopt,
                 int output = STDOUT_FILENO);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Leaves a released CMD running.
  ~Child();

  pid_t pid() const { return pid_; }
  /// Readable once it has exited.
  int exit_fd() const { return pidfd_.get(); }
  bool is_held() const { return static_cast<bool>(gate_); }
  bool is_running() const;

  /// Lets it exec, and returns when it has. Throws an ExecError.
  void release();
  void send_signal(int number) const;
  /// Returns its exit status as a shell gives it. One that is still held exits with `status_own_failure`.
  int wait();

 private:
  void throw_if_failed();

  std::vector<std::string> argv_;
  pid_t pid_ = -1;
  Fd pidfd_;
  Fd gate_;
  std::optional<int> status_;
};

}  // namespace waitscope
