#include "symbols/processes.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ranges>

#include "base/error.hpp"
#include "host/machine.hpp"
#include "symbols/proc_maps.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_kept_mappings = 1 << 18;
constexpr std::size_t mappings_per_program = 4;  // what a program weighs by itself
constexpr std::size_t max_unwatched_processes = 1 << 16;
constexpr std::size_t max_listed_code_bytes = 32 << 20;
constexpr std::size_t max_jit_name_bytes = 64 << 20;
/// How old /proc's word may get when there are no notices.
constexpr std::uint64_t reread_maps_ns = 50'000'000;
constexpr std::uint64_t process_sweep_interval_ns = 200'000'000;

bool process_exists(pid_t pid) { return kill(pid, 0) == 0 || errno != ESRCH; }

}  // namespace

void Processes::poll() {
  for (int round = 0; round < 4 && (round == 0 || notices_.has_pending()); ++round) {
    polled_ns_ = now_ns();
    for (const MappingEvent& event : notices_.take_until(polled_ns_)) apply(event);
  }
  enforce_limit();
}

void Processes::watch(pid_t pid) {
  poll();
  if (pid > 0) adopt(pid);
}

Program& Processes::begin_program(pid_t pid, std::uint64_t time_ns) {
  Process& process = processes_[pid];
  // What was read from /proc after this moment is not the earlier program's.
  if (!process.programs.empty() && process.read_ns > time_ns && process.programs.back().since_ns <= time_ns) {
    process.programs.back().code = std::make_shared<CodeMap>();
  }
  process.read_ns = time_ns;
  process.exited_ns = 0;
  process.gone = false;
  growth_ += mappings_per_program;
  return process.programs.emplace_back(Program{time_ns, std::make_shared<CodeMap>()});
}

void Processes::apply(const MappingEvent& event) {
  using Kind = MappingEvent::Kind;
  if (event.kind == Kind::lost || event.kind == Kind::cpu_arrived) {
    lost_ns_ = event.time_ns;
    lost_notices_ |= event.kind == Kind::lost;
    return;
  }
  const bool begins = event.kind == Kind::forked || event.kind == Kind::executed;
  const bool known = processes_.contains(event.pid);
  if (!known && !follow_all_ && !(event.kind == Kind::forked && processes_.contains(event.parent))) {
    if (unwatched_since_ns_.size() >= max_unwatched_processes) unwatched_since_ns_.clear();
    if (begins) unwatched_since_ns_[event.pid] = event.time_ns;
    return;
  }

  if (event.kind == Kind::forked) {
    // A parent that is outside our namespace, or of no interest, has passed on mappings that we do not know.
    const bool inherits = processes_.contains(event.parent) || (follow_all_ && event.parent > 0);
    const Process parent =
        inherits ? Process{{adopt(event.parent).programs.back()}, adopt(event.parent).read_ns} : Process();
    Program& program = begin_program(event.pid, event.time_ns);
    if (!inherits || parent.read_ns < lost_ns_) return read_from_proc(event.pid, processes_[event.pid]);
    program.code = parent.programs[0].code;
    program.root = parent.programs[0].root;
    program.jit = parent.programs[0].jit;
  } else if (event.kind == Kind::executed) {
    auto old_root = known ? processes_[event.pid].programs.back().root : nullptr;
    auto root = modules_.root_of(event.pid);
    begin_program(event.pid, event.time_ns).root = *root || !old_root ? std::move(root) : std::move(old_root);
  } else if (event.kind == Kind::mapped) {
    add_region(adopt(event.pid).programs.back(), event.region, event.tid, event.time_ns);
  } else if (known) {
    processes_[event.pid].exited_ns = event.time_ns;
  }
}

Processes::Process& Processes::adopt(pid_t pid) {
  if (const auto known = processes_.find(pid); known != processes_.end()) return known->second;
  const auto began = unwatched_since_ns_.extract(pid);
  begin_program(pid, began ? began.mapped() : 0);
  read_from_proc(pid, processes_[pid]);
  return processes_[pid];
}

void Processes::read_from_proc(pid_t pid, Process& process) {
  Program& program = process.programs.back();
  const ProcessCode code = read_process_code(pid, max_listed_code_bytes);
  const std::uint64_t since_ns = std::max(std::exchange(process.read_ns, now_ns()), program.code->covered_ns());
  process.forbidden = code.forbidden;
  was_forbidden_ |= code.forbidden;
  if (code.regions.empty() && process.exited_ns == 0) process.exited_ns = process.read_ns;
  if (auto root = modules_.root_of(code.tid); *root || !program.root) program.root = std::move(root);
  for (const CodeRegion& region : code.regions) add_region(program, region, code.tid, since_ns);
}

void Processes::add_region(Program& program, const CodeRegion& region, pid_t tid, std::uint64_t time_ns) {
  // There the kernel steps over probed instructions, which no runtime could name.
  if (region.path == "[uprobes]") return;
  const TaskRoot root{tid, program.root};
  auto module = modules_.hold(region, root, polled_ns_);
  if (may_be_jit(region, module != nullptr) && (!program.jit || program.code.use_count() > 1)) {
    // A fork goes by its parent's names until it makes code of its own.
    if (auto own = JitNames::of_process(root)) program.jit = std::move(own);
    program.jit_read_ns = 0;
  }
  if (program.code.use_count() > 1) {
    program.code = std::make_shared<CodeMap>(*program.code);
    growth_ += program.code->size();
  }
  const CodeMapping mapping{region.start, region.end, region.start - region.offset, std::move(module)};
  if (program.code->add(mapping, std::max(time_ns, program.code->covered_ns()))) ++growth_;
}

void Processes::refresh_jit(Program& program) {
  program.jit_read_ns = now_ns();
  std::erase_if(jits_, [&](const auto& jit) { return jit.expired() || jit.lock() == program.jit; });
  std::size_t others = 0;
  for (const auto& jit : jits_) others += jit.lock()->bytes();
  program.jit->refresh(jit_room(max_jit_name_bytes, others));
  if (program.jit->take_outdated()) ++renamings_;
  if (program.jit->bytes() != 0) jits_.push_back(program.jit);
}

void Processes::refresh_jits() {
  for (auto& [pid, process] : processes_) {
    Program& program = process.programs.back();
    if (program.jit && program.jit->was_asked()) refresh_jit(program);
  }
}

const Program* Processes::program(pid_t pid, std::uint64_t time_ns) {
  if (pid <= 0) return nullptr;
  if (time_ns >= polled_ns_) poll();
  auto known = processes_.find(pid);
  if (known == processes_.end()) {
    poll();
    adopt(pid);
    // It may have run another program between the two.
    poll();
    if (known = processes_.find(pid); known == processes_.end()) return nullptr;
  }
  Process& process = known->second;
  if (process.read_ns < lost_ns_ || (notices_.fd() < 0 && time_ns > process.read_ns + reread_maps_ns)) {
    read_from_proc(pid, process);
  }
  for (Program& program : process.programs | std::views::reverse) {
    if (program.since_ns > time_ns) continue;
    if (program.jit && time_ns >= program.jit_read_ns) refresh_jit(program);
    return program.code->size() != 0 ? &program : nullptr;
  }
  return nullptr;
}

bool Processes::is_settled(pid_t pid, std::uint64_t time_ns) {
  const bool is_known = program(pid, time_ns) != nullptr;
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return false;
  return found->second.forbidden || (is_known && (notices_.fd() >= 0 || time_ns < found->second.read_ns));
}

void Processes::forget_before(std::uint64_t time_ns) {
  if (time_ns < swept_ns_ + process_sweep_interval_ns) return;
  swept_ns_ = time_ns;
  // A stack that is known by its addresses causes no lookup, though the code at them may be new, or newly listed.
  refresh_jits();
  std::erase_if(unwatched_since_ns_, [&](const auto& entry) { return entry.second < time_ns; });
  for (auto at = processes_.begin(); at != processes_.end();) {
    auto& [pid, process] = *at;
    auto& programs = process.programs;
    const auto later = std::ranges::upper_bound(programs, time_ns, {}, &Program::since_ns);
    if (later != programs.begin()) programs.erase(programs.begin(), later - 1);
    programs[0].code->forget_before(time_ns);

    const bool exit_may_be_missed = notices_.fd() < 0 || process.read_ns < lost_ns_;
    const bool due = process.exited_ns != 0 && process.exited_ns < time_ns;
    if (due && process.gone) {
      at = processes_.erase(at);
      continue;
    }
    // Its other threads may outlive the main one, so it ended no later than now.
    if ((due || (process.exited_ns == 0 && exit_may_be_missed)) && !process_exists(pid)) {
      process.gone = true;
      process.exited_ns = now_ns();
    }
    ++at;
  }
  modules_.release_unused(time_ns);
}

std::vector<std::string> Processes::warnings() const {
  std::vector<std::string> warnings;
  if (const int error = notices_.error()) {
    warnings.push_back(std::string("short-lived programs may have no names, as perf events cannot be opened (") +
                       errno_text(error) + "): " + perf_event_remedy(error));
  }
  if (lost_notices_) {
    warnings.emplace_back(
        "some short-lived programs may have no names, as programs started faster than their mappings were read: "
        "narrow the scope");
  }
  return warnings;
}

void Processes::enforce_limit() {
  if (growth_ < max_kept_mappings / 4) return;
  growth_ = 0;
  const auto weight = [&] {
    std::size_t sum = 0;
    for (const auto& [pid, process] : processes_) {
      for (const Program& program : process.programs) {
        sum += mappings_per_program + program.code->size() / static_cast<std::size_t>(program.code.use_count());
      }
    }
    return sum;
  };
  if (weight() < max_kept_mappings) return;
  std::erase_if(processes_, [](const auto& entry) { return entry.second.exited_ns != 0; });
  // Those that still run are read again when they are next looked up.
  if (weight() >= max_kept_mappings) processes_.clear();
}

}  // namespace waitscope
