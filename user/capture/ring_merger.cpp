#include "capture/ring_merger.hpp"

#include <algorithm>

#include "capture/event_stream.hpp"

namespace waitscope {
namespace {

/// Each release takes a cache line away from the probes.
constexpr std::size_t records_per_release = 1024;

}  // namespace

// Inlined, since it runs once for each record.
[[gnu::always_inline]] inline std::uint64_t RingMerger::Lane::fill(std::uint64_t now_ns) {
  while (last - first < window_size) {
    const std::uint64_t position = ring.position();
    const std::span<const std::byte> record = ring.next();
    if (record.empty()) {
      if (ring.at_end()) complete_until_ns = now_ns;
      return complete_until_ns;
    }
    const std::uint64_t time_ns = reinterpret_cast<const record_header*>(record.data())->time_ns;
    std::size_t index = last++;
    for (; index != first && at(index - 1).time_ns > time_ns; --index) at(index) = at(index - 1);
    at(index) = {time_ns, position, record};
  }
  return now_ns;
}

void RingMerger::Lane::release() {
  std::uint64_t position = ring.position();
  for (std::size_t index = first; index != last; ++index) position = std::min(position, at(index).position);
  ring.release(position);
}

double RingMerger::backlog() const {
  double most = 0;
  for (const auto& lane : lanes_) most = std::max(most, lane->ring.unread_share());
  return most;
}

std::uint64_t RingMerger::drain(std::uint64_t now_ns, EventStream& stream) {
  std::uint64_t horizon_ns = now_ns;
  for (const auto& lane : lanes_) {
    lane->ring.refresh();
    horizon_ns = std::min(horizon_ns, lane->fill(now_ns));
  }
  while (true) {
    // One CPU often makes many events in a row, so its lane runs until it reaches the next earliest lane.
    Lane* earliest = nullptr;
    std::uint64_t earliest_ns = UINT64_MAX;
    std::uint64_t runner_up_ns = UINT64_MAX;
    for (const auto& lane : lanes_) {
      const std::uint64_t time_ns = lane->first == lane->last ? UINT64_MAX : lane->at(lane->first).time_ns;
      runner_up_ns = std::min(runner_up_ns, std::max(time_ns, earliest_ns));
      if (time_ns < earliest_ns) earliest = lane.get();
      earliest_ns = std::min(earliest_ns, time_ns);
    }
    if (earliest == nullptr || earliest_ns > horizon_ns) break;
    Lane& lane = *earliest;
    do {
      stream.decode(lane.at(lane.first++).record);
      horizon_ns = std::min(horizon_ns, lane.fill(now_ns));
      if (lane.first % records_per_release == 0) lane.release();
    } while (lane.first != lane.last && lane.at(lane.first).time_ns <= std::min(horizon_ns, runner_up_ns));
  }
  for (const auto& lane : lanes_) lane->release();
  return horizon_ns;
}

}  // namespace waitscope
