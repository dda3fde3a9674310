#include "symbols/asked_processes.hpp"

#include <algorithm>

namespace waitscope {
namespace {

constexpr std::size_t max_asked_bytes = 1 << 20;
constexpr std::size_t asked_process_bytes = 1024;  // without its regions
constexpr std::size_t max_asked_jit_bytes = 2 << 20;
constexpr std::uint64_t asked_process_kept_ns = 10'000'000'000;
constexpr std::uint64_t asked_sweep_interval_ns = 1'000'000'000;

}  // namespace

AskedProcesses::Asked& AskedProcesses::entry_of(pid_t pid) {
  if (const auto known = processes_.find(pid); known != processes_.end()) return known->second;
  if (bytes_ >= max_asked_bytes) {
    processes_.clear();
    bytes_ = 0;
  }
  bytes_ += asked_process_bytes;
  return processes_[pid];
}

void AskedProcesses::note_space(pid_t pid, std::uint64_t time_ns, std::uint64_t space) {
  Asked& process = entry_of(pid);
  if (std::exchange(process.space, space) != space && time_ns >= process.read_ns) process.read_ns = 0;
}

AskedProcesses::Asked* AskedProcesses::as_of(pid_t pid, std::uint64_t time_ns) {
  const std::uint64_t executed_ns = exec_times_(pid);
  if (pid <= 0 || executed_ns > time_ns) return nullptr;
  Asked& process = entry_of(pid);
  process.asked_ns = time_ns;
  if (process.read_ns > executed_ns) return &process;

  process.read_ns = now_ns();
  bytes_ -= process.listed.bytes;
  process.listed = read_process_code(pid, max_asked_bytes);
  bytes_ += process.listed.bytes;
  was_forbidden_ |= process.listed.forbidden;
  if (executed_ns > process.program.since_ns) process.program = {.since_ns = executed_ns};
  process.program.code = std::make_shared<CodeMap>();
  return exec_times_(pid) > time_ns ? nullptr : &process;
}

const Program* AskedProcesses::program(pid_t pid, std::uint64_t time_ns) {
  const Asked* process = as_of(pid, time_ns);
  return process != nullptr && !process->listed.regions.empty() ? &process->program : nullptr;
}

bool AskedProcesses::is_settled(pid_t pid, std::uint64_t time_ns) {
  const Asked* process = as_of(pid, time_ns);
  return process != nullptr && (process->listed.forbidden || !process->listed.regions.empty());
}

void AskedProcesses::prepare(pid_t pid, std::uint64_t time_ns, std::uint64_t address) {
  Asked& process = processes_.at(pid);
  const auto& [tid, regions, forbidden, bytes] = process.listed;
  const auto after = std::ranges::upper_bound(regions, address, {}, &CodeRegion::start);
  if (after == regions.begin()) return;
  const CodeRegion& region = after[-1];
  CodeMap& code = *process.program.code;
  if (code.find(region.start, time_ns) == nullptr) {
    code.add({region.start, region.end, region.start - region.offset, modules_.hold(region, {.tid = tid}, time_ns)}, 0);
  }
  const CodeMapping* mapping = code.find(region.start, time_ns);
  if (mapping == nullptr) return;
  if (address < region.end && may_be_jit(region, mapping->module != nullptr)) read_jit(process, time_ns);
  if (!mapping->module || region.inode == 0) return;
  // Whoever had the file before may be gone.
  mapping->module->move_to({{.tid = tid}, region.start, region.end});
  if (std::ranges::count(in_use_, mapping->module) == 0) in_use_.push_back(mapping->module);
}

void AskedProcesses::read_jit(Asked& process, std::uint64_t time_ns) {
  Program& program = process.program;
  if (time_ns < program.jit_read_ns) return;
  program.jit_read_ns = now_ns();
  if (!program.jit) program.jit = JitNames::of_process({.tid = process.listed.tid});
  if (!program.jit) return;
  std::size_t others = 0;
  for (const auto& [pid, other] : processes_) {
    if (other.program.jit && &other != &process) others += other.program.jit->bytes();
  }
  program.jit->refresh(jit_room(max_asked_jit_bytes, others));
}

void AskedProcesses::close_files() {
  for (const auto& module : in_use_) module->close();
  in_use_.clear();
}

void AskedProcesses::forget_before(std::uint64_t time_ns) {
  if (time_ns < swept_ns_ + asked_sweep_interval_ns) return;
  swept_ns_ = time_ns;
  std::erase_if(processes_, [&](const auto& entry) {
    if (entry.second.asked_ns + asked_process_kept_ns >= time_ns) return false;
    bytes_ -= asked_process_bytes + entry.second.listed.bytes;
    return true;
  });
  modules_.release_unused(time_ns);
}

}  // namespace waitscope
