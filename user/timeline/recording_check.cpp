#include "timeline/recording_check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "abi/unnumbered_calls.hpp"
#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/blind_spots.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_names_kept = 5000;
constexpr const char* record_it_again = "record again with a wider scope, or leave the flag out";

/// An empty list selects everything.
template <typename T>
bool lists_overlap(const std::vector<T>& asked, const std::vector<T>& recorded) {
  return asked.empty() || recorded.empty() || std::ranges::find_first_of(asked, recorded) != asked.end();
}

template <typename T>
bool lists_all_of(const std::vector<T>& recorded, const std::vector<T>& asked) {
  const auto is_recorded = [&](const T& item) { return std::ranges::count(recorded, item) > 0; };
  return recorded.empty() || (!asked.empty() && std::ranges::all_of(asked, is_recorded));
}

}  // namespace

RecordingCheck::RecordingCheck(EventSink& sink, std::string name, const Scope& scope, RecordingNeeds needs)
    : sink_(sink), name_(std::move(name)), scope_(scope), needs_(needs) {
  for (const std::int32_t pid : scope.pids) unseen_.push_back({fmt::format("process {}", pid), {.pids = {pid}}});
  for (const std::int32_t tid : scope.tids) unseen_.push_back({fmt::format("thread {}", tid), {.tids = {tid}}});
  for (const std::string& comm : scope.comms) unseen_.push_back({"thread named '" + comm + "'", {.comms = {comm}}});
  for (const std::string& path : scope.cgroups) unseen_.push_back({"cgroup '" + path + "'", {.cgroups = {path}}});
  for (const NameKind& kind : name_kinds) {
    for (const std::string& typed : scope.*kind.list) {
      unseen_.emplace_back(fmt::format("{} '{}'", kind.flag, typed)).alone.*kind.list = {typed};
    }
  }
  for (const Syscall call : scope.syscalls) {
    const std::string_view call_name = unnumbered_name(call);
    if (!call_name.empty() && std::ranges::count(known_unnumbered_names(), call_name) == 0)
      unseen_calls_.insert(call_name);
  }
}

void RecordingCheck::check_facts(const Facts& facts) const {
  const bool takes_profile = needs_.takes_profile && facts.has_only_profile();
  if (needs_.stacks && !facts.stacks && !takes_profile) {
    if (facts.is_profile() && !facts.switches)
      throw Error(name_ + " is a profile, which has no single sleeps", "leave out --slower");
    throw Error(
        name_ + " has no stacks",
        std::string("record again with waitscope record --stacks, into a .wscope file, or with perf sched record -g") +
            (facts.samples ? "; waitscope stacks --state running shows the samples that it has" : ""));
  }
  if (needs_.stacks && needs_.samples && facts.stacks && facts.counted_samples) {
    throw Error(name_ + " has samples that count events, which cannot be added to time off the CPU",
                "give --state running alone, or record with -e cpu-clock");
  }
  if ((needs_.switches || needs_.either || needs_.calls) && facts.is_profile() && !takes_profile && !facts.switches &&
      !facts.calls && !facts.functions) {
    throw Error(name_ + " is a profile, with neither scheduler events nor syscalls",
                "see its stacks with waitscope stacks -r");
  }
  if (needs_.samples && !facts.samples) {
    throw Error(name_ + " has no samples of running code", "record again with waitscope record, into a .wscope file");
  }
  if (needs_.switches && !facts.switches && !takes_profile) {
    throw Error(name_ + " has no scheduler events",
                facts.calls ? "read its calls with waitscope syscalls -r; waits need waitscope record -e sched,syscalls"
                            : "record again with -e sched");
  }
  if ((needs_.calls || !scope_.syscalls.empty()) && !facts.calls) {
    throw Error(name_ + " has no syscalls", "record again with -e sched,syscalls");
  }
  if (needs_.functions && !facts.functions) {
    throw Error(name_ + " has no calls of functions",
                "record again with -e sched,function:NAME, into a .wscope file; a .pftrace or .json of ours is read "
                "without them");
  }
  if (needs_.either && !facts.switches && !facts.calls && !facts.functions) {
    throw Error(name_ + " has neither scheduler events nor syscalls", "list what it has with waitscope replay");
  }
  if (needs_.durations && !facts.times) {
    throw Error(name_ + " has no durations",
                "run strace with -T; without them, leave out --slower, and convert only to .json or .wscope");
  }
  if (!scope_.pids.empty() && !facts.pids) {
    throw Error(name_ + " does not tell which process a thread belongs to", "pick threads with -t or --comm");
  }
  if (scope_.names_cgroups() && !facts.cgroups) {
    throw Error(name_ + " does not tell which cgroup a thread is in", "pick threads with -t or --comm");
  }
}

void RecordingCheck::check_lists(const StreamHeader& header) const {
  std::vector<std::uint32_t> online;
  online.reserve(header.cpus.size());
  for (const CpuPlace& place : header.cpus) online.push_back(place.cpu);
  if (!scope_.cpus.empty() && online.empty() && !header.facts.switches) {
    throw Error(name_ + " does not tell which CPU " + (header.facts.calls ? "a call" : "a sample") + " ran on",
                "leave out --cpu");
  }
  for (const std::uint32_t cpu : scope_.cpus) {
    if (!lists_overlap({cpu}, online)) {
      throw Error(fmt::format("{} has no CPU {}", name_, cpu), "its CPUs are " + format_number_list(online));
    }
  }
  if (needs_.recorded_scope && !lists_overlap(scope_.cpus, header.scope.cpus)) {
    throw Error(fmt::format("{} was recorded with -C {}", name_, format_number_list(header.scope.cpus)),
                record_it_again);
  }
  if (!lists_overlap(scope_.syscalls, header.scope.syscalls)) {
    throw Error(name_ + " was recorded with a --syscall that leaves these out", record_it_again);
  }
}

void RecordingCheck::begin(const StreamHeader& header) {
  facts_ = header.facts;
  check_facts(header.facts);
  check_lists(header);
  recorded_ = header.scope;
  if (needs_.recorded_scope) unrecorded_ = unseen_;
  sink_.begin(header);
}

void RecordingCheck::note_task(const Task& task) {
  if (scope_.has_task(task)) {
    has_match_ = true;
    has_match_in_scope_ |= task.in_scope;
  }
  if (!scope_.pids.empty() && task.pid == unknown_pid && task.id != idle_task) {
    without_process_.insert(task.id);
  } else {
    without_process_.erase(task.id);
  }
  const auto is_met = [&](const Wanted& wanted) { return wanted.alone.has_task(task); };
  std::erase_if(unseen_, is_met);
  if (task.in_scope) std::erase_if(unrecorded_, is_met);
  if (scope_.names_cgroups() && (cgroups_.size() < most_names_kept || cgroups_.contains(task.cgroup))) {
    cgroups_[task.cgroup] = task.owner ? *task.owner : Owner{};
    if (task.in_scope || !needs_.recorded_scope) shown_cgroups_[task.cgroup] = cgroups_[task.cgroup];
  }
  if (unseen_.empty()) return;
  if (comms_.size() < most_names_kept) comms_.insert(task.comm);
}

void RecordingCheck::note_call(Syscall call) {
  has_unknown_abi_ |= call.abi == Abi::unknown && !is_unnumbered(call);
  has_wanted_call_ = has_wanted_call_ || scope_.has_syscall(call);
  if (!unseen_calls_.empty()) unseen_calls_.erase(unnumbered_name(call));
}

void RecordingCheck::check_calls() const {
  // It is a typo after all, for which this throws.
  if (!unseen_calls_.empty()) select_syscalls({std::string(*unseen_calls_.begin())});
  const auto is_by_number = [](Syscall call) { return call.abi == Abi::unknown && !is_unnumbered(call); };
  if (has_unknown_abi_ && !has_wanted_call_ && std::ranges::none_of(scope_.syscalls, is_by_number)) {
    throw Error(name_ + " has syscalls by number, so --syscall finds no name in it",
                "if it is from x86_64, arm64 or i386, say which with --arch; or select a number, as in syscall_98");
  }
}

void RecordingCheck::event(const Event& event) {
  if (const auto* entry = std::get_if<CallEnter>(&event.payload)) note_call(entry->call);
  if (const auto* update = std::get_if<TaskUpdate>(&event.payload)) note_task(*update->task);
  sink_.event(event);
}

std::string RecordingCheck::hint_for(const Wanted& wanted) const {
  const auto list_them = [&](std::string_view key) {
    return fmt::format("list those that it has with waitscope {} -r FILE --by {} --top all",
                       facts_.is_profile() && !facts_.switches ? "stacks" : "sched", key);
  };
  const Scope& alone = wanted.alone;
  if (!alone.comms.empty()) return suggest(alone.comms[0], {comms_.begin(), comms_.end()}, list_them("comm"));
  for (const NameKind& kind : name_kinds) {
    if (!(alone.*kind.list).empty()) return hint_for_name(kind, (alone.*kind.list)[0], cgroups_, list_them("cgroup"));
  }
  if (alone.cgroups.empty()) return list_them(alone.pids.empty() ? "thread" : "process");
  // People give a unit's name without the slices above it.
  std::vector<std::string> paths;
  for (const auto& [path, owner] : cgroups_) {
    paths.push_back(path);
    if (path.find(alone.cgroups[0]) != std::string::npos) return "did you mean " + path + "?";
  }
  return suggest(alone.cgroups[0], paths, list_them("cgroup"));
}

void RecordingCheck::end(std::uint64_t end_ns) {
  check_calls();
  if (scope_.names_tasks() && !has_match_) {
    if (!unseen_.empty()) throw Error(name_ + " has no " + unseen_[0].description, hint_for(unseen_[0]));
    throw Error("no thread in " + name_ + " matches all the scope flags", "they narrow each other: leave one out");
  }
  if (scope_.names_tasks() && needs_.recorded_scope && !has_match_in_scope_) {
    throw Error(name_ + " was recorded with a scope that leaves these threads out",
                "record again with a wider scope; waitscope replay still shows their scheduler events");
  }
  for (const NameKind& kind : name_kinds) {
    for (const std::string& typed : scope_.*kind.list) meanings_of(kind, typed, scope_, shown_cgroups_);
  }
  sink_.end(end_ns);
}

void RecordingCheck::note_recorded_scope(std::vector<std::string>& notes) const {
  if (!lists_all_of(recorded_.syscalls, scope_.syscalls) && needs_.shows_calls()) {
    std::set<std::string> names;
    for (const Syscall call : recorded_.syscalls) names.insert(syscall_name(call));
    notes.push_back(fmt::format("{} has only the calls that --syscall named: {}", name_,
                                cut_to_width(fmt::to_string(fmt::join(names, ", ")), 60)));
  }
  if (!lists_all_of(recorded_.cpus, scope_.cpus) && needs_.recorded_scope) {
    notes.push_back(fmt::format("{} was recorded with -C {}, and shows no other CPU's waits or calls", name_,
                                format_number_list(recorded_.cpus)));
  }
  for (const Wanted& wanted : unrecorded_) {
    if (std::ranges::count(unseen_, wanted.description, &Wanted::description) > 0) continue;
    notes.push_back(fmt::format("{} was recorded with a scope that leaves out the {}", name_, wanted.description));
  }
}

std::vector<std::string> RecordingCheck::notes() const {
  std::vector<std::string> notes;
  if (auto lack = curable_blind_spot(facts_); lack && needs_.blind_spot_note) notes.push_back(std::move(*lack));
  note_recorded_scope(notes);
  if (!without_process_.empty()) {
    notes.push_back(fmt::format("{} does not tell the process of {} of its threads, so -p leaves them out; use -t",
                                name_, format_count(without_process_.size())));
  }
  if (unseen_.empty()) return notes;
  const std::string more = unseen_.size() > 1 ? fmt::format(", nor {} more of those given", unseen_.size() - 1) : "";
  notes.push_back(name_ + " has no " + unseen_[0].description + more);
  return notes;
}

}  // namespace waitscope
