#include "formats/strace/joiner.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "model/task.hpp"

namespace waitscope::strace {
namespace {

constexpr std::uint64_t hour_ns = 3'600'000'000'000;
constexpr std::uint64_t day_ns = 24 * hour_ns;
constexpr std::uint64_t latest_time_ns = INT64_MAX;

void append_within_limit(std::string& args, std::string_view more) {
  if (args.size() > Joiner::max_args_bytes) return;
  const std::size_t room = Joiner::max_args_bytes - args.size();
  args += more.substr(0, room);
  if (more.size() > room) args += "...";
}

/// strace starts a message with the name that it was run by, which may be a path.
std::string_view without_program_name(std::string_view before) {
  constexpr std::string_view name = "strace: ";
  if (!before.ends_with(name)) return before;
  before.remove_suffix(name.size());
  if (!before.ends_with('/')) return before;
  const std::size_t word = before.find_last_not_of("abcdefghijklmnopqrstuvwxyz./") + 1;
  return before.substr(0, before.find_first_of("./", word));
}

std::int32_t tid_at_start(std::string_view text) {
  const std::uint64_t number = take_digits(text).value_or(0);
  return number < first_outside_tid ? static_cast<std::int32_t>(number) : untold_tid;
}

/// A cut can leave a result that looks whole: 12 for 128, or one without its duration.
bool is_whole(const Ending& ending, bool may_be_cut) {
  return !may_be_cut || ending.duration_ns || ending.kind == EndKind::unfinished || ending.kind == EndKind::never;
}

/// The heading of the table that -c and -C print, whichever columns -U picks.
bool starts_summary(std::string_view line) {
  return line.starts_with("System call usage summary") || line.starts_with("% time ") ||
         (line.ends_with(" syscall") && line.find("calls ") != std::string_view::npos);
}

/// The stacks of -k and the dumps of -e read= and -e write=.
bool is_appendix(std::string_view line) {
  return line.starts_with("> ") || line.starts_with("| ") ||
         (line.starts_with("* ") && line.find(" bytes in buffer ") != std::string_view::npos);
}

}  // namespace

Verdict Joiner::add(std::string_view line, bool may_be_cut) {
  const std::uint64_t steps_before = window_.past_last();
  // With -z or -Z, the rest of an unfinished call comes at once, on a line without a start.
  const std::optional<std::int32_t> staged = std::exchange(staged_tid_, std::nullopt);
  if (staged && parse_line(line).kind == LineKind::other && line.find("[pid ") == std::string_view::npos) {
    const Ending ending = parse_ending(line);
    if (ending.kind == EndKind::returned && is_whole(ending, may_be_cut || layout_.has_durations)) {
      return finish_staged(*staged, ending);
    }
  }
  const Verdict verdict = add_line(line, may_be_cut);
  if (window_.past_last() > steps_before && verdict == Verdict::read) put_in_order();
  return verdict;
}

Verdict Joiner::finish_staged(std::int32_t tid, const Ending& ending) {
  Step& step = window_[window_.past_last() - 1];
  thread(tid).open_step.reset();
  step.is_split = false;
  append_within_limit(step.args, ending.args);
  const Verdict verdict = finish(step, ending);
  if (verdict == Verdict::read) put_in_order();
  return verdict;
}

/// With -z or -Z, a call is printed when it ends, with the time of its start. No step passes one of its own thread, or
/// one that another line refers to.
void Joiner::put_in_order() {
  for (std::uint64_t number = window_.past_last() - 1; number > window_.first(); --number) {
    Step& step = window_[number];
    Step& before = window_[number - 1];
    if (before.time_ns <= step.time_ns || before.tid == step.tid || step.kind != Step::Kind::call || step.is_split ||
        before.is_split) {
      return;
    }
    std::swap(step, before);
  }
}

Verdict Joiner::add_line(std::string_view line, bool may_be_cut) {
  // The line that told of it was still that thread's.
  if (detached_tid_) threads_.erase(*std::exchange(detached_tid_, std::nullopt));
  line = without_message(line);
  if (line.empty()) return Verdict::read;
  ParsedLine parsed = parse_line(line);
  if (parsed.kind == LineKind::other) {
    // The program may have left its own line unended.
    const std::size_t at = line.find("[pid ", 1);
    if (at != std::string_view::npos) parsed = parse_line(line.substr(at));
  }
  const Verdict verdict = parsed.kind == LineKind::other ? Verdict::foreign : add_parsed(parsed, may_be_cut);
  return verdict == Verdict::foreign ? add_other(line, may_be_cut) : verdict;
}

/// Messages go to stderr at once, so they can land in the middle of a line.
std::string_view Joiner::without_message(std::string_view line) {
  const bool is_mode = line.ends_with(" mode. ]");
  const bool is_detached = line.ends_with(" detached");
  if (!is_mode && !is_detached && !line.ends_with(" attached") && !line.ends_with(" threads")) return line;
  const std::string_view opening = is_mode ? "[ Process PID=" : "Process ";
  const std::size_t at = line.rfind(opening);
  const std::int32_t tid = at == std::string_view::npos ? untold_tid : tid_at_start(line.substr(at + opening.size()));
  if (tid == untold_tid) return line;
  if (is_mode) {
    if (threads_.size() == 1 && !layout_.has_tids) name_first_thread(tid);
    thread(tid).is_32_bit = line.ends_with(" 32 bit mode. ]");
  } else {
    note_attachment(tid, !is_detached);
  }
  return without_program_name(line.substr(0, at));
}

void Joiner::note_attachment(std::int32_t tid, bool is_attached) {
  if (is_attached) {
    thread(tid);
  } else {
    detached_tid_ = tid;
  }
}

/// Whether a line with a name that we do not know is strace's, and not the program's or what a cut has left.
bool Joiner::is_new_call(const ParsedLine& line, const Ending& ending) const {
  if (line.prefix.tid != untold_tid || line.prefix.time_kind != TimeKind::none || line.kind == LineKind::resumed) {
    return ending.kind != EndKind::damaged &&
           (ending.kind != EndKind::none || line.prefix.time_kind == layout_.time_kind);
  }
  if (ending.kind == EndKind::none || ending.kind == EndKind::damaged || layout_.time_kind != TimeKind::none)
    return false;
  return window_.past_last() > 0 || !ends_known_name(line.name);
}

Verdict Joiner::add_parsed(const ParsedLine& line, bool may_be_cut) {
  if (line.kind == LineKind::call || line.kind == LineKind::resumed) {
    std::optional<CallName> call = find_call_name(line.name);
    std::optional<Ending> ending;
    if (call && call->effect == Effect::write) ending = ending_after_own_output(line.rest);
    if (!ending) ending = parse_ending(line.rest);
    if (!call && is_new_call(line, *ending)) call = keep_call_name(line.name);
    if (!call) {
      // strace shows a thread that died before it could tell the call as "????(".
      if (line.name.starts_with('?')) return Verdict::read;
      return ending->kind == EndKind::none ? Verdict::foreign : lose_line();
    }
    // "read(2) failed" is more likely the program's words than a call that lacks the log's columns.
    const bool lacks_time = layout_.time_kind != TimeKind::none && line.prefix.time_kind == TimeKind::none;
    if (lacks_time && ending->kind == EndKind::none) return Verdict::foreign;
    if (!is_whole(*ending, may_be_cut)) ending->kind = EndKind::none;
    return add_call(line, *call, *ending);
  }
  broken_tid_.reset();
  if (line.kind == LineKind::signal) {
    push(Step::Kind::mark, line);
  } else if (line.kind == LineKind::exit) {
    threads_.erase(push(Step::Kind::exit, line).tid);
  } else {
    supersede(line, line.exec_thread);
  }
  return Verdict::read;
}

void Joiner::supersede(const ParsedLine& line, std::int32_t exec_tid) {
  Step& step = push(Step::Kind::superseded, line);
  step.other_tid = exec_tid;
  if (const auto moved = threads_.extract(exec_tid)) thread(step.tid) = moved.mapped();
}

/// With -qqq nothing says that a thread's exec has taken its leader's tid, but for the call resuming there.
void Joiner::find_exec_thread(const ParsedLine& line) {
  const auto is_in_exec = [](const auto& entry) {
    return entry.second.open_step && entry.second.open_call.effect == Effect::exec;
  };
  const auto own = threads_.find(line.prefix.tid);
  if (own == threads_.end() || is_in_exec(*own) || std::ranges::count_if(threads_, is_in_exec) != 1) return;
  const std::int32_t tid = std::ranges::find_if(threads_, is_in_exec)->first;
  if (tid == untold_tid || own->first == untold_tid) return;
  ParsedLine timeless = line;
  timeless.prefix.time_kind = TimeKind::none;  // or -r would count it twice
  supersede(timeless, tid);
}

/// On a shared stderr, what a write puts out comes straight after its arguments, and can look like anything.
std::optional<Ending> Joiner::ending_after_own_output(std::string_view rest) {
  const std::size_t quote = rest.starts_with('1') || rest.starts_with('2') ? rest.find(", \"") : std::string_view::npos;
  const auto data = quote == std::string_view::npos ? std::nullopt : parse_quoted(rest.substr(quote + 2));
  if (!data) return std::nullopt;
  const std::size_t count_at = std::min(quote + 2 + data->length + 2, rest.size());
  scratch_.clear();
  append_unescaped(scratch_, data->escaped);
  const std::size_t line_end = scratch_.find('\n');
  const std::string_view first_line = std::string_view(scratch_).substr(0, line_end);
  for (std::size_t digits = 1; digits <= std::min<std::size_t>(rest.size() - count_at, 10); ++digits) {
    std::string_view written = rest.substr(count_at, digits);
    const auto count = take_digits(written);
    if (!count || !written.empty()) break;
    if (data->is_cut ? *count <= scratch_.size() : *count != scratch_.size()) continue;
    const std::string_view after = rest.substr(count_at + digits);
    Ending ending;
    if (line_end != std::string::npos) {
      if (trim(after) != trim(first_line)) continue;
    } else {
      if (first_line.empty() || !after.starts_with(first_line)) continue;
      ending = parse_ending_from_right(after.substr(first_line.size()));
      if (ending.kind == EndKind::none && !data->is_cut) continue;
    }
    ending.args = rest.substr(0, count_at + digits);
    return ending;
  }
  return std::nullopt;
}

Verdict Joiner::add_call(const ParsedLine& line, const CallName& call, const Ending& ending) {
  is_in_summary_ = false;
  broken_tid_.reset();
  if (line.kind == LineKind::resumed && call.effect == Effect::exec) find_exec_thread(line);
  Step& step = push(line.kind == LineKind::call ? Step::Kind::call : Step::Kind::resumed, line);
  Thread& caller = thread(step.tid);
  step.call = call;
  if (line.kind == LineKind::resumed) {
    // A call whose entry was not seen is not counted.
    if (caller.open_call.numbers != call.numbers) caller.open_step.reset();
    return resume(step, ending);
  }
  infer_word_size(caller, step.tid, call);
  step.is_32_bit = caller.is_32_bit;
  if (call.effect == Effect::clone) last_clone_is_32_bit_ = caller.is_32_bit;
  append_within_limit(step.args, ending.args);
  caller.open_step.reset();
  if (ending.kind != EndKind::none && ending.kind != EndKind::unfinished) return finish(step, ending);
  step.is_split = true;
  caller.open_step = window_.past_last() - 1;
  caller.open_call = call;
  (ending.kind == EndKind::none ? broken_tid_ : staged_tid_) = step.tid;
  return Verdict::read;
}

Verdict Joiner::resume(Step& step, const Ending& ending) {
  Thread& caller = thread(step.tid);
  const std::optional<std::uint64_t> open_step = caller.open_step;
  if (!open_step) {
    step.kind = Step::Kind::mark;
    return Verdict::read;
  }
  step.call = caller.open_call;
  append_within_limit(step.args, ending.args);
  Step* entry = *open_step >= window_.first() ? &window_[*open_step] : nullptr;
  if (entry != nullptr) append_within_limit(entry->args, ending.args);
  if (ending.kind == EndKind::none) broken_tid_ = step.tid;
  if (ending.kind == EndKind::none || ending.kind == EndKind::unfinished) {
    step.kind = Step::Kind::mark;
    return Verdict::read;
  }
  caller.open_step.reset();
  const Verdict verdict = finish(step, ending);
  step.is_late = entry == nullptr && step.has_outcome;
  if (entry != nullptr && step.has_outcome) {
    entry->has_outcome = true;
    entry->outcome = step.outcome;
  }
  return verdict;
}

Verdict Joiner::finish(Step& step, const Ending& ending) {
  if (ending.kind == EndKind::never) {
    // With -qq no line tells of the exit.
    if (step.call.effect == Effect::exit && threads_.size() > 1) threads_.erase(step.tid);
    return Verdict::read;
  }
  const auto code = ending.errno_name.empty() ? 0U : find_errno(ending.errno_name);
  if (ending.kind == EndKind::damaged || !code) return lose_line();
  if (layout_.has_durations && !ending.duration_ns) return lose_line();
  layout_.has_durations |= ending.duration_ns.has_value();
  step.has_outcome = true;
  step.outcome.result = *code != 0 ? -std::int64_t{*code} : ending.value;
  step.outcome.duration_ns = ending.duration_ns;
  step.outcome.file = ending.file.substr(0, max_args_bytes);
  if (step.outcome.result <= 0 || step.outcome.result >= first_outside_tid) return Verdict::read;
  const auto told_tid = static_cast<std::int32_t>(step.outcome.result);
  if (step.call.effect == Effect::clone) last_child_ = told_tid;
  if (step.call.effect == Effect::tells_tid && step.tid == untold_tid) name_first_thread(told_tid);
  return Verdict::read;
}

Verdict Joiner::add_other(std::string_view line, bool may_be_cut) {
  Ending ending = parse_ending_from_right(line);
  // Where strace gives durations, a result without one is the program's own text.
  const bool is_ending = ending.kind != EndKind::none && is_whole(ending, may_be_cut || layout_.has_durations);
  if (broken_tid_ && is_ending) {
    // The arguments of a write were all there before its output.
    if (thread(*broken_tid_).open_call.effect == Effect::write) ending.args = {};
    return resume(push(Step::Kind::resumed, *std::exchange(broken_tid_, std::nullopt)), ending);
  }
  const std::string_view text = trim(line);
  if (starts_summary(text)) is_in_summary_ = true;
  if (is_in_summary_ || is_appendix(text) || text.starts_with("strace: ")) return Verdict::read;
  if (broken_tid_) return Verdict::foreign;
  const Prefix prefix = parse_line(line).prefix;
  const bool has_time = prefix.time_kind != TimeKind::none && prefix.time_kind == layout_.time_kind;
  const bool is_straces = text.starts_with("[pid ") || (prefix.tid != untold_tid && threads_.contains(prefix.tid)) ||
                          (has_time && prefix.time_kind == TimeKind::since_1970) ||
                          (window_.past_last() > 0 && is_ending && ending.kind == EndKind::returned);
  return is_straces ? lose_line() : Verdict::foreign;
}

Verdict Joiner::lose_line() {
  push(Step::Kind::unreadable, untold_tid);
  return Verdict::unreadable;
}

Step& Joiner::push(Step::Kind kind, std::int32_t tid) {
  Step& step = window_.push();
  step.kind = kind;
  step.tid = tid;
  step.time_ns = time_ns_;
  step.is_split = step.is_late = step.has_outcome = false;
  step.comm.clear();
  step.args.clear();
  return step;
}

Step& Joiner::push(Step::Kind kind, const ParsedLine& line) {
  advance_time(line.prefix);
  Step& step = push(kind, tid_of(line));
  append_unescaped(step.comm, line.prefix.comm.substr(0, 64));
  return step;
}

void Joiner::advance_time(const Prefix& prefix) {
  if (layout_.time_kind == TimeKind::none && window_.first() == 0) layout_.time_kind = prefix.time_kind;
  if (prefix.time_kind != layout_.time_kind) return;
  layout_.has_fractions |= prefix.has_fraction;
  std::uint64_t time_ns = prefix.time_ns + (prefix.time_kind == TimeKind::relative ? time_ns_ : days_ns_);
  if (prefix.time_kind == TimeKind::of_day && time_ns + day_ns / 2 < time_ns_) {
    days_ns_ += day_ns;
    time_ns += day_ns;
  } else if (prefix.time_kind == TimeKind::of_day && days_ns_ > 0 && time_ns > time_ns_ + day_ns - hour_ns) {
    // A call of -z that began before midnight.
    days_ns_ -= day_ns;
    time_ns -= day_ns;
  }
  time_ns_ = std::min(time_ns, latest_time_ns);
}

std::int32_t Joiner::tid_of(const ParsedLine& line) {
  const std::int32_t tid = line.prefix.tid;
  if (tid == untold_tid) return *(last_bare_tid_ = only_tid(line));
  layout_.has_tids = true;
  // The first thread's tid shows once there are two. It is the one that nothing introduced as a child.
  const auto first = threads_.find(untold_tid);
  if (first != threads_.end() && tid != last_child_ && !threads_.contains(tid)) {
    const bool is_cloning = first->second.open_step && first->second.open_call.effect == Effect::clone;
    if (!is_cloning || line.kind == LineKind::resumed) name_first_thread(tid);
  }
  thread(tid);
  return tid;
}

/// On stderr a line has no tid while strace follows just one thread.
std::int32_t Joiner::only_tid(const ParsedLine& line) const {
  if (threads_.empty()) return layout_.has_tids ? last_child_ : layout_.first_tid != 0 ? layout_.first_tid : file_tid_;
  if (threads_.size() == 1) return threads_.begin()->first;
  // Exits went untold. Threads mostly outlive those that they start.
  if (line.kind != LineKind::resumed && last_bare_tid_ && threads_.contains(*last_bare_tid_)) return *last_bare_tid_;
  const auto rank = [&](const auto& entry) {
    const bool is_resumed = entry.second.open_step && entry.second.open_call.name == line.name;
    return std::tuple(!is_resumed, entry.second.first_step, entry.first);
  };
  return std::ranges::min_element(threads_, {}, rank)->first;
}

Joiner::Thread& Joiner::thread(std::int32_t tid) {
  const auto [entry, is_added] = threads_.try_emplace(tid);
  if (is_added) entry->second = {.first_step = window_.past_last(), .is_32_bit = last_clone_is_32_bit_};
  return entry->second;
}

void Joiner::name_first_thread(std::int32_t tid) {
  if (layout_.first_tid != untold_tid || threads_.contains(tid)) return;
  auto first = threads_.extract(untold_tid);
  if (!first) return;
  first.key() = layout_.first_tid = tid;
  threads_.insert(std::move(first));
  for (std::optional<std::int32_t>* held : {&broken_tid_, &last_bare_tid_}) {
    if (*held == untold_tid) *held = tid;
  }
  for (std::uint64_t number = window_.first(); number < window_.past_last(); ++number) {
    if (window_[number].tid == untold_tid) window_[number].tid = tid;
  }
}

/// With -o, strace does not say that a program is a 32-bit one. A name that only one word size has shows it, also for
/// the calls since the thread's exec.
void Joiner::infer_word_size(Thread& caller, std::int32_t tid, const CallName& call) {
  const auto is_telling = [](const CallName& name) { return name.is_in(Abi::i386) != name.is_in(Abi::x86_64); };
  // strace shows what i386's socketcall and ipc do under the names that x86-64 has for it.
  const bool is_multiplexed = call.effect == Effect::accept || call.name.starts_with("sem");
  if (!is_telling(call) || is_multiplexed || caller.is_32_bit == call.is_in(Abi::i386)) return;
  caller.is_32_bit = call.is_in(Abi::i386);
  for (std::uint64_t number = window_.past_last() - 1; number-- > window_.first();) {
    Step& step = window_[number];
    if (step.tid != tid || step.kind != Step::Kind::call) continue;
    if (step.call.effect == Effect::exec || is_telling(step.call)) break;
    step.is_32_bit = caller.is_32_bit;
  }
}

}  // namespace waitscope::strace
