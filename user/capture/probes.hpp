#pragma once

#include <bpf/bpf.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "capture/load_errors.hpp"
#include "capture/mapping.hpp"
#include "capture/plan.hpp"
#include "model/loss.hpp"
#include "probes.records.h"
#include "probes.skel.h"

namespace waitscope {

inline constexpr std::uint32_t max_noted_cgroups = 8192;

/// The BPF object, and the parts of it that serve every source: task identity, the scope, the epoch and the rings.
class Probes {
 public:
  explicit Probes(ProbePlan plan);

  const ProbePlan& plan() const { return plan_; }
  probes_bpf& object() const { return *object_; }

  /// Gives a new object, in which no program is chosen.
  probes_bpf& open();
  /// For sources to call before `load`: has each thread's clock kept, the rings made, or tasks introduced through them.
  void follow_threads();
  void use_rings();
  void send_events();
  void load();
  /// Those programs whose section says where they go.
  void attach();
  void detach();

  /// Probes that begin after this see the new epoch; 0 stops them from doing anything.
  void set_epoch(std::uint32_t epoch);
  /// Returns once every probe that was running has ended.
  void wait_for_running_probes();
  void add_to_scope(const scope_key& member);
  void remove_from_scope(const scope_key& member);

  void visit_tasks(visit_purpose purpose, const std::function<void(const visit&)>& on_visit);
  /// See Capture::waiting_since.
  std::map<TaskId, bool> waiting_since(std::uint64_t time_ns);
  std::optional<cgroup_note> find_cgroup_note(std::uint64_t id) const;

  /// Since loading.
  Losses lost_on(std::uint32_t cpu) const;
  /// Runs of `programs` that the kernel left out because a probe was under way on that CPU.
  std::uint64_t skipped_runs() const;

  std::vector<Fd> rings;
  std::vector<Fd> links;      // that sources have made; `detach` closes them
  std::vector<int> programs;  // those that were loaded, unless a source knows better

 private:
  void make_rings();

  ProbePlan plan_;
  bool has_rings_ = false;
  std::unique_ptr<probes_bpf, void (*)(probes_bpf*)> object_;
  std::optional<Mapping> cpu_states_;
};

inline void load_programs(std::initializer_list<bpf_program*> programs) {
  for (bpf_program* program : programs) bpf_program__set_autoload(program, true);
}

/// Runs a task iterator.
template <typename Record>
void iterate_tasks(const bpf_link* link, const std::function<void(const Record&)>& on_visit) {
  const Fd iterator(bpf_iter_create(bpf_link__fd(link)));
  check_bpf(iterator.get(), "cannot list the tasks");
  std::array<Record, (28 << 10) / sizeof(Record)> visits{};
  while (true) {
    // The kernel hands over whole records as long as the buffer's size is a multiple of theirs.
    const ssize_t bytes = read(iterator.get(), visits.data(), sizeof(visits));
    if (bytes == 0) return;
    // EAGAIN only says that it has passed a great many tasks without output.
    if (bytes < 0 && errno != EAGAIN && errno != EINTR) throw load_error("cannot list the tasks", errno);
    if (bytes > 0)
      std::for_each_n(visits.begin(), static_cast<std::size_t>(bytes) / sizeof(Record), std::ref(on_visit));
  }
}

inline std::optional<Syscall> call_of(const visit& thread) {
  return thread.in_call ? std::optional(Syscall{static_cast<Abi>(thread.call_abi), thread.call_number}) : std::nullopt;
}

}  // namespace waitscope
