#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "model/snapshot.hpp"
#include "timeline/observer.hpp"

namespace waitscope {

/// Tells each call of a function that took longer than `slower_ns`, with what took most of it and who was behind that.
/// Its memory is bounded. It needs a timeline that works out causes.
class SlowCallExplainer : public TimelineObserver {
 public:
  /// Calls come in the order of their ends, about half a second after them, or at the end of the stream.
  SlowCallExplainer(std::uint64_t slower_ns, std::function<void(const SlowSpan&)> on_slow);
  ~SlowCallExplainer() override;

  /// For a live run, whose stream may fall silent: all events up to this time have been passed on.
  void advance_to(std::uint64_t time_ns);

  void on_begin(const Timeline& timeline) override;
  void on_event(const Event& event) override;
  void on_change(const ThreadState& thread, const Span& ended) override;
  void on_any_wait(const Wait& wait) override;
  void on_task_gone(const Task& task) override;
  void on_end(std::uint64_t end_ns) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
