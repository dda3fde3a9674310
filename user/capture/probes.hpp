#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "capture/call_route.hpp"
#include "capture/mapping.hpp"
#include "capture/plan.hpp"
#include "capture/table.hpp"
#include "model/loss.hpp"

struct probes_bpf;
struct stack_record;

namespace waitscope {

class NamedCalls;

/// The loaded and attached BPF object.
class Probes {
 public:
  explicit Probes(ProbePlan plan);
  ~Probes();

  const ProbePlan& plan() const { return plan_; }
  const std::string& named_calls_obstacle() const;
  CallRoute call_route() const { return call_route_; }
  counters& shared_counters() const;
  Table rows() const;
  Table blames() const;
  Table stack_rows() const;
  /// The keys that have had a share in the overflow rows of an epoch's bank.
  key_groups& overflowed(std::uint32_t epoch) const;
  int frame_rules_fd() const;
  int slow_ring_fd() const;
  std::uint32_t slow_ring_bytes() const;
  const std::vector<Fd>& ring_fds() const { return rings_; }

  void set_start(std::uint64_t start_ns);
  /// Probes that begin after this see the new epoch; 0 stops them from doing anything.
  void set_epoch(std::uint32_t epoch);
  /// Has switches take stacks though nothing is counted yet.
  void take_early_stacks(bool enabled);
  /// Probes that begin after this give every stack a new id.
  void renew_stack_ids();
  /// Returns once every probe that was running has ended.
  void wait_for_running_probes();
  void detach();
  /// Puts one cgroup in another's place in the scope, for the tasks that are already in it too.
  void replace_scope_cgroup(std::uint64_t old_id, std::uint64_t new_id);

  void visit_tasks(visit_purpose purpose, const std::function<void(const visit&)>& on_visit);
  /// Gives a stack to each thread in scope that is off the CPU and has none.
  void visit_stacks(const std::function<void(const stack_record&)>& on_stack);
  std::optional<cgroup_note> find_cgroup_note(std::uint64_t id) const;
  /// A copy. Only where waits are counted.
  std::unique_ptr<cpu_history> history_of(std::uint32_t cpu) const;

  /// Since loading.
  Losses lost_on(std::uint32_t cpu) const;
  /// Runs that the kernel left out because a probe was under way on that CPU.
  std::uint64_t skipped_runs() const;

 private:
  struct Destroy {
    void operator()(probes_bpf* skeleton) const;
  };

  void load();
  void configure();
  void choose_call_probes();
  /// Returns false if the kernel refuses.
  bool hook_call_dispatch();
  void watch_skipped_exits();
  void fill_maps();
  void add_to_scope(const scope_key& member);

  ProbePlan plan_;
  CallRoute call_route_ = CallRoute::tracepoints;
  std::unique_ptr<NamedCalls> named_calls_;
  std::unique_ptr<probes_bpf, Destroy> skeleton_;
  std::vector<Fd> rings_;
  std::vector<Fd> tracepoint_links_;
  std::optional<Mapping> cpu_states_;
};

}  // namespace waitscope
