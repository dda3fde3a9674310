// The reasons for threads' time: the probes' accounts, samples of running code, and visits for the spans under way.
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <atomic>
#include <ctime>

#include "capture/file_text.hpp"
#include "capture/kernel_types.hpp"
#include "capture/sources/list.hpp"
#include "capture/sources/reasons/bookkeeper.hpp"
#include "capture/sources/reasons/call_habits.hpp"
#include "capture/stack_resolver.hpp"
#include "host/machine.hpp"
#include "model/comm.hpp"

namespace waitscope {
namespace {

/// How often the stalls under way are visited, and running code is sampled.
struct ReasonPace {
  std::uint64_t visit_interval_ns;  // just short of a multiple of Capture::service_interval
  std::uint64_t lazy_interval_ns;   // where visits are costly, they are spaced up to this to take less
  std::uint64_t sample_period_ns;   // up to 32 CPUs. No rhythm of a program is likely to match it

  /// Visits take at most a fiftieth of one CPU, on a machine with many threads or open files.
  std::uint64_t rest_after(std::uint64_t took_ns) const {
    return std::max(std::clamp(took_ns * 300, visit_interval_ns, lazy_interval_ns), took_ns * 50);
  }
};
constexpr ReasonPace close_pace{190'000'000, 190'000'000, 10'101'010};
constexpr ReasonPace urgent_flight_pace{390'000'000, 990'000'000, 20'408'163};
constexpr ReasonPace flight_pace{990'000'000, 1'990'000'000, 20'408'163};
constexpr ReasonPace metrics_pace{990'000'000, 4'990'000'000, 52'631'579};

// For an endless run on up to 8 CPUs. They grow with the number of those, but no count in a sum may wrap.
constexpr std::uint64_t sparing_record_ns = 4'000'000;
constexpr std::uint64_t sparing_running_ns = 32'000'000;
constexpr std::uint64_t most_running_factor = 6;

constexpr std::uint64_t lost_exits_interval_ns = 10'000'000'000;
constexpr int most_passes_per_visit = 12;
constexpr std::uint32_t reason_map_entries = 1024;
constexpr std::uint32_t taught_entries = 4096;

std::uint64_t own_cpu_time_ns() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<std::uint64_t>(used.tv_sec * 1'000'000'000 + used.tv_nsec);
}

class ReasonSource : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(probes_bpf& object) override {
    const auto& progs = object.progs;
    const auto& maps = object.maps;
    const KernelTypes types = load_kernel_types();
    settings& values = object.rodata->settings;
    values.finds_reasons = header_.facts.reasons = header_.facts.switches = header_.facts.wakeups = true;
    values.interrupts = find_interrupt_count(types);
    object.rodata->reason_settings = make_reason_settings();
    object.rodata->reason_settings.sample_period_ns = period_ns_;
    object.rodata->reason_settings.long_ns = options_.endless ? options_.long_stall_ns : 0;
    const std::uint64_t crowding = (header_.cpus.size() + 7) / 8;
    object.rodata->reason_settings.record_every_ns = sparing_record_ns * crowding;
    object.rodata->reason_settings.untold_running_ns = sparing_running_ns * std::min(crowding, most_running_factor);
    load_programs({progs.on_switch_with_reasons, progs.visit_account, progs.visit_sleep_stack, progs.visit_open_end,
                   progs.on_signal, progs.on_sample, progs.on_interrupt, progs.on_interrupt_end});
    if (!options_.record_sched && values.interrupts.mask != 0 && has_tracepoint(types, "csd_queue_cpu")) {
      object.rodata->reason_settings.hooks_queued_wakeups = 1;
      bpf_map__set_max_entries(maps.queued_wakers, QUEUED_WAKERS);
      load_programs({progs.on_queued_wakeup});
    } else {
      load_programs({progs.on_waking});
    }
    if (values.command_pid != 0) load_programs({progs.on_command});
    for (bpf_program* program : {progs.on_disk_request, progs.on_dirty_page, progs.on_route}) {
      const std::string_view section = bpf_program__section_name(program);
      const std::string_view tracepoint = section.substr(section.find('/') + 1);
      bpf_program__set_autoload(program, has_tracepoint(types, tracepoint));
      if (!bpf_program__autoload(program)) missing_hooks_.emplace_back(tracepoint);
    }
    probes_.follow_threads();
    probes_.send_events();
    bpf_map__set_max_entries(maps.reason_drafts, probes_.plan().possible_cpus + 1);
    bpf_map__set_max_entries(maps.sleep_sites, SLEEP_SITES);
    for (bpf_map* map : {maps.followed, maps.stop_notes, maps.disk_traffic}) {
      bpf_map__set_max_entries(map, reason_map_entries);
    }
    bpf_map__set_max_entries(maps.taught_reasons, options_.endless ? 4 * taught_entries : taught_entries);
    open_clocks();
  }

  void attach(probes_bpf& object) override {
    books_.sleeps.find_cgroups();
    for (const Fd& clock : clocks_) {
      Fd link(bpf_link_create(bpf_program__fd(object.progs.on_sample), clock.get(), BPF_PERF_EVENT, nullptr));
      check_bpf(link.get(), "cannot sample running code");
      probes_.links.push_back(std::move(link));
    }
    clocks_.clear();
    stream_.on_bytes(RECORD_ACCOUNT, [this](auto bytes) { return add_account(bytes, false); });
    stream_.on_bytes(RECORD_SAMPLE, [this](auto bytes) { return add_sample(bytes); });
    stream_.on<command_record>(RECORD_COMMAND, [this](const command_record& record) { add_command(record); });
  }

  void service(std::uint64_t drained_ns) override {
    if (drained_ns >= next_visit_ns_) visit(VISIT_STALLS, UINT64_MAX);
    if (!options_.endless || drained_ns < swept_ns_ + lost_exits_interval_ns) return;
    swept_ns_ = drained_ns;
    const std::uint64_t lost = session_.lost[LossReason::ring_full];
    if (std::exchange(swept_losses_, lost) != lost) books_.keep_only(session_.live_tasks());
  }

  void end_interval(std::uint64_t end_ns) override {
    const bool has_stopped = std::atomic_ref(probes_.object().bss->control.epoch).load() == 0;
    visit(options_.endless && !has_stopped ? VISIT_SUMS : VISIT_REPORT, has_stopped ? end_ns : UINT64_MAX);
  }

  void tell_all() override { visit(VISIT_REPORT, UINT64_MAX); }

  std::vector<std::string> warnings() override {
    std::vector<std::string> sentences;
    if (sampling_error_ != 0) {
      sentences.push_back("running code cannot be sampled, so interrupts, reclaim and spinning count as running: " +
                          perf_event_remedy(sampling_error_));
    }
    for (const std::string& hook : missing_hooks_) {
      sentences.push_back("this kernel has no tracepoint " + hook + ", so some disks' users or peers go unnamed");
    }
    return sentences;
  }

 private:
  void open_clocks() {
    clocks_.clear();
    for (const CpuPlace& place : header_.cpus) {
      perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE,
                                 .size = sizeof(perf_event_attr),
                                 .config = PERF_COUNT_SW_CPU_CLOCK,
                                 .sample_period = period_ns_};
      Fd clock(static_cast<int>(syscall(SYS_perf_event_open, &attributes, -1, place.cpu, -1, PERF_FLAG_FD_CLOEXEC)));
      if (!clock) {
        sampling_error_ = errno;
        return clocks_.clear();
      }
      clocks_.push_back(std::move(clock));
    }
    header_.facts.samples = true;
  }

  bool add_account(std::span<const std::byte> bytes, bool tells_all) {
    if (bytes.size() < sizeof(account_record)) return false;
    Account account{*reinterpret_cast<const account_record*>(bytes.data())};
    account.stack = keep(stream_.find_stack(account.record.stack));
    const text_record* file = as_text_record(bytes.subspan(sizeof(account_record)));
    if (account.record.look.file != 0 && file != nullptr) {
      account.file = file_text(*file);
      account.ends = file->ends;
      account.inode = file->inode;
      if (file->ends.family == AF_UNIX) account.unix_address = unix_address_text(*file);
    }
    books_.add(std::move(account), tells_all);
    return true;
  }

  bool add_sample(std::span<const std::byte> bytes) {
    if (bytes.size() < sizeof(sample_record)) return false;
    const auto& sample = *reinterpret_cast<const sample_record*>(bytes.data());
    const text_record* file = as_text_record(bytes.subspan(sizeof(sample)));
    ReasonSpan span =
        books_.sleeps.read(sample, stream_.find_stack(sample.stack), file != nullptr ? file_text(*file) : "");
    if (sample.header.task == 0 && span.reason != Reason::interrupts) return true;
    span.state = STATE_RUNNING;
    span.cpu = sample.header.cpu;
    span.ns = period_ns_;
    span.end_ns = sample.header.time_ns;
    span.start_ns = span.end_ns - period_ns_;
    if (!options_.endless) books_.note_behind(sample.who.pid, span);
    books_.send(sample.header.task == 0 ? no_task : sample.header.task, span);
    return true;
  }

  void add_command(const command_record& record) {
    ReasonSpan span{.form = ReasonSpan::Form::exec, .start_ns = record.header.time_ns, .end_ns = record.header.time_ns};
    span.on.name.assign(record.arguments, std::min<std::size_t>(record.bytes, COMMAND_BYTES));
    if (span.on.name.ends_with('\0')) span.on.name.pop_back();
    std::ranges::replace(span.on.name, '\0', ' ');
    books_.send(record.header.task, span);
  }

  /// Each pass may find processes behind stalls, whose own stalls the next one looks at.
  void visit(visit_purpose purpose, std::uint64_t limit_ns) {
    const std::uint64_t used_ns = own_cpu_time_ns();
    const auto catch_up = [&] { stream_.advance_to(std::min(session_.drain_rings(), limit_ns)); };
    probes_bpf& object = probes_.object();
    catch_up();
    const std::uint64_t began_ns = stream_.time_ns();
    books_.sleeps.holders.begin_visit();
    // In an endless run most newcomers have their stacks already, and their accounts show which do not.
    bool needs_stacks = (books_.follow_more() && !options_.endless) || next_visit_ns_ == 0;
    // Slow calls are explained as the run goes on, and those behind them may then sleep for long.
    const bool tells_all = purpose == VISIT_REPORT || options_.endless || options_.functions.told_from_ns > 0U;
    bool may_find_stacks = options_.endless;
    for (int pass = 0; pass < most_passes_per_visit; ++pass) {
      if (needs_stacks) {
        iterate_tasks<stack_record>(object.links.visit_sleep_stack, [&](const stack_record& found) {
          session_.stacks->define_found(found);
          session_.drain_rings();
        });
      }
      object.bss->control.visit_purpose = purpose;
      bool lacks_frames = false;
      iterate_tasks<visited_account>(object.links.visit_account, [&](visited_account visited) {
        if (std::min<std::uint64_t>(visited.account.header.time_ns, limit_ns) > stream_.time_ns()) catch_up();
        if (visited.file.length > VISIT_TEXT_BYTES)
          visited.file = {.length = VISIT_TEXT_BYTES, .form = TEXT_FILE, .is_cut = true};
        add_account(std::as_bytes(std::span(&visited, 1)), tells_all);
        const account_record& told = visited.account;
        lacks_frames |= told.stack == 0 && told.sleep.ns > 0 && told.last.ns == 0;
      });
      OpenEnds& ends = books_.sleeps.open_ends;
      const bool has_answers = ends.has_questions() && pass + 2 < most_passes_per_visit && walk_open_ends(ends);
      const bool has_newcomers = books_.follow_more();
      needs_stacks = options_.endless ? lacks_frames && std::exchange(may_find_stacks, false) : has_newcomers;
      if (!has_answers && !has_newcomers && !needs_stacks) break;
    }
    // A stall that the visit has not met may just have ended.
    if (options_.endless) catch_up();
    tell_traffic(began_ns);
    books_.end_visit(began_ns);
    const std::uint64_t took_ns = own_cpu_time_ns() - used_ns;
    // The first one reads programs and every sleeper's stack.
    next_visit_ns_ = began_ns + pace_.rest_after(std::min(took_ns, last_took_ns_));
    last_took_ns_ = took_ns;
    if (options_.after_visit) options_.after_visit(stream_.time_ns());
  }

  /// Returns whether it found any.
  bool walk_open_ends(OpenEnds& ends) {
    iterate_tasks<open_end>(probes_.object().links.visit_open_end, [&](const open_end& end) { ends.consider(end); });
    return ends.end_walk();
  }

  /// Only for the disks on which somebody has stalled.
  void tell_traffic(std::uint64_t now_ns) {
    const int map = bpf_map__fd(probes_.object().maps.disk_traffic);
    traffic_key key{};
    for (std::uint32_t left = reason_map_entries; left > 0 && bpf_map_get_next_key(map, nullptr, &key) == 0; --left) {
      traffic moved{};
      if (bpf_map_lookup_and_delete_elem(map, &key, &moved) != 0 || !books_.sleeps.stalling_disks.contains(key.disk))
        continue;
      ReasonSpan span{.form = ReasonSpan::Form::io,
                      .reason = Reason::disk,
                      .start_ns = std::max(traffic_since_ns_, header_.start_ns),
                      .end_ns = now_ns,
                      .ns = moved.bytes,
                      .count = moved.requests,
                      .on = {.device = comm_text(moved.disk_name)},
                      .behind = {.pid = moved.process.pid,
                                 .comm = comm_text(moved.process.comm),
                                 .cgroup = namer_.cgroup_path(moved.process.cgroup)}};
      books_.send(no_task, span);
    }
    traffic_since_ns_ = now_ns;
  }

  Bookkeeper books_{session_};
  const ReasonPace& pace_ = !options_.endless        ? close_pace
                            : !options_.record_sched ? metrics_pace
                            : options_.is_urgent     ? urgent_flight_pace
                                                     : flight_pace;
  std::uint64_t period_ns_ = pace_.sample_period_ns * std::clamp<std::uint64_t>((header_.cpus.size() + 31) / 32, 1, 4);
  std::vector<Fd> clocks_;  // until they are attached
  int sampling_error_ = 0;
  std::vector<std::string> missing_hooks_;
  std::uint64_t next_visit_ns_ = 0;
  std::uint64_t last_took_ns_ = 0;
  std::uint64_t traffic_since_ns_ = 0;
  std::uint64_t swept_ns_ = 0;
  std::uint64_t swept_losses_ = 0;
};

}  // namespace

std::unique_ptr<DataSource> make_reasons(Session& session) {
  return session.options.reasons ? std::make_unique<ReasonSource>(session) : nullptr;
}

}  // namespace waitscope
