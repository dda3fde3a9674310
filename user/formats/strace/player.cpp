#include "formats/strace/player.hpp"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "abi/call_signature.hpp"
#include "base/error.hpp"

namespace waitscope::strace {
namespace {

constexpr std::size_t longest_comm = 15;
constexpr std::string_view untold_comm = "<...>";
/// Over a year, and half of what a .wscope holds.
constexpr std::uint64_t longest_log_ns = std::uint64_t{1} << 55U;

/// A log does not name its machine. Nearly every name of arm64's is also x86-64's, so only what the loader does, and
/// the lack of older calls, tells them apart.
bool is_from_arm64(const StepWindow& window) {
  bool has_sign = false;
  for (std::uint64_t number = window.first(); number < window.past_last(); ++number) {
    const Step& step = window[number];
    if (step.kind != Step::Kind::call) continue;
    if (!step.call.is_in(Abi::arm64)) return false;
    has_sign |= step.call.effect == Effect::open && step.args.find("aarch64") != std::string::npos;
    has_sign |= step.call.name == "faccessat" && step.args.find("ld.so.preload") != std::string::npos;
  }
  return has_sign;
}

void rename_task(Task& task, std::string_view comm) {
  task.comm = comm.substr(0, longest_comm);
  if (task.pid == task.tid || task.pid == unknown_pid) task.process_comm = task.comm;
}

std::string unescaped_argument(std::string_view written) {
  std::string text;
  if (const auto quoted = parse_quoted(written)) append_unescaped(text, quoted->escaped);
  return text;
}

/// With -X raw, flags are a number.
std::uint64_t raw_flags(std::string_view args) {
  constexpr std::string_view opening = "flags=0x";
  std::uint64_t bits = 0;
  const std::size_t at = args.find(opening);
  if (at != std::string_view::npos)
    std::from_chars(args.data() + at + opening.size(), args.data() + args.size(), bits, 16);
  return bits;
}

/// Without the device numbers that -yy adds to a path.
void append_annotation(std::string& out, std::string_view written) {
  append_unescaped(out, written.starts_with('/') ? written.substr(0, written.find('<')) : written);
}

/// Fills a list again without giving up the strings that it holds.
class TextList {
 public:
  explicit TextList(std::vector<ArgText>& texts) : texts_(texts) {}
  TextList(const TextList&) = delete;
  TextList& operator=(const TextList&) = delete;
  ~TextList() { texts_.resize(count_); }

  std::string& add(std::size_t index, ArgText::Kind kind, bool is_cut = false) {
    if (count_ == texts_.size()) texts_.emplace_back();
    ArgText& added = texts_[count_++];
    added.index = static_cast<std::uint8_t>(index);
    added.kind = kind;
    added.is_cut = is_cut;
    added.text.clear();
    return added.text;
  }

 private:
  std::vector<ArgText>& texts_;
  std::size_t count_ = 0;
};

}  // namespace

void Player::begin(const StepWindow& window, bool is_whole_log) {
  abi_ = is_from_arm64(window) ? Abi::arm64 : Abi::x86_64;
  header_.clock = "local";
  header_.facts = {.calls = true};
  bool has_call = false;
  bool has_return = false;
  for (std::uint64_t number = window.first(); number < window.past_last(); ++number) {
    const Step& step = window[number];
    has_return |= step.has_outcome;
    // Unreadable lines before the first time have none.
    if (header_.start_ns == 0 && layout_.time_kind != TimeKind::relative && !has_call) header_.start_ns = step.time_ns;
    if (step.kind != Step::Kind::call || std::exchange(has_call, true)) continue;
    // Of threads that strace attached to, it does not tell the process.
    header_.facts.pids = step.call.effect == Effect::exec && step.tid != untold_tid;
  }
  // Where no call returned, no duration is missing.
  header_.facts.times = layout_.has_durations || (is_whole_log && !has_return);
  if (layout_.time_kind == TimeKind::since_1970) header_.start_unix_ns = static_cast<std::int64_t>(header_.start_ns);
  if (abi_ == Abi::arm64) header_.machine.arch = "aarch64";
  now_ns_ = header_.start_ns;
  sink_.begin(header_);
}

void Player::play(const Step& step) {
  if (layout_.first_tid != untold_tid && step.tid == layout_.first_tid) move_thread(untold_tid, step.tid);
  advance(step.time_ns);
  switch (step.kind) {
    case Step::Kind::call:
      enter(thread_of(step.tid), step);
      // With -qq no line tells of the exit.
      if (step.call.effect == Effect::exit && !step.has_outcome) end_thread(step.tid);
      return;
    case Step::Kind::resumed:
      if (const auto found = threads_.find(step.tid); found != threads_.end())
        resume(ThreadPointer(found->second), step);
      return;
    case Step::Kind::superseded:
      return move_thread(step.other_tid, step.tid);
    case Step::Kind::exit:
      return end_thread(step.tid);
    case Step::Kind::unreadable:
      return sink_.event({now_ns_, no_cpu, no_task, Loss{LossReason::bad_record, 1}});
    case Step::Kind::mark:
      return;
  }
}

void Player::end(bool is_cut) {
  while (!exits_.empty()) advance(exits_.top().time_ns);
  if (is_cut) sink_.event({now_ns_, no_cpu, no_task, Loss{LossReason::truncated, 1}});
  sink_.end(now_ns_);
}

Player::OpenCalls Player::open_calls() const {
  OpenCalls open;
  for (const auto& [tid, thread] : threads_) {
    if (thread->name.name.empty() || thread->has_outcome || thread->name.effect == Effect::exit) continue;
    const std::uint64_t ns = now_ns_ - thread->start_ns;
    if (++open.count == 1 || ns > open.ns || (ns == open.ns && thread->task.tid < open.tid)) {
      open = {open.count, thread->call, thread->task.tid, ns};
    }
  }
  return open;
}

const Player::ThreadPointer& Player::thread_of(std::int32_t tid) {
  ThreadPointer& thread = threads_[tid];
  if (thread) return thread;
  if (threads_.size() > max_live_tasks || next_id_ == no_task) {
    throw Error("the log has more than " + std::to_string(max_live_tasks) + " live threads",
                "split it, and read each part");
  }
  thread = std::make_shared<Thread>();
  thread->task = {.id = next_id_++, .tid = tid == untold_tid ? first_outside_tid : tid};
  rename_task(thread->task, untold_comm);
  thread->descriptors = std::make_shared<DescriptorTable>(followed_descriptors_);
  return thread;
}

void Player::move_thread(std::int32_t from_tid, std::int32_t to_tid) {
  const auto moved = threads_.extract(from_tid);
  if (!moved) return;
  end_thread(to_tid);
  Task& task = moved.mapped()->task;
  if (task.pid == task.tid) task.pid = to_tid;
  task.tid = to_tid == untold_tid ? first_outside_tid : to_tid;
  moved.mapped()->is_changed = true;
  threads_[to_tid] = moved.mapped();
}

/// The sink hears of it after the end of the thread's last call.
void Player::end_thread(std::int32_t tid) {
  const auto gone = threads_.extract(tid);
  if (gone) exits_.push({std::max(now_ns_, gone.mapped()->end_ns), next_order_++, gone.mapped(), true});
}

void Player::advance(std::uint64_t time_ns) {
  if (time_ns > now_ns_ && time_ns - header_.start_ns > longest_log_ns) {
    throw Error("the log's times span more than a year", "check that it is not damaged, or made of several logs");
  }
  while (!exits_.empty() && exits_.top().time_ns <= std::max(time_ns, now_ns_)) {
    now_ns_ = exits_.top().time_ns;
    Thread& thread = *exits_.top().thread;
    if (!exits_.top().ends_thread) {
      announce(thread);
      const CallDetail* detail = thread.exit_detail.empty() ? nullptr : &thread.exit_detail;
      sink_.event({now_ns_, no_cpu, thread.task.id, CallExit{thread.call, thread.result, detail}});
    } else if (thread.is_announced) {
      sink_.event({now_ns_, no_cpu, thread.task.id, Gap{.ends_task = true}});
    }
    exits_.pop();
  }
  now_ns_ = std::max(now_ns_, time_ns);
}

void Player::announce(Thread& thread) {
  thread.is_announced = true;
  if (std::exchange(thread.is_changed, false)) sink_.event({now_ns_, no_cpu, thread.task.id, TaskUpdate{&thread.task}});
}

void Player::enter(const ThreadPointer& pointer, const Step& step) {
  Thread& thread = *pointer;
  advance(thread.end_ns);
  if (!step.comm.empty() && step.comm != thread.told_comm) {
    rename_task(thread.task, thread.told_comm = step.comm);
    thread.is_changed = true;
  }
  thread.name = step.call;
  thread.call = step.call.in(step.is_32_bit ? Abi::i386 : abi_);
  thread.args = step.args;
  thread.start_ns = now_ns_;
  thread.is_open = step.is_split;
  thread.has_outcome = false;
  thread.exit_detail.written_args.clear();
  const Arguments args = split_arguments(thread.args);
  describe_entry(thread, args);
  // A new name holds from the call's end, unless it is the only one that the log has for the thread.
  const bool is_named = thread.task.comm != untold_comm;
  if (is_named) announce(thread);
  if (step.has_outcome) follow_tasks(thread, args, step.outcome.result);
  if (!is_named) announce(thread);
  sink_.event({now_ns_, no_cpu, thread.task.id, CallEnter{.call = thread.call, .detail = &entry_detail_}});
  thread.descriptors->begin_call(thread.name, args);
  if (!step.has_outcome) return;
  queue_exit(pointer, args, step.outcome);
  if (!step.is_split) follow_descriptors(thread, args);
}

void Player::resume(const ThreadPointer& pointer, const Step& step) {
  Thread& thread = *pointer;
  if (!std::exchange(thread.is_open, false) || !step.has_outcome) return;
  if (!thread.has_outcome) complete(pointer, step);
  follow_descriptors(thread, split_arguments(thread.args));
}

void Player::foresee(const Step& step) {
  if (layout_.first_tid != untold_tid) move_thread(untold_tid, layout_.first_tid);
  const auto found = threads_.find(step.tid);
  if (found == threads_.end()) return;
  const ThreadPointer thread = found->second;
  if (thread->is_open && !thread->has_outcome && thread->name.numbers == step.call.numbers) complete(thread, step);
}

void Player::complete(const ThreadPointer& pointer, const Step& step) {
  Thread& thread = *pointer;
  thread.exit_detail.written_args = step.args;
  thread.args += step.args;
  const Arguments args = split_arguments(thread.args);
  follow_tasks(thread, args, step.outcome.result);
  queue_exit(pointer, args, step.outcome);
}

/// Where the log lacks -y, the arguments get what -y would have added.
void Player::describe_entry(const Thread& thread, const Arguments& args) {
  const Signature& signature = signature_of(thread.call);
  std::string& written = entry_detail_.written_args;
  written.clear();
  const char* copied = thread.args.data();
  TextList texts(entry_detail_.texts);
  for (std::size_t index = 0; index < signature.count; ++index) {
    const ArgKind kind = signature.parameters[index].kind;
    if (const auto path = kind == ArgKind::path ? parse_quoted(args[index]) : std::nullopt) {
      append_unescaped(texts.add(index, ArgText::Kind::path, path->is_cut), path->escaped);
    }
    const auto descriptor = kind == ArgKind::descriptor ? parse_descriptor(args[index]) : std::nullopt;
    if (!descriptor) continue;
    if (!descriptor->file.empty()) {
      append_annotation(texts.add(index, ArgText::Kind::descriptor), descriptor->file);
    } else if (const std::string_view text = thread.descriptors->text_of(descriptor->number); !text.empty()) {
      texts.add(index, ArgText::Kind::descriptor) = text;
      written.append(std::exchange(copied, args[index].end()), args[index].end()).append("<").append(text).append(">");
    }
  }
  written.append(copied, thread.args.data() + thread.args.size());
}

void Player::queue_exit(const ThreadPointer& pointer, const Arguments& args, const Outcome& outcome) {
  Thread& thread = *pointer;
  thread.has_outcome = true;
  thread.result = outcome.result;
  std::string opened;
  // With -Y, what follows a pid is a name.
  const bool may_be_descriptor = thread.name.effect == Effect::fcntl || thread.name.name == "ioctl" ||
                                 signature_of(thread.call).result == ResultKind::descriptor;
  if (may_be_descriptor && outcome.result >= 0) {
    append_annotation(opened, outcome.file);
    if (opened.empty()) thread.descriptors->describe_result(opened, thread.name, thread.call.abi, args);
  }
  thread.exit_detail.texts.clear();
  if (!opened.empty()) {
    thread.exit_detail.texts.push_back({ArgText::result_index, ArgText::Kind::descriptor, false, std::move(opened)});
  }
  thread.end_ns = thread.start_ns + (header_.facts.times ? outcome.duration_ns.value_or(0) : 0);
  if (thread.end_ns < now_ns_) {
    if (header_.facts.times) ++stretched_calls_;
    thread.end_ns = now_ns_;
  }
  exits_.push({thread.end_ns, next_order_++, pointer});
}

void Player::follow_tasks(Thread& thread, const Arguments& args, std::int64_t result) {
  if (result < 0 || result >= first_outside_tid) return;
  Task& task = thread.task;
  const Effect effect = thread.name.effect;
  if (effect == Effect::clone && result > 0 && layout_.has_tids) {
    add_child(thread, static_cast<std::int32_t>(result));
  } else if (effect == Effect::exec) {
    const std::string path = unescaped_argument(args[args[0].starts_with('"') ? 0 : 1]);
    if (task.pid == unknown_pid) task.pid = task.tid;
    if (!path.empty()) rename_task(task, std::string_view(path).substr(path.rfind('/') + 1));
    task.process_comm = task.comm;
    thread.is_changed = true;
  } else if (effect == Effect::prctl && (args[0] == "0xf" || args[0].find("PR_SET_NAME") != std::string_view::npos) &&
             args[1].starts_with('"')) {
    rename_task(task, unescaped_argument(args[1]));
    thread.is_changed = true;
  } else if (effect == Effect::tells_pid && result > 0 && !shown_pid(task.pid)) {
    task.pid = static_cast<std::int32_t>(result);
    thread.is_changed = true;
  }
}

void Player::add_child(const Thread& parent, std::int32_t tid) {
  const std::uint64_t bits = raw_flags(parent.args);
  const auto has_flag = [&](std::string_view flag, std::uint64_t bit) {
    return (bits & bit) != 0 || parent.args.find(flag) != std::string::npos;
  };
  // A child that is already there ran before a long vfork returned, or had this tid and left without a word.
  if (const auto found = threads_.find(tid); found != threads_.end()) {
    if (found->second.get() == &parent || found->second->start_ns > parent.start_ns) return;
    end_thread(tid);
  }
  Thread& child = *thread_of(tid);
  child.task.comm = parent.task.comm;
  if (has_flag("CLONE_THREAD", CLONE_THREAD)) {
    child.task.pid = parent.task.pid;
    child.task.parent_pid = parent.task.parent_pid;
    child.task.process_comm = parent.task.process_comm;
  } else {
    child.task.pid = tid;
    child.task.parent_pid = parent.task.pid;
    child.task.process_comm = parent.task.comm;
  }
  child.descriptors = has_flag("CLONE_FILES", CLONE_FILES) ? parent.descriptors
                                                           : std::make_shared<DescriptorTable>(*parent.descriptors);
}

void Player::follow_descriptors(Thread& thread, const Arguments& args) {
  if (thread.name.effect == Effect::exec && thread.result == 0) {
    if (thread.descriptors.use_count() > 1) thread.descriptors = std::make_shared<DescriptorTable>(*thread.descriptors);
    return thread.descriptors->close_for_exec();
  }
  const ArgText* opened = thread.exit_detail.find(ArgText::result_index);
  thread.descriptors->end_call(thread.name, thread.call.abi, args, thread.result,
                               opened != nullptr ? opened->text : std::string_view());
}

}  // namespace waitscope::strace
