#include "formats/ftrace/event_formats.hpp"

#include <fmt/core.h>

#include <span>

namespace waitscope::ftrace {
namespace {

struct Field {
  std::string_view declaration;  // a type of three words would end SchedViz's list of fields
  std::size_t size;
  bool is_signed;
};

constexpr auto common_fields = std::to_array<Field>({{"unsigned short common_type", 2, false},
                                                     {"unsigned char common_flags", 1, false},
                                                     {"unsigned char common_preempt_count", 1, false},
                                                     {"int common_pid", 4, true}});
constexpr auto switch_fields = std::to_array<Field>({{"char prev_comm[16]", 16, false},
                                                     {"pid_t prev_pid", 4, true},
                                                     {"int prev_prio", 4, true},
                                                     {"long prev_state", 8, true},
                                                     {"char next_comm[16]", 16, false},
                                                     {"pid_t next_pid", 4, true},
                                                     {"int next_prio", 4, true}});
constexpr auto wake_fields = std::to_array<Field>(
    {{"char comm[16]", 16, false}, {"pid_t pid", 4, true}, {"int prio", 4, true}, {"int target_cpu", 4, true}});
constexpr auto migrate_fields = std::to_array<Field>({{"char comm[16]", 16, false},
                                                      {"pid_t pid", 4, true},
                                                      {"int prio", 4, true},
                                                      {"int orig_cpu", 4, true},
                                                      {"int dest_cpu", 4, true}});
constexpr auto enter_fields = std::to_array<Field>({{"long id", 8, true}, {"unsigned long args[6]", 48, false}});
constexpr auto exit_fields = std::to_array<Field>({{"long id", 8, true}, {"long ret", 8, true}});

constexpr std::size_t record_size(std::span<const Field> fields) {
  std::size_t size = sizeof(CommonFields);
  for (const Field& field : fields) size += field.size;
  return size;
}
static_assert(record_size(switch_fields) == sizeof(SwitchRecord));
static_assert(record_size(wake_fields) == sizeof(WakeRecord));
static_assert(record_size(migrate_fields) == sizeof(MigrateRecord));
static_assert(record_size(enter_fields) == sizeof(EnterRecord));
static_assert(record_size(exit_fields) == sizeof(ExitRecord));

// These print what the kernel prints, which scripts parse. Readers take the meaning of `prev_state` from here.
constexpr std::string_view switch_print =
    R"("prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> next_comm=%s next_pid=%d next_prio=%d", )"
    R"(REC->prev_comm, REC->prev_pid, REC->prev_prio, (REC->prev_state & 255) ? )"
    R"(__print_flags(REC->prev_state & 255, "|", { 1, "S" }, { 2, "D" }, { 4, "T" }, { 8, "t" }, { 16, "X" }, )"
    R"({ 32, "Z" }, { 64, "P" }, { 128, "I" }) : "R", REC->prev_state & 256 ? "+" : "", )"
    R"(REC->next_comm, REC->next_pid, REC->next_prio)";
constexpr std::string_view wake_print =
    R"("comm=%s pid=%d prio=%d target_cpu=%03d", REC->comm, REC->pid, REC->prio, REC->target_cpu)";
constexpr std::string_view migrate_print = R"("comm=%s pid=%d prio=%d orig_cpu=%d dest_cpu=%d", )"
                                           R"(REC->comm, REC->pid, REC->prio, REC->orig_cpu, REC->dest_cpu)";
constexpr std::string_view enter_print =
    R"x("NR %ld (%lx, %lx, %lx, %lx, %lx, %lx)", REC->id, )x"
    R"(REC->args[0], REC->args[1], REC->args[2], REC->args[3], REC->args[4], REC->args[5])";
constexpr std::string_view exit_print = R"("NR %ld = %ld", REC->id, REC->ret)";

std::string describe_fields(std::span<const Field> fields, std::size_t offset) {
  std::string text;
  for (const Field& field : fields) {
    text += field_line(field.declaration, offset, field.size, field.is_signed);
    offset += field.size;
  }
  return text;
}

EventFormat assemble_format(EventId id, std::string_view system, std::string_view name, std::string_view field_lines,
                            std::string_view print) {
  return {id, std::string(system), std::string(name),
          fmt::format("name: {}\nID: {}\nformat:\n{}\n{}\nprint fmt: {}\n", name, static_cast<int>(id),
                      describe_fields(common_fields, 0), field_lines, print)};
}

EventFormat describe_event(EventId id, std::string_view system, std::string_view name, std::span<const Field> fields,
                           std::string_view print) {
  return assemble_format(id, system, name, describe_fields(fields, sizeof(CommonFields)), print);
}

}  // namespace

EventFormat make_format(EventId id, std::string_view system, std::string_view name,
                        std::span<const TracepointField> fields, std::string_view print) {
  std::string lines;
  for (const TracepointField& field : fields) {
    lines += field_line(field.declaration, field.offset, field.size, field.is_signed);
  }
  return assemble_format(id, system, name, lines, print);
}

std::vector<EventFormat> event_formats() {
  return {
      describe_event(EventId::sched_switch, "sched", "sched_switch", switch_fields, switch_print),
      describe_event(EventId::sched_waking, "sched", "sched_waking", wake_fields, wake_print),
      describe_event(EventId::sched_wakeup, "sched", "sched_wakeup", wake_fields, wake_print),
      describe_event(EventId::sched_wakeup_new, "sched", "sched_wakeup_new", wake_fields, wake_print),
      describe_event(EventId::sched_migrate_task, "sched", "sched_migrate_task", migrate_fields, migrate_print),
      describe_event(EventId::sys_enter, "raw_syscalls", "sys_enter", enter_fields, enter_print),
      describe_event(EventId::sys_exit, "raw_syscalls", "sys_exit", exit_fields, exit_print),
  };
}

std::string_view header_page_text() {
  return "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
         "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
         "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
         "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";
}

}  // namespace waitscope::ftrace
