#include "capture/probes.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "capture/prerequisites.hpp"

namespace waitscope {
namespace {

constexpr std::uint32_t outsider_capacity = 16384;  // of threads that are not asleep at the start

int print_libbpf_message(libbpf_print_level level, const char* format, va_list arguments) {
  return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

}  // namespace

Probes::Probes(ProbePlan plan) : plan_(std::move(plan)), object_(nullptr, probes_bpf__destroy) {
  require_tracing_support();
  libbpf_set_print(std::getenv("WAITSCOPE_DEBUG") != nullptr ? print_libbpf_message : nullptr);
}

probes_bpf& Probes::open() {
  object_.reset(probes_bpf__open());
  if (!object_) throw load_error("cannot open the probes", errno);
  object_->rodata->settings = plan_.values;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_->obj) bpf_program__set_autoload(program, false);
  return *object_;
}

void Probes::follow_threads() {
  const auto& progs = object_->progs;
  load_programs({progs.on_wakeup, progs.on_wakeup_new});
  // Each does all that the next does.
  bool has_switch = false;
  for (bpf_program* program : {progs.on_switch_with_reasons, progs.on_switch_with_stacks, progs.on_switch}) {
    const bool is_chosen = !has_switch && (program == progs.on_switch || bpf_program__autoload(program));
    bpf_program__set_autoload(program, is_chosen);
    has_switch |= is_chosen;
  }
}

void Probes::use_rings() { has_rings_ = object_->rodata->settings.watch_identity = true; }

void Probes::send_events() {
  use_rings();
  object_->rodata->settings.sends_events = true;
}

void Probes::load() {
  settings& values = object_->rodata->settings;
  const auto& progs = object_->progs;
  const auto& maps = object_->maps;
  load_programs({progs.on_new_task, progs.visit_task});
  if (values.command_pid != 0 || values.with_children) load_programs({progs.on_wakeup_new});
  if (values.pid_namespace != 0) {
    load_programs({progs.visit_outsiders});
    bpf_map__set_max_entries(maps.outsiders, outsider_capacity);
  }
  if (values.watch_identity) bpf_map__set_max_entries(maps.cgroup_notes, max_noted_cgroups);
  bpf_map__set_max_entries(maps.cpus, plan_.possible_cpus);
  const std::uint32_t scope_cgroups = values.by_cgroups ? max_noted_cgroups : 0;
  bpf_map__set_max_entries(maps.new_cgroups, scope_cgroups);
  bpf_map__set_max_entries(maps.scope_members,
                           static_cast<std::uint32_t>(plan_.scope_members.size()) + scope_cgroups + 1);
  if (!has_rings_) values.ring_count = 1;
  bpf_map__set_max_entries(maps.rings, values.ring_count + 1);
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, object_->obj) {
    bpf_map__set_autocreate(map, bpf_map__max_entries(map) != 0 || bpf_map__type(map) == BPF_MAP_TYPE_TASK_STORAGE);
  }
  check_bpf(probes_bpf__load(object_.get()), "cannot load the probes");
}

void Probes::attach() {
  for (const scope_key& member : plan_.scope_members) add_to_scope(member);
  if (has_rings_) make_rings();
  cpu_states_.emplace(bpf_map__fd(object_->maps.cpus), 0, plan_.possible_cpus * sizeof(cpu_state), false);
  check_bpf(probes_bpf__attach(object_.get()), "cannot attach the probes");
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_->obj) {
    if (bpf_program__autoload(program)) programs.push_back(bpf_program__fd(program));
  }
  visit_tasks(VISIT_PREPARE, {});
}

void Probes::detach() {
  probes_bpf__detach(object_.get());
  links.clear();
}

void Probes::make_rings() {
  std::vector<int> fds;
  for (std::uint32_t index = 0; index < plan_.values.ring_count; ++index) {
    fds.push_back(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "events", 0, 0, plan_.ring_bytes, nullptr));
    check_bpf(fds.back(), "cannot create a ring buffer");
    rings.emplace_back(fds.back());
  }
  std::vector<std::uint32_t> indices(fds.size());
  std::iota(indices.begin(), indices.end(), 0);
  // Each update waits for running probes, but newer kernels wait only once for a batch.
  const int outer = bpf_map__fd(object_->maps.rings);
  auto count = static_cast<std::uint32_t>(fds.size());
  if (bpf_map_update_batch(outer, indices.data(), fds.data(), &count, nullptr) == 0) return;
  for (const std::uint32_t index : indices) {
    check_bpf(bpf_map_update_elem(outer, &index, &fds[index], BPF_ANY), "cannot set up a ring buffer");
  }
}

void Probes::add_to_scope(const scope_key& member) {
  const std::uint8_t present = 1;
  check_bpf(bpf_map_update_elem(bpf_map__fd(object_->maps.scope_members), &member, &present, BPF_ANY),
            "cannot set the scope");
}

void Probes::remove_from_scope(const scope_key& member) {
  bpf_map_delete_elem(bpf_map__fd(object_->maps.scope_members), &member);
}

void Probes::set_epoch(std::uint32_t epoch) {
  if (epoch == 0) std::atomic_ref(object_->bss->control.takes_early_stacks).store(false);
  std::atomic_ref(object_->bss->control.epoch).store(epoch);
}

void Probes::wait_for_running_probes() {
  const std::uint32_t spare_index = object_->rodata->settings.ring_count;
  const int any_ring = bpf_map__fd(object_->maps.slow_ring);
  check_bpf(bpf_map_update_elem(bpf_map__fd(object_->maps.rings), &spare_index, &any_ring, BPF_ANY),
            "cannot wait for the probes");
}

void Probes::visit_tasks(visit_purpose purpose, const std::function<void(const visit&)>& on_visit) {
  object_->bss->control.visit_purpose = purpose;
  iterate_tasks(object_->links.visit_task, on_visit);
  // Making task storage takes the iterator, so all that can be prepared for an outsider is the note of its cgroup.
  if (plan_.values.pid_namespace == 0 || (purpose == VISIT_PREPARE && !plan_.values.by_cgroups)) return;
  outside_walk& walk = object_->bss->outside_walk;
  for (walk.next_pid = 1; walk.next_pid < FIRST_OUTSIDE_TID;) {
    bpf_test_run_opts run{.sz = sizeof(run)};
    check_bpf(bpf_prog_test_run_opts(bpf_program__fd(object_->progs.visit_outsiders), &run), "cannot list the tasks");
    std::for_each_n(std::begin(walk.visits), walk.count, on_visit);
  }
}

std::map<TaskId, bool> Probes::waiting_since(std::uint64_t time_ns) {
  std::map<TaskId, bool> waiters;
  visit_tasks(VISIT_WAITING, [&](const visit& thread) {
    if (thread.clock.since_ns < time_ns) waiters[thread.identity.id] = thread.throttled;
  });
  return waiters;
}

std::optional<cgroup_note> Probes::find_cgroup_note(std::uint64_t id) const {
  cgroup_note note{};
  if (bpf_map_lookup_elem(bpf_map__fd(object_->maps.cgroup_notes), &id, &note) != 0 || note.complete == 0) {
    return std::nullopt;
  }
  return note;
}

Losses Probes::lost_on(std::uint32_t cpu) const {
  Losses lost;
  const cpu_state& state = cpu_states_->as<cpu_state>()[cpu];
  for (std::size_t reason = 0; reason < LOSS_COUNT; ++reason) {
    lost.counts[reason] = __atomic_load_n(&state.lost[reason], __ATOMIC_RELAXED);
  }
  return lost;
}

std::uint64_t Probes::skipped_runs() const {
  std::uint64_t skipped = 0;
  for (const int program : programs) {
    bpf_prog_info info{};
    std::uint32_t bytes = sizeof(info);
    if (bpf_obj_get_info_by_fd(program, &info, &bytes) == 0) skipped += info.recursion_misses;
  }
  return skipped;
}

}  // namespace waitscope
