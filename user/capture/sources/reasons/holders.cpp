#include "capture/sources/reasons/holders.hpp"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/uio.h>

#include <array>
#include <filesystem>

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {
namespace {

/// What follows the name of a line of /proc/TID/status.
std::string_view status_value(std::string_view status, std::string_view name) {
  const std::size_t start = status.find(fmt::format("{}:\t", name));
  if (start == std::string_view::npos) return "";
  status.remove_prefix(start + name.size() + 2);
  return status.substr(0, status.find('\n'));
}

/// Of several, as for a task in nested pid namespaces, the last.
std::int32_t status_number(std::string_view status, std::string_view name) {
  const std::string_view value = status_value(status, name);
  return static_cast<std::int32_t>(to_number(value.substr(value.rfind('\t') + 1)).value_or(0));
}

}  // namespace

void Holders::begin_visit() {
  file_locks_.reset();
  threads_.clear();
}

const std::vector<Holders::ListedThread>& Holders::threads_of(std::int32_t pid) {
  const auto [entry, is_new] = threads_.try_emplace(pid);
  if (!is_new) return entry->second;
  std::error_code error;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", pid), error), end; thread != end;
       thread.increment(error)) {
    const std::string status = read_small_file(thread->path() / "status").value_or("");
    entry->second.push_back(
        {status_number(status, "\nPid"), status_number(status, "\nNSpid"), std::string(status_value(status, "Name"))});
  }
  return entry->second;
}

/// glibc keeps a mutex's owner two words after the futex. The kernel's own protocol for priority inheritance has it
/// inside. A rwlock's two futexes share 8 bytes, and its writer comes four words after the first.
Behind Holders::owner_in_memory(const Account& account, HolderSource source) {
  const account_record& record = account.record;
  const bool is_mutex = source == HolderSource::mutex_word;
  std::array<std::int32_t, 5> words{};
  const iovec here{words.data(), sizeof(words)};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
  const iovec there{reinterpret_cast<void*>(is_mutex ? record.look.futex : record.look.futex & ~7ULL), sizeof(words)};
  if (process_vm_readv(record.identity.tid, &here, 1, &there, 1, 0) != sizeof(words) || words[0] == 0) return {};
  const std::int32_t owner = record.look.kind == SLEEP_PI_MUTEX ? words[0] & FUTEX_TID_MASK : words[is_mutex ? 2 : 4];
  if (owner <= 0) return {};
  if (record.inner_tid != record.identity.tid) {
    const auto& threads = threads_of(record.identity.pid);
    const auto found = std::ranges::find(threads, owner, &ListedThread::inner_tid);
    return found != threads.end() ? Behind{record.identity.pid, found->tid} : Behind{};
  }
  const std::int32_t pid = status_number(read_small_file(fmt::format("/proc/{}/status", owner)).value_or(""), "\nTgid");
  return pid != 0 ? Behind{pid, owner} : Behind{};
}

Behind Holders::find(const Account& account, HolderSource source, std::string_view holder_name) {
  const account_record& record = account.record;
  const std::int32_t pid = record.identity.pid;
  switch (source) {
    case HolderSource::mutex_word:
    case HolderSource::rwlock_words:
      return owner_in_memory(account, source);
    case HolderSource::mmap_lock:
      return {record.suspects.mmap_lock.pid, record.suspects.mmap_lock.tid};
    case HolderSource::inode_lock:
      return {record.suspects.inode_lock.pid, record.suspects.inode_lock.tid};
    case HolderSource::file_lock:
      if (!file_locks_) file_locks_ = read_file_lock_holders();
      for (const pid_t waiter : {pid, -1}) {
        const auto found = file_locks_->find({waiter, account.inode});
        if (found != file_locks_->end()) return {found->second};
      }
      return {};
    case HolderSource::named_thread:
      for (const ListedThread& thread : threads_of(pid)) {
        if (thread.comm == holder_name) return {pid, thread.tid};
      }
      return {};
    default:
      return {};
  }
}

}  // namespace waitscope
