#include "formats/text/event_reader.hpp"

#include "formats/import/kernel_terms.hpp"
#include "formats/text/escape.hpp"
#include "formats/text/scanner.hpp"
#include "formats/text/sched_details.hpp"

namespace waitscope::text {
namespace {

constexpr std::size_t longest_event_name = 128;

bool is_name_byte(char byte) {
  const char lower = static_cast<char>(byte | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(byte) || byte == '_' || byte == '.' || byte == '-';
}

/// Whether options/fields has printed it. Every event that figures rest on then ends in a number, or in its arguments.
bool has_doubled_numbers(std::string_view body) {
  if (body.back() != ')' && body.back() != '>' && body.back() != '}') return false;
  return (body.starts_with("sched_") || body.starts_with("sys_") || body.starts_with("task_")) &&
         body.find("=0x") != std::string_view::npos;
}

/// What stands between two keys. The second is sought from the end, as the value may be a name.
std::string_view text_between(std::string_view details, std::string_view before, std::string_view after) {
  const std::size_t start = details.find(before);
  if (start == std::string_view::npos) return {};
  details.remove_prefix(start + before.size());
  return details.substr(0, details.rfind(after));
}

/// 0 if the key is missing.
std::int32_t tid_after(std::string_view details, std::string_view key) {
  const std::size_t start = key.starts_with(' ') ? details.rfind(key) : details.find(key);
  std::int32_t tid = 0;
  return start != std::string_view::npos && Scanner(details.substr(start + key.size())).decimal(tid) ? tid : 0;
}

/// Once it has met a name that is not ASCII, `trace-cmd report -R` prints names as `ARRAY[61, 70, 69, 00, ...]`.
std::string_view plain_name(std::string_view comm, std::string& decoded) {
  Scanner scan(comm);
  if (!scan.take("ARRAY[") || comm.size() <= 16) return comm;
  decoded.clear();
  for (std::uint64_t byte = 0; scan.hex(byte) && byte != 0; scan.take(", ")) decoded += static_cast<char>(byte);
  return decoded;
}

}  // namespace

bool EventReader::read(const EventLine& line, bool may_be_cut) {
  has_instances_ |= !line.instance.empty();
  if (has_instances_ && is_repeat(line)) return true;
  line_ = &line;
  may_be_cut_ = may_be_cut;
  has_escapes_ = line.whole.find('\\') != std::string_view::npos;
  at_ = {line.time_ns, line.cpu, line.tid, line.pid, line.comm};
  at_.stack = line.stack;
  if (has_escapes_) at_.saved_comm = unescaped_name(line.comm, unescaped_[2]);
  if (!has_doubled_numbers(line.body)) [[likely]] {
    return read_body(line.body);
  }
  plain_body_ = without_doubled_numbers(line.body);
  return read_body(plain_body_);
}

bool EventReader::read_body(std::string_view body) {
  Scanner scan(body);
  if (scan.take("sched_switch:")) return read_named(Kind::change, scan.rest());
  if (scan.take("sched_waking:")) return read_named(Kind::waking, scan.rest());
  if (scan.take("sched_wakeup:")) return read_named(Kind::wakeup, scan.rest());
  if (scan.take("sys_enter:")) return read_named(Kind::entry, scan.rest());
  if (scan.take("sys_exit:")) return read_named(Kind::exit, scan.rest());
  if (scan.take("sched_migrate_task:")) return read_named(Kind::migrate, scan.rest());
  if (scan.take("sched_wakeup_new:")) return read_named(Kind::wakeup_new, scan.rest());
  return read_other(body);
}

/// Two instances that record the same event would have it counted twice.
bool EventReader::is_repeat(const EventLine& line) {
  constexpr std::size_t most_instances = 1024;
  auto instance = instances_.find(line.instance);
  if (instance == instances_.end()) {
    if (instances_.size() == most_instances) return false;
    instance = instances_.emplace(line.instance, instances_.size()).first;
  }
  // trace-cmd report -w adds this to the first copy of a switch.
  const std::string_view body = line.body.substr(0, line.body.rfind(" Latency: "));
  const std::uint64_t fingerprint = std::hash<std::string_view>{}(body) + static_cast<std::uint64_t>(line.tid);
  return repeats_.is_repeat(instance->second, line.cpu % max_cpus, line.time_ns, fingerprint);
}

import::Named EventReader::named(std::int32_t tid, std::string_view comm, std::size_t slot) {
  return {tid, has_escapes_ ? unescaped_name(comm, unescaped_.at(slot)) : plain_name(comm, unescaped_.at(slot))};
}

bool EventReader::read_named(Kind kind, std::string_view details) {
  Scanner scan(details);
  scan.skip_blanks();
  scan.take("[FAILED TO PARSE] ");  // trace-cmd goes on with the raw fields
  details = scan.rest();
  if (kind == Kind::entry) {
    CallEnter entry;
    if (!calls_.raw_entry(details, entry)) return false;
    importer_.on_enter(at_, entry);
    return true;
  }
  if (kind == Kind::exit) {
    CallExit exit;
    // Only the words that waitscope adds show that the result is whole.
    if ((may_be_cut_ && details.find(": ") == std::string_view::npos) || !calls_.raw_exit(details, exit)) return false;
    importer_.on_exit(at_, exit);
    return true;
  }
  if (read_scheduler(kind, details)) return true;
  // A second time on the line is that of an event whose line ending is lost.
  EventLine second;
  return !parse_event_line(details, second) && read_scheduler(kind, without_unknown_fields(details));
}

bool EventReader::read_scheduler(Kind kind, std::string_view details) {
  switch (kind) {
    case Kind::change:
      return read_switch(details);
    case Kind::waking:
      return read_wake(WakeKind::waking, details);
    case Kind::wakeup:
      return read_wake(WakeKind::wakeup, details);
    case Kind::wakeup_new:
      return read_wake(WakeKind::wakeup_new, details);
    default:
      return read_migrate(details);
  }
}

bool EventReader::read_switch(std::string_view details) {
  if (may_be_cut_ && !shows_whole_switch(details)) return false;
  SwitchDetails parsed;
  if (!parse_switch(details, at_.tid, parsed)) return false;
  importer_.on_switch(at_, {named(parsed.prev.tid, parsed.prev.comm), named(parsed.next.tid, parsed.next.comm, 1),
                            parsed.prev_state, parsed.prev.prio, parsed.next.prio, line_->flags == "...ff"});
  return true;
}

bool EventReader::read_wake(WakeKind kind, std::string_view details) {
  WakeDetails parsed;
  if ((may_be_cut_ && !ends_in_three_digits(details)) || !parse_wake(details, parsed)) return false;
  at_.context = import::context_of(line_->flags);
  importer_.on_wake(at_, kind, named(parsed.target.tid, parsed.target.comm), parsed.target.prio, parsed.cpu);
  return true;
}

bool EventReader::read_migrate(std::string_view details) {
  MigrateDetails parsed;
  if (may_be_cut_ || !parse_migrate(details, parsed)) return false;
  importer_.on_migrate(at_, named(parsed.target.tid, parsed.target.comm), parsed.target.prio, parsed.from_cpu,
                       parsed.to_cpu);
  return true;
}

bool EventReader::read_call_entry(Syscall call, std::string_view args) {
  CallEnter entry{.call = call};
  calls_.named_entry(args, entry);
  importer_.on_enter(at_, entry);
  return true;
}

bool EventReader::read_call_exit(Syscall call, std::string_view result) {
  CallExit exit{.call = call};
  if (!CallParser::named_exit(result, exit)) return false;
  importer_.on_exit(at_, exit);
  return true;
}

bool EventReader::read_other(std::string_view body) {
  if (may_be_cut_) return false;
  Scanner scan(body);
  const std::string_view name = scan.take_while(is_name_byte);
  if (name.empty()) return body == "<stack trace>" || body == "<user stack trace>";
  if (name.size() > longest_event_name) return false;
  const auto call_after = [&](std::string_view prefix) {
    return name.starts_with(prefix) ? calls_.find(name.substr(prefix.size())) : std::nullopt;
  };
  if (scan.take(":")) {
    scan.skip_blanks();
    if (const auto call = call_after("sys_enter_")) return read_call_entry(*call, scan.rest());
    if (const auto call = call_after("sys_exit_")) return read_call_exit(*call, scan.rest());
    return carry(name, scan.rest());
  }
  // With options/fields, some kernels print this for a marker.
  if (body.starts_with("UNKNOWN TYPE ")) return carry("unknown", body);
  if (scan.take(" <-")) return carry("function", body);
  // The kernel prints the events of single syscalls as `sys_read(fd: 3, ...)` and `sys_read -> 0x1`.
  const auto call = call_after("sys_");
  if (scan.take("(") && scan.take_last(")")) return call ? read_call_entry(*call, scan.rest()) : carry(name, body);
  return scan.take(" -> ") && (call ? read_call_exit(*call, scan.rest()) : carry(name, body));
}

bool EventReader::carry(std::string_view name, std::string_view details) {
  auto known = formats_.find(name);
  if (known == formats_.end()) known = formats_.emplace(name, &importer_.add_format({.name = std::string(name)})).first;
  if (has_escapes_) details = unescaped_text(details, unescaped_[0]);
  note_threads(name, details);
  importer_.on_tracepoint(at_, {.type = known->second, .text = details});
  return true;
}

void EventReader::note_threads(std::string_view name, std::string_view details) {
  const auto name_between = [&](std::string_view before, std::string_view after) {
    return plain_name(text_between(details, before, after), unescaped_[1]);
  };
  if (name == "sched_process_fork") {
    importer_.note_fork(at_, {tid_after(details, " child_pid="), name_between(" child_comm=", " child_pid=")},
                        std::nullopt);
  } else if (name == "task_newtask") {
    constexpr std::string_view flags_key = " clone_flags=";
    Scanner after(details.substr(std::min(details.rfind(flags_key), details.size())));
    std::uint64_t flags = 0;
    const bool has_flags = after.take(flags_key) && after.hex(flags);
    importer_.note_fork(at_, {tid_after(details, "pid="), name_between(" comm=", flags_key)},
                        has_flags ? std::optional(flags) : std::nullopt);
  } else if (name == "task_rename" && details.starts_with("pid=")) {
    importer_.note_rename(at_, {tid_after(details, "pid="), name_between(" newcomm=", " oom_score_adj=")});
  } else if (name == "sched_process_exec") {
    importer_.note_exec(at_, tid_after(details, " old_pid="));
  }
}

}  // namespace waitscope::text
