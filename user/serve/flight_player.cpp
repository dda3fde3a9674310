#include "serve/flight_player.hpp"

#include <zstd.h>

#include <utility>

#include "formats/wscope/label.hpp"

namespace waitscope {

void FlightPlayer::play(std::string_view block) {
  using wscope::BlockKind;
  const wscope::Label label = wscope::parse_label(block).value();
  if (label.kind == BlockKind::end) return sink_.end(label.last_ns);
  const std::string_view frame = block.substr(label.own_bytes);
  message_.resize(frame.empty() ? 0 : ZSTD_getFrameContentSize(frame.data(), frame.size()));
  if (ZSTD_decompress(message_.data(), message_.size(), frame.data(), frame.size()) != message_.size()) {
    throw std::bad_alloc();
  }

  if (!std::exchange(has_begun_, true)) {
    needs_states_ = label.events_before > 0;
    sink_.begin(wscope::decode_header(message_).stream);
  } else if (label.kind == BlockKind::checkpoint) {
    play_checkpoint(label.first_ns);
  } else if (label.kind == BlockKind::events) {
    decoder_.load(message_, label.first_ns);
    Event event;
    for (std::uint32_t left = label.event_count; left > 0 && decoder_.next(event); --left) sink_.event(event);
  }
}

void FlightPlayer::play_checkpoint(std::uint64_t time_ns) {
  using wscope::CheckpointField;
  for (wscope::Fields field(message_); field.next();) {
    if (field.is(CheckpointField::stack_table)) stacks_.load(field.bytes());
  }
  for (wscope::Fields field(message_); needs_states_ && field.next();) {
    if (field.is(CheckpointField::is_last)) needs_states_ = !field.flag();
    if (!field.is(CheckpointField::threads)) continue;
    const wscope::Thread thread = wscope::decode_thread(field.bytes());
    sink_.event({time_ns, no_cpu, thread.task.id, TaskUpdate{&thread.task}});
    sink_.event({time_ns, thread.cpu, thread.task.id, thread.found, false, stacks_.stack(thread.stack)});
  }
}

}  // namespace waitscope
