#include "capture/stack_resolver.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "base/shortage.hpp"
#include "capture/probes.hpp"
#include "capture/ring.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_new_stack_ids = 16384;
constexpr std::size_t max_new_endless_stack_bytes = 2 << 20;
constexpr std::size_t least_symbol_descriptors = 32;
constexpr std::uint64_t max_live_stack_bytes = 256 << 10;
/// The probe, and the tracepoint's code that calls it, are among this many innermost frames.
constexpr std::size_t max_tracer_frames = 6;

static_assert(sizeof(stack_record) + sizeof(__u64) * (MAX_USER_FRAMES + MAX_COPY_WORDS) <= Ring::max_record_bytes);
static_assert(WALK_UNREADABLE == static_cast<int>(StackCut::unreadable));

Symbols make_symbols(const CaptureOptions& options, const std::optional<Mapping>& exec_notes) {
  if (options.endless) {
    return Symbols([&exec_notes](pid_t pid) -> std::uint64_t {
      const exec_note& note = exec_notes->as<exec_note>()[static_cast<std::size_t>(pid) % EXEC_NOTES];
      return __atomic_load_n(&note.pid, __ATOMIC_RELAXED) == pid ? __atomic_load_n(&note.time_ns, __ATOMIC_RELAXED) : 0;
    });
  }
  const Scope& scope = options.scope;
  const bool are_known = (options.command_pid && !scope.all) || !scope.pids.empty() || !scope.tids.empty();
  return Symbols(are_known ? Symbols::Follow::watched_and_descendants : Symbols::Follow::all_processes);
}

bool is_outside_pid(pid_t pid) { return pid >= FIRST_OUTSIDE_TID; }
/// 0, which has no mappings, for a process that /proc does not show.
pid_t pid_in_proc(pid_t pid) { return is_outside_pid(pid) ? 0 : pid; }

Registers registers_of(const stack_record& record) {
  Registers registers{.pc = record.registers[USER_PC]};
  registers.set(Registers::sp, record.registers[USER_SP]);
  registers.set(Registers::fp, record.registers[USER_FP]);
  if (record.user_frames > 0) {
    --registers.pc;  // into the call that returns here
    return registers;
  }
#if defined(__aarch64__)
  for (unsigned number = 0; number <= USER_LINK; ++number) registers.set(number, record.registers[number]);
#else
  constexpr std::array<std::uint8_t, 16> places{10, 12, 11, 5, 13, 14, USER_FP, USER_SP, 9, 8, 7, 6, 3, 2, 1, 0};
  for (unsigned number = 0; number < places.size(); ++number) registers.set(number, record.registers[places[number]]);
  registers.set(Registers::link, registers.pc);  // which the rule for a PLT entry reads
#endif
  return registers;
}

/// For innermost code that no table covers: the rule of a function without a frame, if that is what leads to `caller`.
SimpleRule rule_without_frame([[maybe_unused]] const stack_record& record,
                              [[maybe_unused]] std::span<const std::byte> copy, std::uint64_t caller) {
#if defined(__aarch64__)
  if (code_address(record.registers[USER_LINK]) != caller) return {};
  return {.kind = SimpleRule::Kind::from_sp};
#else
  if (copy.size() < sizeof(caller) || std::memcmp(copy.data(), &caller, sizeof(caller)) != 0) return {};
  return {.kind = SimpleRule::Kind::from_sp, .return_saved = true, .cfa_offset = 8, .return_offset = -8};
#endif
}

/// Whether nothing lies above the frame of `last`. The dynamic loader's entry point has no table to say so.
bool is_at_stack_end(const stack_record& record, std::span<const std::byte> copy, CodeAddress last) {
  if (copy.size() != record.stack_room) return false;
  if (copy.empty()) return last.pc == record.registers[USER_PC];
  return copy.size() >= sizeof(last.pc) &&
         std::memcmp(copy.last(sizeof(last.pc)).data(), &last.pc, sizeof(last.pc)) == 0;
}

bool is_tracer_frame(const Frame& frame) {
  constexpr std::array<std::string_view, 4> prefixes{"bpf_prog_", "bpf_trace_run", "__bpf_trace_", "__traceiter_"};
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return frame.name.starts_with(prefix); });
}

/// Linux copies up to the first page that is not mapped.
std::span<const std::byte> read_thread_memory(pid_t tid, std::uint64_t address, std::span<std::byte> room) {
  const iovec here{room.data(), room.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
  const iovec there{reinterpret_cast<void*>(address), room.size()};
  return room.first(static_cast<std::size_t>(std::max<ssize_t>(process_vm_readv(tid, &here, 1, &there, 1, 0), 0)));
}

}  // namespace

StackResolver::StackResolver(const CaptureOptions& options, probes_bpf& object)
    : before_naming_(options.before_naming),
      symbols_(make_symbols(options, exec_notes_)),
      kernel_names_(bpf_program__fd(object.progs.name_kernel_code), object.bss->kernel_name),
      most_new_bytes_(options.endless ? max_new_endless_stack_bytes : SIZE_MAX / 2) {
  // A file that cannot be opened would look like one without names or unwind tables.
  if (spare_descriptors(least_symbol_descriptors) < least_symbol_descriptors) {
    throw errno_error("cannot read programs for their stacks", EMFILE, "");
  }
  if (options.unwind != Unwind::dwarf) rules_.emplace(bpf_map__fd(object.maps.frame_rules));
  if (options.endless)
    exec_notes_.emplace(bpf_map__fd(object.maps.exec_notes), 0, sizeof(exec_note) * EXEC_NOTES, false);
  if (options.command_pid) symbols_.watch(*options.command_pid);
  for (const pid_t pid : options.scope.pids) symbols_.watch(pid);
}

bool StackResolver::define(std::span<const std::byte> record) {
  if (record.size() < sizeof(stack_record)) return false;
  const auto& head = *reinterpret_cast<const stack_record*>(record.data());
  const std::span<const std::byte> rest = record.subspan(sizeof(head));
  if (rest.size() != (std::size_t{head.user_frames} + head.copied_words) * sizeof(__u64)) return false;
  if (head.kernel_frames > MAX_KERNEL_FRAMES || head.end > WALK_HANDED_OVER || head.other_words > head.copied_words)
    return false;
  if (stacks_.contains(head.id)) return true;
  if (before_naming_) before_naming_();
  const std::span<const std::byte> other = rest.last(head.other_words * sizeof(__u64));
  resolve(head, {reinterpret_cast<const __u64*>(rest.data()), head.user_frames},
          rest.first(rest.size() - other.size()).subspan(head.user_frames * sizeof(__u64)),
          [&](std::uint64_t address) -> std::optional<std::uint64_t> {
            if (!other.empty() && address == head.other.task + sizeof(__u64)) return head.other.end;
            return word_in(other, address - head.other.start);
          });
  return true;
}

void StackResolver::define_found(const stack_record& record) {
  resolve(record, {}, record.end == WALK_HANDED_OVER ? read_live_stack(record) : std::span<const std::byte>(),
          [&](std::uint64_t address) {
            std::array<std::byte, sizeof(__u64)> word{};
            return word_in(read_thread_memory(record.tid, address, word), 0);
          });
}

std::span<const std::byte> StackResolver::read_live_stack(const stack_record& record) {
  memory_.resize(max_live_stack_bytes);
  return read_thread_memory(record.tid, record.registers[USER_SP],
                            std::span(memory_).first(std::min<std::uint64_t>(record.stack_room, memory_.size())));
}

const Stack* StackResolver::find(std::uint64_t id) const {
  for (const auto* stacks : {&stacks_, &retired_}) {
    if (const auto known = stacks->find(id); known != stacks->end()) return known->second.get();
  }
  return nullptr;
}

std::string StackResolver::data_name(pid_t pid, std::uint64_t time_ns, std::uint64_t address) {
  std::string name = symbols_.data_name(pid_in_proc(pid), time_ns, address);
  symbols_.close_files();
  return name;
}

std::vector<std::string> StackResolver::warnings() const {
  std::vector<std::string> all = symbols_.warnings();
  if (has_met_outsider_) {
    all.emplace_back(
        "some processes' frames have no names, as they are outside this pid namespace: run in the host's, "
        "as with hostPID: true or --pid=host");
  }
  return all;
}

std::vector<std::string> StackResolver::recording_notes() {
  UnnamedCode unnamed(symbols_.look_back());
  for (const auto& [id, stack] : stacks_) unnamed.add(stack.get(), {}, 1);
  return unnamed.runtime_notes();
}

Hindsight StackResolver::name_late() {
  Hindsight hindsight = symbols_.look_back();
  table_.rename(hindsight.late_frame);
  return hindsight;
}

bool StackResolver::needs_new_ids() const {
  return stacks_.size() > kept_ + max_new_stack_ids || table_.bytes() > kept_bytes_ + most_new_bytes_ ||
         symbols_.renamings() != renamings_;
}

void StackResolver::retire_all() {
  retired_ = std::exchange(stacks_, {});
  kept_ = 0;
  renamings_ = symbols_.renamings();
}

void StackResolver::keep(std::uint64_t id) {
  if (stacks_.insert(retired_.extract(id)).inserted) ++kept_;
}

void StackResolver::drop_retired() {
  retired_ = {};
  kept_bytes_ = table_.bytes();
}

/// Otherwise the probes would copy the stack each time that they come to this address, which leads nowhere.
void StackResolver::teach_dead_end(const stack_record& record) {
  const CodeAddress address{record.registers[USER_PC], record.user_frames > 0};
  if (!rules_ || rules_->has(record.space, address)) return;
  if (is_outside_pid(record.pid) || symbols_.is_settled(record.pid, record.header.time_ns)) {
    rules_->add(record.space, address, {SimpleRule::Kind::outermost});
  }
}

Unwound StackResolver::finish_walk(const stack_record& record, std::span<const std::byte> copy,
                                   const OtherStack& other) {
  const std::uint64_t time_ns = record.header.time_ns;
  const Registers registers = registers_of(record);
  const bool goes_on = record.user_frames > 0;
  if (!symbols_.is_code(pid_in_proc(record.pid), time_ns, registers.pc)) {
    teach_dead_end(record);
    // A frame pointer that was only guessed at can lead anywhere.
    return goes_on ? Unwound{.cut = StackCut::no_unwind_table} : Unwound{{{registers.pc}}, StackCut::unreadable};
  }
  Unwound unwound = symbols_.unwind(record.pid, time_ns, registers, copy, other);
  // If the thread is still there, the rest can be read. That stands only for the first time, since the id does not
  // cover it, so it needs the rules to take over.
  if (rules_ && unwound.cut == StackCut::too_deep && record.copied_words == MAX_COPY_WORDS) {
    const std::span<const std::byte> live = read_live_stack(record);
    if (live.size() > copy.size() && std::memcmp(live.data(), copy.data(), copy.size()) == 0) {
      copy = live;
      unwound = symbols_.unwind(record.pid, time_ns, registers, copy, other);
    }
  }
  if (goes_on && !unwound.addresses.empty()) unwound.addresses.front() = {record.registers[USER_PC], true};
  if (unwound.addresses.empty()) return unwound;
  const CodeAddress last = unwound.addresses.back();
  if (is_at_stack_end(record, copy, last)) {
    unwound.cut = StackCut::none;
    if (rules_ && !rules_->has(record.space, last)) rules_->add(record.space, last, {SimpleRule::Kind::outermost});
  } else if (unwound.cut == StackCut::none && record.has_holes != 0 &&
             symbols_.simple_rule(record.pid, time_ns, last).kind != SimpleRule::Kind::outermost) {
    unwound.cut = StackCut::unreadable;
  }
  if (rules_) teach_rules(record, copy, unwound.addresses);
  return unwound;
}

void StackResolver::teach_rules(const stack_record& record, std::span<const std::byte> copy,
                                std::span<const CodeAddress> addresses) {
  const std::uint64_t time_ns = record.header.time_ns;
  for (const CodeAddress address : addresses) {
    if (rules_->has(record.space, address) || !symbols_.is_code(record.pid, time_ns, address.pc)) continue;
    SimpleRule rule = symbols_.simple_rule(record.pid, time_ns, address);
    if (rule.kind == SimpleRule::Kind::none && !address.is_return && addresses.size() > 1) {
      rule = rule_without_frame(record, copy, addresses[1].pc);
    }
    rules_->add(record.space, address, rule);
  }
}

void StackResolver::add_kernel_frames(const stack_record& record, std::vector<Frame>& frames) {
  for (std::size_t depth = record.kernel_frames; depth-- > 0;) {
    Frame frame = kernel_names_.frame_at({record.kernel[depth], true}, record.header.time_ns);
    if (depth < max_tracer_frames && is_tracer_frame(frame)) return;
    frames.push_back(std::move(frame));
  }
}

void StackResolver::resolve(const stack_record& record, std::span<const __u64> user_frames,
                            std::span<const std::byte> copy, const OtherStack& other) {
  const pid_t pid = pid_in_proc(record.pid);
  const std::uint64_t time_ns = record.header.time_ns;
  if (record.space != 0) {
    has_met_outsider_ |= is_outside_pid(record.pid);
    symbols_.note_space(pid, time_ns, record.space);
  }
  Unwound user;
  if (record.end == WALK_HANDED_OVER) {
    user = finish_walk(record, copy, other);
  } else {
    user.cut = static_cast<StackCut>(record.end);
  }
  // The probes take a dead end for the outermost frame.
  if (record.end == WALK_WHOLE && !user_frames.empty() &&
      !symbols_.is_code(pid, time_ns, user_frames.back() - (user_frames.size() > 1 ? 1 : 0))) {
    const bool has_strayed = symbols_.is_code(pid, time_ns, user_frames.front());
    user.cut = has_strayed ? StackCut::no_unwind_table : StackCut::unreadable;
    if (has_strayed) user_frames = user_frames.first(user_frames.size() - 1);
  }
  if (user_frames.size() + user.addresses.size() > MAX_USER_FRAMES) {
    user.addresses.resize(MAX_USER_FRAMES - std::min<std::size_t>(user_frames.size(), MAX_USER_FRAMES));
    user.cut = StackCut::too_deep;
  }
  std::vector<Frame> frames;
  frames.reserve(user.addresses.size() + user_frames.size() + record.kernel_frames);
  const auto add = [&](CodeAddress address) { frames.push_back(symbols_.user_frame(pid, time_ns, address)); };
  std::for_each(user.addresses.rbegin(), user.addresses.rend(), add);
  for (std::size_t depth = user_frames.size(); depth-- > 0;) add({user_frames[depth], depth > 0});
  if (user.cut == StackCut::no_unwind_table && !frames.empty()) {
    const CodeAddress last =
        !user.addresses.empty() ? user.addresses.back() : CodeAddress{user_frames.back(), user_frames.size() > 1};
    user.cut = frames.front().module == "[jit]" ? StackCut::no_frame_pointer : symbols_.cut_at(pid, time_ns, last);
  }
  symbols_.close_files();
  add_kernel_frames(record, frames);
  if (!frames.empty()) stacks_[record.id] = table_.intern(frames, user.cut);
}

}  // namespace waitscope
