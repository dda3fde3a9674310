#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

#include "base/output_file.hpp"
#include "cli/dispatch.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/supervisor.hpp"

namespace {

/// If stdin, stdout or stderr is closed, a file of ours would take its number and get what was meant for it.
void reserve_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

/// A shell leaves a loop only if its child has died of the signal.
int die_of(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(signal);
  return waitscope::status_signal_base + signal;
}

}  // namespace

int main(int argc, char** argv) {
  reserve_standard_descriptors();
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  waitscope::Supervisor supervisor;
  try {
    waitscope::dispatch(words, supervisor);
    const int status = supervisor.wait_for_command();
    const bool is_interrupted = status == waitscope::status_signal_base + SIGINT && supervisor.was_interrupted_by_key();
    return is_interrupted ? die_of(SIGINT) : status;
  } catch (const waitscope::Interrupted& interrupted) {
    return die_of(interrupted.signal);
  } catch (const std::exception& failure) {
    if (dynamic_cast<const waitscope::ClosedPipe*>(&failure) != nullptr) return supervisor.wait_for_command();
    waitscope::print_failure(failure);
    supervisor.wait_for_command();
    return waitscope::failure_status(failure, waitscope::asks_to_run_command(words));
  }
}
