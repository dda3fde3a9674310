#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "abi/declared_type.hpp"
#include "base/error.hpp"
#include "capture/event_stream.hpp"
#include "model/snapshot.hpp"
#include "timeline/tally.hpp"

namespace waitscope {

/// What the sources of one capture share, and where they leave their results.
class Session {
 public:
  explicit Session(CaptureOptions wanted);
  virtual ~Session() = default;

  /// Gives a kind of table its snapshots. Losses are added to them, and their intervals ended, for the source.
  Tally& add_tally(const TableKind* kind, const Grouping& by);
  DeclaredType declare(std::string name, const std::vector<DeclaredType::Field>& fields) {
    return {type_count++, std::move(name), fields};
  }
  /// In order.
  std::vector<TaskId> live_tasks();
  /// Those with a thread in it, as far as our pid namespace has them, and without ours.
  std::vector<pid_t> processes_in_scope();
  /// Has input on a descriptor make Capture::poll_fd readable.
  virtual void watch(int fd) = 0;
  /// By the probes' clock.
  virtual std::uint64_t now_ns() const = 0;
  /// Decodes what the rings hold. Returns the time up to which no record is left.
  virtual std::uint64_t drain_rings() = 0;
  /// Begins a new epoch, and has every source empty the bank of the last. Returns when that ended.
  virtual std::uint64_t flip() = 0;

  const CaptureOptions options;
  StreamHeader header;
  CpuCgroups cgroups;
  Probes probes;
  Namer namer{probes, cgroups};
  EventStream stream{namer};
  std::function<void(const SlowSpan&)> on_slow;

  std::map<const TableKind*, Tally> tallies;
  StackResolver* stacks = nullptr;  // once attached, if stacks are taken
  StackProfile profile;
  Losses lost;
  std::optional<Error> failure;  // see Capture::failure
  std::string named_calls_obstacle = "no calls are named";
  bool may_skip_calls = false;
  std::uint32_t type_count = static_cast<std::uint32_t>(options.tracepoints.size());  // of typed events
};

/// One kind of probe, with its set-up, records and tables. The steps are declared in the order in which they come.
class DataSource {
 public:
  explicit DataSource(Session& session) : session_(session) {}
  virtual ~DataSource() = default;

  /// Before loading: chooses programs, sizes maps, and sets constants and the header's facts.
  virtual void configure(probes_bpf& object) = 0;
  /// After loading. A source whose first choice the kernel refuses returns false, and all are configured again.
  virtual bool accept(probes_bpf& /*object*/) { return true; }
  /// Attaches whatever libbpf has not, opens tables, and tells the stream how to decode records. All facts are known.
  virtual void attach(probes_bpf& object) = 0;
  /// Just before counting begins.
  virtual void start() {}
  /// A thread that no event has shown yet. Counting had not begun at `early_ns`.
  virtual void found(const visit& /*thread*/, std::uint64_t /*early_ns*/) {}

  /// These two come before and after each routine draining of the rings.
  virtual void poll() {}
  virtual void service(std::uint64_t /*drained_ns*/) {}
  /// Whether an epoch of this age should end, for the sake of a table.
  virtual bool needs_flip(std::uint32_t /*epoch*/, std::uint64_t /*age_ns*/) const { return false; }
  /// The epoch has ended: no probe is in its bank, and its records have been decoded.
  virtual void empty_bank(std::uint32_t /*epoch*/) {}
  /// Adds what was under way at the flip that ended an interval.
  virtual void end_interval(std::uint64_t /*end_ns*/) {}
  /// Tells the stream of all that is under way.
  virtual void tell_all() {}
  /// After the last interval. The stream is still open, and tasks can be visited.
  virtual void stop(std::uint64_t /*end_ns*/) {}

  /// What has gone amiss so far, a sentence each with its remedy.
  virtual std::vector<std::string> warnings() { return {}; }

 protected:
  Session& session_;
  const CaptureOptions& options_ = session_.options;
  StreamHeader& header_ = session_.header;
  Probes& probes_ = session_.probes;
  Namer& namer_ = session_.namer;
  EventStream& stream_ = session_.stream;
};

}  // namespace waitscope
