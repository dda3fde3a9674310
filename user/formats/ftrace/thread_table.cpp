#include "formats/ftrace/thread_table.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace waitscope::ftrace {

namespace {

/// 0 if the bytes do not start with a whole character.
std::size_t first_character_size(std::string_view bytes) {
  if (static_cast<unsigned char>(bytes.front()) < 0x80) return 1;
  for (std::size_t size = 2; size <= std::min<std::size_t>(bytes.size(), 4); ++size) {
    if (valid_utf8(bytes.substr(0, size)) == bytes.substr(0, size)) return size;
  }
  return 0;
}

}  // namespace

void mask_broken_utf8(std::span<char> text) {
  // The replacement character takes three bytes, which would push good ones out.
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = first_character_size({&text[at], text.size() - at});
    if (length == 0) text[at] = '?';
    at += std::max<std::size_t>(length, 1);
  }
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
