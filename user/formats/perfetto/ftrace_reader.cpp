#include "formats/perfetto/ftrace_reader.hpp"

#include <array>

#include "base/text.hpp"
#include "formats/ftrace/event_formats.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/import/markers.hpp"
#include "formats/perfetto/schema.hpp"
#include "formats/protobuf_fields.hpp"

namespace waitscope::perfetto {
namespace {

/// As kernels before 4.14 describe `prev_state`. Preemption moved up a bit in 4.8.
constexpr std::string_view old_states =
    R"({ 1, "S" }, { 2, "D" }, { 4, "T" }, { 8, "t" }, { 16, "Z" }, { 32, "X" }, { 64, "x" }, { 128, "K" }, )"
    R"({ 256, "W" }, { 512, "P" }, { 1024, "N" }) & 6144 ? "+")";

/// Goes before a name.
struct HeldCompact {
  Held kind;
  std::int16_t prio;
  std::int32_t tid;
  std::uint32_t state_or_cpu;
  std::uint32_t flags;
};

/// A message of an event, by its fields' numbers, which are small.
struct FlatEvent {
  explicit FlatEvent(std::string_view message) {
    for (Fields field(message); field.next();) {
      if (field.tag() >= numbers.size()) continue;
      field.has_bytes() ? void(texts[field.tag()] = field.bytes()) : void(numbers[field.tag()] = field.number());
    }
  }

  template <typename Number = std::int32_t>
  Number number(auto field) const {
    return static_cast<Number>(numbers[static_cast<Tag>(field)]);
  }
  std::string_view text(auto field) const { return texts[static_cast<Tag>(field)]; }
  import::Named thread(auto tid, auto comm) const { return {number(tid), up_to_nul(text(comm))}; }

  std::array<std::uint64_t, 8> numbers{};
  std::array<std::string_view, 8> texts;
};

struct EventHead {
  explicit EventHead(std::string_view event) {
    for (Fields field(event); field.next();) {
      if (field.is(FtraceEvent::timestamp)) {
        time_ns = field.number();
      } else if (field.is(FtraceEvent::pid)) {
        tid = field.int32();
      } else if (field.is(FtraceEvent::common_flags)) {
        flags = static_cast<std::uint8_t>(field.number());
      } else if (field.has_bytes()) {
        kind = FtraceEvent{field.tag()};
        content = field.bytes();
      }
    }
  }

  std::uint64_t time_ns = 0;
  std::int32_t tid = 0;
  std::uint8_t flags = 0;
  FtraceEvent kind{};
  std::string_view content;
};

/// One of the packed lists that hold a field of all events.
class CompactColumn {
 public:
  CompactColumn(std::string_view packed = {}) : at_(packed.begin()), end_(packed.end()) {}
  bool empty() const { return at_ == end_; }
  std::uint64_t take() { return protozero::decode_varint(&at_, end_); }

 private:
  const char* at_;
  const char* end_;
};

}  // namespace

void FtraceReader::add_bundle(std::string_view bundle) {
  std::uint32_t cpu = 0;
  bool follows_loss = false;
  for (Fields field(bundle); field.next();) {
    if (field.is(Bundle::cpu)) cpu = field.number32();
    if (field.is(Bundle::lost_events)) follows_loss = field.flag();
  }
  require(cpu < max_cpus);
  // The first of each CPU may have the flag for what came before the recording.
  if (follows_loss && backlog_.has_events_on(cpu)) backlog_.note_dropped(cpu, 0);
  starts_late |= follows_loss && !backlog_.has_events_on(cpu);
  for (Fields field(bundle); field.next();) {
    if (field.is(Bundle::event)) add_event(cpu, field.bytes());
    if (field.is(Bundle::compact_sched)) add_compact(cpu, field.bytes());
  }
}

void FtraceReader::add_event(std::uint32_t cpu, std::string_view event) {
  using enum FtraceEvent;
  const EventHead head(event);
  require(head.time_ns != 0);
  constexpr std::array read_kinds{
      sched_switch, sched_waking, sched_wakeup, sched_wakeup_new,   sched_migrate_task, print,  sys_enter,
      sys_exit,     task_newtask, task_rename,  sched_process_exec, sched_process_fork, generic};
  // The last switch of a thread tells of its exit.
  if (head.kind == sched_process_exit || head.kind == sched_process_free) return;
  if (std::ranges::find(read_kinds, head.kind) == read_kinds.end()) return void(++unread_events);
  has_events |= head.kind != task_rename;
  facts.switches |= head.kind == sched_switch;
  facts.wakings |= head.kind == sched_waking;
  facts.wakeups |= head.kind == sched_wakeup;
  facts.calls |= head.kind == sys_enter;
  if (head.kind == print && !has_markers)
    has_markers = import::parse_marker(FlatEvent(head.content).text(Print::text)).has_value();
  backlog_.add(head.time_ns, cpu, import::Backlog::no_stack, import::bytes_of(Held::event), event);
}

void FtraceReader::add_compact(std::uint32_t cpu, std::string_view compact) {
  using enum Compact;
  std::array<CompactColumn, static_cast<Tag>(waking_flags) + 1> columns;
  names_.clear();
  for (Fields field(compact); field.next();) {
    if (field.is(name)) names_.push_back(field.bytes());
    if (!field.is(name) && field.tag() < columns.size()) columns[field.tag()] = field.bytes();
  }
  const auto column = [&](Compact field) -> CompactColumn& { return columns[static_cast<Tag>(field)]; };
  const auto add_all = [&](Held kind, Compact times, Compact prios, Compact tids, Compact states_or_cpus,
                           Compact name_places) {
    for (std::uint64_t time_ns = 0; !column(times).empty();) {
      time_ns += column(times).take();
      const bool has_flags = kind == Held::compact_waking && !column(waking_flags).empty();
      const HeldCompact held{kind, static_cast<std::int16_t>(column(prios).take()),
                             static_cast<std::int32_t>(column(tids).take()),
                             static_cast<std::uint32_t>(column(states_or_cpus).take()),
                             has_flags ? static_cast<std::uint32_t>(column(waking_flags).take()) : 0};
      const std::uint64_t place = column(name_places).take();
      require(place < names_.size());
      backlog_.add(time_ns, cpu, import::Backlog::no_stack, import::bytes_of(held), names_[place].substr(0, 64));
      (kind == Held::compact_switch ? facts.switches : facts.wakings) = true;
    }
  };
  // Of two at one time, the waking is the cause.
  add_all(Held::compact_waking, waking_time, waking_prio, waking_tid, waking_cpu, waking_name);
  add_all(Held::compact_switch, switch_time, switch_prio, switch_tid, switch_state, switch_name);
}

void FtraceReader::start(const Machine& machine, Abi abi) {
  abi_ = abi;
  if (!machine.release.empty()) states_.emplace(has_todays_states(machine.release) ? "" : old_states);
  prios_.assign(max_cpus, default_prio);
}

void FtraceReader::play_switch(import::Importer& importer, import::Origin& at, import::KernelSwitch change,
                               std::uint64_t state) {
  constexpr std::uint64_t longest_lead_ns = 1'000'000;
  if (change.knows_prev)
    change.prev_state =
        states_ ? states_->translate(state) : import::state_from_number(static_cast<std::int64_t>(state));
  if (const auto left = leaving_.empty() ? leaving_.end() : leaving_.find(change.prev.tid); left != leaving_.end()) {
    if (at.time_ns - left->second.time_ns < longest_lead_ns) at.stack = left->second.stack;
    leaving_.erase(left);
  }
  prios_[at.cpu] = change.next_prio;
  importer.on_switch(at, change);
}

void FtraceReader::play(import::Importer& importer, import::Origin& at, std::string_view record) {
  const auto kind = static_cast<Held>(record.front());
  if (kind == Held::event) return play_event(importer, at, record.substr(1));
  if (kind == Held::leaving_stack) {
    if (leaving_.size() < max_live_tasks) leaving_[import::take_value<HeldThread>(record).tid] = {at.time_ns, at.stack};
    return;
  }
  // These leave out the running thread, which the event before them shows.
  const auto held = import::take_value<HeldCompact>(record);
  const std::optional<std::int32_t> running = importer.running_on(at.cpu);
  at.tid = running.value_or(0);
  if (kind == Held::compact_switch) {
    return play_switch(importer, at,
                       {.prev = {at.tid},
                        .next = {held.tid, record},
                        .prev_prio = prios_[at.cpu],
                        .next_prio = held.prio,
                        .knows_prev = running.has_value()},
                       held.state_or_cpu);
  }
  at.context = import::context_of(static_cast<std::uint8_t>(held.flags));
  at.knows_tid = running.has_value();
  importer.on_wake(at, WakeKind::waking, {held.tid, record}, held.prio, held.state_or_cpu);
}

void FtraceReader::play_event(import::Importer& importer, import::Origin& at, std::string_view event) {
  const EventHead head(event);
  at.tid = head.tid;
  if (head.kind == FtraceEvent::generic) return carry_generic(importer, at, head.content);
  const FlatEvent fields(head.content);
  const auto prio = [&](auto field) { return fields.number<std::int16_t>(field); };
  const auto cpu = [&](auto field) { return fields.number<std::uint32_t>(field); };
  const auto wake = [&](WakeKind kind) {
    at.context = import::context_of(head.flags);
    importer.on_wake(at, kind, fields.thread(SchedWake::pid, SchedWake::comm), prio(SchedWake::prio),
                     cpu(SchedWake::target_cpu));
  };
  switch (head.kind) {
    case FtraceEvent::sched_switch:
      return play_switch(importer, at,
                         {.prev = fields.thread(SchedSwitch::prev_pid, SchedSwitch::prev_comm),
                          .next = fields.thread(SchedSwitch::next_pid, SchedSwitch::next_comm),
                          .prev_prio = prio(SchedSwitch::prev_prio),
                          .next_prio = prio(SchedSwitch::next_prio),
                          .is_bridge = head.flags == ftrace::bridge_mark},
                         fields.number<std::uint64_t>(SchedSwitch::prev_state));
    case FtraceEvent::sched_waking:
      return wake(WakeKind::waking);
    case FtraceEvent::sched_wakeup:
      return wake(WakeKind::wakeup);
    case FtraceEvent::sched_wakeup_new:
      return wake(WakeKind::wakeup_new);
    case FtraceEvent::sched_migrate_task:
      return importer.on_migrate(at, fields.thread(SchedMigrate::pid, SchedMigrate::comm), prio(SchedMigrate::prio),
                                 cpu(SchedMigrate::orig_cpu), cpu(SchedMigrate::dest_cpu));
    case FtraceEvent::task_newtask:
      return importer.note_fork(at, fields.thread(NewTask::pid, NewTask::comm),
                                fields.number<std::uint64_t>(NewTask::clone_flags));
    case FtraceEvent::sched_process_fork:
      return importer.note_fork(at, fields.thread(ProcessFork::child_pid, ProcessFork::child_comm), std::nullopt);
    case FtraceEvent::task_rename:
      return importer.note_process(fields.thread(TaskRename::pid, TaskRename::new_comm), unknown_pid, true);
    case FtraceEvent::sched_process_exec:
      return importer.note_exec(at, fields.number(ProcessExec::old_pid));
    case FtraceEvent::sys_exit:
      return importer.on_exit(at, {{abi_, fields.number(SysEdge::id)}, fields.number<std::int64_t>(SysEdge::value)});
    case FtraceEvent::sys_enter: {
      CallEnter entry{.call = {abi_, fields.number(SysEdge::id)}};
      std::size_t count = 0;
      each_number_in(head.content, SysEdge::value, [&](std::uint64_t arg) {
        if (count < entry.args.size()) entry.args[count++] = arg;
      });
      return importer.on_enter(at, entry);
    }
    default: {
      const std::string_view text = fields.text(Print::text);
      return carry(importer, at, import::marker_event_name, text.substr(0, text.find_last_not_of('\n') + 1));
    }
  }
}

void FtraceReader::carry(import::Importer& importer, const import::Origin& at, std::string_view name,
                         std::string_view text) {
  auto known = types_.find(name);
  if (known == types_.end()) known = types_.emplace(name, &importer.add_format({.name = std::string(name)})).first;
  importer.on_tracepoint(at, {.type = known->second, .text = text});
}

void FtraceReader::carry_generic(import::Importer& importer, const import::Origin& at, std::string_view generic) {
  constexpr std::size_t longest_name = 128;
  std::string_view name;
  std::string text;
  for (Fields field(generic); field.next();) {
    if (field.is(Generic::name)) name = field.bytes(longest_name);
    if (!field.is(Generic::field)) continue;
    const FlatEvent value(field.bytes());
    text.append(text.empty() ? "" : " ");
    // That is how we write an event that was only text.
    if (value.text(GenericField::name) != "details") text.append(value.text(GenericField::name)).append("=");
    if (value.text(GenericField::text).data() != nullptr) {
      text += value.text(GenericField::text);
    } else if (const auto number = value.number<std::int64_t>(GenericField::signed_number); number != 0) {
      text += std::to_string(number);
    } else {
      text += std::to_string(value.number<std::uint64_t>(GenericField::unsigned_number));
    }
  }
  require(!name.empty());
  carry(importer, at, name, text);
}

}  // namespace waitscope::perfetto
