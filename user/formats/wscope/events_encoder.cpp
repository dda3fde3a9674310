#include "formats/wscope/events_encoder.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "abi/unnumbered_calls.hpp"
#include "base/error.hpp"

namespace waitscope::wscope {
namespace {

constexpr std::size_t max_operands = 5;
constexpr std::size_t max_call_operands = 7;

std::uint32_t pack_prio(std::int16_t prio) { return protozero::encode_zigzag32(prio - default_prio); }

}  // namespace

void EventsEncoder::Column::move_to(std::string& out, EventsField field) {
  const auto size = static_cast<std::size_t>(next_ - bytes_.get());
  if (size > 0) protozero::pbf_writer(out).add_bytes(static_cast<std::uint32_t>(field), bytes_.get(), size);
  next_ = bytes_.get();
}

void EventsEncoder::Column::move_unless_zero_to(std::string& out, EventsField field) {
  if (std::count(bytes_.get(), next_, '\0') == next_ - bytes_.get()) next_ = bytes_.get();
  move_to(out, field);
}

EventsEncoder::EventsEncoder(StreamState& threads, StacksEncoder& table, std::uint32_t max_events)
    : threads_(threads),
      table_(table),
      kinds_(max_events),
      times_(max_events),
      cpus_(max_events),
      actors_(max_events),
      operands_(max_events * max_operands),
      call_operands_(max_events * max_call_operands),
      stacks_(max_events),
      wakers_(max_events) {}

inline std::uint32_t EventsEncoder::slot_of(TaskId id) {
  if (id == idle_task) return idle_slot;
  if (id == no_task) return no_task_slot;
  KnownThread& thread = threads_[id];
  if (thread.mark < first_mark_) list_task(thread);
  return static_cast<std::uint32_t>(thread.mark - first_mark_);
}

void EventsEncoder::list_task(KnownThread& thread) {
  thread.mark = next_mark_++;
  if (thread.is_named) {
    encode_task(scratch_, thread.task);
  } else {
    encode_task_id(scratch_, thread.task.id);
  }
  add_scratch(lists_, EventsField::tasks);
}

inline void EventsEncoder::add_kind(EventKind kind, bool flag) {
  kinds_.add(static_cast<unsigned>(kind) << kind_shift | (flag ? 1U : 0U));
}

void EventsEncoder::add_scratch(std::string& to, EventsField field) {
  protozero::pbf_writer(to).add_message(static_cast<std::uint32_t>(field), scratch_);
  scratch_.clear();
}

inline void EventsEncoder::add_call(Syscall call) {
  call_operands_.add(pack_syscall(call));
  if (!is_unnumbered(call) || std::ranges::count(listed_calls_, call.number) > 0) return;
  scratch_ = unnumbered_name(call);
  if (scratch_.empty()) return;
  listed_calls_.push_back(call.number);
  add_scratch(lists_, EventsField::call_names);
}

void EventsEncoder::add_detail(const CallDetail* detail) {
  if (detail == nullptr) return;
  encode_detail(scratch_, *detail);
  add_scratch(extras_, EventsField::extras);
}

template <typename Extra>
void EventsEncoder::add_extra(EventKind kind, const Extra& extra) {
  add_kind(kind);
  encode_extra(scratch_, extra);
  add_scratch(extras_, EventsField::extras);
}

inline void EventsEncoder::add_payload(const Event& event, const Switch& change) {
  add_kind(EventKind::switch_task, change.throttled_ns != 0);
  const std::uint32_t next = slot_of(change.next);
  predictions_.slot_on(event.cpu) = next;
  operands_.add(next);
  operands_.add(change.prev_state);
  operands_.add(pack_prio(change.prev_prio));
  operands_.add(pack_prio(change.next_prio));
  if (change.throttled_ns != 0) operands_.add(change.throttled_ns);
  stacks_.add(table_.number_of(event.stack));
}

inline void EventsEncoder::add_payload(const Event& event, const Wake& wake) {
  constexpr std::array kinds{EventKind::waking, EventKind::wakeup, EventKind::wakeup_new};
  add_kind(kinds[static_cast<std::size_t>(wake.kind)], wake.on_cpu);
  operands_.add(slot_of(wake.target));
  operands_.add(wake.target_cpu ^ event.cpu);
  operands_.add(pack_prio(wake.prio));
  wakers_.add(static_cast<std::uint64_t>(wake.waker));
}

void EventsEncoder::add_payload(const Event& /*event*/, const Migrate& migrate) {
  add_kind(EventKind::migrate, migrate.throttled_ns != 0);
  operands_.add(slot_of(migrate.target));
  operands_.add(migrate.from_cpu);
  operands_.add(migrate.to_cpu);
  operands_.add(pack_prio(migrate.prio));
  if (migrate.throttled_ns != 0) operands_.add(migrate.throttled_ns);
}

void EventsEncoder::add_payload(const Event& /*event*/, const CallEnter& entry) {
  add_kind(EventKind::call_enter, entry.detail != nullptr);
  add_call(entry.call);
  auto& last = predictions_.args_of(entry.call);
  for (std::size_t arg = 0; arg < last.size(); ++arg) call_operands_.add(entry.args[arg] ^ last[arg]);
  last = entry.args;
  add_detail(entry.detail);
}

void EventsEncoder::add_payload(const Event& /*event*/, const CallExit& exit) {
  add_kind(EventKind::call_exit, exit.detail != nullptr);
  add_call(exit.call);
  call_operands_.add(protozero::encode_zigzag64(exit.result));
  add_detail(exit.detail);
}

void EventsEncoder::add_payload(const Event& /*event*/, const TaskUpdate& update) {
  add_kind(EventKind::task_update);
  encode_task(scratch_, *update.task);
  add_scratch(extras_, EventsField::extras);
}

void EventsEncoder::add_payload(const Event& event, const TypedEvent& tracepoint) {
  const std::uint32_t index = tracepoint.type->index;
  if (index >= max_tracepoint_formats) {
    throw Error("a .wscope holds at most " + std::to_string(max_tracepoint_formats) + " kinds of tracepoint",
                "record fewer kinds");
  }
  if (index >= format_marks_.size()) format_marks_.resize(index + 1);
  if (format_marks_[index] < first_mark_) {
    format_marks_[index] = first_mark_;
    encode_format(scratch_, *tracepoint.type);
    add_scratch(lists_, EventsField::formats);
  }
  add_kind(EventKind::tracepoint);
  encode_typed(scratch_, tracepoint, table_.number_of(event.stack));
  add_scratch(extras_, EventsField::extras);
}

void EventsEncoder::add_payload(const Event& event, const TaskFound& found) {
  stacks_.add(table_.number_of(event.stack));
  add_extra(EventKind::task_found, found);
}

void EventsEncoder::add_payload(const Event& /*event*/, const Throttle& throttle) {
  add_extra(EventKind::throttle, throttle);
}

void EventsEncoder::add_payload(const Event& /*event*/, const Gap& gap) { add_extra(EventKind::gap, gap); }

void EventsEncoder::add_payload(const Event& /*event*/, const Loss& loss) { add_extra(EventKind::loss, loss); }

void EventsEncoder::add_payload(const Event& /*event*/, const OwnerUpdate& update) {
  add_extra(EventKind::owner, *update.cgroup);
}

void EventsEncoder::add(const Event& event, std::uint64_t delta_ns) {
  ++count_;
  times_.add(delta_ns);
  cpus_.add(static_cast<std::uint32_t>(event.cpu + 1));
  const std::uint32_t slot = slot_of(event.task);
  actors_.add(slot ^ std::exchange(predictions_.slot_on(event.cpu), slot));
  std::visit([&](const auto& payload) { add_payload(event, payload); }, event.payload);
}

void EventsEncoder::finish(std::string& out) {
  out += lists_;
  kinds_.move_to(out, EventsField::kinds);
  times_.move_to(out, EventsField::times);
  cpus_.move_to(out, EventsField::cpus);
  actors_.move_to(out, EventsField::actors);
  operands_.move_to(out, EventsField::operands);
  call_operands_.move_to(out, EventsField::call_operands);
  out += extras_;
  table_.finish(out, static_cast<std::uint32_t>(EventsField::stack_table));
  stacks_.move_unless_zero_to(out, EventsField::stacks);
  wakers_.move_unless_zero_to(out, EventsField::wakers);

  lists_.clear();
  listed_calls_.clear();
  extras_.clear();
  predictions_ = {};
  count_ = 0;
  first_mark_ = next_mark_;
  next_mark_ += first_listed_slot;
}

}  // namespace waitscope::wscope
