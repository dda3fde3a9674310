// The calls of functions: which are probed, their events, and those that are open as an interval ends.
#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "base/text.hpp"
#include "capture/capture.hpp"
#include "capture/sources/functions/function_rows.hpp"
#include "capture/sources/functions/kernel_hooks.hpp"
#include "capture/sources/functions/open_calls.hpp"
#include "capture/sources/functions/user_functions.hpp"
#include "capture/sources/list.hpp"
#include "host/targets.hpp"
#include "model/function_events.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t usual_most_functions = 256;
constexpr std::uint64_t usual_most_kernel_functions = 32;  // each has two programs to verify
constexpr std::size_t most_function_notes = 8;
constexpr std::uint64_t open_call_sweep_interval_ns = 10'000'000'000;

class FunctionSource : public DataSource {
 public:
  explicit FunctionSource(Session& session) : DataSource(session) {
    if (!search_.kernel_plan().functions.empty()) {
      admit(search_.kernel_plan(), "");
      kernel_.emplace(session_, search_.kernel_plan());
    }
    if (search_.wants_files())
      user_.emplace(session_, search_, sites_, keeper_, std::bind_front(&FunctionSource::admit, this));
    if (wanted_.by) rows_.emplace(session_, sites_);
  }

  void configure(probes_bpf& object) override {
    header_.facts.functions = object.rodata->settings.times_functions = true;
    function_settings& values = object.rodata->function_settings;
    values.tells = wanted_.told_from_ns.has_value();
    values.told_from_ns = wanted_.told_from_ns.value_or(0);
    values.counts_hits = !wanted_.insists;
    probes_.follow_threads();
    values.tells ? probes_.send_events() : probes_.use_rings();
    load_programs({object.progs.visit_caller});
    bpf_map__set_max_entries(object.maps.sites, MAX_SITES);
    bpf_map__set_max_entries(object.maps.field_steps, MAX_SITE_STEPS);
    bpf_map__set_max_entries(object.maps.open_calls, MAX_OPEN_CALLS);
    bpf_map__set_max_entries(object.maps.site_hits, usual_most_functions + usual_most_kernel_functions);
    if (rows_) rows_->configure(object);
    if (kernel_) kernel_->configure(object);
    if (user_) user_->uprobes().configure(object, !wanted_.query.fields.empty());
  }

  bool accept(probes_bpf& object) override { return !user_ || user_->uprobes().accept(object); }

  void attach(probes_bpf& object) override {
    if (user_) user_->search();
    if (const auto error = search_.unmatched_target(true)) throw Error(*error);
    if (const auto error = search_.senseless_field()) throw Error(*error);
    require_one_accepted();
    if (rows_) rows_->attach(object);
    keeper_.start();
    if (kernel_) kernel_->attach(sites_, keeper_);
    if (user_) {
      user_->uprobes().try_out(sites_);
      user_->attach();
    }
    if (const auto error = search_.unmatched_target(false)) {
      wanted_.on_note(fmt::format("{} yet: waiting for a program or library that has it", error->what()));
    }
    stream_.on_bytes(RECORD_FUNCTION, [this](auto bytes) { return add_call(bytes); });
    stream_.on<landing_record>(RECORD_LANDING, [this](const landing_record& request) { landings_.push_back(request); });
  }

  void poll() override {
    if (user_) follow([&] { user_->poll(); });
  }

  void service(std::uint64_t drained_ns) override {
    const ProbeKeeper::News news = keeper_.take_news();
    if (!session_.failure && news.overload) session_.failure = news.overload->error(sites_);
    if (user_) follow([&] { user_->restore(news); });
    if (user_) follow([&] { user_->review(drained_ns); });
    for (const landing_record& request : std::exchange(landings_, {})) follow([&] { user_->add_landing(request); });
    // Calls that an exit cut off would fill the map.
    if (drained_ns - std::max(swept_ns_, header_.start_ns) >= open_call_sweep_interval_ns) sweep(drained_ns, false);
  }

  bool needs_flip(std::uint32_t epoch, std::uint64_t age_ns) const override {
    return rows_ && rows_->needs_flip(epoch, age_ns);
  }
  void empty_bank(std::uint32_t epoch) override {
    if (rows_) rows_->empty_bank(epoch);
  }
  void end_interval(std::uint64_t end_ns) override { sweep(end_ns, true); }

  void stop(std::uint64_t /*end_ns*/) override {
    poll();
    if (!session_.failure) session_.failure = search_.unmatched_target(false);
    if (const auto overload = keeper_.take_news().overload; overload && !session_.failure)
      session_.failure = overload->error(sites_);
    keeper_.forget_all();
  }

 private:
  /// What goes wrong with a file that comes late ends the run, but must not cost its results.
  void follow(const std::function<void()>& step) {
    const std::size_t known = sites_.functions().size();
    try {
      if (!session_.failure) step();
      if (sites_.functions().size() != known) session_.failure = search_.senseless_field();
    } catch (const Error& error) {
      session_.failure = error;
    }
  }

  void admit(const FilePlan& plan, const std::string& path) {
    const bool in_kernel = path.empty();
    const std::uint64_t matches = std::max<std::uint64_t>(plan.matches, plan.functions.size());
    const std::uint64_t count = in_kernel ? matches : user_matches_ += matches;
    const std::uint64_t usual = in_kernel ? usual_most_kernel_functions : usual_most_functions;
    const bool is_too_many = matches > plan.functions.size();
    if (is_too_many || (count > usual && !wanted_.insists)) {
      throw Error(
          fmt::format("{} functions match, and the limit is {}", count, is_too_many ? FilePlan::max_functions : usual),
          fmt::format("use a narrower pattern, which `waitscope functions --list` can try out{}",
                      is_too_many ? "" : ", or add --force"));
    }
    if (std::ranges::any_of(plan.functions,
                            [](const FunctionPlan& each) { return each.is_go() && each.turn_offset == 0; })) {
      note(
          fmt::format("{} has no debug information to tell when a goroutine runs, so the time in its calls is not "
                      "split: build it without -ldflags=-w",
                      terminal_safe(path)));
    }
    for (const FunctionPlan& function : plan.functions) {
      const std::string name = terminal_safe(function.name);
      if (!function.refusal.empty() && has_accepted(function.target)) {
        note(fmt::format("{} of {} is left out: {}", name, in_kernel ? "the kernel" : terminal_safe(path),
                         function.refusal));
      } else if (function.missed_copies > 0) {
        note(
            fmt::format("{} has {} inlined {} that cannot be probed, and whose calls are not counted: build it with "
                        "the attribute noinline, or probe its caller",
                        name, function.missed_copies, function.missed_copies == 1 ? "copy" : "copies"));
      }
    }
  }

  void note(const std::string& sentence) {
    if (++note_count_ <= most_function_notes) wanted_.on_note(sentence);
    if (note_count_ == most_function_notes + 1)
      wanted_.on_note("`waitscope functions --list` shows more such functions");
  }

  bool has_accepted(std::uint32_t target) const { return search_.refusal_of(target) == nullptr; }

  void require_one_accepted() const {
    for (std::uint32_t target = 0; target < wanted_.query.targets.size(); ++target) {
      if (const FunctionPlan* function = search_.refusal_of(target)) {
        const std::string name = terminal_safe(function->name);
        throw Error(
            fmt::format("cannot probe {}: {}", name, function->refusal),
            function->refusal == ifunc_refusal
                ? fmt::format(
                      "name the code that it chooses among, which in glibc is '__{}_*' and takes the debug package",
                      name)
                : "probe its caller, or a function that it calls");
      }
    }
  }

  bool add_call(std::span<const std::byte> bytes) {
    function_record record;  // NOLINT(*-member-init): only what is copied is read
    constexpr std::size_t fixed_bytes = sizeof(record) - sizeof(record.fields.words);
    if (bytes.size() < fixed_bytes || bytes.size() > sizeof(record)) return false;
    std::memcpy(&record, bytes.data(), bytes.size());
    if (record.function >= sites_.functions().size()) return false;
    tell(record.header.cpu, record.header.task, sites_.read(record));
    return true;
  }

  void tell(std::uint32_t cpu, TaskId task, const FunctionCall& call) {
    stream_.send(cpu, task, encoder_.encode(call, stream_.time_ns()));
  }

  void sweep(std::uint64_t end_ns, bool ends_interval) {
    swept_ns_ = end_ns;
    const bool is_last = std::atomic_ref(probes_.object().bss->control.epoch).load() == 0;
    if (is_last) stream_.advance_to(end_ns);
    std::optional<std::vector<TaskId>> live;
    sweep_open_calls(probes_, sites_, end_ns, [&](const open_call& open, bool is_gone) {
      const bool is_under_way = open.record.outcome == OUTCOME_UNDER_WAY;
      if (!is_gone && !is_last && !(is_under_way && ends_interval)) return;
      FunctionCall call = sites_.read(open.record);
      if (rows_) rows_->add_open(namer_.task(open.identity), call);
      const bool is_wanted = wanted_.told_from_ns && (*wanted_.told_from_ns == 0 || call.ns() > *wanted_.told_from_ns);
      if (!is_wanted || (is_under_way && !is_last)) return;
      // No event may name a task that has exited.
      if (!live) live = session_.live_tasks();
      const bool is_live = !is_gone && std::ranges::binary_search(*live, open.identity.id);
      if (is_live) stream_.introduce(open.identity);
      if (!is_live) call.exited_tid = namer_.task(open.identity).tid;
      tell(no_cpu, is_live ? open.identity.id : no_task, call);
    });
  }

  const FunctionOptions& wanted_ = options_.functions;
  FunctionSearch search_{wanted_, false};
  SiteTable sites_{probes_, wanted_};
  FunctionEncoder encoder_{std::bind_front(&Session::declare, &session_)};
  std::uint64_t user_matches_ = 0;
  std::size_t note_count_ = 0;
  std::uint64_t swept_ns_ = 0;
  std::vector<landing_record> landings_;
  std::optional<FunctionRows> rows_;
  std::optional<KernelHooks> kernel_;
  std::optional<UserFunctions> user_;
  ProbeKeeper keeper_{session_, sites_};  // last, since its thread looks at the others
};

}  // namespace

std::unique_ptr<DataSource> make_functions(Session& session) {
  return !session.options.functions.query.targets.empty() ? std::make_unique<FunctionSource>(session) : nullptr;
}

std::vector<FileMatches> list_functions(const Scope& scope, const FunctionQuery& query) {
  const FunctionOptions options{.query = query};
  FunctionSearch search(options, true);
  const Targets checked(scope);
  std::vector<pid_t> pids = scope.pids;
  const bool needs_processes = std::ranges::any_of(query.targets, [](const FunctionTarget& target) {
    return target.kind != FunctionTarget::Kind::kernel && target.path.find('/') == std::string::npos;
  });
  // Only the probes can tell who is in any other scope.
  const bool is_plain = scope.command.empty() ? !scope.pids.empty() && !scope.children : !scope.all;
  if (!is_plain && (needs_processes || scope.names_tasks())) pids = Capture({.scope = scope}).processes_in_scope();
  search.look_ahead(scope, pids);
  for (const pid_t pid : needs_processes ? pids : std::vector<pid_t>()) search.look_at_process(pid);
  if (const auto error = search.unmatched_target(false)) throw Error(*error);
  return search.matches();
}

}  // namespace waitscope
