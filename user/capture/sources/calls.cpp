// The syscall probes: where they go, their events, and the calls that are under way as an interval ends.
#include <fmt/core.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <unordered_map>

#include "abi/call_args.hpp"
#include "capture/sources/calls/call_route.hpp"
#include "capture/sources/calls/call_texts.hpp"
#include "capture/sources/calls/named_calls.hpp"
#include "capture/sources/list.hpp"

namespace waitscope {
namespace {

/// Returns false if the kernel refuses.
bool hook_call_dispatch(probes_bpf& object) {
  std::array<const char*, 2> functions = dispatch_functions;
  const std::array<__u64, 2> is_exit = {0, 1};
  bpf_kprobe_multi_opts options;
  std::memset(&options, 0, sizeof(options));  // libbpf refuses unwritten padding
  options.sz = sizeof(options);
  options.syms = functions.data();
  options.cookies = is_exit.data();
  options.cnt = functions.size();
  object.links.on_dispatch = bpf_program__attach_kprobe_multi_opts(object.progs.on_dispatch, nullptr, &options);
  return object.links.on_dispatch != nullptr;
}

void watch_skipped_exits(const probes_bpf& object, const bpf_program* exit_probe) {
  const std::array<std::int64_t, 2> fds = {bpf_program__fd(exit_probe), bpf_map__fd(object.maps.skips_seen)};
  bpf_test_run_opts run{.sz = sizeof(run), .ctx_in = fds.data(), .ctx_size_in = sizeof(fds)};
  check_bpf(bpf_prog_test_run_opts(bpf_program__fd(object.progs.find_skip_counter), &run), "cannot set up the probes");
}

class CallSource : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(probes_bpf& object) override {
    header_.facts.calls = true;
    settings& values = object.rodata->settings;
    values.count_calls = options_.syscalls_by.has_value();
    values.record_calls = options_.record_syscalls;
    if (values.count_calls) probes_.follow_threads();
    if (values.record_calls) {
      probes_.send_events();
      bpf_map__set_max_entries(object.maps.described_files, DESCRIBED_FILES);
    }
    const bool is_detailed = values.record_calls || options_.slower_ns;
    const auto& progs = object.progs;
    if (route_ == CallRoute::tracepoints) {
      load_programs({is_detailed ? progs.on_detailed_enter : progs.on_call_enter,
                     is_detailed ? progs.on_detailed_exit : progs.on_call_exit});
    } else if (route_ == CallRoute::dispatch) {
      load_programs({progs.on_dispatch, progs.keep_calls_traced, progs.find_skip_counter, progs.on_turn_end});
    } else {
      load_programs({progs.on_shielded_enter, progs.on_shielded_exit, progs.find_skip_counter, progs.on_turn_end});
    }
    if (!is_detailed) return;
    bpf_map__set_max_entries(object.maps.drafts, DRAFT_OWNERS);
    for (std::size_t abi = 0; abi < ABI_COUNT; ++abi) {
      std::int32_t number = 0;
      for (call_shape& shape : object.rodata->call_shapes[abi]) shape = shape_of({static_cast<Abi>(abi), number++});
    }
  }

  bool accept(probes_bpf& object) override {
    if (route_ == CallRoute::tracepoints) return true;
    if (route_ == CallRoute::dispatch && !hook_call_dispatch(object)) {
      route_ = CallRoute::shielded;
      return false;
    }
    session_.may_skip_calls = route_ == CallRoute::shielded;
    watch_skipped_exits(object, session_.may_skip_calls ? object.progs.on_shielded_exit : object.progs.on_dispatch);
    return true;
  }

  void attach(probes_bpf& object) override {
    for (Fd& link : named_.attach()) probes_.links.push_back(std::move(link));
    for (const Fd& copy : named_.programs()) probes_.programs.push_back(copy.get());
    // It does nothing, so a run that is skipped is no loss.
    if (route_ == CallRoute::dispatch) std::erase(probes_.programs, bpf_program__fd(object.progs.keep_calls_traced));
    const std::string& obstacle = session_.named_calls_obstacle = named_.obstacle();
    object.bss->hooks_functions = obstacle.empty();
    if (std::getenv("WAITSCOPE_DEBUG") != nullptr && !options_.scope.syscalls.empty()) {
      fmt::print(stderr, "waitscope: hooking {}\n",
                 obstacle.empty() ? "only the named calls" : "every call: " + obstacle);
    }

    const auto emit_any = [this](const auto& record) { emit(record); };
    stream_.on<call_enter_record, linked_enter_record>(RECORD_CALL_ENTER, emit_any);
    stream_.on<call_exit_record, linked_exit_record>(RECORD_CALL_EXIT, emit_any);
    stream_.on_bytes(RECORD_TEXT, [this](auto record) { return texts_.add(record); });
  }

  void found(const visit& thread, std::uint64_t early_ns) override {
    if (!follows_open_calls_ || !thread.in_call || !header_.scope.has_cpu(thread.cpu)) return;
    CutCall call = call_so_far(thread, header_.start_ns);
    if (thread.clock.state == STATE_BLOCKED) call.blocked_ns = call.ns = early_ns - header_.start_ns;
    inherited_calls_.emplace(thread.identity.tid, std::move(call));
  }

  void end_interval(std::uint64_t end_ns) override {
    if (!follows_open_calls_) return;
    Tally& calls = session_.tallies.at(&call_table);
    auto returned = std::exchange(inherited_calls_, {});
    probes_.visit_tasks(VISIT_CALLS, [&](const visit& thread) {
      if (thread.clock.since_ns == 0 || thread.call_entry_ns >= end_ns || !header_.scope.has_cpu(thread.cpu)) return;
      const CutCall call = calls.add_open_call(call_so_far(thread, end_ns), thread.clock, end_ns);
      if (!call.is_inherited || !call.call) return;
      inherited_calls_.emplace(call.task.tid, call);
      returned.erase(call.task.tid);
    });
    for (const auto& [tid, call] : returned) calls.add_inherited_call(call);
  }

 private:
  CutCall call_so_far(const visit& thread, std::uint64_t end_ns) {
    return {.task = namer_.task(thread.identity),
            .call = call_of(thread),
            .blocked_ns = thread.call_blocked_ns,
            .asleep_ns = thread.call_asleep_ns,
            .ns = thread.call_entry_ns != 0 ? elapsed_ns(thread.call_entry_ns, end_ns) : 0,
            .is_inherited = thread.call_entry_ns == 0};
  }

  void emit(const linked_enter_record& record) { emit(record.call, texts_.of_entry(record)); }
  void emit(const linked_exit_record& record) { emit(record.call, texts_.of_exit(record)); }

  void emit(const call_enter_record& record, const CallDetail* detail = nullptr) {
    const Syscall call{static_cast<Abi>(record.abi), record.number};
    const CallArgs args = without_spare_registers(call, std::bit_cast<CallArgs>(record.args));
    stream_.send(record.header, CallEnter{call, args, detail});
  }

  void emit(const call_exit_record& record, const CallDetail* detail = nullptr) {
    stream_.send_gaps(record.header, no_task);
    stream_.send(record.header, CallExit{{static_cast<Abi>(record.abi), record.number}, record.result, detail});
  }

  NamedCalls named_{options_};
  CallRoute route_ = choose_call_route(options_.may_hook_dispatch);
  CallTexts texts_;
  bool follows_open_calls_ = options_.syscalls_by && !options_.endless;
  /// By tid, as last seen. No probe times the return of a call without its entry, so that is all that is known of it.
  std::unordered_map<std::int32_t, CutCall> inherited_calls_;
};

}  // namespace

std::unique_ptr<DataSource> make_calls(Session& session) {
  const bool is_wanted = session.options.syscalls_by || session.options.record_syscalls;
  return is_wanted ? std::make_unique<CallSource>(session) : nullptr;
}

}  // namespace waitscope
