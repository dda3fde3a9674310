// Types of event that no writer has heard of.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "abi/declared_type.hpp"
#include "base/file_io.hpp"
#include "formats/redact.hpp"
#include "formats/stream_log.hpp"
#include "formats/write_trace.hpp"
#include "support/child.hpp"
#include "support/trace_processor.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

/// Each typed event as "name field=value ...", and a span's length.
struct TypedLog : EventSink {
  void begin(const StreamHeader& /*header*/) override {}
  void end(std::uint64_t /*end_ns*/) override {}
  void event(const Event& event) override {
    const auto* typed = std::get_if<TypedEvent>(&event.payload);
    if (typed == nullptr) return;
    std::string& line = lines.emplace_back(typed->type->name);
    const std::span<const FieldValue> fields = reader.fields(*typed);
    for (const FieldValue& field : fields) line += fmt::format(" {}={}", field.name, field.to_string());
    spans_ns.push_back(span_ns_of(fields));
  }

  FieldReader reader;
  std::vector<std::string> lines;
  std::vector<std::optional<std::uint64_t>> spans_ns;
};

/// A span of 3 ms that overlaps a call in part, and a sample with a stack.
class TypedEvents : public testing::Test {
 protected:
  TypedEvents() {
    trace.run(7, 1ms).enter(7, 3ms, "read");
    trace.add(5ms, trace.id_of(7), reclaim.make({std::uint64_t{3'000'000}, std::int64_t{-4}, "/batch/\"a\""}));
    trace.add(6ms, trace.id_of(7), tick.make({std::uint64_t{99}})).in("main;spin");
    trace.leave(7, 7ms).sleep(7, 8ms);
  }

  std::filesystem::path written(const std::string& ending) {
    write_trace(trace, folder / ("trace" + ending));
    return folder / ("trace" + ending);
  }

  DeclaredType reclaim{
      0, "reclaim", {{span_field}, {"pages", FieldValue::Kind::signed_number}, {"cgroup", FieldValue::Kind::string}}};
  DeclaredType tick{1, "tick", {{"hz"}}};
  TraceBuilder trace;
  ScratchDir folder;
};

TEST_F(TypedEvents, ComeBackWholeFromAWscope) { EXPECT_EQ(log_of_file(written(".wscope")).lines, log_of(trace).lines); }

TEST_F(TypedEvents, KeepTheirFieldsAndLengthInFtracesFormats) {
  for (const std::string ending : {".dat", ".txt", ".tar.gz"}) {
    TypedLog log;
    read_recording(written(ending), log);
    // SchedViz reads no text whose length varies.
    const std::string text = ending == ".tar.gz" ? "" : " cgroup=/batch/\"a\"";
    EXPECT_THAT(log.lines, ElementsAre("reclaim span_ns=3000000 pages=-4" + text, "tick hz=99")) << ending;
    EXPECT_THAT(log.spans_ns, ElementsAre(3'000'000, std::nullopt)) << ending;
  }
}

TEST_F(TypedEvents, ArePrintedByTraceCmd) {
  const Outcome report = run_program({"trace-cmd", "report", written(".dat")});
  EXPECT_THAT(report.out, HasSubstr("span_ns=3000000 pages=-4 cgroup=/batch/\"a\"")) << report.err;
}

TEST_F(TypedEvents, AreSlicesInPerfetto) {
  if (!has_trace_processor()) GTEST_SKIP() << trace_processor_missing;
  for (const std::string ending : {".pftrace", ".json"}) {
    const std::string query = fmt::format(
        "select name, ts - 1000000000, dur, extract_arg(arg_set_id, '{0}.pages'), extract_arg(arg_set_id, "
        "'{0}.cgroup'), extract_arg(arg_set_id, '{0}.stack') from slice where category = 'waitscope' order by ts",
        ending == ".json" ? "args" : "debug");
    const PerfettoView view = open_in_perfetto(written(ending), {{"typed", query}});
    EXPECT_THAT(view.problems, testing::IsEmpty()) << ending;
    EXPECT_THAT(view.answers.at("typed"),
                ElementsAre("reclaim|2000000|3000000|-4|/batch/\"a\"|NULL", "tick|6000000|0|NULL|NULL|main;spin"))
        << ending;
  }
}

TEST_F(TypedEvents, LoseTheirTextsToRedaction) {
  TypedLog log;
  trace.play(*make_redactor(log, {}));
  EXPECT_THAT(log.lines,
              ElementsAre(testing::MatchesRegex("reclaim span_ns=3000000 pages=-4 cgroup=/[a-z]{9}"), "tick hz=99"));
}

TEST(DeclaredType, CutsTextsToFitAPageAndRefusesOtherValues) {
  DeclaredType type(0, "open", {{"from", FieldValue::Kind::string}, {"to", FieldValue::Kind::string}});
  const std::string path(70'000, 'x');
  FieldReader reader;
  const std::span<const FieldValue> fields = reader.fields(type.make({path, "b"}));
  ASSERT_EQ(fields.size(), 2);
  EXPECT_EQ(fields[0].text, path.substr(0, 3499));
  EXPECT_EQ(fields[1].text, "b");
  EXPECT_THROW(type.make({"a"}), std::logic_error);
  EXPECT_THROW(type.make({"a", std::uint64_t{1}}), std::logic_error);
}

}  // namespace
}  // namespace waitscope::test
