#include <archive.h>
#include <archive_entry.h>
#include <gmock/gmock.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <sstream>

#include "carried_tracepoints.hpp"
#include "formats/ftrace/switch_states.hpp"
#include "formats/import/importer.hpp"
#include "stream_log.hpp"
#include "support/child.hpp"
#include "support/error_of.hpp"
#include "support/expected_figures.hpp"
#include "write_trace.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;

std::filesystem::path paged_sample(const std::string& name) { return source_dir() / "tests/formats/samples" / name; }

std::string bytes_of_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

RecordingFigures figures_of_bytes(std::string_view bytes) {
  const ScratchDir folder;
  std::ofstream(folder / "trace") << bytes;
  return figures_of(folder / "trace");
}

std::string refusal_of_bytes(std::string_view bytes) {
  return error_of([&] { figures_of_bytes(bytes); });
}

using TarFiles = std::vector<std::pair<std::string, std::string>>;

std::string tar_of(const TarFiles& files) {
  std::size_t size = 16384;
  for (const auto& [name, content] : files) size += content.size() + 2048;
  std::string bytes(size, '\0');
  archive* tar = archive_write_new();
  archive_write_set_format_ustar(tar);
  archive_write_open_memory(tar, bytes.data(), bytes.size(), &size);
  for (const auto& [name, content] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, static_cast<la_int64_t>(content.size()));
    archive_write_header(tar, entry);
    archive_write_data(tar, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(tar);
  return bytes.substr(0, size);
}

/// Lays files out byte by byte, as another kind of machine would. Nothing here is shared with the writers.
struct ForeignTrace {
  bool big_endian = false;
  std::size_t long_bytes = 8;
  std::size_t page_bytes = 4096;
  std::string clock = "mono";
  std::vector<std::string> cpus;

  std::string number(std::uint64_t value, std::size_t size) const {
    std::string bytes(reinterpret_cast<const char*>(&value), size);
    if (big_endian) std::ranges::reverse(bytes);
    return bytes;
  }
  std::string sized(const std::string& text, std::size_t size = 8) const { return number(text.size(), size) + text; }
  std::string head(std::uint64_t type, std::uint64_t delta) const {
    return number(big_endian ? type << 27U | delta : delta << 5U | type, 4);
  }
  std::string record(std::uint64_t delta, std::uint64_t id, std::uint64_t tid, const std::string& fields) const {
    return head(2 + fields.size() / 4, delta) + number(id, 2) + number(0, 2) + number(tid, 4) + fields;
  }
  std::string change(std::uint64_t delta, std::uint64_t prev, std::uint64_t state, std::uint64_t next) const {
    return record(delta, 1, prev, number(prev, 4) + number(next, 4) + number(state, long_bytes));
  }
  std::string wake(std::uint64_t delta, std::uint64_t tid, std::uint64_t cpu) const {
    return record(delta, 2, 0, number(tid, 4) + number(cpu, 4));
  }
  std::string page(std::uint64_t time, const std::string& records, std::uint64_t dropped = 0) const {
    std::string bytes = number(time, 8) + number(records.size() | (dropped > 0 ? 3U << 30U : 0), long_bytes) + records +
                        number(dropped, long_bytes);
    bytes.resize(page_bytes);
    return bytes;
  }

  std::string header_page() const {
    return fmt::format("\tfield: local_t commit;\toffset:8;\tsize:{};\n\tfield: char data;\toffset:{};\tsize:{};\n",
                       long_bytes, 8 + long_bytes, page_bytes - 8 - long_bytes);
  }
  std::vector<std::string> formats() const {
    const auto field = [](std::string_view name, std::size_t offset, std::size_t size) {
      return fmt::format("\tfield:long {};\toffset:{};\tsize:{};\tsigned:1;\n", name, offset, size);
    };
    const std::string wake_fields = field("pid", 8, 4) + field("target_cpu", 12, 4);
    return {"name: sched_switch\nID: 1\n" + field("prev_pid", 8, 4) + field("next_pid", 12, 4) +
                field("prev_state", 16, long_bytes) +
                R"(print fmt: "", { 1, "S"} , { 2, "D" }, { 256, "W" }) : "R", REC->prev_state & 1024 ? "+" : "")",
            "name: sched_wakeup\nID: 2\n" + wake_fields, "name: sched_waking\nID: 3\n" + wake_fields,
            "name: sys_enter_newfstat\nID: 4\n" + field("nr", 8, 4) + field("fd", 12, long_bytes),
            "name: sys_exit_newfstat\nID: 5\n" + field("nr", 8, 4) + field("ret", 12, long_bytes)};
  }

  std::string start(char version) const {
    return std::string("\x17\x08\x44tracing") + version + '\0' + number(big_endian ? 1 : 0, 1) + number(long_bytes, 1) +
           number(page_bytes, 4);
  }
  std::string headers() const {
    return std::string("header_page") + '\0' + sized(header_page()) + "header_event" + '\0' + sized("");
  }
  std::string systems() const {
    std::string bytes = number(1, 4) + "syscalls" + '\0' + number(formats().size(), 4);
    for (const std::string& format : formats()) bytes += sized(format);
    return bytes;
  }

  std::string version_6() const {
    std::string bytes = start('6') + headers() + number(0, 4) + systems() + number(0, 8) + sized("7 saved name\n") +
                        number(cpus.size(), 4) + "flyrecord" + '\0';
    std::string pages;
    const std::size_t first_page = bytes.size() + 16 * cpus.size();
    for (const std::string& cpu : cpus) {
      bytes += number(first_page + pages.size(), 8) + number(cpu.size(), 8);
      pages += cpu;
    }
    return bytes + pages;
  }

  std::string packed(const std::string& compression, const std::string& plain) const {
    std::string bytes(plain.size() + 1024, '\0');
    uLongf size = bytes.size();
    if (compression == "zstd") {
      size = ZSTD_compress(bytes.data(), size, plain.data(), plain.size(), 1);
    } else {
      compress(reinterpret_cast<Bytef*>(bytes.data()), &size, reinterpret_cast<const Bytef*>(plain.data()),
               plain.size());
    }
    return number(size, 4) + number(plain.size(), 4) + bytes.substr(0, size);
  }

  /// The pages of `second` go in an instance of that name.
  std::string version_7(const std::string& compression, const ForeignTrace* second = nullptr) const {
    const bool packs = compression != "none";
    const std::string initial = start('7') + compression + '\0' + '\0';
    std::string body;
    const auto here = [&] { return number(initial.size() + 8 + body.size(), 8); };
    const auto add_section = [&](std::uint64_t id, const std::string& content) {
      std::string offset = here();
      body += number(id, 2) + number(packs ? 1 : 0, 2) + number(0, 4) +
              sized(packs ? packed(compression, content) : content);
      return offset;
    };
    std::string options = number(16, 2) + sized(add_section(16, headers()), 4);
    options += number(18, 2) + sized(add_section(18, systems()), 4);
    for (const ForeignTrace* instance : {this, second}) {
      if (instance == nullptr) continue;
      std::string buffer = add_section(3, "") + (instance == second ? "second" : "") + '\0' + instance->clock + '\0' +
                           number(instance->page_bytes, 4) + number(instance->cpus.size(), 4);
      for (std::size_t cpu = 0; cpu < instance->cpus.size(); ++cpu) {
        const std::string data = packs ? packed(compression, instance->cpus[cpu]) : instance->cpus[cpu];
        buffer += number(cpu, 4) + here() + number(data.size(), 8);
        body += (packs ? number(1, 4) : "") + data;
      }
      options += number(3, 2) + sized(buffer, 4);
    }
    const std::string first = add_section(0, options + number(0, 2) + sized(number(0, 8), 4));
    return initial + first + body;
  }

  TarFiles files() const {
    TarFiles files{{"formats/header_page", header_page()}};
    for (const std::string& text : formats())
      files.emplace_back(fmt::format("formats/syscalls/{}/format", files.size()), text);
    for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) files.emplace_back(fmt::format("traces/cpu{}", cpu), cpus[cpu]);
    return files;
  }
};

/// Thread 7 waits for 30 ns on CPU 1, three times, each in a page of its own. CPU 0 wakes it.
ForeignTrace three_waits() {
  ForeignTrace t;
  t.cpus.resize(2);
  for (const std::uint64_t time : {1000U, 2000U, 3000U}) {
    t.cpus[0] += t.page(time, t.wake(0, 7, 1));
    t.cpus[1] += t.page(time, t.change(30, 0, 0, 7) + t.change(10, 7, 1, 0));
  }
  return t;
}

TEST(PagedReading, SamplesGiveTheirFigures) {
  expect_figures(paged_sample("workload.dat"), paged_sample("expected/workload.json"));
  expect_figures(paged_sample("schedviz.tar.gz"), paged_sample("expected/schedviz.json"));
}

/// Files that are large, or belong to google/schedviz and ARM-software/trappy, and so are kept elsewhere.
TEST(OutsideSamples, GiveTheirFigures) {
  const char* folder = std::getenv("WAITSCOPE_TEST_SAMPLES");
  if (folder == nullptr) GTEST_SKIP() << "WAITSCOPE_TEST_SAMPLES names no folder";
  const std::filesystem::path more = folder;
  for (const std::filesystem::path file : {"ours/v7-zstd.dat", "public/trappy-v6.dat", "public/schedviz-test.tar.gz"}) {
    expect_figures(more / file, more / "expected" / (file.filename().string() + ".json"));
  }
  expect_figures(more / "public/schedviz-no-metadata.tar.gz", more / "expected/schedviz-test.tar.gz.json");
  auto ebpf = figures_of(more / "public/schedviz-ebpf.tar.gz").values;
  EXPECT_EQ(ebpf["/events/sched_switch"] + ebpf["/events/sched_wakeup"], 991);
}

/// Thread 7 makes a call of 4 ns at each of these times, on CPU 1. A page with a count follows dropped events.
ForeignTrace calls_at(const std::map<std::uint64_t, std::uint64_t>& times_and_drops) {
  ForeignTrace t{.page_bytes = 8192, .cpus = {"", ""}};
  const std::string fields = t.number(5, 4) + t.number(0, 8);
  for (const auto& [time, dropped] : times_and_drops) {
    t.cpus[1] += t.page(time, t.record(0, 4, 7, fields) + t.record(4, 5, 7, fields), dropped);
  }
  return t;
}

TEST(PagedReading, ReadsAllInstances) {
  const ForeignTrace calls = calls_at({{1032, 0}, {2032, 9}, {3032, 0}});
  for (const char* compression : {"none", "zstd"}) {
    const RecordingFigures figures = figures_of_bytes(three_waits().version_7(compression, &calls));
    EXPECT_EQ(figures.values.at("/waits/7/sum_ns"), 90);
    EXPECT_EQ(figures.values.at("/calls/fstat/sum_ns"), 12);
    EXPECT_EQ(figures.lost.total(), 9);
  }
}

TEST(PagedReading, CountsAnEventOfTwoInstancesOnce) {
  ForeignTrace later{.cpus = {"", ""}};
  for (const std::uint64_t time : {2001U, 3001U, 4001U}) {
    later.cpus[0] += later.page(time, later.wake(0, 7, 1));
    later.cpus[1] += later.page(time, later.change(30, 0, 0, 7) + later.change(10, 7, 1, 0));
  }
  const RecordingFigures figures = figures_of_bytes(three_waits().version_7("none", &later));
  EXPECT_EQ(figures.values.at("/events/sched_switch"), 8);
  EXPECT_EQ(figures.values.at("/waits/7/sum_ns"), 120);
  EXPECT_EQ(figures.lost.total(), 0);
}

TEST(PagedReading, AnotherInstancesEventsHideNoGapInTheSchedulers) {
  // CPU 1 drops its switches from 1040 to 3000. Meanwhile thread 8 is woken for it, and then runs on CPU 0.
  ForeignTrace t{.cpus = {"", ""}};
  t.cpus[0] = t.page(2000, t.wake(0, 8, 1) + t.change(500, 0, 0, 8));
  t.cpus[1] = t.page(1030, t.change(0, 0, 0, 7)) + t.page(3000, t.change(0, 7, 1, 0), 5);
  const ForeignTrace calls = calls_at({{1500, 0}});
  const RecordingFigures figures = figures_of_bytes(t.version_7("none", &calls));
  EXPECT_THAT(figures.under("/waits"), testing::IsEmpty());
  EXPECT_EQ(figures.values.at("/calls/fstat/sum_ns"), 4);
}

TEST(PagedReading, NamesAnInstanceOnAnotherClockAlsoWhenItRefuses) {
  const ScratchDir folder;
  ForeignTrace calls = calls_at({{1032, 0}});
  calls.clock = "boot";
  std::ofstream(folder / "two.dat") << three_waits().version_7("none", &calls);
  for (const auto& [command, status] : {std::pair{"sched", 0}, {"syscalls", 1}}) {
    const Outcome outcome = run_program({build_dir() / "waitscope", command, "-r", folder / "two.dat"});
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.err, HasSubstr("instance second is left out, since its clock is boot and not mono"));
  }
}

TEST(PagedReading, TakesCompressedPipes) {
  const auto piped = run_program({"sh", "-c", R"(gzip -c "$1" | "$0" sched -r - -f csv)", build_dir() / "waitscope",
                                  paged_sample("workload.dat")});
  EXPECT_THAT(piped.out, HasSubstr("sum_ns"));
  EXPECT_EQ(piped.out,
            run_program({build_dir() / "waitscope", "sched", "-f", "csv", "-r", paged_sample("workload.dat")}).out);
}

TEST(PagedReading, RoundTripsRandomSchedules) {
  const ScratchDir folder;
  for (std::uint32_t seed = 1; seed <= 12; ++seed) {
    const TraceBuilder trace = random_schedule({.seed = seed, .cpus = 1 + seed % 5, .steps = 600});
    write_trace(trace, folder / "own.wscope");
    const RecordingFigures original = figures_of(folder / "own.wscope");
    ASSERT_FALSE(original.under("/waits").empty());
    for (const std::string name : {"trace.dat", "trace.tar.gz"}) {
      SCOPED_TRACE(fmt::format("{}, seed {}", name, seed));
      write_trace(trace, folder / name);
      const RecordingFigures copy = figures_of(folder / name);
      EXPECT_EQ(copy.values, original.values);
      EXPECT_EQ(copy.lost, original.lost);
      EXPECT_EQ(copy.header.start_ns, original.header.start_ns);
      EXPECT_EQ(copy.header.start_unix_ns, original.header.start_unix_ns);
      EXPECT_EQ(copy.end_ns, original.end_ns);
    }
  }
}

TEST(PagedReading, FollowsOurThreadThroughAChangeOfTid) {
  const ScratchDir folder;
  TraceBuilder trace;
  trace.thread(8, "worker", 7).run(8, 1us).enter(8, 2us, "execve").change_tid(8, 7, 3us).leave(7, 9us).sleep(7, 10us);
  write_trace(trace, folder / "trace.tar.gz");
  RecordingFigures figures = figures_of(folder / "trace.tar.gz");
  EXPECT_EQ(figures.values["/calls/execve/sum_ns"], 7000);
  EXPECT_EQ(figures.values["/events/sched_switch"], 2);
}

TEST(PagedReading, OurBridgesMakeNoFigures) {
  const ScratchDir folder;
  for (std::uint32_t seed = 1; seed <= 4; ++seed) {
    const TraceBuilder trace = random_schedule({.seed = seed, .calls = false, .drop_percent = 5});
    write_trace(trace, folder / "own.wscope");
    write_trace(trace, folder / "trace.dat");
    auto original = figures_of(folder / "own.wscope").values;
    EXPECT_EQ(figures_of(folder / "trace.dat").values["/events/sched_switch"], original["/events/sched_switch"]);
  }
  TraceBuilder trace;
  trace.run(8, 1us).wake(7, 10us).run(7, 20us).drop_last().sleep(7, 90us);
  write_trace(trace, folder / "trace.dat");
  EXPECT_THAT(figures_of(folder / "trace.dat").under("/waits"), testing::IsEmpty());
}

TEST(PagedReading, RecoversCallsAndTracepointsFromOurDat) {
  const ScratchDir folder;
  const CallDetail detail{.texts = {{1, ArgText::Kind::path, true, "/a \"b\"\\\xff"}}};
  const CallDetail opened{.texts = {{ArgText::result_index, ArgText::Kind::descriptor, false, "/a"}}};
  const EventType format = disk_format();
  const std::string record = disk_record(std::string(200, 'p'));
  TraceBuilder trace;
  trace.run(7, 1us);
  trace.add(2us, trace.id_of(7), CallEnter{{Abi::i386, 295}, {1, 2, 3, 4, 5, ~0ULL}, &detail});
  trace.add(3us, trace.id_of(7), CallExit{{Abi::i386, 295}, 3, &opened});
  trace.add(4us, trace.id_of(7), carried(format, record));
  trace.add(5us, no_task, Loss{LossReason::probe_skipped, 4});
  write_trace(trace, folder / "trace.dat");
  const StreamLog copy = log_of_file(folder / "trace.dat");
  for (const std::string& line : log_of(trace).lines) {
    if (line.find(" i386 ") != std::string::npos) EXPECT_THAT(copy.lines, Contains(line));
  }
  EXPECT_THAT(copy.lines, Contains(HasSubstr(record.substr(8))));
  EXPECT_EQ(copy.lost[LossReason::probe_skipped], 4);
}

TEST(PagedReading, ReadsOtherMachines) {
  for (ForeignTrace t : {ForeignTrace{}, {true, 8, 65536}, {true, 4, 4096}, {false, 4, 16384}}) {
    const std::string long_delta = t.head(30, 5) + t.number(2, 4);
    const std::string discarded = t.head(29, 1) + t.number(8, 4) + "junk";
    const std::string absolute = t.head(31, 1000) + t.number(3, 4);
    const std::string call = t.record(1, 4, 7, t.number(99, 4) + t.number(3, t.long_bytes)) +
                             t.record(40, 5, 7, t.number(99, 4) + t.number(-9ULL, t.long_bytes));
    t.cpus = {t.page(100, t.wake(0, 7, 1) + t.head(29, 0) + "junk"),
              t.page(100, long_delta + discarded + t.change(4, 0, 0, 7) + call + absolute + t.change(0, 7, 1024, 8) +
                              t.change(50, 8, 256, 7) + t.change(50, 7, 2, 8))};
    for (const std::string& file :
         {t.version_6(), t.version_7("none"), t.version_7("zlib"), t.version_7("zstd"), tar_of(t.files())}) {
      SCOPED_TRACE(fmt::format("{} {} {}", t.big_endian, t.long_bytes, file.size()));
      RecordingFigures figures = figures_of_bytes(file);
      EXPECT_EQ(figures.values["/waits/7/sum_ns"], (2 << 27) + 10 + 50);
      EXPECT_EQ(figures.values["/waits/8/count"], 0) << "256 is not preemption in this kernel";
      EXPECT_EQ(figures.values["/calls/fstat/sum_ns"], 40);
      EXPECT_EQ(figures.values["/calls/fstat/errors"], 1);
      EXPECT_EQ(figures.end_ns, (3 << 27) + 1100);
      EXPECT_EQ(figures.lost.total(), 0);
      EXPECT_EQ(figures.header.facts, (Facts{.switches = true, .wakeups = true, .calls = true}));
    }
    EXPECT_EQ(log_of_bytes(t.version_6()).tasks[1].comm, "saved name");
  }
}

TEST(PagedReading, TakesStatesFromThePrintFormat) {
  const ftrace::SwitchStates old(R"({ 2, "D" }, { 64, "x" }, { 128, "K" }, { 1024, "N" }) : "R", s & 4096 ? "+" : "")");
  EXPECT_EQ(old.translate(130), SWITCH_UNINTERRUPTIBLE);
  EXPECT_EQ(old.translate(1026), SWITCH_IDLE);
  EXPECT_EQ(old.translate(64), SWITCH_DEAD);
  EXPECT_EQ(old.translate(4096), SWITCH_PREEMPTED);
  const ftrace::SwitchStates recent(
      R"({ 0x01, "S" }) : "R", REC->prev_state & (((0x0 | 0x3f | 0x40) + 1) << 1) ? "+")");
  EXPECT_EQ(recent.translate(256), SWITCH_PREEMPTED);
}

TEST(PagedReading, TakesRepackedArchives) {
  const auto plain = figures_of_bytes(tar_of(three_waits().files())).values;
  EXPECT_EQ(plain.at("/waits/7/sum_ns"), 90);
  for (const std::string prefix : {"./", "my trace/", "../../traces/"}) {
    TarFiles files = three_waits().files();
    files.emplace_back("traces/._cpu0", "from macOS");
    std::ranges::reverse(files);
    for (auto& [name, content] : files) name.insert(0, prefix);
    EXPECT_EQ(figures_of_bytes(tar_of(files)).values, plain) << prefix;
  }
}

TEST(PagedReading, SortsTheEbpfLog) {
  const std::string log =
      "Attaching 6 probes...\r\nST:0:1000\nS:30:1:0:0:7\nP:f:7:78:a:b\nW:10:0:1:7\n\nS:40:1:7:1:0\nS:nonsense\n"
      "Lost 5 events\nS:50:1:0:0:7";
  const std::string archive = tar_of({{"ebpf_trace", log}});
  RecordingFigures figures = figures_of_bytes(archive);
  EXPECT_EQ(figures.values["/waits/7/sum_ns"], 0x20);
  EXPECT_EQ(figures.header.start_ns, 0x1010);
  EXPECT_EQ(figures.lost, (Losses{{5, 0, 0, 0, 1, 1}}));
  EXPECT_THAT(figures.notes, Contains(HasSubstr("line 8")));
  EXPECT_EQ(log_of_bytes(archive).tasks[1].comm, "a:b");
}

TEST(PagedReading, MakesNoWaitOfMissingEvents) {
  const ForeignTrace whole = three_waits();
  const std::string last_run = whole.change(30, 0, 0, 7);
  const std::string first_page = whole.cpus[1].substr(0, 4096);
  const std::string last_page = whole.cpus[1].substr(8192);
  const std::vector<std::pair<std::string, Losses>> cases{
      {whole.page(3000, last_run, 12), {{12}}},
      {std::string(4096, '\xff') + last_page, {{0, 0, 0, 0, 0, 1}}},
      {std::string(4096, '\0') + last_page, {{0, 0, 0, 0, 0, 1}}},
      {whole.page(1ULL << 40U, last_run) + last_page, {{0, 0, 0, 0, 0, 1}}},
      {whole.page(2000, whole.head(0, 1) + whole.number(5000, 4)) + last_page, {{0, 0, 0, 0, 0, 1}}},
      {whole.page(2000, whole.record(30, 77, 7, "")) + last_page, {{0, 0, 0, 0, 0, 1}}},
      {last_page.substr(0, 10), {{0, 0, 0, 0, 1}}},
  };
  for (const auto& [rest, lost] : cases) {
    ForeignTrace t = whole;
    t.cpus[1] = first_page + rest;
    RecordingFigures figures = figures_of_bytes(t.version_6());
    EXPECT_EQ(figures.values["/waits/7/max_ns"], 30);
    EXPECT_EQ(figures.lost, lost);
    EXPECT_FALSE(figures.notes.empty());
  }
}

TEST(PagedReading, EveryCutIsCountedOrRefused) {
  const ForeignTrace t = three_waits();
  for (const std::string& file :
       {t.version_6(), t.version_7("zstd"), tar_of(t.files()), bytes_of_file(paged_sample("schedviz.tar.gz"))}) {
    const auto whole = figures_of_bytes(file).values;
    for (std::size_t size = 0; size < file.size(); size += file.size() > 30000 ? 512 : file.size() / 23) {
      error_of([&] {
        const RecordingFigures cut = figures_of_bytes(file.substr(0, size));
        EXPECT_TRUE(cut.lost[LossReason::truncated] > 0 || cut.values == whole) << size << " of " << file.size();
      });
    }
  }
}

TEST(PagedReading, RefusesWhatItCannotRead) {
  ForeignTrace t = three_waits();
  EXPECT_THAT(refusal_of_bytes(t.version_6().substr(0, 100)), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of_bytes(t.start('8')), HasSubstr("version 8"));
  EXPECT_THAT(refusal_of_bytes(t.version_7("lz4")), HasSubstr("compressed with lz4"));
  EXPECT_THAT(refusal_of_bytes(tar_of({{"notes.txt", "hello"}})), HasSubstr("without traces/cpuN"));
  EXPECT_THAT(refusal_of_bytes(tar_of({{"traces/cpu0", ""}})), HasSubstr("without formats/header_page"));
  EXPECT_THAT(refusal_of_bytes(tar_of({{"a/traces/cpu0", ""}, {"b/traces/cpu0", ""}})), HasSubstr("more than one"));
  EXPECT_THAT(refusal_of_bytes(tar_of({{"traces/cpu8192", ""}})), HasSubstr("limit of 8192"));
  EXPECT_THAT(refusal_of_bytes(tar_of({{"ebpf_trace", std::string(70000, 'S')}})), HasSubstr("a line of over"));
  const std::string huge_section = t.number(1U << 16U, 8) + t.number(0, 8) + t.number(0, 4) + t.number(65U << 20U, 4);
  EXPECT_THAT(refusal_of_bytes(t.start('7') + "zstd" + '\0' + '\0' + t.number(32, 8) + huge_section),
              HasSubstr("64 MiB"));
  t.cpus.assign(max_cpus, "");
  EXPECT_THAT(refusal_of_bytes(t.version_6()), HasSubstr("holds no events"));
  t.cpus.emplace_back();
  EXPECT_THAT(refusal_of_bytes(t.version_6()), HasSubstr("limit of 8192"));
  t.cpus.resize(1);
  t.page_bytes = 2U << 20U;
  EXPECT_THAT(refusal_of_bytes(t.version_6()), HasSubstr("pages of 2097152 bytes"));
}

TEST(Importer, FollowsThreadsThroughReuseAndExec) {
  StreamLog log;
  import::Importer importer(log, {});
  importer.on_switch({1, 0, 0}, {{0}, {7, "shell"}});
  importer.note_fork({2, 0, 7}, {8, "shell"}, 0);
  importer.on_wake({3, 0, 7}, WakeKind::wakeup_new, {8, "shell"}, 120, 1);
  importer.on_switch({4, 1, 0}, {{0}, {8, "shell"}});
  importer.note_fork({5, 1, 8}, {9, "shell"}, 0x10000);
  importer.on_switch({6, 1, 8}, {{8, "shell"}, {9, "shell"}, SWITCH_ZOMBIE});
  importer.note_rename({7, 1, 8}, {8, "make"});
  importer.note_exec({8, 1, 8}, 9);
  importer.on_wake({9, 0, 7}, WakeKind::wakeup, {8, "make"}, 120, 1);
  importer.on_wake({10, 1, 8}, WakeKind::wakeup_new, {7, "reused"}, 120, 1);
  importer.finish();
  EXPECT_EQ(log.tasks[3], (Task{3, 8, 8, unknown_pid, "make", "make"}));
  EXPECT_THAT(log.lines, Contains("9 cpu 0 task 1 wake 3 1 120 1 true 0 "));
  EXPECT_EQ(log.tasks[1].comm, "shell");
  EXPECT_EQ(log.tasks.rbegin()->second.comm, "reused");
}

TEST(Importer, HoldsEventsUntilTheFactsAreKnown) {
  const CallDetail detail{.texts = {{1, ArgText::Kind::path, true, "/etc"}}, .written_args = std::string(3000, 'a')};
  const auto import_with = [&](bool has_facts) {
    StreamLog log;
    import::Importer importer(log, {.has_facts = has_facts});
    const EventType& format = importer.add_format({.name = "mark"});
    for (std::uint64_t time = 1; time < 1000; ++time) {
      importer.on_enter({time, 0, 7}, {{}, {time}, &detail});
      importer.on_tracepoint({time, 0, 7}, {.type = &format, .text = "text"});
    }
    importer.on_switch({1000, 0, 7}, {{7, "last"}, {0}});
    importer.finish();
    return log;
  };
  const StreamLog held = import_with(false);
  EXPECT_EQ(held.header.facts, (Facts{.switches = true, .calls = true}));
  EXPECT_TRUE(held.lines == import_with(true).lines);
}

TEST(Importer, KeepsTimeRisingAndThreadsWithinTheLimit) {
  StreamLog log;
  import::Importer importer(log, {.header = {.clock = "counter"}, .max_tasks = 1});
  for (const std::uint64_t time : {5'000'000ULL, 4'999'999ULL, 1ULL, 1ULL << 60U, 6'000'000ULL}) {
    importer.on_enter({time, 0, 7}, {});
  }
  EXPECT_THAT(error_of([&] { importer.on_enter({6'000'000, 0, 8}, {}); }), HasSubstr("more than 1 live threads"));
  EXPECT_THAT(error_of([&] { importer.on_enter({6'000'000, max_cpus, 7}, {}); }), HasSubstr("limit of 8192"));
  EXPECT_THAT(importer.finish(), Contains(HasSubstr("left out 2 events")));
  EXPECT_THAT(log.lines, Contains(testing::StartsWith("5000000 cpu 0 task 1 enter")).Times(2));
  EXPECT_EQ(log.lost[LossReason::bad_record], 2);
  EXPECT_FALSE(log.header.facts.times);
}

}  // namespace
}  // namespace waitscope::test
