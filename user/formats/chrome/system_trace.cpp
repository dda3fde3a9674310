#include "formats/chrome/system_trace.hpp"

#include <algorithm>
#include <string>

#include "base/text.hpp"

namespace waitscope::chrome {
namespace {

/// What stands for each byte in a name that has to be one word.
constexpr std::array<char, 256> word_bytes = [] {
  std::array<char, 256> bytes{};
  for (std::size_t code = 0; code < bytes.size(); ++code) {
    const auto byte = static_cast<char>(code);
    bytes[code] = code <= ' ' || std::string_view("\x7f\"\\=#").find(byte) != std::string_view::npos ? '_' : byte;
  }
  return bytes;
}();

char word_byte(char byte) { return word_bytes[static_cast<unsigned char>(byte)]; }

std::string_view system_state(std::int64_t prev_state) {
  if ((prev_state & SWITCH_PREEMPTED) != 0) return "R+";
  constexpr std::string_view letters = "SDTtXZPI";
  for (std::size_t bit = 0; bit < letters.size(); ++bit) {
    if ((prev_state & (std::int64_t{1} << bit)) != 0) return letters.substr(bit, 1);
  }
  return "R";
}

}  // namespace

SystemTrace::SystemTrace(TextBuffer& out, std::uint64_t origin_ns)
    : out_(out), origin_ns_(origin_ns), last_ns_(origin_ns) {
  out_.text("# tracer: nop\\n# waitscope " WAITSCOPE_VERSION "\\n");
}

TextBuffer& SystemTrace::word(const ftrace::Comm& comm) {
  if (comm[0] == '\0') return out_.text("_");
  ftrace::Comm safe{};
  std::size_t size = 0;
  for (; comm[size] != '\0'; ++size) safe[size] = word_byte(comm[size]);
  return out_.text({safe.data(), size});
}

TextBuffer& SystemTrace::after_name(std::int32_t tid, std::uint32_t cpu, std::uint64_t time_ns, bool is_bridge) {
  constexpr std::uint64_t second_ns = 1'000'000'000;
  last_ns_ = std::max(last_ns_, time_ns);
  last_cpu_ = cpu;
  const std::uint64_t ns = elapsed_ns(origin_ns_, time_ns);
  out_.text("-").number(tid).text(" [").padded(cpu, 3, '0').text(is_bridge ? "] ...ff " : "] .... ");
  return out_.number(ns / second_ns).text(".").padded(ns % second_ns, 9, '0');
}

void SystemTrace::put(const ftrace::Stamp& at, const ftrace::SwitchRecord& record) {
  word(record.prev_comm);
  after_name(record.prev_pid, at.cpu, at.time_ns, record.common.preempt_count == ftrace::bridge_mark)
      .text(": sched_switch: prev_comm=");
  word(record.prev_comm).text(" prev_pid=").number(record.prev_pid).text(" prev_prio=").number(record.prev_prio);
  out_.text(" prev_state=").text(system_state(record.prev_state)).text(" ==> next_comm=");
  word(record.next_comm).text(" next_pid=").number(record.next_pid).text(" next_prio=").number(record.next_prio);
  out_.text("\\n");
}

TextBuffer& SystemTrace::about(const ftrace::Stamp& at, std::string_view event, const auto& record) {
  if (at.actor.tid == 0) {
    out_.text("<idle>");
  } else {
    word(at.actor.comm);
  }
  after_name(at.actor.tid, at.cpu, at.time_ns).text(": ").text(event).text(": comm=");
  return word(record.comm).text(" pid=").number(record.pid).text(" prio=").number(record.prio);
}

void SystemTrace::put(const ftrace::Stamp& at, const ftrace::WakeRecord& record) {
  using enum ftrace::EventId;
  const ftrace::EventId id = record.common.type;
  about(at, id == sched_waking ? "sched_waking" : id == sched_wakeup ? "sched_wakeup" : "sched_wakeup_new", record);
  out_.text(" target_cpu=").padded(record.target_cpu, 3, '0').text("\\n");
}

void SystemTrace::put(const ftrace::Stamp& at, const ftrace::MigrateRecord& record) {
  about(at, "sched_migrate_task", record).text(" orig_cpu=").number(record.orig_cpu);
  out_.text(" dest_cpu=").number(record.dest_cpu).text("\\n");
}

void SystemTrace::put(const Loss& loss) {
  out_.text("# lost ")
      .text(loss_names.at(static_cast<std::size_t>(loss.reason)))
      .text(": ")
      .number(loss.count)
      .text("\\n");
}

void SystemTrace::restore_name(const Task& task) {
  if (std::ranges::all_of(task.comm, [](char byte) { return word_byte(byte) == byte; })) return;
  std::string name = terminal_safe(task.comm);
  // With a CPU and a time in it, as in "a-1 [0] 1.0: x:", it would read as the start of a line.
  if (name.find(": ") != std::string::npos) std::ranges::replace(name, '[', '(');
  std::string quoted;
  // The space keeps a name from starting a comment.
  append_json_string(quoted, " " + name);
  out_.text(std::string_view(quoted).substr(1, quoted.size() - 2));
  after_name(task.tid, last_cpu_, last_ns_).text(": task_name: \\n");
}

}  // namespace waitscope::chrome
