#include <gmock/gmock.h>
#include <sys/resource.h>
#include <zstd.h>

#include <csignal>
#include <deque>
#include <protozero/pbf_writer.hpp>

#include "base/file_io.hpp"
#include "base/siphash.hpp"
#include "formats/input.hpp"
#include "formats/redact.hpp"
#include "formats/writers.hpp"
#include "formats/wscope/messages.hpp"
#include "formats/wscope/stack_tables.hpp"
#include "stream_log.hpp"
#include "support/child.hpp"
#include "support/error_of.hpp"
#include "timeline/slice.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using wscope::BlockKind;

/// Events of every kind, with values of every width, in no order that makes sense.
class ArbitraryStream {
 public:
  explicit ArbitraryStream(std::uint64_t seed) : random_(seed) {
    StreamHeader& header = trace.header();
    header.clock = text();
    header.start_unix_ns = flag() ? std::optional(any<std::int64_t>()) : std::nullopt;
    header.cpus = {{0, 1, 2, 3, {0, 9}}, {9, any<std::uint32_t>(), 5, 6, {}}};
    header.machine = {text(), text(), text(), text()};
    header.scope = {{any<int>()}, {1, 2},  {text(), ""}, {text()},         {text()}, {text()},
                    {text()},     {cpu()}, {call()},     {text(), text()}, flag()};
    header.facts = {flag(), flag(), flag(), flag(), flag(), flag(), flag(), flag(), flag()};
    for (std::uint32_t index = 0; index < 3; ++index) {
      formats_.push_back({index, text(), text(), text(), flag(), static_cast<std::uint8_t>(flag() ? 4 : 8)});
    }
    std::chrono::nanoseconds at{};
    for (int step = 0; step < 400; ++step) {
      const Payload made = payload();
      trace.on(below(4)).add(at += 1ns * any<std::uint32_t>(), task(), made);
      if ((std::holds_alternative<Switch>(made) || std::holds_alternative<TaskFound>(made)) && flag())
        trace.in(stack());
    }
  }

  TraceBuilder trace{4};

 private:
  template <typename Number>
  Number any() {
    return static_cast<Number>(flag() ? random_() >> below(64) : -(random_() >> below(64)));
  }
  std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(random_() % limit); }
  bool flag() { return below(2) == 0; }
  std::uint32_t cpu() { return below(max_cpus); }
  TaskId task() { return flag() ? below(9) : any<TaskId>(); }
  std::int16_t prio() { return any<std::int16_t>(); }
  std::uint64_t word() { return any<std::uint64_t>(); }
  Syscall call() { return {static_cast<Abi>(below(4)), any<int>()}; }
  std::string text() {
    std::string bytes(below(40), ' ');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }
  const CallDetail* detail() {
    CallDetail& made = details_.emplace_back(CallDetail{{}, flag() ? text() : ""});
    while (flag()) {
      made.texts.push_back({static_cast<std::uint8_t>(below(7)), static_cast<ArgText::Kind>(below(2)), flag(), text()});
    }
    return flag() ? &made : nullptr;
  }

  StackRef stack() {
    if (!stacks_.empty() && flag()) return stacks_[below(stacks_.size())];
    std::vector<Frame> frames;
    if (!stacks_.empty() && flag()) frames.assign(stacks_.back()->frames.begin(), stacks_.back()->frames.end());
    while (flag()) frames.push_back({text(), text(), word(), flag()});
    return stacks_.emplace_back(StackTable().intern(frames, static_cast<StackCut>(below(stack_cut_names.size()))));
  }

  Payload payload() {
    const std::string& record = records_.emplace_back(text());
    const auto choices = std::to_array<Payload>({
        TaskUpdate{&tasks_.emplace_back(
            Task{1 + below(8), any<int>(), any<int>(), any<int>(), text(), text(), text(), flag()})},
        TaskFound{static_cast<thread_state>(below(STATE_COUNT)),
                  flag() ? find_syscall(Abi::arm64, "futex") : std::nullopt},
        Switch{task(), any<std::uint16_t>(), prio(), prio(), flag() ? word() : 0},
        Wake{task(), cpu(), prio(), static_cast<WakeKind>(below(3)), flag(), static_cast<Waker>(below(3))},
        Migrate{task(), cpu(), cpu(), prio(), flag() ? word() : 0},
        Throttle{&limits_.emplace_back(Limit{text(), word(), word(), text()}), word()},
        CallEnter{call(), {word(), word(), word(), word(), word(), word()}, detail()},
        CallExit{call(), any<std::int64_t>(), detail()},
        TypedEvent{&formats_[below(3)], std::as_bytes(std::span(record)), records_.emplace_back(text())},
        Gap{flag(), flag()},
        Loss{static_cast<LossReason>(below(loss_names.size())), word()},
        OwnerUpdate{&owned_.emplace_back(OwnedCgroup{text(), {text(), text(), text()}})},
    });
    static_assert(choices.size() == std::variant_size_v<Payload>);
    return choices.at(below(choices.size()));
  }

  std::mt19937_64 random_;
  std::vector<StackRef> stacks_;
  std::deque<Task> tasks_;
  std::deque<Limit> limits_;
  std::deque<OwnedCgroup> owned_;
  std::deque<CallDetail> details_;
  std::deque<EventType> formats_;
  std::deque<std::string> records_;
};

constexpr wscope::EncoderOptions small_frames{.frame_events = 40, .checkpoint_events = 1};

TraceBuilder few_threads(std::uint32_t steps, bool stacks = true) {
  return random_schedule({.cpus = 2, .threads = 3, .steps = steps, .stacks = stacks});
}

std::string message_in(const Blocks& blocks, std::size_t index) {
  const std::size_t size = blocks.labels[index].frame_bytes;
  const char* frame = &blocks.bytes[blocks.offsets[index] + wscope::label_bytes];
  std::string message(size == 0 ? 0 : ZSTD_getFrameContentSize(frame, size), '\0');
  ZSTD_decompress(message.data(), message.size(), frame, size);
  return message;
}

std::string zstd_of(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
  return frame;
}

std::string block_of(wscope::Label label, std::string_view message) {
  const std::string frame = zstd_of(message);
  label.frame_bytes = static_cast<std::uint32_t>(frame.size());
  std::string block(wscope::label_bytes, '\0');
  write_label(label, block.data());
  return block + frame;
}

/// The file with each block changed, and its checksums right.
std::string rewritten(const Blocks& blocks, const std::function<void(wscope::Label&, std::string&)>& change) {
  std::string bytes;
  for (std::size_t index = 0; index < blocks.labels.size(); ++index) {
    wscope::Label label = blocks.labels[index];
    std::string message = message_in(blocks, index);
    change(label, message);
    bytes += block_of(label, message);
  }
  return bytes;
}

TEST(Wscope, GivesBackEveryValueOfEveryEvent) {
  for (std::uint32_t seed = 1; seed <= 20; ++seed) {
    const ArbitraryStream stream(seed);
    const StreamLog written = log_of(stream.trace);
    const StreamLog read = log_of_bytes(encode_blocks(stream.trace, {seed * seed, 1}).bytes);
    ASSERT_EQ(read.lines, written.lines) << "seed " << seed;
    EXPECT_TRUE(read.header == written.header);
    EXPECT_EQ(read.end_ns, written.end_ns);
    EXPECT_THAT(read.notes, IsEmpty());
  }
}

TEST(Wscope, CutAtAnyByteGivesAllItsWholeBlocksAndSaysTruncated) {
  const TraceBuilder trace = few_threads(60);
  const Blocks blocks = encode_blocks(trace, small_frames);
  const std::vector<std::string> all = log_of(trace).lines;
  std::size_t whole = 1;
  for (std::size_t size = 4; size < blocks.bytes.size(); ++size) {
    const std::string cut = blocks.bytes.substr(0, size);
    if (size < blocks.offsets[1]) {
      ASSERT_THAT(error_of([&] { log_of_bytes(cut); }), HasSubstr("before the end of its header")) << size;
      continue;
    }
    if (whole + 1 < blocks.offsets.size() && size == blocks.offsets[whole + 1]) ++whole;
    StreamLog read = log_of_bytes(cut);
    ASSERT_GT(read.lost[LossReason::truncated], 0U) << size;
    ASSERT_THAT(read.notes, ElementsAre(HasSubstr("truncated"))) << size;
    read.lines.pop_back();
    ASSERT_EQ(read.lines.size(), blocks.labels[whole].events_before) << size;
    ASSERT_TRUE(std::ranges::equal(read.lines, std::span(all).first(read.lines.size()))) << size;
  }
}

TEST(Wscope, ADamagedBlockCostsOnlyItsOwnEventsAndLaterOnesKeepTheirNames) {
  const TraceBuilder trace = few_threads(500, false);
  const Blocks blocks = encode_blocks(trace, small_frames);
  const std::vector<std::string> all = log_of(trace).switches;
  ASSERT_THAT(blocks.labels, Contains(testing::Field(&wscope::Label::kind, BlockKind::checkpoint)));
  for (std::size_t index = 0; index + 1 < blocks.labels.size(); ++index) {
    const wscope::Label& label = blocks.labels[index];
    std::vector<std::string> expected;
    for (std::size_t number = 0, switches = 0; number < trace.events().size(); ++number) {
      if (!std::holds_alternative<Switch>(trace.events()[number].payload)) continue;
      if (number - label.events_before >= label.event_count) expected.push_back(all[switches]);
      ++switches;
    }
    for (const std::size_t at : {std::size_t{0}, std::size_t{21}, label.block_bytes() - 9, label.block_bytes() - 1}) {
      SCOPED_TRACE(fmt::format("block {}, byte {}", index, at));
      std::string bytes = blocks.bytes;
      bytes[blocks.offsets[index] + at] ^= 0x10;
      const StreamLog read = log_of_bytes(bytes);
      ASSERT_EQ(read.switches, expected);
      ASSERT_EQ(read.lost[LossReason::bad_record], label.event_count);
      ASSERT_THAT(read.notes, ElementsAre(HasSubstr("damaged")));
    }
  }
}

TEST(Wscope, StatesANameOnceBetweenCheckpoints) {
  const Blocks blocks = encode_blocks(few_threads(1000), small_frames);
  int times = 0;
  int spans = 0;
  for (std::size_t index = 0; index < blocks.labels.size(); ++index) {
    if (blocks.labels[index].kind == BlockKind::checkpoint) spans += std::exchange(times, 0);
    times += message_in(blocks, index).find("futex_wait") != std::string::npos ? 1 : 0;
    ASSERT_LE(times, 1) << index;
  }
  EXPECT_GT(spans, 2);
}

TEST(Wscope, DamageMakesNoStackWrongAndCostsNoneAfterTheNextCheckpoint) {
  const TraceBuilder trace = few_threads(500);
  const Blocks blocks = encode_blocks(trace, small_frames);
  const std::vector<std::string> all = log_of(trace).switches;
  int noted = 0;
  for (std::size_t index = 2; index + 1 < blocks.labels.size(); ++index) {
    std::string bytes = blocks.bytes;
    bytes[blocks.offsets[index + 1] - 1] ^= 1;
    const StreamLog read = log_of_bytes(bytes);
    const auto next =
        std::ranges::find(std::span(blocks.labels).subspan(index + 1), BlockKind::checkpoint, &wscope::Label::kind);
    const bool has_next = next != std::span(blocks.labels).end();
    int lost = 0;
    for (const std::string& line : read.switches) {
      if (std::ranges::find(all, line) != all.end()) continue;
      ++lost;
      ASSERT_THAT(line, Not(HasSubstr("stack"))) << index;
      ASSERT_LE(std::stoull(line), has_next ? next->first_ns : UINT64_MAX) << index;
    }
    if (lost == 0) continue;
    ++noted;
    EXPECT_THAT(read.notes, ElementsAre(HasSubstr("stacks lost: "))) << index;
  }
  EXPECT_GT(noted, 2);
}

TEST(Wscope, CutsAStackToItsLimitsAndStartsAnotherTableWhenOneIsFull) {
  // Each of these takes 4 MiB once read, so that together they are past the limit of a table.
  const std::string longest(max_frame_text_bytes, 'x');
  std::vector<Frame> frames(max_stack_frames + 1, {longest + "y", longest});
  TraceBuilder trace;
  for (int step = 0; step < 18; ++step) {
    frames.back().offset = static_cast<std::uint64_t>(step);
    trace.run(7 + step, 1us * step).in(StackTable().intern(frames));
  }
  struct : TimelineObserver {
    void on_event(const Event& event) override {
      if (event.stack == nullptr) return;
      EXPECT_EQ(event.stack->cut, StackCut::too_deep);
      EXPECT_EQ(event.stack->frames.size(), max_stack_frames);
      EXPECT_EQ(event.stack->frames.back().name.size(), max_frame_text_bytes);
      EXPECT_EQ(event.stack->frames.back().offset, count++);
    }
    std::uint64_t count = 0;
  } stacks;
  const ScratchDir folder;
  std::ofstream(folder / "trace") << encode_blocks(trace).bytes;
  Timeline timeline;
  timeline.add_observer(stacks);
  EXPECT_THAT(read_recording(folder / "trace", timeline).notes, IsEmpty());
  EXPECT_EQ(stacks.count, 18U);
}

TEST(Wscope, RefusesStacksPastItsLimits) {
  const auto field = [](std::uint32_t tag, const std::string& bytes) {
    std::string message;
    protozero::pbf_writer(message).add_bytes(tag, bytes);
    return message;
  };
  const auto table = [&](std::size_t text_bytes, std::size_t depth, int stacks) {
    std::string message = field(3, std::string(text_bytes, 'x')) + field(4, "\x08\x01\x10\x01");
    while (stacks-- > 0) message += field(5, field(1, std::string(depth, '\2')));
    wscope::StacksDecoder decoder;
    decoder.load(message);
    return decoder.stack(3)->frames.size();
  };
  EXPECT_EQ(table(max_frame_text_bytes, max_stack_frames, 1), max_stack_frames);
  EXPECT_THROW(table(max_frame_text_bytes + 1, 1, 1), BadValue);
  EXPECT_THROW(table(1, max_stack_frames + 1, 1), BadValue);
  EXPECT_THROW(table(max_frame_text_bytes, max_stack_frames, 17), BadValue);
}

TEST(Wscope, NoWaitIsMadeOfAHole) {
  TraceBuilder trace;
  trace.wake(7, 1us).run(7, 2us).sleep(7, 3us).wake(7, 800us).run(7, 801us);
  const Blocks blocks = encode_blocks(trace, {.frame_events = 1});
  std::string bytes = blocks.bytes;
  const std::size_t first_switch = blocks.labels.size() - 5;
  bytes.erase(blocks.offsets[first_switch] + 70, blocks.offsets[first_switch + 3] - blocks.offsets[first_switch] - 70);
  struct : TimelineObserver {
    void on_wait(const Wait& /*wait*/) override { ++count; }
    int count = 0;
  } waits;
  const ScratchDir folder;
  std::ofstream(folder / "trace") << bytes;
  Timeline timeline;
  timeline.add_observer(waits);
  read_recording(folder / "trace", timeline);
  EXPECT_EQ(waits.count, 0);
  EXPECT_EQ(timeline.lost()[LossReason::bad_record], 3U);
}

TEST(Wscope, SkipsUnknownFieldsBlocksAndEventsButRefusesUnknownFeatures) {
  const TraceBuilder trace = few_threads(100);
  const Blocks blocks = encode_blocks(trace, small_frames);
  std::string newer = rewritten(blocks, [](wscope::Label& label, std::string& message) {
    label.version = 2;
    message += "\xfa\x01\x03new\xf0\x01\x07";
  });
  newer.insert(newer.size() - block_of({}, "\xfa\x01\x03new\xf0\x01\x07").size(),
               block_of({.kind = BlockKind{99}}, "anything"));
  const StreamLog read = log_of_bytes(newer);
  EXPECT_EQ(read.lines, log_of(trace).lines);
  EXPECT_THAT(read.notes, IsEmpty());

  TraceBuilder gaps;
  gaps.add(1us, no_task, Gap{}).add(2us, no_task, Loss{LossReason::ring_full, 5});
  const StreamLog skipped = log_of_bytes(rewritten(encode_blocks(gaps), [](wscope::Label& label, std::string& message) {
    if (label.kind == BlockKind::events) message.at(2) = 2 * 40;  // the first kind
  }));
  EXPECT_THAT(skipped.lines, ElementsAre(HasSubstr("loss 0 5")));
  EXPECT_THAT(skipped.notes, ElementsAre(HasSubstr("newer waitscope")));

  const std::string demanding =
      rewritten(blocks, [](wscope::Label& label, std::string&) { label.required_features = 4; });
  EXPECT_THAT(error_of([&] { log_of_bytes(demanding); }), HasSubstr("feature bits 0x4) | read it with a newer"));
}

TEST(Wscope, NonsenseBehindRightChecksumsIsCountedOrRefused) {
  const ArbitraryStream stream(1);
  const Blocks blocks = encode_blocks(stream.trace, small_frames);
  const ScratchDir folder;
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases in each run
  int noticed = 0;
  for (int round = 0; round < 100; ++round) {
    std::ofstream(folder / "trace") << rewritten(blocks, [&](wscope::Label&, std::string& message) {
      if (!message.empty() && random() % 4 == 0) message[random() % message.size()] = static_cast<char>(random());
    });
    Timeline timeline;
    error_of([&] { noticed += read_recording(folder / "trace", timeline).notes.empty() ? 0 : 1; });
  }
  EXPECT_GT(noticed, 50);
}

TEST(Wscope, AFileMayStartAtACheckpoint) {
  const TraceBuilder trace = few_threads(500);
  const Blocks blocks = encode_blocks(trace, small_frames);
  const auto checkpoint = std::ranges::find(blocks.labels, BlockKind::checkpoint, &wscope::Label::kind);
  const std::size_t start = blocks.offsets.at(static_cast<std::size_t>(checkpoint - blocks.labels.begin()));
  Blocks tail;
  write_opening(tail.sink(), log_of(trace).header, *checkpoint);
  tail.bytes += blocks.bytes.substr(start, blocks.offsets.back() - start);
  write_end(tail.sink(), blocks.labels[blocks.labels.size() - 2]);

  const StreamLog read = log_of_bytes(tail.bytes);
  const std::vector<std::string> all = log_of(trace).switches;
  EXPECT_THAT(read.notes, IsEmpty());
  EXPECT_EQ(read.header.start_ns, checkpoint->first_ns);
  EXPECT_THAT(read.lines.at(1), HasSubstr("found"));
  ASSERT_THAT(read.switches, Not(IsEmpty()));
  EXPECT_TRUE(std::ranges::equal(read.switches, std::span(all).last(read.switches.size())));
}

TEST(Wscope, ALiveFileIsPlacedAtTheFirstTickAndSurvivesAFullDisk) {
  const ScratchDir folder;
  const std::string path = folder / "live.wscope";
  std::ofstream(path) << "older";
  const TraceBuilder trace = few_threads(20);
  const auto writer = pick_format(path).open(path, {});
  Timeline timeline;
  timeline.add_observer(*writer);
  timeline.begin(log_of(trace).header);
  EXPECT_EQ(read_small_file(path), "older");

  writer->tick(trace_start_ns);
  for (const Event& event : trace.events()) timeline.event(event);
  writer->tick(2 * trace_start_ns);
  writer->tick(3 * trace_start_ns);
  EXPECT_EQ(std::filesystem::file_size(path), writer->size_so_far());

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{writer->size_so_far() + 10, usual.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string error = error_of([&] { writer->tick(4 * trace_start_ns); });
  setrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, handler);
  EXPECT_THAT(error, HasSubstr("can be read"));

  const StreamLog read = log_of_file(path);
  EXPECT_EQ(read.switches, log_of(trace).switches);
  EXPECT_EQ(read.end_ns, 3 * trace_start_ns);
  EXPECT_EQ(read.lost[LossReason::truncated], 1U);
}

TEST(Reading, GoesByContentThroughCompression) {
  const TraceBuilder trace = few_threads(100);
  const ScratchDir folder;
  const std::string bytes = encode_blocks(trace).bytes;
  std::ofstream(folder / "trace") << bytes;
  const std::string gzipped = run_program({"gzip", "-c", folder / "trace"}).out;
  EXPECT_EQ(log_of_bytes(gzipped).lines, log_of(trace).lines);
  EXPECT_EQ(log_of_bytes(zstd_of(gzipped)).lines, log_of(trace).lines);
  EXPECT_THAT(log_of_bytes(gzipped.substr(0, gzipped.size() - 30)).notes, Contains(HasSubstr("cut short")));
}

TEST(Reading, SaysWhyAFileIsOfNoUse) {
  const ScratchDir folder;
  EXPECT_THAT(error_of([&] { log_of_file(folder / "missing"); }), HasSubstr("no such file"));
  EXPECT_THAT(error_of([&] { log_of_file(folder.path()); }), HasSubstr("is a directory"));
  EXPECT_THAT(error_of([] { log_of_bytes(""); }), HasSubstr("is empty"));
  EXPECT_THAT(error_of([] { log_of_bytes("\x89PNG\r\n"); }), HasSubstr("not a recording"));

  std::ofstream(folder / "zeros") << zstd_of(std::string(4 << 20, '\0'));
  Input input(folder / "zeros", {.free_bytes = 1 << 20});
  const auto drain = [&] {
    while (!input.peek(1).empty()) input.consume(SIZE_MAX);
  };
  EXPECT_THAT(error_of(drain), HasSubstr("decompresses to over"));
}

TEST(Slicing, StartsFromAKnownStateAndHasNoExitWithoutItsEntry) {
  TraceBuilder trace;
  trace.run(9, 0us).exit(9, 1us).run(7, 2us).enter(7, 3us, "read").wake(8, 4us).leave(7, 20us);
  trace.enter(7, 21us, "read").leave(7, 22us).run(8, 30us);
  const std::string bytes = encode_blocks(trace).bytes;
  const StreamLog slice = log_of_bytes(bytes, {.from_ns = 10'000, .to_ns = 30'000});
  EXPECT_THAT(slice.lines, ElementsAre(HasSubstr("t7"), "1000010000 cpu 0 task 2 found 0  in read", HasSubstr("t8"),
                                       "1000010000 cpu 0 task 3 found 1 ", HasSubstr("20000 cpu 0 task 2 exit"),
                                       HasSubstr("enter"), HasSubstr("exit")));
  // The first exit only ends the call that its thread was found in, and reaches no writer.
  struct Exits : TimelineObserver {
    void on_event(const Event& event) override { count += std::holds_alternative<CallExit>(event.payload) ? 1 : 0; }
    int count = 0;
  } exits;
  Timeline timeline;
  timeline.add_observer(exits);
  const auto sliced = make_slice(timeline, 10'000, 30'000);
  trace.play(*sliced);
  EXPECT_EQ(exits.count, 1);
  EXPECT_EQ(slice.header.start_ns, trace_start_ns + 10'000);
  EXPECT_EQ(slice.end_ns, trace_start_ns + 30'000);
  EXPECT_THAT(error_of([&] { log_of_bytes(bytes, {.from_ns = 40'000}); }), HasSubstr("which lasts 30 us"));
  EXPECT_THAT(error_of([&] { log_of_bytes(bytes, {.from_ns = 5, .to_ns = 5}); }), HasSubstr("empty"));
}

TEST(Slicing, KeepsTheStackOfAThreadThatIsOffTheCpu) {
  TraceBuilder trace;
  trace.run(7, 1us).sleep(7, 2us).in("sleeps").run(8, 3us).sleep(8, 4us).in("ran").run(8, 5us);
  trace.run(9, 6us).in("missed").add(7us, trace.id_of(8), Gap{}).sleep(9, 8us).run(10, 9us).sleep(10, 20us);
  std::vector<std::string> lines = log_of_bytes(encode_blocks(trace).bytes, {.from_ns = 10'000}).lines;
  std::erase_if(lines, [](const std::string& line) { return line.find("stack") == std::string::npos; });
  EXPECT_THAT(lines, ElementsAre(HasSubstr("task 1 found 3 stack 0 sleeps")));
}

TEST(Slicing, SeekingGivesWhatReadingFromTheStartGives) {
  const TraceBuilder trace = few_threads(1500);
  const Blocks seekable = encode_blocks(trace, small_frames);
  const std::string plain = encode_blocks(trace).bytes;
  const std::uint64_t tenth_ns = (log_of(trace).end_ns - trace_start_ns) / 10;
  // Damage that is never read is never noted.
  std::string bytes = seekable.bytes;
  bytes[seekable.offsets[3] - 1] ^= 1;
  for (std::uint64_t tenths = 3; tenths < 10; ++tenths) {
    const ReadOptions options{.from_ns = tenths * tenth_ns, .to_ns = (tenths + 1) * tenth_ns};
    const StreamLog sought = log_of_bytes(bytes, options);
    EXPECT_EQ(sought.lines, log_of_bytes(plain, options).lines);
    EXPECT_THAT(sought.notes, IsEmpty());
  }
}

TEST(Redacting, HashesAsTheSipHashPaperDoes) {
  const SipKey key{0x0706050403020100, 0x0f0e0d0c0b0a0908};
  EXPECT_EQ(siphash(key, {"\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16", 15}), 0xa129ca6149be45e5U);
}

TEST(Redacting, KeepsTheArgumentsThatTellWhatACallDidAndNoSpareRegister) {
  struct Entries : TimelineObserver {
    void on_call(const Call& call) override { args.push_back(call.entry.args); }
    std::vector<std::array<std::uint64_t, 6>> args;
  } entries;
  constexpr std::uint64_t text = 0x6c6c6f72796170;
  TraceBuilder trace;
  trace.run(7, 0us).enter(7, 1us, "read", {3, 0x7000'0000, 1 << 20, text, text, text}).leave(7, 2us);
  trace.enter(7, 3us, "futex", {0x7000'0000, 128, 2, 0, text, text}).leave(7, 4us);
  Timeline timeline;
  timeline.add_observer(entries);
  trace.play(*make_redactor(timeline, {}));

  const std::uint64_t token = entries.args.at(0)[1];
  EXPECT_NE(token, 0x7000'0000U);
  EXPECT_THAT(entries.args, testing::ElementsAre(testing::ElementsAre(3, token, 1 << 20, 0, 0, 0),
                                                 testing::ElementsAre(token, 128, 2, 0, 0, 0)));
}

TEST(Redacting, LeavesNoNameInAnyByteAndKeepsEqualNamesEqual) {
  const Limit limit{"/SECRET/a", 1, 2, "/sys/SECRET/cpu.max"};
  const CallDetail detail{{{0, ArgText::Kind::descriptor, false, "TCP:[10.9.8.7:1->SECRET:2]"},
                           {1, ArgText::Kind::path, false, "../SECRET"}},
                          "\"SECRET\""};
  const EventType format{0, "task", "rename",
                         "name: rename\nID: 9\nformat:\n"
                         "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
                         "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n\n"
                         "print fmt: \"comm=%s\", REC->comm\n"};
  const EventType printed{1, "", "printed"};
  const EventType marker{2, "", "tracing_mark_write"};
  const std::string record("\0\0\0\0\0\0\0\0SECRET\0SECRET\0\0\0", 24);
  TraceBuilder trace;
  trace.header().machine = {"SECRET", "6.1", "#1 SECRET", "x86_64"};
  trace.header().scope = {.comms = {"SECRET*"}, .cgroups = {"/SECRET"}, .command = {"/bin/SECRET", "--SECRET"}};
  trace.thread(7, "SECRET", 7, "/SECRET/a").thread(8, "other").run(7, 1us);
  const TaskId id = trace.id_of(7);
  constexpr std::uint64_t leftover = 0x544552434553;  // "SECRET"
  const CallEnter entry{*find_syscall(Abi::x86_64, "ioctl"), {3, 1, leftover, leftover, leftover, leftover}, &detail};
  trace.add(2us, id, Throttle{&limit}).add(3us, id, entry);
  trace.add(4us, id, CallExit{.detail = &detail}).add(5us, id, TypedEvent{&format, std::as_bytes(std::span(record))});
  trace.add(6us, id, TypedEvent{&printed, {}, "file=SECRET SECRET"});
  trace.add(6us, id, TypedEvent{&printed, {}, "login SECRET=1"}).add(6us, id, TypedEvent{&marker, {}, "SECRET=1"});
  trace.add(7us, id, TypedEvent{&printed, std::as_bytes(std::span(record))});
  trace.sleep(7, 8us).in(StackTable().intern({{"SECRET", "/SECRET"},
                                              {"", "/SECRET.so", 0x10},
                                              {"sem_wait", "/SECRET/libc.so.6"},
                                              {"SECRET", "[SECRET]", 0, true},
                                              {"schedule", "[kernel]", 0, true}},
                                             StackCut::too_deep));
  const auto redacted = [&] {
    Blocks blocks;
    wscope::Encoder encoder(blocks.sink());
    trace.play(*make_redactor(encoder, {.comms = {"SEC*"}}));
    return blocks;
  };

  const Blocks blocks = redacted();
  for (std::size_t index = 0; index < blocks.labels.size(); ++index) {
    EXPECT_THAT(message_in(blocks, index), Not(testing::AnyOf(HasSubstr("SEC"), HasSubstr("10.9.8.7"))));
  }
  const StreamLog read = log_of_bytes(blocks.bytes);
  const std::string token = read.tasks.at(id).comm;
  EXPECT_THAT(read.tasks.at(id).cgroup, testing::MatchesRegex("/" + token + "/[a-z]{10}"));
  EXPECT_THAT(read.lines, Contains(HasSubstr("/" + token + "/cpu.max")));
  EXPECT_THAT(read.lines, Contains(testing::AllOf(HasSubstr("TCP:["), HasSubstr("../" + token))));
  EXPECT_THAT(read.lines, Contains(testing::AllOf(HasSubstr("rename"), HasSubstr(token))));
  EXPECT_THAT(read.switches.back(), testing::AllOf(HasSubstr("stack 3 " + token + " /"),
                                                   HasSubstr("sem_wait libc.so.6"), HasSubstr("schedule [kernel]")));
  EXPECT_TRUE(read.tasks.at(id).in_scope);
  EXPECT_FALSE(read.tasks.at(trace.id_of(8)).in_scope);
  EXPECT_NE(log_of_bytes(redacted().bytes).tasks.at(id).comm, token);
}

}  // namespace
}  // namespace waitscope::test
