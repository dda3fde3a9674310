#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "formats/wscope/label.hpp"
#include "model/stream.hpp"
#include "timeline/stream_state.hpp"

namespace waitscope::wscope {

/// Takes each finished block: its label, and all its bytes, which are valid only during the call.
using BlockSink = std::function<void(const Label&, std::string_view)>;

struct EncoderOptions {
  std::uint32_t frame_events = 16384;
  /// Between checkpoints. With many tasks there are fewer, so that they stay a small part of the file.
  std::uint64_t checkpoint_events = 262144;
};

/// Turns a stream into blocks; a .wscope file is all of them in order. It leaves out bridges.
///
/// A file may also start at any checkpoint: `write_opening`, the blocks from the checkpoint's first on, `write_end`.
class Encoder : public EventSink {
 public:
  explicit Encoder(BlockSink sink, EncoderOptions options = {});
  ~Encoder() override;

  void begin(const StreamHeader& header) override;
  void event(const Event& event) override;
  void end(std::uint64_t end_ns) override;

  /// Ends the block under way, even an empty one. It then vouches for the time up to `now_ns`, if that is later than
  /// its last event.
  void flush(std::uint64_t now_ns = 0);
  /// Ends the block under way, then repeats the header, the owners of cgroups, the live tasks and their states.
  void checkpoint();
  /// The time up to which finished blocks reach.
  std::uint64_t flushed_ns() const;
  /// What the next checkpoint will hold.
  StreamState& threads();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// The first blocks of a file that goes on with the block labelled `next`, and whose time starts there.
void write_opening(const BlockSink& sink, const StreamHeader& header, const Label& next);
/// The last block of a file, after the block labelled `last`.
void write_end(const BlockSink& sink, const Label& last);

}  // namespace waitscope::wscope
