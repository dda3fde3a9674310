#include "capture/probes.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <span>

#include "bpf/stack_records.h"
#include "capture/call_shapes.hpp"
#include "capture/load_errors.hpp"
#include "capture/named_calls.hpp"
#include "capture/prerequisites.hpp"
#include "capture/tracepoint_link.hpp"
#include "probes.skel.h"

namespace waitscope {
namespace {

constexpr std::uint32_t cgroup_note_capacity = 8192;
constexpr std::uint32_t outsider_capacity = 16384;  // of threads that are not asleep at the start
constexpr std::uint32_t slow_ring_capacity = 256 << 10;

int print_libbpf_message(libbpf_print_level level, const char* format, va_list arguments) {
  return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

void check_step(int result, std::string_view action) {
  if (result < 0) throw load_error(action, errno);
}

void fill_call_shapes(std::span<call_shape[MAX_SHAPED_CALLS]> shapes) {  // NOLINT(*-avoid-c-arrays): the probes' type
  for (std::size_t abi = 0; abi < shapes.size(); ++abi) {
    std::int32_t number = 0;
    for (call_shape& shape : shapes[abi]) shape = shape_of({static_cast<Abi>(abi), number++});
  }
}

std::uint64_t skipped_runs_of(int program_fd) {
  bpf_prog_info info{};
  std::uint32_t bytes = sizeof(info);
  return bpf_obj_get_info_by_fd(program_fd, &info, &bytes) == 0 ? info.recursion_misses : 0;
}

bool is_of_a_call(const EventType& format) { return format.system == "syscalls"; }

Table table_of(const bpf_map* banks, const bpf_map* spill, std::uint32_t reserved, std::uint32_t* used) {
  return {.banks_fd = bpf_map__fd(banks),
          .spill_fd = bpf_map__fd(spill),
          .entry_bytes = bpf_map__value_size(banks),
          .capacity = bpf_map__max_entries(banks) / 2,
          .reserved = reserved,
          .used = used};
}

template <typename Record>
void iterate_tasks(const bpf_link* link, const std::function<void(const Record&)>& on_visit) {
  const Fd iterator(bpf_iter_create(bpf_link__fd(link)));
  check_step(iterator.get(), "cannot list the tasks");
  std::array<Record, (28 << 10) / sizeof(Record)> visits{};
  while (true) {
    // The kernel hands over whole records as long as the buffer's size is a multiple of theirs.
    const ssize_t bytes = read(iterator.get(), visits.data(), sizeof(visits));
    if (bytes == 0) return;
    // EAGAIN only says that it has passed a great many tasks without output.
    if (bytes < 0 && errno != EAGAIN && errno != EINTR) throw load_error("cannot list the tasks", errno);
    for (ssize_t i = 0; i < bytes / static_cast<ssize_t>(sizeof(Record)); ++i) {
      on_visit(visits[static_cast<std::size_t>(i)]);
    }
  }
}

}  // namespace

void Probes::Destroy::operator()(probes_bpf* skeleton) const { probes_bpf__destroy(skeleton); }

Probes::Probes(ProbePlan plan) : plan_(std::move(plan)) {
  require_tracing_support();
  const bool is_debugging = std::getenv("WAITSCOPE_DEBUG") != nullptr;
  libbpf_set_print(is_debugging ? print_libbpf_message : nullptr);
  named_calls_ = std::make_unique<NamedCalls>(plan_);
  if (plan_.traces_calls()) call_route_ = choose_call_route(plan_.may_hook_dispatch);
  load();
  if (call_route_ == CallRoute::dispatch && !hook_call_dispatch()) {
    call_route_ = CallRoute::shielded;
    load();
  }
  if (call_route_ != CallRoute::tracepoints) watch_skipped_exits();
  fill_maps();
  cpu_states_.emplace(bpf_map__fd(skeleton_->maps.cpus), 0, plan_.possible_cpus * sizeof(cpu_state), false);
  check_step(probes_bpf__attach(skeleton_.get()), "cannot attach the probes");
  named_calls_->attach();
  skeleton_->bss->hooks_functions = named_calls_obstacle().empty();
  if (is_debugging && !plan_.named_calls.empty()) named_calls_->describe(stderr);
  visit_tasks(VISIT_PREPARE, {});
  for (const EventType& format : plan_.tracepoints) {
    const bpf_program* shielded = skeleton_->progs.on_shielded_tracepoint;
    const bool is_shielded = is_of_a_call(format) && bpf_program__autoload(shielded);
    const int program_fd = bpf_program__fd(is_shielded ? shielded : skeleton_->progs.on_tracepoint);
    tracepoint_links_.push_back(attach_tracepoint(program_fd, format));
  }
}

Probes::~Probes() = default;

void Probes::load() {
  skeleton_.reset(probes_bpf__open());
  if (!skeleton_) throw load_error("cannot open the probes", errno);
  configure();
  check_step(probes_bpf__load(skeleton_.get()), "cannot load the probes");
}

void Probes::choose_call_probes() {
  const auto& programs = skeleton_->progs;
  const bool is_direct = plan_.traces_calls() && call_route_ == CallRoute::tracepoints;
  for (bpf_program* program : {programs.on_call_enter, programs.on_call_exit}) {
    bpf_program__set_autoload(program, is_direct && !plan_.details_calls());
  }
  for (bpf_program* program : {programs.on_detailed_enter, programs.on_detailed_exit}) {
    bpf_program__set_autoload(program, is_direct && plan_.details_calls());
  }
  for (bpf_program* program : {programs.on_dispatch, programs.keep_calls_traced}) {
    bpf_program__set_autoload(program, call_route_ == CallRoute::dispatch);
  }
  for (bpf_program* program : {programs.on_shielded_enter, programs.on_shielded_exit}) {
    bpf_program__set_autoload(program, call_route_ == CallRoute::shielded);
  }
  for (bpf_program* program : {programs.find_skip_counter, programs.on_turn_end}) {
    bpf_program__set_autoload(program, call_route_ != CallRoute::tracepoints);
  }
  if (plan_.details_calls()) fill_call_shapes(skeleton_->rodata->call_shapes);
}

bool Probes::hook_call_dispatch() {
  std::array<const char*, 2> functions = dispatch_functions;
  const std::array<__u64, 2> is_exit = {0, 1};
  bpf_kprobe_multi_opts options;
  std::memset(&options, 0, sizeof(options));  // libbpf refuses unwritten padding
  options.sz = sizeof(options);
  options.syms = functions.data();
  options.cookies = is_exit.data();
  options.cnt = functions.size();
  skeleton_->links.on_dispatch = bpf_program__attach_kprobe_multi_opts(skeleton_->progs.on_dispatch, nullptr, &options);
  return skeleton_->links.on_dispatch != nullptr;
}

void Probes::watch_skipped_exits() {
  const auto& programs = skeleton_->progs;
  const bpf_program* exit_probe = call_route_ == CallRoute::dispatch ? programs.on_dispatch : programs.on_shielded_exit;
  const std::array<std::int64_t, 2> fds = {bpf_program__fd(exit_probe), bpf_map__fd(skeleton_->maps.skips_seen)};
  bpf_test_run_opts run{.sz = sizeof(run), .ctx_in = fds.data(), .ctx_size_in = sizeof(fds)};
  check_step(bpf_prog_test_run_opts(bpf_program__fd(programs.find_skip_counter), &run), "cannot set up the probes");
}

void Probes::configure() {
  const settings& values = plan_.values;
  skeleton_->rodata->settings = values;

  const auto& programs = skeleton_->progs;
  const bool waits = values.count_waits || values.record_sched;
  const bool states = waits || values.count_calls || plan_.takes_stacks;
  choose_call_probes();
  bpf_program__set_autoload(programs.on_waking, values.record_sched);
  bpf_program__set_autoload(programs.on_wakeup, states);
  bpf_program__set_autoload(programs.on_wakeup_new, states || values.command_pid != 0 || values.with_children);
  bpf_program__set_autoload(programs.on_switch, states && !plan_.takes_stacks);
  bpf_program__set_autoload(programs.on_switch_with_stacks, plan_.takes_stacks);
  bpf_program__set_autoload(programs.visit_stack, plan_.takes_stacks);
  bpf_program__set_autoload(programs.on_migrate, waits);
  bpf_program__set_autoload(programs.on_tracepoint, values.record_tracepoints);
  bpf_program__set_autoload(programs.on_shielded_tracepoint,
                            std::ranges::any_of(plan_.tracepoints, is_of_a_call) && preempts_call_probes());
  bpf_program__set_autoload(programs.visit_outsiders, values.pid_namespace != 0);

  const auto& maps = skeleton_->maps;
  bpf_map__set_max_entries(maps.cpus, plan_.possible_cpus);
  bpf_map__set_max_entries(maps.histories, values.count_waits ? plan_.possible_cpus : 1);
  bpf_map__set_max_entries(maps.rows, 2 * values.max_rows);
  bpf_map__set_max_entries(maps.blames, 2 * values.max_blames);
  bpf_map__set_max_entries(maps.spilled_rows, values.count_waits || values.count_calls ? plan_.max_spilled : 1);
  bpf_map__set_max_entries(maps.spilled_blames, values.count_waits ? plan_.max_spilled : 1);
  bpf_map__set_max_entries(maps.scope_members,
                           static_cast<std::uint32_t>(plan_.scope_members.size() + plan_.scope_cgroups.size()) + 1);
  bpf_map__set_max_entries(maps.outsiders, values.pid_namespace != 0 ? outsider_capacity : 1);
  bpf_map__set_max_entries(maps.cgroup_notes, values.watch_identity ? cgroup_note_capacity : 1);
  bpf_map__set_max_entries(maps.described_files, values.record_calls ? DESCRIBED_FILES : 1);
  bpf_map__set_autocreate(maps.drafts, plan_.details_calls());
  for (const auto& [map, entries] : {std::pair{maps.stack_drafts, plan_.possible_cpus + 1},
                                     {maps.frame_rules, 1U << RULE_BUCKET_BITS},
                                     {maps.known_stacks, KNOWN_STACK_BUCKETS},
                                     {maps.stack_rows, 2 * values.max_stack_rows},
                                     {maps.spilled_stacks, values.stack_states != 0 ? plan_.max_spilled : 1}}) {
    bpf_map__set_autocreate(map, plan_.takes_stacks);
    bpf_map__set_max_entries(map, entries);
  }
  bpf_map__set_max_entries(maps.rings, values.ring_count + 1);
  if (values.report_slow) bpf_map__set_max_entries(maps.slow_ring, slow_ring_capacity);
}

void Probes::add_to_scope(const scope_key& member) {
  const std::uint8_t present = 1;
  check_step(bpf_map_update_elem(bpf_map__fd(skeleton_->maps.scope_members), &member, &present, BPF_ANY),
             "cannot set the scope");
}

void Probes::replace_scope_cgroup(std::uint64_t old_id, std::uint64_t new_id) {
  const scope_key old_member{SCOPE_CGROUP, old_id};
  bpf_map_delete_elem(bpf_map__fd(skeleton_->maps.scope_members), &old_member);
  add_to_scope({SCOPE_CGROUP, new_id});
  ++std::atomic_ref(skeleton_->bss->control.scope_generation);
}

void Probes::fill_maps() {
  rows().prepare();
  stack_rows().prepare();
  for (const scope_key& member : plan_.scope_members) add_to_scope(member);
  for (const auto& [path, id] : plan_.scope_cgroups) add_to_scope({SCOPE_CGROUP, id});
  if (!plan_.has_rings()) return;
  std::vector<int> fds;
  for (std::uint32_t index = 0; index < plan_.values.ring_count; ++index) {
    fds.push_back(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "events", 0, 0, plan_.ring_bytes, nullptr));
    check_step(fds.back(), "cannot create a ring buffer");
    rings_.emplace_back(fds.back());
  }
  std::vector<std::uint32_t> indices(fds.size());
  std::iota(indices.begin(), indices.end(), 0);
  // Each update waits for running probes, but newer kernels wait only once for a batch.
  const int outer = bpf_map__fd(skeleton_->maps.rings);
  auto count = static_cast<std::uint32_t>(fds.size());
  if (bpf_map_update_batch(outer, indices.data(), fds.data(), &count, nullptr) == 0) return;
  for (const std::uint32_t index : indices) {
    check_step(bpf_map_update_elem(outer, &index, &fds[index], BPF_ANY), "cannot set up a ring buffer");
  }
}

const std::string& Probes::named_calls_obstacle() const { return named_calls_->obstacle(); }

counters& Probes::shared_counters() const { return skeleton_->bss->counters; }

Table Probes::rows() const {
  return table_of(skeleton_->maps.rows, skeleton_->maps.spilled_rows, plan_.reserved_rows(),
                  shared_counters().rows_used);
}

Table Probes::blames() const {
  return table_of(skeleton_->maps.blames, skeleton_->maps.spilled_blames, 0, shared_counters().blames_used);
}

Table Probes::stack_rows() const {
  return table_of(skeleton_->maps.stack_rows, skeleton_->maps.spilled_stacks, RESERVED_STACK_ROWS,
                  shared_counters().stack_rows_used);
}

key_groups& Probes::overflowed(std::uint32_t epoch) const { return skeleton_->bss->overflowed[epoch & 1]; }

int Probes::frame_rules_fd() const { return bpf_map__fd(skeleton_->maps.frame_rules); }

int Probes::slow_ring_fd() const { return bpf_map__fd(skeleton_->maps.slow_ring); }

std::uint32_t Probes::slow_ring_bytes() const { return bpf_map__max_entries(skeleton_->maps.slow_ring); }

void Probes::set_start(std::uint64_t start_ns) { skeleton_->bss->control.start_ns = start_ns; }

void Probes::set_epoch(std::uint32_t epoch) { std::atomic_ref(skeleton_->bss->control.epoch).store(epoch); }

void Probes::take_early_stacks(bool enabled) {
  std::atomic_ref(skeleton_->bss->control.takes_early_stacks).store(enabled);
}

void Probes::renew_stack_ids() { ++std::atomic_ref(skeleton_->bss->control.stack_generation); }

void Probes::wait_for_running_probes() {
  const std::uint32_t spare_index = plan_.values.ring_count;
  const int any_ring = slow_ring_fd();
  check_step(bpf_map_update_elem(bpf_map__fd(skeleton_->maps.rings), &spare_index, &any_ring, BPF_ANY),
             "cannot wait for the probes");
}

void Probes::detach() {
  probes_bpf__detach(skeleton_.get());
  named_calls_->detach();
  tracepoint_links_.clear();
}

void Probes::visit_tasks(visit_purpose purpose, const std::function<void(const visit&)>& on_visit) {
  skeleton_->bss->control.visit_purpose = purpose;
  iterate_tasks(skeleton_->links.visit_task, on_visit);
  // Making task storage takes the iterator.
  if (plan_.values.pid_namespace == 0 || purpose == VISIT_PREPARE) return;
  outside_walk& walk = skeleton_->bss->outside_walk;
  for (walk.next_pid = 1; walk.next_pid < FIRST_OUTSIDE_TID;) {
    bpf_test_run_opts run{.sz = sizeof(run)};
    check_step(bpf_prog_test_run_opts(bpf_program__fd(skeleton_->progs.visit_outsiders), &run),
               "cannot list the tasks");
    std::for_each_n(std::begin(walk.visits), walk.count, on_visit);
  }
}

void Probes::visit_stacks(const std::function<void(const stack_record&)>& on_stack) {
  iterate_tasks(skeleton_->links.visit_stack, on_stack);
}

std::optional<cgroup_note> Probes::find_cgroup_note(std::uint64_t id) const {
  cgroup_note note{};
  if (bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.cgroup_notes), &id, &note) != 0 || note.complete == 0) {
    return std::nullopt;
  }
  return note;
}

std::unique_ptr<cpu_history> Probes::history_of(std::uint32_t cpu) const {
  auto history = std::make_unique<cpu_history>();
  check_step(bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.histories), &cpu, history.get()),
             "cannot read a CPU's history");
  return history;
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
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton_->obj) {
    if (!bpf_program__autoload(program) || program == skeleton_->progs.keep_calls_traced) continue;
    skipped += skipped_runs_of(bpf_program__fd(program));
  }
  for (const Fd& copy : named_calls_->programs()) skipped += skipped_runs_of(copy.get());
  return skipped;
}

}  // namespace waitscope
