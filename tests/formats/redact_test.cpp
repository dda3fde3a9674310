#include "formats/redact.hpp"

#include <gmock/gmock.h>

#include <chrono>
#include <regex>
#include <string>

#include "support/trace_builder.hpp"

namespace waitscope::test {
namespace {

/// With `T` for each token.
std::string redacted_text(const std::string& event, const std::string& text) {
  struct : EventSink {
    void begin(const StreamHeader& /*header*/) override {}
    void event(const Event& seen) override {
      if (const auto* tracepoint = std::get_if<TypedEvent>(&seen.payload)) text = tracepoint->text;
    }
    void end(std::uint64_t /*end_ns*/) override {}
    std::string text;
  } sink;
  const EventType format{0, "", event};
  TraceBuilder trace;
  trace.run(7, std::chrono::microseconds(1));
  trace.add(std::chrono::microseconds(2), trace.id_of(7), TypedEvent{&format, {}, text});
  trace.play(*make_redactor(sink, {}));
  return std::regex_replace(sink.text, std::regex("\\b[a-z]{10}\\b"), "T");
}

TEST(RedactingText, KeepsNoWordOfANameThatLooksLikeFields) {
  EXPECT_EQ(redacted_text("sched_process_exec", "filename=/run acme=42 pid=7 old_pid=7"),
            "filename=/T pid=7 old_pid=7");
  EXPECT_EQ(redacted_text("sched_process_exit", "comm=a,acme=1 pid=7 prio=120"), "comm=T pid=7 prio=120");
  EXPECT_EQ(redacted_text("sched_process_exit", "comm=4 pid=4111 pid=7 prio=120"), "comm=T pid=7 prio=120");
  EXPECT_EQ(redacted_text("sched_process_exit", "comm=4111 pid=7 prio=120"), "comm=T pid=7 prio=120");
  EXPECT_EQ(redacted_text("sched_process_fork", "comm=a (acme=1) pid=7 child_comm=b pid=4 child_pid=8"),
            "comm=T pid=7 child_comm=T child_pid=8");
  EXPECT_EQ(redacted_text("task_rename", "pid=7 oldcomm=a newcomm=b [acme=1] oom_score_adj=0"),
            "pid=7 oldcomm=T newcomm=T oom_score_adj=0");
  EXPECT_EQ(redacted_text("vendor_open", "flags=2 what=report acme=42 size=9"), "flags=2 what=T");
}

TEST(RedactingText, KeepsTheFieldsThatNoNameCanHaveMadeUp) {
  EXPECT_EQ(redacted_text("cpu_idle", "state=1 cpu_id=0"), "state=1 cpu_id=0");
  EXPECT_EQ(redacted_text("softirq_entry", "vec=1 [action=TIMER]"), "vec=1 action=T");
  EXPECT_EQ(redacted_text("sched_stat_runtime", "comm=a b pid=7 runtime=5 [ns] vruntime=6 [ns]"),
            "comm=T pid=7 runtime=5 vruntime=6");
}

}  // namespace
}  // namespace waitscope::test
