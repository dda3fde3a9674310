#include <gmock/gmock.h>

#include <deque>

#include "formats/readers.hpp"
#include "formats/redact.hpp"
#include "formats/redact_fields.hpp"
#include "formats/writers.hpp"
#include "model/reason_events.hpp"
#include "support/paths.hpp"
#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

struct RedactedReasonLog : EventSink {
  void begin(const StreamHeader& /*header*/) override {}
  void event(const Event& seen) override {
    if (const auto* update = std::get_if<TaskUpdate>(&seen.payload); update != nullptr && update->task->tid == 7) {
      task = *update->task;
    }
    if (const auto* typed = std::get_if<TypedEvent>(&seen.payload)) {
      bytes.append(reinterpret_cast<const char*>(typed->record.data()), typed->record.size()).append(typed->text);
    }
    if (const ReasonSpan* span = decoder.decode(seen)) spans.push_back(*span);
  }
  void end(std::uint64_t /*end_ns*/) override {}

  ReasonDecoder decoder;
  Task task;
  std::vector<ReasonSpan> spans;
  std::string bytes;
};

class RedactingReasons : public testing::Test {
 protected:
  RedactingReasons() { trace.thread(7, "SECRET/0", 7, "/SECRET/a").run(7, 1us); }

  /// Returns the record, for a test to tamper with.
  std::string& add(ReasonSpan span, const EventType* type = nullptr) {
    span.start_ns = 1000;
    span.end_ns = 4000;
    span.ns = 3000;
    const TypedEvent made = encoder_.encode(span, 5000);
    std::string& record = records_.emplace_back(reinterpret_cast<const char*>(made.record.data()), made.record.size());
    trace.add(5us, trace.id_of(7),
              TypedEvent{type != nullptr ? type : made.type, std::as_bytes(std::span(record)), {}});
    if (span.stack) trace.in(span.stack);
    return record;
  }
  void redact() {
    trace.play(*make_redactor(log));
    EXPECT_THAT(log.bytes, Not(HasSubstr("SECRET")));
  }

  TraceBuilder trace;
  RedactedReasonLog log;
  const ReasonSpan disk_stall{.reason = Reason::disk,
                              .state = STATE_BLOCKED,
                              .on = {"fdatasync", "/SECRET/a", "dm-0", "1.5 MB/s of writes", "/SECRET/a/io.max"},
                              .object = 77,
                              .behind = {8, 9, "SECRET/0", "/SECRET/a", 500}};

 private:
  std::uint32_t declared_ = 0;
  ReasonEncoder encoder_{[this](std::string name, const std::vector<DeclaredType::Field>& fields) {
    return DeclaredType(declared_++, std::move(name), fields);
  }};
  std::deque<std::string> records_;
};

TEST_F(RedactingReasons, KeepsOurWordsAndGivesNamesTheTokensThatTasksHave) {
  add(disk_stall);
  redact();
  ASSERT_EQ(log.spans.size(), 1U);
  const ReasonSpan& span = log.spans[0];
  EXPECT_THAT(log.task.cgroup, MatchesRegex("/[a-z]{10}/[a-z]{10}"));
  EXPECT_EQ(span.on,
            (Obstacle{"fdatasync", log.task.cgroup, "dm-0", "1.5 MB/s of writes", log.task.cgroup + "/io.max"}));
  EXPECT_EQ(span.behind.comm, log.task.comm);
  EXPECT_EQ(span.behind.cgroup, log.task.cgroup);
  EXPECT_EQ(std::tie(span.reason, span.state, span.start_ns, span.end_ns, span.ns, span.behind.tid, span.behind.ran_ns),
            std::tuple(Reason::disk, STATE_BLOCKED, trace_start_ns + 1000, trace_start_ns + 4000, 3000U, 9, 500U));
}

TEST_F(RedactingReasons, LeavesOfLocksAndCommandLinesOnlyWhichAreEqual) {
  for (const std::uint64_t object : {77U, 77U, 78U, 0U}) add({.reason = Reason::lock, .object = object});
  add({.form = ReasonSpan::Form::exec, .on = {.name = "/bin/curl -u SECRET ../x"}});
  add({.form = ReasonSpan::Form::brief, .reason = Reason::timer, .count = 12});
  redact();
  ASSERT_EQ(log.spans.size(), 6U);
  EXPECT_THAT(log.spans[0].object, testing::AllOf(log.spans[1].object, Not(log.spans[2].object), Not(77U), Not(0U)));
  EXPECT_EQ(log.spans[3].object, 0U);
  EXPECT_THAT(log.spans[4].on.name, MatchesRegex("[a-z]{10}"));
  EXPECT_EQ(log.spans[5].count, 12U);
}

TEST_F(RedactingReasons, TreatsTheirStacksAsOthersAndHidesAModulesFunction) {
  StackTable stacks;
  const std::vector<Frame> frames{
      {"SECRET_main", "/bin/SECRET"}, {"vfs_read", "[kernel]", 0, true}, {"SECRET_wait", "[SECRET]", 0, true}};
  const StackRef stack = stacks.intern(frames, StackCut::none);
  add({.on = {.kind = "SECRET_wait"}, .stack = stack});
  add({.form = ReasonSpan::Form::sample, .on = {"vfs_read", "SECRET_main"}, .stack = stack});
  redact();
  ASSERT_EQ(log.spans.size(), 2U);
  const std::vector<Frame> seen(log.spans[1].stack->frames.begin(), log.spans[1].stack->frames.end());
  ASSERT_EQ(seen.size(), 3U);
  for (const Frame& frame : seen) EXPECT_THAT(frame.name + frame.module, Not(HasSubstr("SECRET")));
  EXPECT_EQ(log.spans[0].on.kind, seen[2].name);
  EXPECT_EQ(log.spans[1].on, (Obstacle{"vfs_read", seen[0].name}));
}

TEST_F(RedactingReasons, LetsNothingElseThroughTheFieldsThatItKeeps) {
  add({.on = {.kind = "/home/SECRET", .device = "SECRET.example.org", .limit = "user=SECRET"}});
  add(disk_stall).replace(0, 6, "SECRET");  // the common fields
  std::string& bad_reason = add({.reason = Reason::memory});
  bad_reason.replace(bad_reason.find("memory"), 6, "SECRET");
  std::vector<DeclaredType::Field> swapped;
  const ReasonEncoder fields_source([&](std::string name, const std::vector<DeclaredType::Field>& fields) {
    swapped = fields;
    return DeclaredType(0, std::move(name), fields);
  });
  std::swap(swapped[7].name, swapped[8].name);
  EventType other_layout{.index = 3, .system = "waitscope", .name = "reason"};
  for (std::size_t offset = common_field_bytes; const DeclaredType::Field& field : swapped) {
    const bool is_text = field.kind == FieldValue::Kind::string;
    other_layout.text +=
        field_line((is_text ? "__data_loc char[] " : "u64 ") + std::string(field.name), offset, is_text ? 4 : 8, false);
    offset += is_text ? 4 : 8;
  }
  add({.on = {.kind = "SECRET"}}, &other_layout);
  redact();
  EXPECT_EQ(log.spans.size(), 2U);
}

TEST_F(RedactingReasons, WorksOnThoseThatWereReadFromAFile) {
  add(disk_stall);
  const ScratchDir folder;
  const auto writer = pick_format("a.wscope").open(folder / "a.wscope", {});
  Timeline timeline;
  timeline.add_observer(*writer);
  trace.play(timeline);
  writer->commit();
  RedactedReasonLog plain;
  read_recording(folder / "a.wscope", plain);
  RedactedReasonLog redacted;
  read_recording(folder / "a.wscope", *make_redactor(redacted));
  EXPECT_THAT(plain.bytes, HasSubstr("SECRET"));
  EXPECT_THAT(redacted.bytes, Not(HasSubstr("SECRET")));
  EXPECT_EQ(redacted.spans.size(), plain.spans.size());
}

TEST(PlainWording, IsOurOwnAndNoPathOrAddress) {
  for (const char* text :
       {"", "pthread mutex", "NET_RX", "memory.high", "PostgreSQL buffer I/O", "CPU 3", "nvme0n1", "254:0",
        "do_wait.isra.0", "f.constprop.0.isra.0", "f.part.0.cold", "1,000 reads/s", "50 ms per 100 ms"}) {
    EXPECT_TRUE(is_plain_wording(text)) << text;
  }
  for (const char* text :
       {"/etc", "a/b", "10.0.0.1", "ip10.0.0.1", "a..", "db:5432", "fe80::1", "example.org", "a.cold.org", "a@b", "k=v",
        "a\n", "caf\xc3\xa9", "a b c d e f g", "0123456789abcdef0123456789abcdef0123456789abcdef0"}) {
    EXPECT_FALSE(is_plain_wording(text)) << text;
  }
}

}  // namespace
}  // namespace waitscope::test
