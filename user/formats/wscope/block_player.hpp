#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <unordered_set>

#include "formats/readers.hpp"
#include "formats/wscope/events_decoder.hpp"
#include "formats/wscope/label.hpp"

struct ZSTD_DCtx_s;

namespace waitscope::wscope {

/// Turns blocks into a stream, whether they come from a file or from memory. Ending the stream is the caller's.
class BlockPlayer {
 public:
  explicit BlockPlayer(EventSink& sink, ReadOptions options = {});

  /// Takes a whole block. Throws protozero::exception if it is damaged; the next good one then tells of the hole.
  void play(const Label& label, std::string_view block);
  /// Straight after the header: the next block is this one.
  void skip_to(const Label& checkpoint);

  std::uint64_t start_ns() const { return header_.start_ns; }
  /// Up to which the stream is complete.
  std::uint64_t end_ns() const { return std::max(time_ns_, reached_ns_); }
  std::uint64_t lost_stacks() const { return stacks_.missed(); }

  bool has_begun = false;
  bool is_done = false;
  std::uint64_t lost_events = 0;
  std::uint64_t unknown_events = 0;

 private:
  std::string_view decompress(std::string_view frame);
  void apply_block(const Label& label, std::string_view message);
  void begin(Header header);
  void start_restating(bool takes_states);
  void restate(const Thread& thread, bool with_state);
  void load_stacks_of_checkpoint(std::string_view message);
  void play_checkpoint(std::string_view message);
  void play_events(const Label& label, std::string_view message);
  void lose_events_until(const Label& label);

  EventSink& sink_;
  ReadOptions options_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string message_;
  StacksDecoder stacks_;
  EventsDecoder decoder_{stacks_};

  StreamHeader header_;
  std::uint64_t time_ns_ = 0;     // of the last event
  std::uint64_t reached_ns_ = 0;  // up to which the blocks so far are complete
  std::uint64_t next_event_ = 0;
  std::array<bool, max_cpus> seen_cpus_{};

  // After a seek or a hole, the sink is told of each task again, until a whole checkpoint has covered them all.
  bool is_restating_ = false;
  bool takes_states_ = false;  // the sink has had no event yet, so a checkpoint's states are its starting point
  std::unordered_set<TaskId> restated_;
  std::uint64_t next_part_ = 0;
};

}  // namespace waitscope::wscope
