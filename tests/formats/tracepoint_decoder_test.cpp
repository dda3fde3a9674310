#include "formats/ftrace/tracepoint_decoder.hpp"

#include <gmock/gmock.h>

#include <random>

#include "formats/carried_tracepoints.hpp"

namespace waitscope::test {
namespace {

std::vector<std::string> decoded_fields(const TypedEvent& event) {
  ftrace::TracepointDecoder decoder;
  std::vector<std::string> fields;
  for (const FieldValue& field : decoder.fields(event)) {
    fields.push_back(std::string(field.name) + (field.is_number() ? "#" : "=") + field.to_string());
  }
  return fields;
}

std::string details_by(const std::string& print, const std::string& record = disk_record("/a", 0)) {
  return std::string(ftrace::TracepointDecoder().details(carried(disk_format(print), record)));
}

TEST(TracepointDecoder, GivesDetailsAndFields) {
  const EventType format = disk_format();
  const std::string record = disk_record("/var/db");
  ftrace::TracepointDecoder decoder;
  EXPECT_EQ(decoder.details(carried(format, record)), "read /var/db: -5 at 1099511627776");
  EXPECT_THAT(decoded_fields(carried(format, record)),
              testing::ElementsAre("sector#1099511627776", "path=/var/db", "error#-5", "op=read"));
  const FieldValue path = decoder.fields(carried(format, record))[1];
  EXPECT_EQ(record.substr(path.offset, path.size), std::string("/var/db") + '\0');
  EXPECT_EQ(details_by(R"x("%llu%% %s", REC->sector / 1024, __print_symbolic(REC->error, {0, "ok"}))x"),
            "1073741824% ok");
}

TEST(TracepointDecoder, ReadsTheOtherByteOrder) {
  EventType format = disk_format();
  format.big_endian = true;
  const std::string record("........\0\0\0\0\0\0\1\2\0\2\0\x20\xff\xff\xff\xfeop\0\0\0\0\0\0x\0", 34);
  EXPECT_EQ(ftrace::TracepointDecoder().details(carried(format, record)), "op x: -2 at 258");
}

TEST(TracepointDecoder, FallsBackFromPrintFormatsThatCouldFault) {
  for (const std::string& print : std::vector<std::string>{
           R"("%d", 7 / REC->error)", R"("%d", 7 % REC->error)", R"("%d", REC->sector / 0)",
           R"x("%s", __print_symbolic(REC->error, {1 / 0, "x"}))x", R"("%d", REC->op[REC->sector])",
           R"x("%s", __print_hex(REC->op, REC->sector))x", R"("%*d", REC->sector, 1)", R"("%n", REC->sector)",
           R"("%s %s")", R"("%d", REC->absent)", R"x("%s", __get_str(sector))x", R"x("%d", helper(REC->error))x", "\"",
           "\"%d\", " + std::string(60000, '('), ""}) {
    EXPECT_EQ(details_by(print), "sector=1099511627776 path=/a error=0 op=read") << print.substr(0, 60);
  }
}

TEST(TracepointDecoder, FallsBackFromPrintFormatsThatTheLibraryMisreads) {
  for (const std::string print : {R"("%c %d", 82, REC->error)", R"("%s", REC->error < 0 ? "failed" : "ok")",
                                  R"("\%d %llu", REC->error, REC->sector)"}) {
    EXPECT_EQ(details_by(print), "sector=1099511627776 path=/a error=0 op=read") << print;
  }
  EXPECT_EQ(details_by(R"("\\%d\t%s", REC->error, REC->op)"), "\\0\tread");
  EXPECT_EQ(details_by(R"("%d %d", REC->error << 1, REC->sector > 5)"), "0 1");
}

TEST(TracepointDecoder, LeavesOutFieldsThatLieOutsideTheRecord) {
  EXPECT_EQ(details_by(R"x("%s", __get_str(path))x", disk_record("/a").substr(0, 33)),
            "sector=1099511627776 error=-5 op=read");
  EXPECT_EQ(details_by(R"("%d", REC->error)", disk_record("/a").substr(0, 17)), "sector=1099511627776");
}

TEST(TracepointDecoder, KeepsWithinDamagedFormatsAndRecords) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    EventType format = disk_format();
    std::string record = disk_record("/var/db");
    for (int i = 0; i < 3; ++i) format.text[random() % format.text.size()] = "0189[]()%*?:,\" "[random() % 15];
    record[random() % record.size()] = static_cast<char>(random());
    ftrace::TracepointDecoder decoder;
    EXPECT_LT(decoder.details(carried(format, record)).size(), 65536U);
    for (const auto& field : decoder.fields(carried(format, record))) {
      EXPECT_LE(field.offset + field.size, record.size());
    }
  }
}

TEST(TracepointDecoder, TakesFieldsFromText) {
  const EventType format{.name = "any"};
  const TypedEvent event{.type = &format, .text = "comm=Web Content ret=-2, at=0xff delay=12 [ns] [action=TIMER]"};
  EXPECT_EQ(ftrace::TracepointDecoder().details(event), event.text);
  EXPECT_THAT(decoded_fields(event),
              testing::ElementsAre("comm=Web Content", "ret#-2", "at#255", "delay#12", "action=TIMER"));
}

}  // namespace
}  // namespace waitscope::test
