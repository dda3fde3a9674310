#include "formats/wscope/reader.hpp"

#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/wscope/events_decoder.hpp"
#include "formats/wscope/label.hpp"

namespace waitscope::wscope {
namespace {

constexpr std::size_t scan_bytes = std::size_t{64} << 10U;
/// Over two years.
constexpr std::uint64_t max_length_ns = std::uint64_t{1} << 56U;

class Reader {
 public:
  Reader(Input& input, EventSink& sink, const ReadOptions& options) : input_(input), sink_(sink), options_(options) {
    if (!context_) throw std::bad_alloc();
  }

  std::vector<std::string> run() {
    while (!is_done_) {
      const std::optional<Label> label = next_label();
      if (!label) break;
      read_block(*label);
    }
    if (!has_begun_) {
      throw Error(input_.name() + " is a .wscope that is cut short or damaged before the end of its header",
                  "nothing in it can be read: copy it again");
    }
    if (!is_done_) end_early();
    sink_.end(std::max(time_ns_, reached_ns_));
    if (first_damage_) {
      notes_.push_back(fmt::format("{} is damaged, first at byte {}; events lost: {}", input_.name(),
                                   format_count(*first_damage_), format_count(lost_events_)));
      if (stacks_.missed() > 0) notes_.back() += "; stacks lost: " + format_count(stacks_.missed());
    }
    if (unknown_events_ > 0) {
      notes_.push_back(fmt::format("{} has events of kinds that only a newer waitscope knows; skipped: {}",
                                   input_.name(), format_count(unknown_events_)));
    }
    return notes_;
  }

 private:
  void note_damage(std::uint64_t offset) { first_damage_ = first_damage_.value_or(offset); }

  /// Moves on to the next label, past any damage.
  std::optional<Label> next_label() {
    const std::uint64_t start = input_.offset();
    for (std::size_t wanted = max_label_bytes;; wanted = scan_bytes) {
      const std::string_view ahead = input_.peek(wanted);
      if (const std::size_t at = find_label(ahead); at != std::string_view::npos) {
        input_.consume(at);
        if (input_.offset() != start) note_damage(start);
        return parse_label(ahead.substr(at));
      }
      if (ahead.size() < wanted) return std::nullopt;
      input_.consume(ahead.size() - max_label_bytes + 1);
    }
  }

  void check_features(const Label& label) const {
    const std::uint64_t unknown = label.required_features & ~known_features;
    if (unknown == 0) return;
    throw Error(fmt::format("{} needs features that this waitscope lacks (.wscope version {}, feature bits {:#x})",
                            input_.name(), label.version, unknown),
                "read it with a newer waitscope");
  }

  void read_block(const Label& label) {
    check_features(label);
    const std::uint64_t offset = input_.offset();
    try {
      require(label.frame_bytes <= max_frame_bytes);
      const std::string_view block = input_.peek(label.block_bytes()).substr(0, label.block_bytes());
      if (block.size() < label.block_bytes()) {
        // The end of the file, unless bytes are missing from the middle and more labels follow.
        cut_events_ = label.event_count;
        input_.consume(label.own_bytes);
        cut_at_ = offset;
        return;
      }
      if (const auto cut = std::exchange(cut_at_, std::nullopt)) note_damage(*cut);
      const std::string_view message = decompress(block.substr(label.own_bytes));
      apply_block(label, message);
      input_.consume(block.size());
      if (label.kind == BlockKind::header && !std::exchange(has_sought_, true)) seek_to_slice();
      if (label.kind == BlockKind::end && is_done_ && !input_.peek(1).empty()) {
        notes_.push_back(input_.name() + " has more bytes after the end of its recording; they were not read");
      }
    } catch (const protozero::exception&) {
      // The frame's length may be what is wrong, so the search for the next label starts within it.
      note_damage(offset);
      input_.consume(label.own_bytes);
    }
  }

  std::string_view decompress(std::string_view frame) {
    if (frame.empty()) return {};
    const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    require(size <= max_frame_bytes);
    message_.resize(std::max<std::size_t>(message_.size(), size));
    require(ZSTD_decompressDCtx(context_.get(), message_.data(), size, frame.data(), frame.size()) == size);
    return {message_.data(), size};
  }

  void apply_block(const Label& label, std::string_view message) {
    if (!has_begun_) {
      require(label.kind == BlockKind::header && !message.empty());
      begin(decode_header(message));
    }
    if (label.kind != BlockKind::events && label.kind != BlockKind::checkpoint && label.kind != BlockKind::end) return;
    require(label.first_ns >= time_ns_ && label.last_ns >= label.first_ns && label.events_before >= next_event_);
    require(label.last_ns - header_.start_ns <= max_length_ns);
    if (label.events_before > next_event_) lose_events_until(label);
    time_ns_ = label.first_ns;
    if (label.kind == BlockKind::end || time_ns_ - header_.start_ns >= options_.to_ns.value_or(UINT64_MAX)) {
      is_done_ = true;
    } else if (label.kind == BlockKind::events) {
      play_events(label, message);
    } else {
      load_stacks_of_checkpoint(message);
      if (is_restating_) play_checkpoint(message);
    }
    reached_ns_ = label.last_ns;
  }

  void begin(Header header) {
    header_ = std::move(header.stream);
    time_ns_ = header_.start_ns;
    next_event_ = header.events_before;
    if (next_event_ > 0) start_restating(true);
    has_begun_ = true;
    for (const CpuPlace& place : header_.cpus) seen_cpus_[place.cpu] = true;
    sink_.begin(header_);
  }

  /// Hops from label to label, to the last checkpoint before the slice.
  void seek_to_slice() {
    if (!options_.from_ns || !input_.size()) return;
    std::optional<std::pair<std::uint64_t, Label>> best;
    for (std::uint64_t offset = input_.offset();;) {
      const std::optional<Label> label = parse_label(input_.read_at(offset, max_label_bytes));
      if (!label || label->kind == BlockKind::end || label->first_ns - header_.start_ns >= *options_.from_ns) break;
      check_features(*label);
      const bool is_first_part = !best || best->second.events_before != label->events_before;
      if (label->kind == BlockKind::checkpoint && is_first_part) best = {offset, *label};
      offset += label->block_bytes();
    }
    if (!best) return;
    input_.seek(best->first);
    next_event_ = best->second.events_before;
    start_restating(true);
  }

  void start_restating(bool takes_states) {
    is_restating_ = true;
    takes_states_ = takes_states;
    restated_ = {};
    next_part_ = 0;
  }

  void restate(const Thread& thread, bool with_state) {
    const TaskId id = thread.task.id;
    if (!restated_.insert(id).second || !thread.is_named) return;
    sink_.event({time_ns_, no_cpu, id, TaskUpdate{&thread.task}});
    sink_.event(with_state ? Event{time_ns_, thread.cpu, id, thread.found, false, stacks_.stack(thread.stack)}
                           : Event{time_ns_, no_cpu, id, Gap{}});
  }

  /// Later blocks rest on them, whether or not the checkpoint is played.
  void load_stacks_of_checkpoint(std::string_view message) {
    for (Fields field(message); field.next();) {
      if (field.is(CheckpointField::stack_table)) stacks_.load(field.bytes());
    }
  }

  void play_checkpoint(std::string_view message) {
    std::uint64_t part = 0;
    bool is_last = false;
    for (Fields field(message); field.next();) {
      if (field.is(CheckpointField::threads)) restate(decode_thread(field.bytes()), takes_states_);
      if (field.is(CheckpointField::part)) part = field.number();
      if (field.is(CheckpointField::is_last)) is_last = field.flag();
    }
    if (part != 0 && part != next_part_) return;
    next_part_ = part + 1;
    if (!is_last) return;
    is_restating_ = false;
    restated_ = {};
  }

  void play_events(const Label& label, std::string_view message) {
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
        ++unknown_events_;
      }
    }
  }

  void lose_events_until(const Label& label) {
    note_damage(input_.offset());
    const std::uint64_t count = label.events_before - next_event_;
    lost_events_ += count;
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

  void end_early() {
    time_ns_ = std::max(time_ns_, reached_ns_);
    const std::uint64_t length_ns = time_ns_ - header_.start_ns;
    if (length_ns >= options_.to_ns.value_or(UINT64_MAX)) return;
    // How much came after the cut cannot be known.
    sink_.event({time_ns_, no_cpu, no_task, Loss{LossReason::truncated, cut_at_ ? std::max(cut_events_, 1U) : 1}});
    notes_.push_back(
        fmt::format("{} is truncated after {}: it is still being written, or its recorder or a copy was "
                    "cut short",
                    input_.name(), format_duration(length_ns)));
  }

  Input& input_;
  EventSink& sink_;
  const ReadOptions& options_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string message_;
  StacksDecoder stacks_;
  EventsDecoder decoder_{stacks_};

  StreamHeader header_;
  bool has_begun_ = false;
  bool has_sought_ = false;
  bool is_done_ = false;
  std::uint64_t time_ns_ = 0;     // of the last event
  std::uint64_t reached_ns_ = 0;  // up to which the blocks so far are complete
  std::uint64_t next_event_ = 0;
  std::array<bool, max_cpus> seen_cpus_{};

  // After a seek or a hole, the sink is told of each task again, until a whole checkpoint has covered them all.
  bool is_restating_ = false;
  bool takes_states_ = false;  // the sink has had no event yet, so a checkpoint's states are its starting point
  std::unordered_set<TaskId> restated_;
  std::uint64_t next_part_ = 0;

  std::optional<std::uint64_t> first_damage_;
  std::optional<std::uint64_t> cut_at_;
  std::uint32_t cut_events_ = 0;
  std::uint64_t lost_events_ = 0;
  std::uint64_t unknown_events_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace

bool recognises(std::string_view start) {
  return start.starts_with(label_magic) || find_label(start) != std::string_view::npos;
}

std::vector<std::string> read(Input& input, EventSink& sink, const ReadOptions& options) {
  return Reader(input, sink, options).run();
}

}  // namespace waitscope::wscope
