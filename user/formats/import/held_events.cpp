#include "formats/import/held_events.hpp"

#include <cstring>
#include <type_traits>
#include <utility>

namespace waitscope::import {
namespace {

constexpr std::size_t held_block_bytes = std::size_t{1} << 20U;

/// These point to nothing, but for Throttle and OwnerUpdate, which no importer makes.
template <typename Type>
concept IsHeldWhole = OneOf<Type, TaskFound, Switch, Wake, Migrate, Throttle, Gap, Loss, OwnerUpdate>;

struct HeldHead {
  std::uint64_t time_ns;
  std::uint32_t cpu;
  TaskId task;
  std::uint32_t kind;
  std::uint32_t synthetic;
};

/// Reads back what `HeldEvents::add` wrote. Only this process can have written it, so it is trusted.
class HeldBlock {
 public:
  explicit HeldBlock(std::string_view bytes) : rest_(bytes) {}

  void play(EventSink& sink) {
    Event event;
    while (!rest_.empty()) {
      const auto head = take<HeldHead>();
      event.time_ns = head.time_ns;
      event.cpu = head.cpu;
      event.task = head.task;
      event.synthetic = head.synthetic != 0;
      take_payload(head.kind, event.payload);
      sink.event(event);
    }
  }

 private:
  template <typename Value>
  Value take() {
    Value value;
    rest_.copy(reinterpret_cast<char*>(&value), sizeof(value));
    rest_.remove_prefix(sizeof(value));
    return value;
  }

  std::string_view take_text() {
    const auto size = take<std::uint32_t>();
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }

  template <std::size_t index = 0>
  void take_payload(std::size_t kind, Payload& payload) {
    if constexpr (index < std::variant_size_v<Payload>) {
      if (kind != index) return take_payload<index + 1>(kind, payload);
      complete(payload.emplace<index>(take<std::variant_alternative_t<index, Payload>>()));
    }
  }

  void complete(IsHeldWhole auto& /*value*/) {}
  void complete(TaskUpdate& update) {
    task_.id = take<TaskId>();
    for (std::int32_t* number : {&task_.tid, &task_.pid, &task_.parent_pid}) *number = take<std::int32_t>();
    for (std::string* text : {&task_.comm, &task_.process_comm}) *text = take_text();
    update.task = &task_;
  }
  void complete(OneOf<CallEnter, CallExit> auto& edge) {
    edge.detail = edge.detail != nullptr ? take_detail() : nullptr;
  }
  void complete(TypedEvent& tracepoint) {
    tracepoint.record = std::as_bytes(std::span(take_text()));
    tracepoint.text = take_text();
  }

  const CallDetail* take_detail() {
    detail_.texts.resize(take<std::size_t>());
    for (ArgText& text : detail_.texts) {
      text = {take<std::uint8_t>(), take<ArgText::Kind>(), take<bool>(), std::string(take_text())};
    }
    detail_.written_args = take_text();
    return &detail_;
  }

  std::string_view rest_;
  Task task_;
  CallDetail detail_;
};

}  // namespace

void HeldEvents::put_bytes(const void* bytes, std::size_t size) {
  if (size == 0) return;
  if (used_ + size > block_.size()) block_.resize(2 * (used_ + size));
  std::memcpy(&block_[used_], bytes, size);
  used_ += size;
}

void HeldEvents::put_text(std::string_view text) {
  put(static_cast<std::uint32_t>(text.size()));
  put_bytes(text.data(), text.size());
}

void HeldEvents::put_detail(const CallDetail* detail) {
  if (detail == nullptr) return;
  put(detail->texts.size());
  for (const ArgText& text : detail->texts) {
    put(text.index);
    put(text.kind);
    put(text.is_cut);
    put_text(text.text);
  }
  put_text(detail->written_args);
}

void HeldEvents::add(const Event& event) {
  static_assert(std::is_trivially_copyable_v<Payload>);
  put(HeldHead{event.time_ns, event.cpu, event.task, static_cast<std::uint32_t>(event.payload.index()),
               event.synthetic ? 1U : 0U});
  std::visit([&](const auto& payload) { put(payload); }, event.payload);
  std::visit(Overloaded{[&](const TaskUpdate& update) {
                          const Task& task = *update.task;
                          put(task.id);
                          for (const std::int32_t number : {task.tid, task.pid, task.parent_pid}) put(number);
                          put_text(task.comm);
                          put_text(task.process_comm);
                        },
                        [&](const OneOf<CallEnter, CallExit> auto& edge) { put_detail(edge.detail); },
                        [&](const TypedEvent& typed) {
                          put_text({reinterpret_cast<const char*>(typed.record.data()), typed.record.size()});
                          put_text(typed.text);
                        },
                        [](const IsHeldWhole auto&) {}},
             event.payload);
  if (used_ < held_block_bytes) return;
  if (!file_) file_.emplace();
  file_->append({reinterpret_cast<const char*>(&used_), sizeof(used_)});
  file_->append({block_.data(), std::exchange(used_, 0)});
}

void HeldEvents::play(EventSink& sink) {
  std::vector<char> block;
  for (std::uint64_t offset = 0; file_ && offset < file_->size(); offset += block.size()) {
    std::size_t size = 0;
    file_->pread(offset, {reinterpret_cast<char*>(&size), sizeof(size)});
    offset += sizeof(size);
    block.resize(size);
    file_->pread(offset, block);
    HeldBlock({block.data(), size}).play(sink);
  }
  HeldBlock({block_.data(), used_}).play(sink);
}

}  // namespace waitscope::import
