#include "cli/run/supervisor.hpp"

#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "base/signals.hpp"

namespace waitscope {
namespace {

bool is_ignored(int number) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

void Supervisor::begin(const std::vector<std::string>& command, const std::optional<User>& user,
                       bool prints_to_stderr) {
  if (!command.empty()) child_.emplace(command, user, prints_to_stderr ? STDERR_FILENO : STDOUT_FILENO);
  watch_signals();
  let_writes_fail();
}

void Supervisor::watch_signals() {
  std::vector<int> numbers{SIGINT, SIGTERM};
  // A blocked signal arrives even if it is ignored. That suits `kill -INT` of a script's background job, but not nohup.
  if (!is_ignored(SIGHUP)) numbers.push_back(SIGHUP);
  signals_ = divert_signals(numbers);
}

void Supervisor::let_writes_fail() { block_signals({SIGPIPE, SIGXFSZ}); }

bool Supervisor::take_signals() {
  bool any = false;
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info; any = true) {
    last_signal_ = static_cast<int>(info.ssi_signo);
    // The terminal sends Ctrl-C to CMD too, and many programs take a second one as "quit without cleaning up".
    const bool from_keyboard = last_signal_ == SIGINT && info.ssi_code == SI_KERNEL;
    has_seen_key_ |= from_keyboard;
    if (child_ && child_->is_running() && !from_keyboard) child_->send_signal(last_signal_);
  }
  return any;
}

void Supervisor::throw_if_interrupted() {
  if (signals_ && take_signals()) throw Interrupted(last_signal_);
}

bool Supervisor::was_interrupted_by_key() {
  if (signals_) take_signals();
  return has_seen_key_;
}

int Supervisor::wait_for_command() {
  if (!child_) return 0;
  if (child_->is_held() && last_signal_ != 0) {
    child_->wait();
    return status_signal_base + last_signal_;
  }
  while (child_->is_running()) {
    std::array<pollfd, 2> fds{{{child_->exit_fd(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    take_signals();
  }
  return child_->wait();
}

}  // namespace waitscope
