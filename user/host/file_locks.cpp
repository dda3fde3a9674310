#include "host/file_locks.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <vector>

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "host/process_start.hpp"

namespace waitscope {
namespace {

struct ListedLock {
  std::string description;  // the same in /proc/locks and in fdinfo
  pid_t pid = -1;
  std::uint64_t inode = 0;
  bool is_awaited = false;
};

/// "1: [->] FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE START END". Null for a lease.
std::optional<ListedLock> parse_listed_lock(std::string_view line) {
  const auto words = split(line, " \t");
  const bool is_awaited = words.size() > 1 && words[1] == "->";
  const std::size_t kind = is_awaited ? 2 : 1;
  if (words.size() != kind + 7) return std::nullopt;
  if (words[kind] != "FLOCK" && words[kind] != "POSIX" && words[kind] != "OFDLCK") return std::nullopt;
  const std::string_view file = words[kind + 4];
  const auto inode = to_number(file.substr(file.rfind(':') + 1));
  if (!inode) return std::nullopt;
  const auto pid = to_number(words[kind + 3]);
  return ListedLock{std::string(words[kind].begin(), line.end()), pid ? static_cast<pid_t>(*pid) : -1, *inode,
                    is_awaited};
}

/// Processes and descriptors come and go, so an error just ends the list.
std::vector<std::string> entries_of_proc_folder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

struct ContendedLock {
  ListedLock held;
  std::vector<FileLockWaiter> waiters;
  pid_t holder = 0;
};

/// A lock's waiters follow it. Those that queue behind another waiter are indented, and wait for the same holder.
std::vector<ContendedLock> read_contended_locks(const std::string& proc) {
  std::vector<ContendedLock> locks;
  std::optional<ListedLock> held;
  const std::string listing = read_small_file(proc + "/locks").value_or("");
  for (const std::string_view line : split(listing, "\n")) {
    const auto lock = parse_listed_lock(line);
    if (line.find("->") == std::string_view::npos) {
      held = lock;
    } else if (lock) {
      if (held) locks.push_back({*std::exchange(held, std::nullopt), {}});
      if (!locks.empty() && locks.back().held.inode == lock->inode)
        locks.back().waiters.emplace_back(lock->pid, lock->inode);
    }
  }
  return locks;
}

/// The descriptions of the locks that a process holds through its open files.
std::vector<std::string> locks_held_by(const std::string& proc, pid_t pid) {
  constexpr std::string_view label = "lock:";
  const std::string folder = proc + "/" + std::to_string(pid) + "/fdinfo/";
  std::vector<std::string> descriptions;
  for (const std::string& fd : entries_of_proc_folder(folder)) {
    const std::string info = read_small_file(folder + fd).value_or("");
    for (const std::string_view line : split(info, "\n")) {
      if (!line.starts_with(label)) continue;
      if (const auto lock = parse_listed_lock(line.substr(label.size()))) descriptions.push_back(lock->description);
    }
  }
  return descriptions;
}

// flock and OFD locks belong to an open file, which outlives the process that locked it in all who share it. Of those,
// the oldest is the script, and the others are its commands.
void find_sharers(const std::string& proc, std::vector<ContendedLock>& locks) {
  auto missing = std::ranges::count(locks, 0, &ContendedLock::holder);
  if (missing == 0) return;
  std::set<std::pair<std::uint64_t, pid_t>> by_age;
  for (const std::string& name : entries_of_proc_folder(proc)) {
    const auto pid = static_cast<pid_t>(to_number(name).value_or(0));
    if (pid == 0) continue;
    if (const auto start = start_of_live_process(proc + "/" + std::to_string(pid))) by_age.emplace(*start, pid);
  }
  for (const auto& [start, pid] : by_age) {
    for (const std::string& description : locks_held_by(proc, pid)) {
      for (ContendedLock& lock : locks) {
        if (lock.holder != 0 || lock.held.description != description) continue;
        lock.holder = pid;
        if (--missing == 0) return;
      }
    }
  }
}

/// The listed process may have closed the file, or its pid may be another's by now. Without leave to look, it stands.
bool listed_process_holds(const std::string& proc, const ListedLock& lock) {
  const std::string folder = proc + "/" + std::to_string(lock.pid);
  if (!start_of_live_process(folder)) return false;
  if (lock.description.starts_with("POSIX") || entries_of_proc_folder(folder + "/fdinfo").empty()) return true;
  return std::ranges::count(locks_held_by(proc, lock.pid), lock.description) > 0;
}

}  // namespace

std::map<FileLockWaiter, pid_t> read_file_lock_holders(const std::string& proc) {
  std::vector<ContendedLock> locks = read_contended_locks(proc);
  for (ContendedLock& lock : locks) {
    if (listed_process_holds(proc, lock.held)) lock.holder = lock.held.pid;
  }
  find_sharers(proc, locks);
  std::map<FileLockWaiter, pid_t> holders;
  for (const ContendedLock& lock : locks) {
    if (lock.holder == 0) continue;
    for (const FileLockWaiter& waiter : lock.waiters) holders.emplace(waiter, lock.holder);
  }
  return holders;
}

}  // namespace waitscope
