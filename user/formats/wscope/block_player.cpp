#include "formats/wscope/block_player.hpp"

#include <zstd.h>

#include <algorithm>

namespace waitscope::wscope {
namespace {

/// Over two years.
constexpr std::uint64_t max_length_ns = std::uint64_t{1} << 56U;

}  // namespace

BlockPlayer::BlockPlayer(EventSink& sink, ReadOptions options)
    : sink_(sink), options_(std::move(options)), context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

void BlockPlayer::play(const Label& label, std::string_view block) {
  apply_block(label, decompress(block.substr(label.own_bytes)));
}

void BlockPlayer::skip_to(const Label& checkpoint) {
  next_event_ = checkpoint.events_before;
  start_restating(true);
}

std::string_view BlockPlayer::decompress(std::string_view frame) {
  if (frame.empty()) return {};
  const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  require(size <= max_frame_bytes);
  message_.resize(std::max<std::size_t>(message_.size(), size));
  require(ZSTD_decompressDCtx(context_.get(), message_.data(), size, frame.data(), frame.size()) == size);
  return {message_.data(), size};
}

void BlockPlayer::apply_block(const Label& label, std::string_view message) {
  if (!has_begun) {
    require(label.kind == BlockKind::header && !message.empty());
    begin(decode_header(message));
  }
  if (label.kind != BlockKind::events && label.kind != BlockKind::checkpoint && label.kind != BlockKind::end) return;
  require(label.first_ns >= time_ns_ && label.last_ns >= label.first_ns && label.events_before >= next_event_);
  require(label.last_ns - header_.start_ns <= max_length_ns);
  if (label.events_before > next_event_) lose_events_until(label);
  time_ns_ = label.first_ns;
  const bool is_past_slice = time_ns_ - header_.start_ns >= options_.to_ns.value_or(UINT64_MAX);
  if (label.kind == BlockKind::end || (is_past_slice && !(options_.reads_on && options_.reads_on(time_ns_)))) {
    is_done = true;
  } else if (label.kind == BlockKind::events) {
    play_events(label, message);
  } else {
    load_stacks_of_checkpoint(message);
    if (is_restating_) play_checkpoint(message);
  }
  reached_ns_ = label.last_ns;
}

void BlockPlayer::begin(Header header) {
  header_ = std::move(header.stream);
  time_ns_ = header_.start_ns;
  next_event_ = header.events_before;
  if (next_event_ > 0) start_restating(true);
  has_begun = true;
  for (const CpuPlace& place : header_.cpus) seen_cpus_[place.cpu] = true;
  sink_.begin(header_);
}

void BlockPlayer::start_restating(bool takes_states) {
  is_restating_ = true;
  takes_states_ = takes_states;
  restated_ = {};
  next_part_ = 0;
}

void BlockPlayer::restate(const Thread& thread, bool with_state) {
  const TaskId id = thread.task.id;
  if (!restated_.insert(id).second || !thread.is_named) return;
  sink_.event({time_ns_, no_cpu, id, TaskUpdate{&thread.task}});
  sink_.event(with_state ? Event{time_ns_, thread.cpu, id, thread.found, false, stacks_.stack(thread.stack)}
                         : Event{time_ns_, no_cpu, id, Gap{}});
}

/// Later blocks rest on them, whether or not the checkpoint is played.
void BlockPlayer::load_stacks_of_checkpoint(std::string_view message) {
  for (Fields field(message); field.next();) {
    if (field.is(CheckpointField::stack_table)) stacks_.load(field.bytes());
  }
}

void BlockPlayer::play_checkpoint(std::string_view message) {
  std::uint64_t part = 0;
  bool is_last = false;
  for (Fields field(message); field.next();) {
    if (field.is(CheckpointField::threads)) restate(decode_thread(field.bytes()), takes_states_);
    if (field.is(CheckpointField::owners)) {
      const OwnedCgroup named = decode_owner(field.bytes());
      sink_.event({time_ns_, no_cpu, no_task, OwnerUpdate{&named}});
    }
    if (field.is(CheckpointField::part)) part = field.number();
    if (field.is(CheckpointField::is_last)) is_last = field.flag();
  }
  if (part != 0 && part != next_part_) return;
  next_part_ = part + 1;
  if (!is_last) return;
  is_restating_ = false;
  restated_ = {};
}

void BlockPlayer::play_events(const Label& label, std::string_view message) {
  decoder_.load(message, label.first_ns);
  takes_states_ = false;
  next_part_ = 0;
  if (is_restating_) {
    for (const std::string_view listed : decoder_.listed_tasks()) restate(decode_thread(listed), false);
    if (restated_.size() > max_live_tasks) restated_ = {};
  }
  Event event;
  for (std::uint32_t left = label.event_count; left > 0; --left) {
    const bool is_known = decoder_.next(event);
    require(event.time_ns <= label.last_ns);
    time_ns_ = event.time_ns;
    ++next_event_;
    if (event.cpu != no_cpu) seen_cpus_[event.cpu] = true;
    if (is_known) {
      sink_.event(event);
    } else {
      ++unknown_events;
    }
  }
}

void BlockPlayer::lose_events_until(const Label& label) {
  const std::uint64_t count = label.events_before - next_event_;
  lost_events += count;
  next_event_ = label.events_before;
  sink_.event({time_ns_, no_cpu, no_task, Gap{}});
  for (std::uint32_t cpu = 0; cpu < max_cpus; ++cpu) {
    if (seen_cpus_[cpu]) sink_.event({time_ns_, cpu, idle_task, Gap{}});
  }
  // A slice that starts within the hole must count it too.
  const std::uint64_t into_ns =
      std::clamp(options_.from_ns.value_or(0), time_ns_ - header_.start_ns, label.first_ns - header_.start_ns);
  sink_.event({header_.start_ns + into_ns, no_cpu, no_task, Loss{LossReason::bad_record, count}});
  start_restating(false);
}

}  // namespace waitscope::wscope
