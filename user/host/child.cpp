#include "host/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>

namespace waitscope {
namespace {

enum class ChildStep : std::uint8_t { ready, change_user, find_program, exec };

/// What the child tells us through the gate. An exec that works just closes it.
struct ChildReport {
  ChildStep step = ChildStep::ready;
  int code = 0;
};

int check_executable(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

void send_report(int gate, ChildReport report) {
  send(gate, &report, sizeof report, MSG_NOSIGNAL);
  if (report.step != ChildStep::ready) _exit(status_own_failure);
}

[[noreturn]] void run_child(int gate, std::vector<std::string>& words, const std::optional<User>& user) noexcept {
  if (const int code = user ? become(*user) : 0) send_report(gate, {ChildStep::change_user, code});
  std::string program;
  if (const int code = find_program(words[0], program)) send_report(gate, {ChildStep::find_program, code});
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  send_report(gate, {});

  char go = 0;
  if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
    execvp(program.c_str(), argv.data());
    send_report(gate, {ChildStep::exec, errno});
  }
  _exit(status_own_failure);
}

ExecError describe_failure(const ChildReport& report, const std::string& name) {
  const std::string action = "cannot run '" + name + "'";
  if (report.step == ChildStep::change_user) {
    return {errno_error(action + " as that user", report.code, "--run-as needs root"), status_own_failure};
  }
  if (report.code != ENOENT) {
    return {errno_error(action, report.code, "give a program that its user may execute"), status_not_executable};
  }
  if (report.step == ChildStep::exec) {
    return {{action + ": its interpreter was not found", "check its #! line, or its loader with ldd"},
            status_not_found};
  }
  const char* hint = name.find(' ') != std::string::npos   ? "give each word separately, or use: -- sh -c '...'"
                     : name.find('/') != std::string::npos ? "check the path"
                                                           : "check the name, or give its path: sudo changes PATH";
  return {{action + ": command not found", hint}, status_not_found};
}

Error cannot_start(int code) {
  return errno_error("cannot start the command", code, "check the limits on processes and open files (ulimit -a)");
}

}  // namespace

int find_program(const std::string& name, std::string& found) {
  found = name;
  if (name.empty() || name.find('/') != std::string::npos) return check_executable(name);
  const char* variable = std::getenv("PATH");
  const std::string folders = variable != nullptr ? variable : "/bin:/usr/bin";
  int failure = ENOENT;
  for (std::size_t start = 0; start <= folders.size();) {
    const std::size_t end = std::min(folders.find(':', start), folders.size());
    found = (end == start ? "." : folders.substr(start, end - start)) + "/" + name;
    const int code = check_executable(found);
    if (code == 0) return 0;
    // A folder that the user may not search says nothing about the program.
    if (code == EACCES && access(found.c_str(), F_OK) == 0) failure = EACCES;
    start = end + 1;
  }
  return failure;
}

Child::Child(std::vector<std::string> argv, const std::optional<User>& user, int output) : argv_(std::move(argv)) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) throw cannot_start(errno);
  gate_ = Fd(ends[0]);
  {
    const Fd far_end(ends[1]);
    // If we inherited an ignored SIGCHLD, the kernel would discard CMD's status.
    const auto inherited = signal(SIGCHLD, SIG_DFL);
    pid_ = fork();
    if (pid_ < 0) throw cannot_start(errno);
    if (pid_ == 0) {
      signal(SIGCHLD, inherited);
      close(gate_.get());
      if (output != STDOUT_FILENO) dup2(output, STDOUT_FILENO);
      run_child(far_end.get(), argv_, user);
    }
  }
  throw_if_failed();
  pidfd_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  if (!pidfd_) {
    const int code = errno;
    wait();
    throw cannot_start(code);
  }
}

Child::~Child() {
  if (is_held()) wait();
}

void Child::throw_if_failed() {
  ChildReport report;
  const ssize_t length = TEMP_FAILURE_RETRY(read(gate_.get(), &report, sizeof report));
  if (length != sizeof report || report.step == ChildStep::ready) return;
  wait();
  throw describe_failure(report, argv_[0]);
}

void Child::release() {
  // If a signal has killed it meanwhile, this fails and `wait` tells.
  send(gate_.get(), "!", 1, MSG_NOSIGNAL);
  throw_if_failed();
  gate_ = Fd();
}

bool Child::is_running() const {
  pollfd exited{pidfd_.get(), POLLIN, 0};
  return !is_held() && !status_ && poll(&exited, 1, 0) == 0;
}

void Child::send_signal(int number) const {
  if (!status_) kill(pid_, number);
}

int Child::wait() {
  gate_ = Fd();
  if (!status_) {
    int raw = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid_, &raw, 0)) < 0) raw = W_EXITCODE(status_own_failure, 0);
    status_ = WIFSIGNALED(raw) ? status_signal_base + WTERMSIG(raw) : WEXITSTATUS(raw);
  }
  return *status_;
}

}  // namespace waitscope
