#pragma once

#include <string>
#include <string_view>

#include "formats/wscope/events_decoder.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// Turns the blocks of a clip back into the events that a reader of its file gets. They are this process's own, so it
/// expects no damage.
class FlightPlayer {
 public:
  explicit FlightPlayer(EventSink& sink) : sink_(sink) {}

  void play(std::string_view block);

 private:
  void play_checkpoint(std::uint64_t time_ns);

  EventSink& sink_;
  std::string message_;
  wscope::StacksDecoder stacks_;
  wscope::EventsDecoder decoder_{stacks_};
  bool has_begun_ = false;
  bool needs_states_ = false;  // the clip starts in the middle of a stream, and its first checkpoint is not over
};

}  // namespace waitscope
