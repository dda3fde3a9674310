#include "capture/sources/reasons/sleep_reader.hpp"

#include <arpa/inet.h>
#include <sys/sysmacros.h>

#include <cstring>

#include "capture/file_text.hpp"
#include "capture/stack_resolver.hpp"
#include "model/chain.hpp"
#include "model/comm.hpp"
#include "symbols/python_locks.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_remembered = 4096;

/// Each map only saves work, so it may start afresh.
auto& with_room(auto& map) {
  if (map.size() >= most_remembered) map.clear();
  return map;
}

/// In the order of sleep_kind.
constexpr auto sleep_kind_names = std::to_array<std::string_view>(
    {"", "page fault", "", "pthread mutex", "pthread mutex", "pthread mutex", "", "semaphore", "reply",
     unsure_reply_kind, "reply", "connection", "stop signal", "ptrace", "frozen"});

std::string call_name_of(const look& seen) {
  return seen.call < 0 ? "" : syscall_name({static_cast<Abi>(seen.abi), seen.call});
}

Pressures::Process process_of(const identity& who) { return {who.pid, who.parent_pid}; }

void name_limit(const std::optional<BindingLimit>& limit, Obstacle& on) {
  if (!limit) return;
  on.limit = limit->value;
  on.limit_file = limit->file;
}

void name_memory(const MemoryPressure& pressure, ReasonSpan& span) {
  span.reason = Reason::memory;
  span.on = {.kind = span.on.kind, .name = pressure.limit ? pressure.limit->cgroup : ""};
  name_limit(pressure.limit, span.on);
}

Behind waker_of(const account_record& record) {
  const waker& waker = record.waker;
  if (waker.who.tid == 0 || waker.who.tid == record.identity.tid) return {};
  return {.pid = waker.who.pid,
          .tid = waker.who.tid,
          .ran_ns = elapsed_ns(waker.on_cpu_since_ns, record.start_ns + record.sleep.ns)};
}

}  // namespace

const KnownWait* SleepReader::known(const Stack* stack, bool is_sample) {
  if (stack == nullptr) return nullptr;
  const auto [entry, is_new] = with_room(known_).try_emplace(stack->hash + (is_sample ? 1 : 0));
  if (is_new) entry->second = is_sample ? known_detour(*stack) : known_sleep(*stack);
  return entry->second;
}

/// So that short sleeps there, which the probes only add up, get the same reason.
void SleepReader::teach(std::uint64_t key, std::uint8_t reason) {
  const auto [entry, is_new] = with_room(taught_).try_emplace(key, reason);
  if (key == 0 || (!is_new && std::exchange(entry->second, reason) == reason)) return;
  bpf_map_update_elem(bpf_map__fd(session_.probes.object().maps.taught_reasons), &key, &reason, BPF_ANY);
}

void SleepReader::name_lock(const Account& account, const KnownWait* frames, ReasonSpan& span) {
  const account_record& record = account.record;
  const look& seen = record.look;
  HolderSource source = frames != nullptr ? frames->holder : HolderSource::none;
  if (frames == nullptr && seen.kind >= SLEEP_MUTEX && seen.kind <= SLEEP_PI_MUTEX) source = HolderSource::mutex_word;
  if (seen.kind == SLEEP_FILE_LOCK) source = HolderSource::file_lock;
  if (source == HolderSource::file_lock) span.on.kind = call_name_of(seen) == "flock" ? "flock" : "fcntl lock";
  if (source == HolderSource::file_lock || source == HolderSource::inode_lock) {
    span.on.name = account.file;
    span.object = account.inode;
  } else if (source == HolderSource::mutex_word || (seen.futex != 0 && frames != nullptr)) {
    const auto [name, is_new] = with_room(lock_names_).try_emplace(seen.object);
    if (is_new) name->second = session_.stacks->data_name(record.identity.pid, record.header.time_ns, seen.futex);
    // Other locks have several futexes, or give each waiter its own.
    const bool is_one_word = source == HolderSource::mutex_word;
    span.on.name = short_symbol(is_one_word ? name->second : name->second.substr(0, name->second.rfind("+0x")));
    if (is_one_word) span.object = seen.object;
  }
  if (account.still_sleeps()) span.behind = holders.find(account, source, frames != nullptr ? frames->holder_name : "");
}

/// Only a thread that is still asleep can be asked, but the answer holds for all who wait there.
void SleepReader::ask_python(const Account& account, ReasonSpan& span) {
  const account_record& record = account.record;
  span.object = record.look.object;
  if (account.still_sleeps()) {
    const auto is_lock = waits_for_python_lock(record.identity.tid, record.thread_pointer, record.look.futex);
    if (is_lock) with_room(python_locks_)[span.object] = *is_lock;
  }
  const auto answer = python_locks_.find(span.object);
  if (answer == python_locks_.end()) return;
  span.is_unsure = false;
  span.reason = answer->second ? Reason::lock : Reason::no_work;
  teach(span.object, static_cast<std::uint8_t>(span.reason));
}

void SleepReader::name_disk(const Account& account, const KnownWait* frames, ReasonSpan& span) {
  const account_record& record = account.record;
  const std::uint64_t now_ns = record.header.time_ns;
  if (frames != nullptr && frames->reads_pages) {
    const MemoryPressure pressure = pressures_.memory_of(process_of(record.identity), now_ns);
    if (pressure.refaults) {
      span.on.kind = "refault";
      return name_memory(pressure, span);
    }
  }
  const std::string call = call_name_of(record.look);
  if (span.on.kind.empty() || (!account.file.empty() && call.find("write") == std::string::npos)) span.on.kind = call;
  span.on.name = account.file;
  if (record.disk.number == 0 || (frames != nullptr && frames->is_remote)) return;
  span.on.device = comm_text(record.disk.name);
  stalling_disks.insert(record.disk.number);
  // The kernel's own numbers have 20 bits for the minor.
  const auto number = static_cast<std::uint32_t>(record.disk.number);
  name_limit(pressures_.io_limit_of(process_of(record.identity), makedev(number >> 20, number & 0xfffff), now_ns),
             span.on);
}

void SleepReader::name_stop(const Account& account, ReasonSpan& span) {
  const account_record& record = account.record;
  const std::uint32_t tgid = record.identity.process.tgid & ~HOLDER_IN_COMMAND;
  // A look after the sleep finds the thread no longer stopped.
  const KnownWait* frames = record.look.kind < SLEEP_SIGNAL_STOP ? known(account.stack.get(), false) : nullptr;
  const std::string_view kind = frames != nullptr ? frames->kind : "";
  if (record.look.kind == SLEEP_TRACED || kind == "ptrace") {
    span.on.kind = "ptrace";
    span.behind = account.still_sleeps() ? Behind{record.suspects.kin.pid, record.suspects.kin.tid} : waker_of(record);
  } else if (stop_note note{}; record.look.kind == SLEEP_SIGNAL_STOP || kind == "signal") {
    if (bpf_map_lookup_elem(bpf_map__fd(session_.probes.object().maps.stop_notes), &tgid, &note) != 0) return;
    span.on.kind = std::string("SIG") + sigabbrev_np(static_cast<int>(note.signal));
    span.behind = {.pid = note.sender.pid,
                   .comm = comm_text(note.sender.comm),
                   .cgroup = session_.namer.cgroup_path(note.sender.cgroup)};
  } else if (const auto freezer = pressures_.freezer_of(process_of(record.identity), record.header.time_ns)) {
    span.on.name = freezer->cgroup;
    name_limit(freezer, span.on);
  }
}

void SleepReader::name_channel(const Account& account, ReasonSpan& span) {
  const account_record& record = account.record;
  Channel channel = channel_of(account.ends, record.network);
  const bool is_internet = !channel.local.empty();
  if (is_internet && channel.remote.empty() && record.udp.port != 0) {
    channel.remote = endpoint_text(AF_INET, &record.udp.address, ntohs(static_cast<std::uint16_t>(record.udp.port)));
  }
  if (account.ends.family == 0) channel.other_inode = account.inode;
  span.on.name = is_internet ? channel.remote : account.unix_address.empty() ? account.file : account.unix_address;
  span.object = account.inode;
  span.is_in_loop = call_name_of(record.look).starts_with("epoll");
  if (account.file.starts_with("UDP")) span.on.kind = datagram_kind;

  // An event loop is also woken for its other descriptors.
  const waker& waker = record.waker;
  const bool is_other_end = !is_internet ? !waker.in_softirq
                                         : waker.in_softirq && (ntohs(waker.remote_port) == account.ends.local_port ||
                                                                waker.local_port == ntohs(account.ends.remote_port));
  span.behind = is_other_end ? waker_of(record) : Behind{};
  if (span.behind.pid != 0) {
    open_ends.learn(channel, span.behind.pid);
  } else {
    // A request that outlasts short sleeps is as open as one in a long sleep.
    if (account.asked_after_ns() < 0) open_ends.find(channel, record.identity.pid, true);
    span.behind.pid = open_ends.find(channel, record.identity.pid, account.still_sleeps());
  }
}

ReasonSpan SleepReader::read(const Account& account, const ReasonSpan* earlier) {
  const account_record& record = account.record;
  const look& seen = record.look;
  const bool has_look = account.has(ACCOUNT_HAS_LOOK) || !(account.has(ACCOUNT_OPEN) || account.has(ACCOUNT_CUT));
  const bool is_known = has_look || !account.has(ACCOUNT_INHERITED);
  const Reason first =
      !is_known ? Reason::no_work : static_cast<Reason>(has_look ? seen.reason : record.counted_reason);
  ReasonSpan span{.reason = first, .on = {std::string(sleep_kind_names.at(seen.kind))}, .stack = account.stack};
  // Unless the peer's writing ends the sleep, only what the peer does meanwhile tells whether a reply is due.
  if (seen.kind == SLEEP_MAYBE_REPLY || (seen.kind == SLEEP_AFTER_REQUEST && !record.waker.wrote)) {
    span = {
        .reason = Reason::no_work, .on = {std::string(unsure_reply_kind)}, .is_unsure = true, .stack = account.stack};
  }

  const KnownWait* frames = first == Reason::stopped ? nullptr : known(account.stack.get(), false);
  // Frames that have no names then say no more of any sleep there.
  if (frames != nullptr && frames->kind == unknown_futex_kind && seen.kind == SLEEP_OWNED_MUTEX) {
    known_[account.stack->hash] = frames = nullptr;
  }
  // An idle loop's frames cannot know what its descriptors do.
  if (frames != nullptr && !is_stall(frames->reason) && is_stall(first) && first != Reason::unexplained &&
      !frames->knows_sockets && seen.futex == 0) {
    frames = nullptr;
  }
  if (frames != nullptr) {
    span.reason = frames->reason;
    span.is_unsure = !frames->unseen.empty();
    if (!frames->kind.empty() || span.reason != first) span.on.kind = frames->kind;
  }
  if (seen.kind == SLEEP_FUTEX && !account.stack && record.identity.in_scope) {
    span.on.kind = unknown_futex_kind;
    span.is_unsure = true;
  }
  if (span.on.kind == python_lock_kind) ask_python(account, span);
  if (earlier != nullptr && !account.still_sleeps() && !(earlier->is_unsure && is_stall(span.reason))) {
    span = *earlier;
    span.stack = account.stack;
  }

  const Behind known_behind = std::move(span.behind);
  span.behind = record.waker.in_softirq ? Behind{} : waker_of(record);
  if (span.reason == Reason::peer || span.reason == Reason::backpressure || span.on.kind == unsure_reply_kind) {
    if (!account.file.empty() && (earlier == nullptr || account.still_sleeps() || account.inode == span.object)) {
      name_channel(account, span);
    } else if (earlier != nullptr && span.on.name.find(':') != std::string::npos) {
      span.behind = waker_of(record).pid == known_behind.pid ? waker_of(record) : Behind{};
    }
  } else if (earlier == nullptr || account.still_sleeps()) {
    if (span.reason == Reason::lock) name_lock(account, frames, span);
    if (span.reason == Reason::memory) {
      name_memory(pressures_.memory_of(process_of(record.identity), record.header.time_ns), span);
    }
    if (span.reason == Reason::disk) name_disk(account, frames, span);
    if (span.reason == Reason::unexplained && account.stack) span.on.kind = sleeping_function(*account.stack);
    if (span.reason == Reason::child && account.still_sleeps()) span.behind = {record.suspects.kin.pid};
  }
  if (span.reason == Reason::stopped || span.reason == Reason::disk || span.reason == Reason::memory) span.behind = {};
  if (span.reason == Reason::stopped && (earlier == nullptr || account.still_sleeps())) name_stop(account, span);
  if (span.reason == Reason::no_work && !span.is_unsure) span.behind = waker_of(record);
  if (span.behind.pid == 0) span.behind = known_behind;
  // Python's locks and its queues have the same frames, so the probes are taught of each by itself.
  if (account.stack && earlier == nullptr && (frames == nullptr || frames->kind != python_lock_kind)) {
    // A look at the end of a sleep repeats what has been taught.
    const bool knows_better =
        frames != nullptr && (span.reason != first || frames->reads_pages || is_stall(span.reason));
    teach(record.stack, static_cast<std::uint8_t>(knows_better ? static_cast<time_reason>(span.reason) : REASON_COUNT));
  }
  return span;
}

ReasonSpan SleepReader::read(const sample_record& sample, const Stack* stack, std::string file) {
  ReasonSpan span{.form = ReasonSpan::Form::sample, .reason = Reason::running, .stack = keep(stack)};
  if (sample.interrupt.text[0] != '\0') {
    return {
        .form = span.form, .reason = Reason::interrupts, .on = {.kind = "IRQ", .name = comm_text(sample.interrupt)}};
  }
  const KnownWait* frames = known(stack, true);
  if (frames == nullptr) return span;
  span.reason = frames->reason;
  span.on.kind = frames->kind;
  if (span.reason == Reason::memory && sample.who.pid != 0) {
    name_memory(pressures_.memory_of({sample.who.pid, sample.parent_pid}, sample.header.time_ns), span);
  } else if (frames->holder == HolderSource::mmap_lock) {
    span.behind = {sample.suspects.mmap_lock.pid, sample.suspects.mmap_lock.tid};
  } else if (frames->holder == HolderSource::inode_lock) {
    span.behind = {sample.suspects.inode_lock.pid, sample.suspects.inode_lock.tid};
    span.on.name = std::move(file);
  }
  return span;
}

}  // namespace waitscope
