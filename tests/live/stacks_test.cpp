// Stacks, judged by programs whose calls and sleeps are known.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "analysis/stack_profiler.hpp"
#include "capture/capture.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/workload.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string nested_program(const std::string& kind) { return build_dir() / "tests/workloads" / ("nested_" + kind); }

void await_gate(Child& program, const std::string& word, Figures& figures) {
  for (std::string line; (line = program.read_line()) != word;) figures.merge(parse_figures(line));
  await("a program to read its input", [&] {
    return read_text("/proc/" + std::to_string(program.pid()) + "/syscall")
        .starts_with(std::to_string(SYS_read) + " 0x0 ");
  });
}

void serve_during(Capture& capture, const std::function<void()>& work) {
  std::future<void> finished = std::async(std::launch::async, work);
  while (finished.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    pollfd readable{capture.poll_fd(), POLLIN, 0};
    poll(&readable, 1, 10);
    capture.service();
  }
  finished.get();
}

/// As in ";main;g;f;".
std::string labels_of(const Stack* stack) {
  std::string labels = ";";
  if (stack == nullptr) return labels;
  for (const Frame& frame : stack->frames) labels += frame_label(frame) + ';';
  return labels;
}

std::string listing_of(const StackProfile& profile) {
  std::string listing;
  for (const StackRow& row : profile.rows) {
    listing += labels_of(row.stack.get()) + (row.stack && row.stack->cut != StackCut::none ? " cut " : " ") +
               std::to_string(row.ns) + '\n';
  }
  return listing;
}

StackRow sum_under(const StackProfile& profile, const std::string& calls, StackCut cut = StackCut::none) {
  StackRow sum;
  for (const StackRow& row : profile.rows) {
    if (!row.stack || row.stack->cut != cut || labels_of(row.stack.get()).find(calls) == std::string::npos) continue;
    sum.ns += row.ns;
    if (row.state == STATE_ASLEEP) sum.count += row.count;
  }
  return sum;
}

std::uint64_t time_off_cpu_ns(const Capture& capture) {
  const StateTimes times = capture.totals().sched.value().total().time_ns;
  return times[STATE_WAITING] + times[STATE_BLOCKED] + times[STATE_ASLEEP];
}

/// The naps took as long as the program says. Of that, only what `sched` saw it run, or lost track of, may be missing.
void expect_nested_weights(const StackProfile& profile, const Figures& figures, const Snapshot& sched) {
  const StateTimes times = sched.total().time_ns;
  const auto elsewhere_ns = static_cast<std::int64_t>(times[STATE_RUNNING] + times[STATE_UNKNOWN]);
  for (const auto& [calls, name] : {std::pair{";main;g;f;", "f"}, {";main;h;", "h"}}) {
    const StackRow sum = sum_under(profile, calls);
    EXPECT_GT(sum.count, 0U) << calls;
    EXPECT_GE(static_cast<std::int64_t>(sum.ns), figures.at(name) * 99 / 100 - elsewhere_ns) << calls;
    // It can also be preempted there while it is not timing itself.
    EXPECT_LE(sum.ns, static_cast<std::uint64_t>(figures.at(name)) + times[STATE_WAITING] + times[STATE_BLOCKED])
        << calls;
  }
  EXPECT_EQ(profile.lost[LossReason::failed_walk] + profile.lost[LossReason::stacks_full], 0U);
}

/// Notes what woke one thread, and passes the stream on.
class WakerAudit : public EventSink {
 public:
  WakerAudit(pid_t tid, EventSink& next) : tid_(tid), next_(next) {}
  void begin(const StreamHeader& header) override { next_.begin(header); }
  void end(std::uint64_t end_ns) override { next_.end(end_ns); }

  void event(const Event& event) override {
    const auto* update = std::get_if<TaskUpdate>(&event.payload);
    if (update != nullptr && update->task->tid == tid_) id_ = update->task->id;
    const auto* wake = std::get_if<Wake>(&event.payload);
    if (wake != nullptr && wake->target == id_ && wake->kind == WakeKind::waking) wakers_.push_back(wake->waker);
    next_.event(event);
  }

  void expect_a_pipe_and_then_timers() const {
    ASSERT_FALSE(wakers_.empty());
    EXPECT_EQ(wakers_.front(), Waker::task);
    EXPECT_THAT(wakers_, Not(testing::Contains(Waker::unknown)));
    // A real-time kernel leaves the timers of ordinary tasks to a thread.
    EXPECT_TRUE(is_realtime_kernel() || std::ranges::count(wakers_, Waker::interrupt) > 0);
  }

 private:
  pid_t tid_;
  EventSink& next_;
  TaskId id_ = no_task;
  std::vector<Waker> wakers_;
};

struct NestedRun {
  std::string program;
  Unwind unwind;
};

class StacksOfNested : public testing::TestWithParam<NestedRun> {};

TEST_P(StacksOfNested, AreWholeAndAddUpToTheTimeOffTheCpuBothLiveAndRecorded) {
  Child program({nested_program(GetParam().program), "300"});
  Figures figures;
  await_gate(program, "ready", figures);
  StackProfiler recorded;
  Timeline timeline;
  timeline.add_observer(recorded, true);
  Capture capture({.scope = {.pids = {program.pid()}},
                   .sched_by = Grouping{},
                   .stacks = StackFilter{},
                   .unwind = GetParam().unwind,
                   .record_sched = true,
                   .record_stacks = true,
                   .ring_bytes = 16U << 20U});
  WakerAudit audit(program.pid(), timeline);
  capture.start(&audit);
  program.write_line();
  serve_during(capture, [&] { await_gate(program, "done", figures); });
  const Snapshot timed_part = capture.take_interval().sched.value();
  program.write_line();
  serve_during(capture, [&] { await_gate(program, "done", figures); });
  capture.stop();

  audit.expect_a_pipe_and_then_timers();
  EXPECT_EQ(capture.stack_profile().total_ns(), time_off_cpu_ns(capture));
  for (const StackProfile* profile : {&capture.stack_profile(), &recorded.profile()}) {
    const std::string listing = listing_of(*profile);
    SCOPED_TRACE(listing);
    expect_nested_weights(*profile, figures, timed_part);
    EXPECT_GT(sum_under(*profile, ";_start;").count, 0U);
    EXPECT_GT(sum_under(*profile, ";main;gate;").ns, 0U);
    EXPECT_GT(sum_under(*profile, ";main;above_buffer;").count, 0U);
    EXPECT_GT(sum_under(*profile, ";handler;").count, 0U);
    EXPECT_THAT(listing, testing::ContainsRegex(";main;raise;[^ ]*;handler;"));
    EXPECT_GT(sum_under(*profile, ";second_thread;").count, 0U);
    EXPECT_GT(sum_under(*profile, ";descend;descend;", StackCut::too_deep).count, 0U);
    EXPECT_EQ(sum_under(*profile, ";descend;").count, 0U);
    // It can be preempted on the way down, where the whole stack still fits.
    EXPECT_EQ(sum_under(*profile, ";descend;").ns, sum_under(*profile, ";main;descend;").ns);
    EXPECT_GE(sum_under(*profile, ";do_nanosleep;").count, sum_under(*profile, ";main;g;f;").count);
    EXPECT_THAT(listing, Not(HasSubstr("bpf_")));
  }
}

INSTANTIATE_TEST_SUITE_P(Stacks, StacksOfNested,
                         testing::Values(NestedRun{"framed", Unwind::frame_pointers},
                                         NestedRun{"frameless", Unwind::frame_pointers},
                                         NestedRun{"frameless", Unwind::dwarf}),
                         [](const auto& run) {
                           return run.param.program + (run.param.unwind == Unwind::dwarf ? "_dwarf" : "");
                         });

TEST(HostStacks, AThreadAsleepThroughoutHasItsStackForTheWholeRun) {
  Child program({nested_program("frameless")});
  Figures figures;
  await_gate(program, "ready", figures);
  Capture capture({.scope = {.pids = {program.pid()}}, .stacks = StackFilter{}});
  capture.start();
  capture.stop();
  const StackProfile& profile = capture.stack_profile();
  SCOPED_TRACE(listing_of(profile));
  ASSERT_EQ(profile.rows.size(), 1U);
  const StackRow& row = *profile.rows.begin();
  EXPECT_EQ(row.state, STATE_ASLEEP);
  EXPECT_EQ(sum_under(profile, ";main;gate;").ns, profile.duration_ns);
  EXPECT_THAT(labels_of(row.stack.get()), HasSubstr("pipe_read;"));
}

TEST(HostStacks, AProgramThatIsDeletedAndExitsKeepsItsNames) {
  const ScratchDir folder;
  const std::string copy = folder / "doomed";
  std::filesystem::copy_file(nested_program("frameless"), copy);
  Child shell({"sh", "-c", "echo ready; read -r line; exec \"$0\"", copy});
  Figures figures;
  await_gate(shell, "ready", figures);
  Capture capture({.command_pid = shell.pid(), .sched_by = Grouping{}, .stacks = StackFilter{}});
  capture.start();
  shell.write_line();
  serve_during(capture, [&] { await_gate(shell, "ready", figures); });
  capture.service();
  std::filesystem::remove(copy);
  // No stack of its naps is looked at until it has gone.
  shell.close_input();
  figures = parse_figures(shell.wait().out);
  capture.stop();
  SCOPED_TRACE(listing_of(capture.stack_profile()));
  expect_nested_weights(capture.stack_profile(), figures, capture.totals().sched.value());
}

TEST(HostStacks, OneCallThatBlocksInTwoPlacesHasBothKernelStacks) {
  const Fd timer(timerfd_create(CLOCK_MONOTONIC, 0));
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
  const Fd silent(ends[0]);
  const Fd peer(ends[1]);
  const timeval patience{.tv_usec = 1000};
  checked(setsockopt(silent.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), "setsockopt");
  Capture capture({.scope = {.tids = {gettid()}}, .stacks = StackFilter{}});
  capture.start();
  // Runs of each, so that the probes have learned one stack when the other comes.
  for (int turn = 0; turn < 60; ++turn) {
    const itimerspec soon{.it_value = {.tv_nsec = 2 * ms}};
    timerfd_settime(timer.get(), 0, &soon, nullptr);
    std::uint64_t word = 0;
    const bool on_timer = turn % 15 < 10;
    EXPECT_EQ(read(on_timer ? timer.get() : silent.get(), &word, sizeof(word)) > 0, on_timer);
    if (turn == 0) capture.service();
  }
  capture.stop();
  SCOPED_TRACE(listing_of(capture.stack_profile()));
  EXPECT_THAT(sum_under(capture.stack_profile(), ";timerfd_read").count,
              testing::AllOf(testing::Gt(0U), testing::Le(40U)));
  EXPECT_THAT(sum_under(capture.stack_profile(), ";unix_stream_").count,
              testing::AllOf(testing::Gt(0U), testing::Le(20U)));
}

TEST(HostStacks, AFullTableKeepsItsTime) {
  Workload workload("team-calls 20 1 + nap 5 1000");
  Capture capture(
      {.scope = {.pids = {workload.pid()}}, .sched_by = Grouping{}, .stacks = StackFilter{}, .max_rows = 4});
  capture.start();
  workload.run();
  capture.stop();
  const StackProfile& profile = capture.stack_profile();
  EXPECT_GT(profile.lost[LossReason::stacks_full], 0U);
  EXPECT_EQ(profile.total_ns(), time_off_cpu_ns(capture));
  EXPECT_TRUE(std::ranges::any_of(
      profile.rows, [](const StackRow& row) { return row.thread->overflow && !row.stack && row.ns > 0; }));
}

TEST(HostStacks, TheFilterKeepsOnlyLongSpansOfItsStates) {
  Workload workload("nap 20 100 + nap 3 30000");
  const StackFilter filter{.states = {false, false, false, true, false}, .slower_ns = 20 * ms};
  Capture capture({.scope = {.pids = {workload.pid()}}, .stacks = filter});
  capture.start();
  serve_during(capture, [&] { workload.run(); });
  capture.stop();
  const StackProfile& profile = capture.stack_profile();
  SCOPED_TRACE(listing_of(profile));
  EXPECT_GE(sum_under(profile, ";do_nanosleep;").count + profile.lost[LossReason::missed_switch], 3U);
  for (const StackRow& row : profile.rows) {
    EXPECT_EQ(row.state, STATE_ASLEEP);
    EXPECT_GT(row.ns, row.count * filter.slower_ns);
  }
}

/// The first stack is found, the second is copied and read when the thread has moved on, and rules walk the third.
void expect_whole_go_stacks(const std::string& name, const std::string& calls,
                            Unwind unwind = CaptureOptions().unwind) {
  Child program({build_dir() / "tests/workloads/runtimes" / name});
  Figures figures;
  await_gate(program, "ready", figures);
  Capture capture({.scope = {.pids = {program.pid()}}, .stacks = StackFilter{}, .unwind = unwind});
  capture.start();
  for (int round = 0; round < 4; ++round) {
    program.write_line();
    await_gate(program, "ready", figures);
    if (round > 0) capture.take_interval();
  }
  capture.stop();
  const StackProfile& profile = capture.stack_profile();
  SCOPED_TRACE(listing_of(profile));
  std::uint64_t reads = 0;
  for (const StackRow& row : profile.rows) {
    const std::string labels = labels_of(row.stack.get());
    if (row.state != STATE_ASLEEP || labels.find("pipe_read;") == std::string::npos) continue;
    reads += row.count;
    EXPECT_THAT(labels,
                testing::ContainsRegex("^;runtime.goexit[^;]*;runtime.main;main.main;main.outer;main.inner;" + calls));
    EXPECT_EQ(row.stack->cut, StackCut::none);
  }
  EXPECT_GT(reads, 0U);
  EXPECT_GE(reads + profile.lost[LossReason::missed_switch], 5U);
}

TEST(GoStacks, AStrippedProgramsAreWholeAndNamed) { expect_whole_go_stacks("go_stripped", ".*syscall.Syscall;"); }

TEST(GoStacks, TheyCrossFromCToTheGoroutine) {
  const std::string into_c = "main._Cfunc_read_in_c[^;]*;(runtime.cgocall;)?runtime.asmcgocall";
  expect_whole_go_stacks("go_with_c", into_c + ".*;read_in_c;read;");
  expect_whole_go_stacks("go_with_c_stripped_pie", into_c + ";.*;read;", Unwind::dwarf);
}

TEST(HostStacks, ACutInAFileThatWasDeletedUnseenIsBlamedOnThat) {
  const ScratchDir folder;
  std::filesystem::copy_file(nested_program("frameless"), folder / "gone");
  Child shell({"sh", "-c", R"(echo ready; read line; exec "$0" 3)", folder / "gone"});
  Figures figures;
  await_gate(shell, "ready", figures);
  Capture capture({.scope = {.pids = {shell.pid()}}, .stacks = StackFilter{}});
  capture.start();
  shell.write_line();
  await_gate(shell, "ready", figures);
  shell.write_line();
  await_gate(shell, "done", figures);
  shell.signal(SIGKILL);
  shell.wait();
  std::filesystem::remove(folder / "gone");
  capture.stop();
  EXPECT_GT(sum_under(capture.stack_profile(), ";gone+0x", StackCut::file_gone).ns, 0U)
      << listing_of(capture.stack_profile());
}

#ifdef __x86_64__
TEST(HostStacks, ACutInGeneratedCodeIsBlamedOnItsFramePointer) {
  Child program({"true"}, [] {
    // push $1; mov $1, %ebp; then for ever: mov $SYS_pause, %eax; syscall
    const auto code =
        std::to_array<unsigned char>({0x6a, 1, 0xbd, 1, 0, 0, 0, 0xb8, SYS_pause, 0, 0, 0, 0x0f, 5, 0xeb, 0xf7});
    void* page = mmap(nullptr, code.size(), PROT_WRITE | PROT_EXEC | PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::ranges::copy(code, static_cast<unsigned char*>(page));
    close_range(3, ~0U, 0);  // as an exec would
    reinterpret_cast<void (*)()>(page)();
  });
  await("it to pause", [&] {
    return read_text("/proc/" + std::to_string(program.pid()) + "/syscall")
        .starts_with(std::to_string(SYS_pause) + " ");
  });
  Capture capture({.scope = {.pids = {program.pid()}}, .stacks = StackFilter{}});
  capture.start();
  capture.stop();
  EXPECT_GT(sum_under(capture.stack_profile(), ";[anon]+", StackCut::no_frame_pointer).ns, 0U)
      << listing_of(capture.stack_profile());
}

TEST(HostStacks, GeneratedCodeHasItsNewNameOnceItsMapIsWrittenAnew) {
  // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
  const auto code = std::to_array<unsigned char>({0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3});
  void* page = mmap(nullptr, code.size(), PROT_WRITE | PROT_EXEC | PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::ranges::copy(code, static_cast<unsigned char*>(page));
  const std::string map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  Capture capture({.scope = {.tids = {gettid()}}, .stacks = StackFilter{}});
  capture.start();
  // The stack has the same addresses under both names.
  for (const std::string name : {"First.run", "Other.run"}) {
    std::ofstream(map) << page << " 8 " << name << "\n";
    await(name, [&] {
      reinterpret_cast<void (*)(void (*)())>(page)([] { usleep(1000); });
      capture.service();
      capture.take_interval();
      return listing_of(capture.stack_profile()).find(";" + name + ";") != std::string::npos;
    });
  }
  capture.stop();
  EXPECT_GT(sum_under(capture.stack_profile(), ";Other.run;").ns, 0U) << listing_of(capture.stack_profile());
  std::filesystem::remove(map);
  munmap(page, code.size());
}
#endif

}  // namespace
}  // namespace waitscope::test
