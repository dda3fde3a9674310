#include "host/precedence.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <climits>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

namespace waitscope {
namespace {

constexpr int strongest_nice = -20;
constexpr int lowest_real_time_priority = 1;
constexpr int credit_spent_signal = SIGVTALRM;
constexpr std::chrono::milliseconds review_interval{10};
constexpr std::chrono::milliseconds min_starved_wait{4};
constexpr std::chrono::nanoseconds max_credit = std::chrono::milliseconds(100);
/// Longer than any caller leaves between reviews.
constexpr std::chrono::milliseconds rescue_interval{500};
constexpr std::chrono::seconds outranked_pause{30};
/// Below half of the kernel's least default, since a new task's first turn is halved.
constexpr std::chrono::microseconds short_turn{300};
constexpr double busy_backlog = 1.0 / 32;
constexpr double late_backlog = 1.0 / 8;

/// From Linux 6.12 a thread with shorter turns runs sooner, for the same share of the CPU. Zero is the default length.
void set_turn(std::chrono::nanoseconds length) {
  // The kernel's sched_attr, whose header cannot be included beside libc's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER) return;
  attributes.runtime = static_cast<std::uint64_t>(length.count());
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void set_policy(int policy, pid_t tid = 0) {
  const int present = sched_getscheduler(tid);
  const bool is_ours = (present & ~SCHED_RESET_ON_FORK) == SCHED_OTHER || present == (SCHED_FIFO | SCHED_RESET_ON_FORK);
  const sched_param parameters{.sched_priority = policy == SCHED_FIFO ? lowest_real_time_priority : 0};
  if (is_ours) sched_setscheduler(tid, policy | SCHED_RESET_ON_FORK, &parameters);
}

/// A handler, and not a descriptor, since it must work on a thread that never returns to its loop.
void end_real_time(int /*signal*/) {
  const int interrupted_errno = errno;
  set_policy(SCHED_OTHER);
  errno = interrupted_errno;
}

/// The number that follows so many spaces in a file of /proc, or 0.
std::int64_t number_in_column(const Fd& file, int column) {
  std::array<char, 128> buffer{};
  const ssize_t length = pread(file.get(), buffer.data(), buffer.size(), 0);
  std::string_view text(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0)));
  for (; column > 0; --column) text.remove_prefix(text.find(' ') + 1);
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// So that a priority can still be taken once `serve` has dropped its capabilities.
void raise_limit(int resource, rlim_t least) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= least) return;
  limit = {least, std::max(limit.rlim_max, least)};
  setrlimit(resource, &limit);
}

}  // namespace

/// An ordinary thread, which ends the real-time priority of one that gets no CPU in which to do so itself.
class Precedence::Rescuer {
 public:
  void beat() { has_beaten_ = true; }
  bool take_rescue() { return has_rescued_.exchange(false); }

 private:
  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    while (!sleeper.wait_for(lock, stop, rescue_interval, [&] { return stop.stop_requested(); })) {
      if (has_beaten_.exchange(false)) continue;
      has_rescued_ = true;
      set_policy(SCHED_OTHER, tid_);
    }
  }

  pid_t tid_ = gettid();
  std::atomic<bool> has_beaten_ = false;
  std::atomic<bool> has_rescued_ = false;
  std::jthread thread_{[this](const std::stop_token& stop) { watch(stop); }};
};

Precedence::Precedence(bool may_be_real_time) {
  // On Linux these calls are about the thread, not its process.
  const int nice = getpriority(PRIO_PROCESS, 0);
  if (nice > 0 || (sched_getscheduler(0) & ~SCHED_RESET_ON_FORK) != SCHED_OTHER) return;
  first_nice_ = nice;
  set_turn(short_turn);
  raise_limit(RLIMIT_NICE, NZERO - strongest_nice);
  schedstat_ = Fd(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
  loadavg_ = Fd(open("/proc/loadavg", O_RDONLY | O_CLOEXEC));
  reviewed_ = usage();
  if (!may_be_real_time) return;

  sigevent expiry{};
  expiry.sigev_notify = SIGEV_THREAD_ID;
  expiry.sigev_signo = credit_spent_signal;
  expiry._sigev_un._tid = gettid();
  timer_t timer{};
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &expiry, &timer) != 0) return;
  timer_ = timer;
  struct sigaction action{};
  action.sa_handler = end_real_time;
  action.sa_flags = SA_RESTART;
  sigaction(credit_spent_signal, &action, &first_action_);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, credit_spent_signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);

  raise_limit(RLIMIT_RTPRIO, lowest_real_time_priority);
  credit_ = max_credit;
}

Precedence::~Precedence() {
  if (timer_) {
    if (wants_real_time_) set_policy(SCHED_OTHER);
    timer_delete(*timer_);
    sigaction(credit_spent_signal, &first_action_, nullptr);
  }
  set_heavy(false);
  if (first_nice_) set_turn({});
}

Precedence::Usage Precedence::usage() const {
  timespec ran{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran);
  return {.at = std::chrono::steady_clock::now(),
          .ran = std::chrono::seconds(ran.tv_sec) + std::chrono::nanoseconds(ran.tv_nsec),
          .waited = std::chrono::nanoseconds(number_in_column(schedstat_, 1))};
}

bool Precedence::is_crowded() const {
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  const std::int64_t runnable = number_in_column(loadavg_, 3);
  return runnable > cpus;
}

void Precedence::set_heavy(bool is_heavy) {
  if (!first_nice_ || std::exchange(is_heavy_, is_heavy) == is_heavy) return;
  setpriority(PRIO_PROCESS, 0, is_heavy ? strongest_nice : *first_nice_);
}

bool Precedence::start_rescuer() {
  try {
    if (!rescuer_) rescuer_ = std::make_unique<Rescuer>();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

void Precedence::allow_real_time(std::chrono::nanoseconds cpu_time) {
  const itimerspec limit{.it_value = {.tv_nsec = cpu_time.count()}};
  const bool is_limited = timer_settime(*timer_, 0, &limit, nullptr) == 0 && cpu_time.count() > 0;
  set_policy(is_limited ? SCHED_FIFO : SCHED_OTHER);
}

void Precedence::review(double backlog) {
  // In a crowd, one wait can last longer than the buffer does.
  const bool is_at_risk = timer_ && !starved_ && backlog >= busy_backlog && is_crowded();
  if (!first_nice_ || (!is_at_risk && std::chrono::steady_clock::now() - reviewed_.at < review_interval)) return;
  const Usage now = usage();
  const std::chrono::nanoseconds ran = now.ran - reviewed_.ran;
  const std::chrono::nanoseconds waited = now.waited - reviewed_.waited;
  credit_ = std::clamp<std::chrono::nanoseconds>(credit_ + (now.at - reviewed_.at) * 3 / 4 - ran, {}, max_credit);
  reviewed_ = now;

  if (rescuer_) {
    rescuer_->beat();
    if (rescuer_->take_rescue() && waited > rescue_interval / 2) outranked_until_ = now.at + outranked_pause;
  }

  const bool is_kept_waiting = waited >= min_starved_wait && waited > ran / 4;
  starved_ = (starved_ || is_at_risk || is_kept_waiting) && is_crowded();
  set_heavy(starved_ && (is_heavy_ || (is_kept_waiting && backlog > late_backlog)));
  const bool wanted_real_time = wants_real_time_;
  wants_real_time_ = starved_ && timer_ && now.at >= outranked_until_ && start_rescuer();
  if (wants_real_time_ || wanted_real_time) allow_real_time(wants_real_time_ ? credit_ : std::chrono::nanoseconds());
}

}  // namespace waitscope
