#include "bench/process.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>

#include "base/error.hpp"
#include "base/file_io.hpp"

namespace waitscope::bench {
namespace {

constexpr double kPatienceSeconds = 60;
constexpr double kInsistSeconds = 3;
constexpr double kPollSeconds = 0.001;

}  // namespace

// The last CPU is the measured one, as the first takes more of the interrupts.
void move_to(Cpus cpus) {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) throw errno_error("cannot read the CPU affinity", errno, "");
  if (cpus == Cpus::all || CPU_COUNT(&set) == 1) return;
  std::size_t last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &set)) --last;
  if (cpus == Cpus::measured) {
    CPU_ZERO(&set);
    CPU_SET(last, &set);
  } else {
    CPU_CLR(last, &set);
  }
  if (sched_setaffinity(0, sizeof set, &set) != 0) throw errno_error("cannot set the CPU affinity", errno, "");
}

void execute(Command command) {
  std::vector<char*> argv;
  for (auto& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  throw errno_error("cannot run " + command[0], errno, "");
}

Process::Process(std::string name, const Command& command, Cpus cpus)
    : Process(std::move(name), [&] { execute(command); }, cpus) {}

Process::Process(std::string name, const std::function<void()>& body, Cpus cpus)
    : name_(std::move(name)), output_(memfd_create("output", MFD_CLOEXEC)) {
  std::fflush(nullptr);
  if (!output_ || (pid_ = fork()) < 0)
    throw errno_error("cannot start " + name_, errno, "check the limits in ulimit -a");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A shell starts background jobs with SIGINT ignored, and that is inherited.
  std::signal(SIGINT, SIG_DFL);
  dup2(output_.get(), STDOUT_FILENO);
  dup2(output_.get(), STDERR_FILENO);
  try {
    move_to(cpus);
    body();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    _exit(1);
  }
  _exit(0);
}

Process::~Process() {
  if (ended_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Process::output() const {
  return read_small_file(fmt::format("/proc/self/fd/{}", output_.get())).value_or("");
}

bool Process::has_ended() {
  if (ended_) return true;
  rusage usage{};
  ended_ = wait4(pid_, &status_, WNOHANG, &usage) == pid_;
  peak_bytes_ = static_cast<double>(usage.ru_maxrss) * 1024;
  return ended_;
}

void Process::await(const std::string& what, const std::function<bool()>& condition) {
  const double deadline = now_s() + kPatienceSeconds;
  while (!condition()) {
    if (has_ended() && !condition()) fail("ended, and did not " + what);
    if (now_s() > deadline) fail(fmt::format("did not {} within {} s", what, kPatienceSeconds));
    sleep_s(kPollSeconds);
  }
}

void Process::finish() {
  await("end", [this] { return has_ended(); });
  if (WIFEXITED(status_) && WEXITSTATUS(status_) != 0) fail(fmt::format("exited with {}", WEXITSTATUS(status_)));
  if (WIFSIGNALED(status_) && WTERMSIG(status_) != SIGINT) fail(fmt::format("died of signal {}", WTERMSIG(status_)));
}

void Process::interrupt(bool insist) {
  if (has_ended()) fail("ended early");
  kill(pid_, SIGINT);
  double sent_s = now_s();
  await("end", [&] {
    if (has_ended()) return true;
    if (insist && now_s() - sent_s > kInsistSeconds) {
      kill(pid_, SIGINT);
      sent_s = now_s();
    }
    return false;
  });
  finish();
}

void Process::fail(const std::string& problem) const {
  throw Error(fmt::format("{} {}. It printed:\n{}", name_, problem, output()), "--only chooses the tools to run");
}

double now_s() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void sleep_s(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

}  // namespace waitscope::bench
