#include "symbols/python_locks.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_io.hpp"

namespace waitscope {
namespace {

/// Offsets in CPython's structs. A path need not give the version, so each is tried until one leads to a code object.
struct PythonLayout {
  std::uint64_t thread_id;           // in PyThreadState
  std::array<std::uint8_t, 3> hops;  // the pointers that lead from there to the running code object
  std::size_t hop_count;
  std::uint64_t file_name;                 // in PyCodeObject; the function's name follows it
  std::uint64_t ascii_text, unicode_text;  // in a compact str
};
constexpr auto python_layouts = std::to_array<PythonLayout>({
    {176, {24, 32}, 2, 104, 48, 72},     // 3.9 and 3.10
    {152, {56, 8, 32}, 3, 112, 48, 72},  // 3.11
    {136, {56, 0, 0}, 3, 112, 40, 56},   // 3.12
    {152, {72, 0}, 2, 112, 40, 56},      // 3.13 and 3.14
});
constexpr std::uint64_t python_object_type = 8;
constexpr std::uint64_t python_first_member = 16;  // a lock's or a queue's semaphore, or a str's length
constexpr std::uint64_t python_type_name = 24;
constexpr std::uint64_t python_str_state = 32;

/// The C library's record of a thread, with its thread-specific values, lies this near to the thread pointer.
constexpr std::uint64_t thread_record_bytes = 2304;
/// Enough of the stack to reach the method that waits.
constexpr std::uint64_t waiting_frames_bytes = 1024;
constexpr std::uint64_t pointer_piece_bytes = 256;
static_assert(thread_record_bytes % pointer_piece_bytes == 0 && waiting_frames_bytes % pointer_piece_bytes == 0);

/// What cannot be read is zero, so a wrong pointer leads nowhere.
class PythonMemory {
 public:
  explicit PythonMemory(pid_t tid) : tid_(tid) {}

  std::uint64_t word(std::uint64_t address) const {
    std::uint64_t value = 0;
    read(address, &value, sizeof value);
    return value;
  }
  /// The words from there on that may be pointers.
  std::vector<std::uint64_t> pointers(std::uint64_t address, std::uint64_t bytes) const {
    std::vector<std::uint64_t> words(bytes / sizeof(std::uint64_t));
    // In pieces, since a read that starts before its mapping gives nothing.
    for (std::size_t at = 0; at < bytes; at += pointer_piece_bytes)
      read(address + at, &words[at / 8], pointer_piece_bytes);
    std::erase_if(words, [](std::uint64_t value) { return value < 0x10000 || value % 8 != 0; });
    return words;
  }
  std::string type_of(std::uint64_t object) const {
    std::array<char, 32> name{};
    read(word(word(object + python_object_type) + python_type_name), name.data(), name.size() - 1);
    return name.data();
  }
  /// A str's last letters, each cut to a byte.
  std::string end_of_str(std::uint64_t object, const PythonLayout& layout) const {
    const std::uint64_t state = word(object + python_str_state);
    const std::uint64_t width = state >> 2U & 7U;
    const bool is_compact = (state & 0x20U) != 0;
    const bool is_ascii = (state & 0x40U) != 0;
    if (type_of(object) != "str" || !is_compact || width == 0) return "";
    const std::uint64_t length = word(object + python_first_member);
    const std::uint64_t kept = std::min<std::uint64_t>(length, 32);
    std::string bytes(kept * width, '\0');
    read(object + (is_ascii ? layout.ascii_text : layout.unicode_text) + (length - kept) * width, bytes.data(),
         bytes.size());
    std::string text;
    for (std::size_t at = 0; at < bytes.size(); at += width) text += bytes[at];
    return text;
  }

 private:
  void read(std::uint64_t address, void* target, std::size_t bytes) const {
    const iovec ours{target, bytes};
    const iovec theirs{reinterpret_cast<void*>(address), bytes};
    if (address != 0) process_vm_readv(tid_, &ours, 1, &theirs, 1, 0);
  }

  pid_t tid_;
};

/// The type of the object whose semaphore has the futex; empty if it is not found.
std::string python_type_waited_on(const PythonMemory& memory, std::uint64_t stack_pointer, std::uint64_t futex) {
  // Since 3.13 a waiter may bring its own semaphore, on its stack, and notes before it what it waits for.
  if (futex - stack_pointer < waiting_frames_bytes) return memory.type_of(memory.word(futex - 8) - python_first_member);
  for (const std::uint64_t object : memory.pointers(stack_pointer, waiting_frames_bytes)) {
    if (memory.word(object + python_first_member) != futex) continue;
    if (std::string type = memory.type_of(object); type.starts_with('_')) return type;
  }
  return "";
}

/// These take a lock that they know to be held, to sleep until another thread releases it.
bool is_idle_python_function(std::string_view file, std::string_view name) {
  if (file.ends_with("/_thread_cache.py")) return name == "_work";  // Trio's workers
  return file.ends_with("threading.py") &&
         (name == "wait" || name == "join" || name == "_wait_for_tstate_lock" || name == "_shutdown");
}

std::optional<bool> is_in_idle_python_function(const PythonMemory& memory, std::uint64_t thread_pointer) {
  // The record is above the thread pointer on x86-64, and below it on arm64.
  for (const std::uint64_t start : {thread_pointer, thread_pointer - thread_record_bytes}) {
    for (const std::uint64_t thread_state : memory.pointers(start, thread_record_bytes)) {
      for (const PythonLayout& layout : python_layouts) {
        if (thread_pointer - memory.word(thread_state + layout.thread_id) > thread_record_bytes) continue;
        std::uint64_t code = thread_state;
        // 3.14 keeps flags in a reference's lowest bits.
        for (std::size_t hop = 0; hop < layout.hop_count; ++hop) code = memory.word(code + layout.hops[hop]) & ~3ULL;
        if (memory.type_of(code) != "code") continue;
        const std::string file = memory.end_of_str(memory.word(code + layout.file_name), layout);
        const std::string name = memory.end_of_str(memory.word(code + layout.file_name + 8), layout);
        if (!file.empty() && !name.empty()) return is_idle_python_function(file, name);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<bool> waits_for_python_lock(pid_t tid, std::uint64_t thread_pointer, std::uint64_t futex_address) {
  // A sleeper's call, its six arguments, and its stack pointer.
  const std::string call_path = "/proc/" + std::to_string(tid) + "/syscall";
  const std::string call = read_small_file(call_path).value_or("");
  std::uint64_t futex = 0;
  std::uint64_t stack_pointer = 0;
  if (std::sscanf(call.c_str(), "%*d %lx %*x %*x %*x %*x %*x %lx", &futex, &stack_pointer) != 2) return std::nullopt;
  if (futex != futex_address) return std::nullopt;

  const PythonMemory memory(tid);
  const std::string type = python_type_waited_on(memory, stack_pointer, futex);
  const std::optional<bool> is_idle =
      type == "_queue.SimpleQueue" ? true : is_in_idle_python_function(memory, thread_pointer);
  if (!is_idle || read_small_file(call_path) != call) return std::nullopt;
  if (*is_idle) return false;
  return type == "_thread.lock" || type == "_thread.RLock" ? std::optional(true) : std::nullopt;
}

}  // namespace waitscope
