#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/long_wait.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// A wait that ended above the limit, one that is still under way when its recording ends, and SIGUSR1.
enum class FlightTrigger : std::uint8_t { wait, pending, signal };
inline constexpr auto flight_trigger_names = std::to_array<std::string_view>({"wait", "pending", "signal"});

struct FlightOptions {
  std::string dir;                                        // made if its parent exists
  std::uint64_t window_ns = 10'000'000'000;               // kept from before a trigger
  std::optional<std::uint64_t> trigger_ns;                // without it, only `trigger` saves
  std::uint64_t max_bytes = std::uint64_t{1} << 30U;      // of our files in the folder
  std::uint64_t memory_bytes = std::uint64_t{32} << 20U;  // of the window, which gets shorter to fit
  std::uint64_t after_ns = 1'000'000'000;                 // recorded after a trigger
};

/// Throws a UsageError if one is out of range. The window's memory is cut to fit the folder.
FlightOptions checked_flight_options(FlightOptions options);

/// By FlightTrigger. None of these ever goes down.
struct FlightCounts {
  using ByTrigger = std::array<std::uint64_t, flight_trigger_names.size()>;

  ByTrigger saved{};
  ByTrigger failed{};        // recordings that could not be saved
  ByTrigger rate_limited{};  // triggers that came too soon after others, or found the folder full of worse
};

/// Keeps the last moments of a stream in memory, and saves them as a .wscope when a stall is too long. Files are
/// written and analysed on a thread of its own, so no call but `end` waits for the disk. Call it from one thread.
class FlightRecorder : public EventSink {
 public:
  /// Throws an Error if the folder cannot be written, and a UsageError if an option is out of range.
  explicit FlightRecorder(FlightOptions options);
  ~FlightRecorder() override;

  /// After a missed switch or a dropped record, a stream shows a wait that is long over. So a thread that seems to be
  /// still waiting counts only if this lists it among those that have waited since before the given time.
  /// With each it tells whether a quota is throttling it.
  using WaitingSince = std::function<std::map<TaskId, bool>(std::uint64_t)>;
  void confirm_waits_with(WaitingSince waiting_since);

  /// Reasons are told late. So a tick calls this before it saves, to have all of them told up to then.
  void complete_reasons_with(std::function<void()> tell_all);

  void begin(const StreamHeader& header) override;
  void event(const Event& event) override;
  /// Saves what has been triggered, and waits until that is done.
  void end(std::uint64_t end_ns) override;

  /// Call it several times a second. Every event up to `now_ns`, on the stream's clock, has been delivered.
  void tick(std::uint64_t now_ns);
  /// For a stall other than a wait for a CPU, which it finds itself.
  void notice(const LongWait& wait);
  /// Those that were above the trigger by then have been noticed. The window reaches back to the start of any other.
  void set_judged(std::uint64_t time_ns);
  /// Asks for a recording of the time up to the next tick and a moment after.
  void trigger();

  /// A line for the log, without a newline, for what was saved, skipped, removed or failed since the last call.
  std::vector<std::string> take_news();
  FlightCounts counts() const;
  /// From the moment that a recording goes to the worker until a tick finds it done.
  bool is_saving() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
