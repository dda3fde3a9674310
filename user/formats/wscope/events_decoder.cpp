#include "formats/wscope/events_decoder.hpp"

#include "abi/unnumbered_calls.hpp"

namespace waitscope::wscope {
namespace {

constexpr std::size_t max_total_format_bytes = std::size_t{64} << 20U;

std::uint32_t checked_cpu(std::uint32_t cpu) {
  require(cpu < max_cpus);
  return cpu;
}

}  // namespace

void EventsDecoder::load(std::string_view message, std::uint64_t first_ns) {
  const std::array columns{&kinds_, &times_, &cpus_, &actors_, &operands_, &call_operands_};
  for (Column* column : columns) *column = {};
  stacks_ = wakers_ = {};
  extras_ = Fields(message);
  listed_tasks_.clear();
  slots_ = {idle_task, no_task};
  predictions_ = {};
  time_ns_ = first_ns;

  for (Fields field(message); field.next();) {
    const std::uint32_t column = field.tag() - static_cast<std::uint32_t>(EventsField::kinds);
    if (column < columns.size()) {
      const std::string_view bytes = field.bytes();
      *columns[column] = {bytes.data(), bytes.data() + bytes.size()};
    } else if (field.is(EventsField::tasks)) {
      listed_tasks_.push_back(field.bytes());
      slots_.push_back(decode_task_id(listed_tasks_.back()));
    } else if (field.is(EventsField::formats)) {
      add_format(field.bytes());
    } else if (field.is(EventsField::call_names)) {
      unnumbered_call(Abi::unknown, field.bytes());
    } else if (field.is(EventsField::stack_table)) {
      table_.load(field.bytes());
    } else if (field.is(EventsField::stacks) || field.is(EventsField::wakers)) {
      const std::string_view bytes = field.bytes();
      (field.is(EventsField::stacks) ? stacks_ : wakers_) = {bytes.data(), bytes.data() + bytes.size()};
    }
  }
}

void EventsDecoder::add_format(std::string_view bytes) {
  EventType format = decode_format(bytes);
  if (format.index >= formats_.size()) formats_.resize(format.index + 1);
  std::unique_ptr<EventType>& known = formats_[format.index];
  if (known) return require(*known == format);
  require(format_bytes_ + bytes.size() <= max_total_format_bytes);
  format_bytes_ += bytes.size();
  known = std::make_unique<EventType>(std::move(format));
}

inline TaskId EventsDecoder::task_in(std::uint32_t slot) const {
  require(slot < slots_.size());
  return slots_[slot];
}

inline std::int16_t EventsDecoder::take_prio() {
  return static_cast<std::int16_t>(protozero::decode_zigzag64(operands_.take32()) + default_prio);
}

std::string_view EventsDecoder::take_extra() {
  while (extras_.next()) {
    if (extras_.is(EventsField::extras)) return extras_.bytes();
  }
  throw BadValue();
}

const CallDetail* EventsDecoder::take_detail(bool is_present) {
  if (!is_present) return nullptr;
  decode_detail(take_extra(), detail_);
  return &detail_;
}

[[gnu::always_inline]] inline Switch EventsDecoder::take_switch(std::uint32_t cpu, bool is_throttled) {
  const std::uint32_t next = operands_.take32();
  predictions_.slot_on(checked_cpu(cpu)) = next;
  return {task_in(next), narrowed<std::uint16_t>(operands_.take()), take_prio(), take_prio(),
          is_throttled ? operands_.take() : 0};
}

[[gnu::always_inline]] inline Wake EventsDecoder::take_wake(std::uint32_t cpu, WakeKind kind, bool on_cpu) {
  const std::uint64_t number = wakers_.take_or_zero();
  const Waker waker =
      number <= static_cast<std::uint64_t>(Waker::interrupt) ? static_cast<Waker>(number) : Waker::unknown;
  return {task_in(operands_.take32()), checked_cpu(operands_.take32() ^ cpu), take_prio(), kind, on_cpu, waker};
}

Migrate EventsDecoder::take_migrate(bool is_throttled) {
  return {task_in(operands_.take32()), checked_cpu(operands_.take32()), checked_cpu(operands_.take32()), take_prio(),
          is_throttled ? operands_.take() : 0};
}

CallEnter EventsDecoder::take_entry(bool has_detail) {
  const Syscall call = unpack_syscall(call_operands_.take());
  auto& args = predictions_.args_of(call);
  for (std::uint64_t& arg : args) arg ^= call_operands_.take();
  return {call, args, take_detail(has_detail)};
}

CallExit EventsDecoder::take_exit(bool has_detail) {
  return {unpack_syscall(call_operands_.take()), protozero::decode_zigzag64(call_operands_.take()),
          take_detail(has_detail)};
}

bool EventsDecoder::take_extra_event(std::uint64_t kind, Event& event) {
  Payload& payload = event.payload;
  require(kind >= static_cast<std::uint64_t>(EventKind::first_extra));
  const std::string_view extra = take_extra();
  if (kind > static_cast<std::uint64_t>(EventKind::owner)) return false;
  switch (static_cast<EventKind>(kind)) {
    case EventKind::task_update:
      task_ = decode_thread(extra).task;
      payload = TaskUpdate{&task_};
      break;
    case EventKind::task_found:
      payload = decode_found(extra);
      event.stack = table_.stack(stacks_.take_or_zero());
      break;
    case EventKind::throttle:
      payload = decode_throttle(extra, limit_);
      break;
    case EventKind::tracepoint: {
      std::uint32_t index = 0;
      std::uint64_t stack = 0;
      TypedEvent typed = decode_typed(extra, index, stack);
      require(index < formats_.size() && formats_[index] != nullptr);
      typed.type = formats_[index].get();
      payload = typed;
      event.stack = table_.stack(stack);
      break;
    }
    case EventKind::gap:
      payload = decode_gap(extra);
      break;
    case EventKind::owner:
      owned_ = decode_owner(extra);
      payload = OwnerUpdate{&owned_};
      break;
    default:
      payload = decode_loss(extra);
  }
  return true;
}

bool EventsDecoder::next(Event& event) {
  require(!__builtin_add_overflow(time_ns_, times_.take(), &time_ns_));
  event.time_ns = time_ns_;
  event.stack = nullptr;
  event.cpu = cpus_.take32() - 1;
  require(event.cpu < max_cpus || event.cpu == no_cpu);
  event.task = task_in(predictions_.slot_on(event.cpu) ^= actors_.take32());

  const std::uint64_t packed = kinds_.take();
  const std::uint64_t kind = packed >> kind_shift;
  const bool flag = (packed & 1U) != 0;
  if (kind > static_cast<std::uint64_t>(EventKind::call_exit)) return take_extra_event(kind, event);
  switch (static_cast<EventKind>(kind)) {
    case EventKind::switch_task:
      event.payload = take_switch(event.cpu, flag);
      event.stack = table_.stack(stacks_.take_or_zero());
      break;
    case EventKind::waking:
      event.payload = take_wake(event.cpu, WakeKind::waking, flag);
      break;
    case EventKind::wakeup:
      event.payload = take_wake(event.cpu, WakeKind::wakeup, flag);
      break;
    case EventKind::wakeup_new:
      event.payload = take_wake(event.cpu, WakeKind::wakeup_new, flag);
      break;
    case EventKind::migrate:
      event.payload = take_migrate(flag);
      break;
    case EventKind::call_enter:
      event.payload = take_entry(flag);
      break;
    default:
      event.payload = take_exit(flag);
  }
  return true;
}

}  // namespace waitscope::wscope
