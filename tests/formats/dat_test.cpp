// .dat files, judged by trace-cmd and by KernelShark's library.
#include <gmock/gmock.h>
#include <kernelshark/libkshark.h>
#include <sanitizer/lsan_interface.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/text.hpp"
#include "formats/carried_tracepoints.hpp"
#include "formats/write_trace.hpp"
#include "support/child.hpp"
#include "support/kernel.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string trace_cmd(const Args& args) {
  const Outcome outcome = run_program(Args{"trace-cmd"} + args);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.err, "");
  return outcome.out;
}

/// The lines after the count of CPUs, with single spaces.
std::vector<std::string> reported_lines(const std::filesystem::path& file) {
  const std::string report = trace_cmd({"report", "-N", "-t", "-i", file});
  std::vector<std::string> lines;
  for (const std::string_view line : split(std::string_view(report).substr(report.find("cpus=")), "\n")) {
    if (line.starts_with("cpus=")) continue;
    std::string& words = lines.emplace_back();
    for (const std::string_view word : split(line, " ")) words.append(words.empty() ? "" : " ").append(word);
  }
  return lines;
}

struct WaitTotals : TimelineObserver {
  void on_wait(const Wait& wait) override { ns[wait.task.tid] += wait.end_ns - wait.start_ns; }
  void on_event(const Event& event) override { switches += std::holds_alternative<Switch>(event.payload); }

  std::map<int, std::uint64_t> ns;
  std::size_t switches = 0;
};

WaitTotals totals_in_report(const std::vector<std::string>& lines) {
  WaitTotals totals;
  std::map<int, std::uint64_t> since_ns;
  for (const std::string& line : lines) {
    const auto number = [&](const std::string& key) { return std::stoi(line.substr(line.find(key) + key.size())); };
    const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    const std::uint64_t time_ns =
        static_cast<std::uint64_t>(number("] ")) * 1'000'000'000 + static_cast<std::uint64_t>(number("."));
    if (has(" sched_wakeup")) since_ns.emplace(number(" pid="), time_ns);
    if (!has(" sched_switch:")) continue;
    ++totals.switches;
    since_ns.erase(number("prev_pid="));
    if (has("prev_state=R") && number("prev_pid=") != 0) since_ns[number("prev_pid=")] = time_ns;
    if (const auto start = since_ns.extract(number("next_pid="))) totals.ns[start.key()] += time_ns - start.mapped();
  }
  return totals;
}

/// "task event" for each entry.
std::vector<std::string> kernelshark_entries(const std::filesystem::path& file) {
#if __has_feature(address_sanitizer)
  const __lsan::ScopedDisabler library_leaks_a_few_strings;
#endif
  kshark_context* context = nullptr;
  EXPECT_TRUE(kshark_instance(&context));
  const int stream = kshark_open(context, file.c_str());
  kshark_entry** entries = nullptr;
  const ssize_t count = stream < 0 ? 0 : kshark_load_entries(context, stream, &entries);
  const auto take = [](char* text) {
    const std::unique_ptr<char, void (*)(void*)> owned(text, std::free);
    return std::string(text != nullptr ? text : "");
  };
  std::vector<std::string> lines;
  for (kshark_entry* entry : std::span(entries, static_cast<std::size_t>(std::max<ssize_t>(count, 0)))) {
    lines.push_back(take(kshark_get_task(entry)) + " " + take(kshark_get_event_name(entry)));
    std::free(entry);
  }
  std::free(static_cast<void*>(entries));
  kshark_free(context);
  return lines;
}

class DatFile : public testing::Test {
 protected:
  std::vector<std::string> notes_of_writing(const TraceBuilder& trace, const std::filesystem::path& path) {
    const auto writer = pick_format(path.string()).open(path, {});
    Timeline timeline;
    timeline.add_observer(*writer);
    timeline.add_observer(ours);
    trace.play(timeline);
    writer->commit();
    event_count = timeline.event_count();
    return writer->notes();
  }

  ScratchDir folder;
  std::filesystem::path file = folder / "trace.dat";
  WaitTotals ours;
  std::uint64_t event_count = 0;
};

TEST_F(DatFile, ShowsEachEventWithItsNames) {
  const CallDetail path{.texts = {{.index = 1, .is_cut = true, .text = "/a \"b\"\n"}}};
  const CallDetail opened{.texts = {{ArgText::result_index, ArgText::Kind::descriptor, false, "pipe:[4]"}}};
  const Syscall openat = *find_syscall(Abi::i386, "openat");
  TraceBuilder trace(2);
  trace.thread(7, "my api").wake(7, 1us).run(7, 2us);
  trace.add(3us, trace.id_of(7), CallEnter{openat, {1, 2, 3, 4, 5, ~0ULL}, &path});
  trace.add(4us, trace.id_of(7), CallExit{openat, 3, &opened});
  trace.add(5us, no_task, Loss{LossReason::ring_full, 12}).enter(7, 6us, "syscall_999").leave(7, 7us, -38);
  write_trace(trace, file);

  EXPECT_THAT(reported_lines(file),
              ElementsAre("<idle>-0 [000] 1.000001000: sched_wakeup: comm=my api pid=7 prio=120 target_cpu=000",
                          HasSubstr("prev_state=R ==> next_comm=my api next_pid=7"),
                          "my api-7 [000] 1.000003000: sys_enter_openat: arg0=0x1 arg1=0x2 arg2=0x3 arg3=0x4 arg4=0x5 "
                          R"(arg5=0xffffffffffffffff abi=i386 path1="/a \x22b\x22\x0a"...)",
                          R"(my api-7 [000] 1.000004000: sys_exit_openat: ret=3 abi=i386 fd="pipe:[4]")",
                          "CPU:0 [12 EVENTS DROPPED]", HasSubstr("sys_enter_unknown: NR 999 arg0=0x0"),
                          HasSubstr("sys_exit_unknown: NR 999 ret=-38")));
  EXPECT_THAT(trace_cmd({"report", "--stat", "-i", file}), HasSubstr("trace lost ring_full: 12"));
  EXPECT_THAT(kernelshark_entries(file),
              testing::IsSupersetOf({"<idle> sched/sched_wakeup", "my api syscalls/sys_enter_openat"}));
}

TEST_F(DatFile, GivesEveryJudgeOurFigures) {
  notes_of_writing(random_schedule({.steps = 5000}), file);
  const std::vector<std::string> lines = reported_lines(file);
  const WaitTotals theirs = totals_in_report(lines);
  EXPECT_EQ(lines.size(), event_count);
  EXPECT_GT(ours.switches, 500U);
  EXPECT_EQ(theirs.switches, ours.switches);
  EXPECT_EQ(theirs.ns, ours.ns);

  const std::vector<std::string> entries = kernelshark_entries(file);
  EXPECT_EQ(entries.size(), event_count);
  EXPECT_THAT(entries, testing::Contains(HasSubstr("sched_switch")).Times(ours.switches));

  // Where it may, `trace-cmd convert` mounts tracefs and leaves it mounted.
  const auto keep_mounts_private = [] {
    if (unshare(CLONE_NEWNS) == 0) enter_private_mounts();
  };
  EXPECT_EQ(run_program({"trace-cmd", "convert", "-i", file, "-o", folder / "v7.dat"}, keep_mounts_private).status, 0);
  EXPECT_EQ(reported_lines(folder / "v7.dat"), lines);
}

TEST_F(DatFile, CarriesTracepointsOfEveryLengthThatFitsAPage) {
  const EventType format = disk_format(R"x("%s", __get_str(path))x");
  std::vector<std::string> records;
  for (std::size_t size = 1; size < 4032; size += size < 100 || size > 4020 ? 1 : 37) {
    records.push_back(disk_record(std::string(size, 'p')));
  }
  records.push_back(disk_record(std::string(4031, 'p')));
  records.push_back(disk_record(std::string(4032, 'p')));
  TraceBuilder trace;
  trace.run(7, 1us);
  for (std::size_t i = 0; i < records.size(); ++i) {
    trace.add(1ms * (i * i + 1), trace.id_of(7), carried(format, records[i]));
  }

  EXPECT_THAT(notes_of_writing(trace, file), ElementsAre(HasSubstr("left out 1 of disk:disk_done")));
  const std::vector<std::string> lines = reported_lines(file);
  ASSERT_EQ(lines.size(), records.size());
  for (std::size_t i = 1; i < lines.size(); ++i) {
    EXPECT_THAT(lines[i],
                testing::AllOf(testing::StartsWith("t7-7 "),
                               testing::EndsWith("disk_done: " + std::string(records[i - 1].size() - 33, 'p'))));
  }
}

TEST_F(DatFile, AndTheArchiveHoldWhatTheyCanOfOddTracepoints) {
  const EventType faulty = disk_format(R"("%d", 1 / REC->error)");
  const EventType text_only{.index = 1, .system = "../x", .name = "note"};
  const EventType double_of_ours{.index = 2, .system = "sched", .name = "sched_switch"};
  const std::string record = disk_record(std::string(200, 'p'), 0);
  TraceBuilder trace;
  trace.run(7, 1us).add(2us, trace.id_of(7), carried(faulty, record));
  trace.add(3us, trace.id_of(7), TypedEvent{.type = &text_only, .text = "100% text"});
  trace.add(4us, trace.id_of(7), TypedEvent{.type = &double_of_ours, .text = "x"});

  EXPECT_THAT(notes_of_writing(trace, file), ElementsAre(HasSubstr("left out 1 of sched:sched_switch")));
  EXPECT_THAT(reported_lines(file),
              ElementsAre(HasSubstr("sched_switch"), HasSubstr("ppp error=0 op=read"), HasSubstr("note: 100% text")));

  EXPECT_THAT(notes_of_writing(trace, folder / "trace.tar.gz"),
              ElementsAre(HasSubstr("disk:disk_done is without path"), HasSubstr("___x:note is without its text"),
                          HasSubstr("left out 1")));
  const Archive archive = check_archive(folder / "trace.tar.gz");
  EXPECT_THAT(archive.violations, testing::IsEmpty());
  ASSERT_EQ(archive.events.size(), 3U);
  EXPECT_EQ(archive.printed(archive.events[1]), "sector=1099511627776 error=0 op=read");
}

TEST_F(DatFile, OpensWithoutEvents) {
  write_trace(TraceBuilder(), file);
  EXPECT_THAT(reported_lines(file), testing::IsEmpty());
}

}  // namespace
}  // namespace waitscope::test
