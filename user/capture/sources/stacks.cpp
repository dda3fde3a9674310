// The stacks that threads leave a CPU with, for a recording or added up into a profile.
#include <malloc.h>

#include <atomic>

#include "capture/kernel_types.hpp"
#include "capture/sources/list.hpp"
#include "capture/stack_resolver.hpp"
#include "capture/table.hpp"

namespace waitscope {
namespace {

/// No record stays in a ring for this long once the ring has been drained.
constexpr std::uint64_t mappings_kept_ns = 2'000'000'000;

class StackSource : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(probes_bpf& object) override {
    header_.facts.stacks = options_.stacks || options_.record_stacks;
    if (header_.facts.stacks) load_programs({object.progs.on_switch_with_stacks, object.progs.visit_stack});
    load_programs({object.progs.name_kernel_code});
    if (options_.endless) {
      load_programs({object.progs.on_new_program});
      bpf_map__set_max_entries(object.maps.exec_notes, EXEC_NOTES);
    }
    probes_.follow_threads();
    probes_.use_rings();
    settings& values = object.rodata->settings;
    values.record_stacks = options_.record_stacks;
    values.copies_stacks = options_.unwind == Unwind::dwarf;
    if (options_.record_stacks && !options_.reasons) values.interrupts = find_interrupt_count(load_kernel_types());
    values.max_stack_rows = RESERVED_STACK_ROWS;
    if (options_.stacks) {
      values.max_stack_rows =
          options_.max_rows != 0 ? std::min<__u32>(options_.max_rows + RESERVED_STACK_ROWS, MAX_ROWS) : MAX_ROWS;
      values.stack_slower_ns = options_.stacks->slower_ns;
      for (const thread_state state : {STATE_WAITING, STATE_BLOCKED, STATE_ASLEEP}) {
        if (options_.stacks->states.at(state)) values.stack_states |= static_cast<__u8>(1U << state);
      }
    }
    const auto& maps = object.maps;
    bpf_map__set_max_entries(maps.stack_drafts, probes_.plan().possible_cpus + 1);
    bpf_map__set_max_entries(maps.frame_rules, 1U << RULE_BUCKET_BITS);
    bpf_map__set_max_entries(maps.known_stacks, KNOWN_STACK_BUCKETS);
    bpf_map__set_max_entries(maps.stack_rows, 2 * values.max_stack_rows);
    bpf_map__set_max_entries(maps.spilled_stacks, values.stack_states != 0 ? Table::most_spilled_by_task : 1);
  }

  void attach(probes_bpf& object) override {
    stream_.use_stacks(stacks_.emplace(options_, object));
    session_.stacks = &*stacks_;
    stream_.on_bytes(RECORD_STACK, [this](auto record) { return stacks_->define(record); });
    if (stacks_->symbols().fd() >= 0) session_.watch(stacks_->symbols().fd());
    if (!options_.stacks) return;
    profile_ = {.scope = header_.scope, .facts = header_.facts, .filter = *options_.stacks};
    rows_ = Table::open(object.maps.stack_rows, object.maps.spilled_stacks, RESERVED_STACK_ROWS,
                        object.bss->counters.stack_rows_used);
  }

  /// Gives a stack to every thread that will be off the CPU at the start, however long that takes.
  void start() override {
    if (!header_.facts.stacks) return;
    std::atomic_ref(probes_.object().bss->control.takes_early_stacks).store(true);
    probes_.wait_for_running_probes();
    iterate_tasks<stack_record>(probes_.object().links.visit_stack, [&](const stack_record& found) {
      stacks_->define_found(found);
      session_.drain_rings();
    });
    session_.drain_rings();
  }

  void poll() override { stacks_->symbols().poll(); }

  void service(std::uint64_t drained_ns) override {
    stacks_->symbols().forget_before(drained_ns - std::min(drained_ns, mappings_kept_ns));
    if (!stacks_->needs_new_ids()) return;
    stacks_->retire_all();
    ++std::atomic_ref(probes_.object().bss->control.stack_generation);
    probes_.wait_for_running_probes();
    probes_.visit_tasks(VISIT_LIST, [&](const visit& thread) {
      stacks_->keep(thread.stack);
      stacks_->keep(thread.sleep_stack);
    });
    session_.flip();
    stacks_->drop_retired();
    // Their memory lies between what lasts, where it would stay resident.
    if (options_.endless) malloc_trim(0);
  }

  bool needs_flip(std::uint32_t epoch, std::uint64_t /*age_ns*/) const override {
    return rows_ && rows_->is_past(epoch, 4);
  }

  void empty_bank(std::uint32_t epoch) override {
    if (!rows_) return;
    rows_->empty(epoch, [&](const void* entry, std::uint32_t slot) {
      const stack_row& row = *static_cast<const stack_row*>(entry);
      const Task task = namer_.task(row.identity);
      std::uint32_t state = STATE_WAITING;
      for (const auto& spans : row.spans) {
        if (spans.count > 0) add(slot < RESERVED_STACK_ROWS ? nullptr : &task, state, row.stack, spans.ns, spans.count);
        ++state;
      }
    });
  }

  void stop(std::uint64_t end_ns) override {
    if (!rows_) return;
    probes_.visit_tasks(VISIT_REPORT, [&](const visit& thread) {
      const thread_clock& clock = thread.clock;
      if (!thread.identity.in_scope || clock.since_ns == 0 || !profile_.scope.has_cpu(thread.cpu)) return;
      const Task task = namer_.task(thread.identity);
      for (const span open :
           {span{clock.slept_ns, clock.slept_state, 0}, span{elapsed_ns(clock.since_ns, end_ns), clock.state, 0}}) {
        if (profile_.filter.admits(static_cast<thread_state>(open.state), open.ns)) {
          add(&task, open.state, thread.stack, open.ns, 1);
        }
      }
    });
    profile_.duration_ns = end_ns - header_.start_ns;
    profile_.end_unix_ns = header_.unix_ns(end_ns);
    profile_.lost += session_.lost;
    profile_.owners = namer_.owners().table();
  }

  std::vector<std::string> warnings() override {
    std::vector<std::string> all = stacks_->warnings();
    if (options_.record_sched && !options_.endless)
      std::ranges::move(stacks_->recording_notes(), std::back_inserter(all));
    return all;
  }

 private:
  void add(const Task* task, std::uint32_t state, std::uint64_t stack_id, std::uint64_t ns, std::uint64_t count) {
    const Stack* stack = stacks_->find(stack_id);
    // The probes count the walks that they know to have failed.
    if (stack == nullptr && stack_id != 0) profile_.lost[LossReason::failed_walk] += count;
    profile_.add(task, static_cast<thread_state>(state), stack, ns, count);
  }

  std::optional<StackResolver> stacks_;
  std::optional<Table> rows_;  // absent if no profile is wanted
  StackProfile& profile_ = session_.profile;
};

}  // namespace

std::unique_ptr<DataSource> make_stacks(Session& session) {
  const CaptureOptions& options = session.options;
  return options.stacks || options.record_stacks || options.reasons ? std::make_unique<StackSource>(session) : nullptr;
}

}  // namespace waitscope
