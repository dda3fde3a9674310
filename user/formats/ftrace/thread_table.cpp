#include "formats/ftrace/thread_table.hpp"

#include <utf8.h>

#include <algorithm>
#include <utility>

namespace waitscope::ftrace {

void mask_broken_utf8(std::span<char> text) {
  // The replacement character takes three bytes, which would push good ones out.
  for (auto at = text.begin(); (at = utf8::find_invalid(at, text.end())) != text.end();) *at = '?';
}

Comm record_comm(std::string_view name) {
  Comm comm{};
  name.copy(comm.data(), std::min(name.find('\0'), comm.size() - 1));
  mask_broken_utf8(comm);
  return comm;
}

Thread* ThreadTable::find_by_tid(std::int32_t tid) {
  const auto found = by_tid_.find(tid);
  return found == by_tid_.end() ? nullptr : found->second;
}

std::vector<Thread*> ThreadTable::waiting_on(std::uint32_t cpu) {
  std::vector<Thread*> waiting;
  for (const auto& [tid, thread] : by_tid_) {
    if (thread->waits_on != no_cpu && (cpu == no_cpu || thread->waits_on == cpu)) waiting.push_back(thread);
  }
  std::ranges::sort(waiting, {}, [](const Thread* thread) { return std::pair(thread->last_ns, thread->id); });
  return waiting;
}

Thread& ThreadTable::add(TaskId id) { return threads_.try_emplace(id, Thread{.id = id}).first->second; }

void ThreadTable::set_tid(Thread& thread, std::int32_t tid) {
  if (thread.tid != 0) {
    by_tid_.erase(thread.tid);
    note_release(thread.last_ns);
  }
  thread.tid = tid;
  if (tid != 0) {
    by_tid_.emplace(tid, &thread);
    thread.last_ns = std::max(thread.last_ns, last_release_ns_);
  }
}

void ThreadTable::remove(Thread& thread) {
  const TaskId id = thread.id;
  set_tid(thread, 0);
  recent_[id % recent_.size()] = nullptr;
  threads_.erase(id);
}

}  // namespace waitscope::ftrace
