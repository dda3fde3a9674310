#include "capture/sources/functions/probe_keeper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>
#include <climits>

namespace waitscope {
namespace {

constexpr std::size_t max_closers = 32;
constexpr timespec keeper_interval{.tv_nsec = 100'000'000};

std::atomic<pid_t> keeper_tid;

void pass_to_keeper(int number) {
  const int code = errno;
  tgkill(getpid(), keeper_tid, number);
  errno = code;
}

}  // namespace

ProbeKeeper::ProbeKeeper(Session& session, const SiteTable& sites) : session_(session), guard_(session.probes, sites) {}

ProbeKeeper::~ProbeKeeper() {
  if (thread_.joinable()) {
    thread_.request_stop();
    pass_to_keeper(SIGIO);
    thread_.join();
  }
  if (first_action_) sigaction(SIGTSTP, &*first_action_, nullptr);
  forget_all();
  closings_.clear();
}

void ProbeKeeper::start() {
  const Scope& scope = session_.options.scope;
  // Ctrl-Z stops CMD as well.
  const bool may_outrun_us = !session_.options.functions.insists && (scope.command.empty() || scope.all);
  struct sigaction action{};
  sigaction(SIGTSTP, nullptr, &action);
  if (may_outrun_us && action.sa_handler == SIG_DFL) first_action_ = action;

  sigset_t all, before;
  sigfillset(&all);
  keeper_tid = 0;
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  keeper_tid.wait(0);
  action.sa_handler = pass_to_keeper;
  action.sa_flags = SA_RESTART;
  if (first_action_) sigaction(SIGTSTP, &action, nullptr);
}

void ProbeKeeper::watch(const std::stop_token& stop) {
  keeper_tid = gettid();
  keeper_tid.notify_all();
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGIO);
  if (first_action_) sigaddset(&awaited, SIGTSTP);
  while (!stop.stop_requested()) {
    const int number = sigtimedwait(&awaited, nullptr, &keeper_interval);
    const std::scoped_lock lock(mutex_);
    if (number == SIGIO) yield_to_writers();
    if (number == SIGTSTP) suspend();
    if (session_.options.functions.insists || news_.overload) continue;
    news_.overload = guard_.check(session_.now_ns());
    if (news_.overload) take_off([](const Placement&) { return true; });
  }
}

void ProbeKeeper::suspend() {
  take_off([](const Placement& placement) { return placement.first != nullptr; });
  news_.was_suspended = true;
  struct sigaction ours{};
  sigaction(SIGTSTP, &*first_action_, &ours);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  raise(SIGTSTP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  sigaction(SIGTSTP, &ours, nullptr);
}

ProbeKeeper::Inode ProbeKeeper::inode_of(const Fd& file) {
  struct stat status{};
  fstat(file.get(), &status);
  return {status.st_dev, status.st_ino};
}

/// While it is held, whoever opens the file to write it waits for us. A file that never had one does without.
bool ProbeKeeper::take_lease(KeptFile& kept, const Fd& file) {
  Fd lease(open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_RDONLY | O_CLOEXEC));
  const f_owner_ex owner{F_OWNER_TID, keeper_tid};
  if (fcntl(lease.get(), F_SETOWN_EX, &owner) != 0 || fcntl(lease.get(), F_SETLEASE, F_RDLCK) != 0) {
    return !kept.had_lease;
  }
  kept.lease = std::move(lease);
  return kept.had_lease = true;
}

void ProbeKeeper::yield_to_writers() {
  for (auto& [inode, kept] : files_) {
    if (!kept.lease || fcntl(kept.lease.get(), F_GETLEASE) == F_RDLCK) continue;
    take_off(inode, kept);
    fcntl(kept.lease.get(), F_SETLEASE, F_UNLCK);
    kept.lease = Fd();
  }
}

ProbeKeeper::Placing ProbeKeeper::place(const Bundle& bundle, pid_t pid,
                                        const std::function<std::vector<Fd>()>& attach) {
  const std::scoped_lock lock(mutex_);
  const Inode inode = inode_of(bundle.file);
  KeptFile& kept = files_.try_emplace(inode, bundle.stamp, bundle.path).first->second;
  if (!kept.lease && !take_lease(kept, bundle.file)) return Placing::later;
  if (news_.overload || stamp_of(bundle.file) != bundle.stamp) return Placing::never;
  if (std::exchange(kept.stamp, bundle.stamp) != bundle.stamp) take_off(inode, kept);
  links_[{&bundle, pid}] = attach();
  return Placing::done;
}

void ProbeKeeper::keep_kernel_hooks(std::vector<Fd> links) {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(links, std::back_inserter(links_[{}]));
}

std::size_t ProbeKeeper::process_count(const Bundle& bundle) {
  const std::scoped_lock lock(mutex_);
  return static_cast<std::size_t>(
      std::distance(links_.lower_bound({&bundle, 0}), links_.upper_bound({&bundle, INT_MAX})));
}

bool ProbeKeeper::has(const Bundle& bundle, pid_t pid) {
  const std::scoped_lock lock(mutex_);
  return links_.contains({&bundle, pid});
}

std::size_t ProbeKeeper::link_count() {
  const std::scoped_lock lock(mutex_);
  std::size_t count = 0;
  for (const auto& [placement, links] : links_) count += links.size();
  return count;
}

void ProbeKeeper::take_off(const Bundle& bundle) {
  const std::scoped_lock lock(mutex_);
  take_off([&](const Placement& placement) { return placement.first == &bundle; });
}

void ProbeKeeper::forget_process(pid_t pid) {
  const std::scoped_lock lock(mutex_);
  close_links([&](const Placement& placement) { return placement.second == pid; });
}

void ProbeKeeper::forget_all() {
  const std::scoped_lock lock(mutex_);
  close_links([](const Placement&) { return true; });
}

ProbeKeeper::News ProbeKeeper::take_news() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(news_, {.overload = news_.overload});
}

void ProbeKeeper::take_off(Inode inode, const KeptFile& kept) {
  const std::size_t before = links_.size();
  take_off([&](const Placement& each) { return each.first != nullptr && inode_of(each.first->file) == inode; });
  if (links_.size() != before) news_.changed_paths.push_back(kept.path);
}

void ProbeKeeper::take_off(const std::function<bool(const Placement&)>& is_meant) {
  if (std::ranges::none_of(links_, [&](const auto& entry) { return is_meant(entry.first); })) return;
  const std::atomic_ref gap_ns(session_.probes.object().bss->function_control.gap_ns);
  gap_ns = UINT64_MAX;
  close_links(is_meant);
  closings_.clear();
  gap_ns = session_.now_ns();
}

/// Each close waits for the probes that are running, and those waits can overlap.
void ProbeKeeper::close_links(const std::function<bool(const Placement&)>& is_meant) {
  std::vector<Fd> links;
  for (auto& [placement, own] : links_) {
    if (is_meant(placement)) std::ranges::move(own, std::back_inserter(links));
  }
  std::erase_if(links_, [&](const auto& entry) { return is_meant(entry.first); });
  closings_.remove_if(
      [](const auto& each) { return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  for (std::size_t closers = std::min(links.size(), max_closers); closers > 0; --closers) {
    const auto share = links.end() - static_cast<std::ptrdiff_t>(links.size() / closers);
    std::vector<Fd> taken(std::make_move_iterator(share), std::make_move_iterator(links.end()));
    links.erase(share, links.end());
    if (closings_.size() >= max_closers) closings_.pop_front();
    closings_.push_back(std::async(std::launch::async | std::launch::deferred,
                                   [closed = std::move(taken)]() mutable { closed.clear(); }));
  }
}

}  // namespace waitscope
