#include <gmock/gmock.h>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/dispatch.hpp"
#include "cli/flags/event_list.hpp"
#include "cli/flags/table_flags.hpp"
#include "cli/run/diagnostics.hpp"
#include "cli/run/live_run.hpp"
#include "support/error_of.hpp"
#include "usage/help.hpp"

namespace waitscope {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> words_of(std::string_view line) {
  const auto words = split(line, " ");
  return {words.begin(), words.end()};
}

Arguments syscalls_arguments(std::string_view line) { return parse_arguments(syscalls_command(), words_of(line)); }

TableOptions tables_for(std::string_view line) { return read_table_options(syscalls_arguments(line), &call_table); }

TEST(Flags, ListsAndRepeatsAddUp) {
  const Scope scope =
      read_live_options(syscalls_arguments("-p 9,3 --pid=3 -p7 -C 0-2 --comm api,java* --comm api")).capture.scope;
  EXPECT_THAT(scope.pids, ElementsAre(3, 7, 9));
  EXPECT_THAT(scope.cpus, ElementsAre(0, 1, 2));
  EXPECT_THAT(scope.comms, ElementsAre("api", "java*"));
}

TEST(Flags, ACommaInsideAFunctionsNameEndsNoEvent) {
  const EventList list = read_event_list(parse_arguments(
      record_command(), {"-e", "function:map<int, pair<a,b>>::at,sched, function:Id::operator<,irq:*", "-e",
                         "function:f(int, Id),function:kernel:tcp_sendmsg,function:Ptr<a, b>::operator->,sched"}));
  EXPECT_THAT(list.functions, ElementsAre("map<int, pair<a,b>>::at", "Id::operator<", "f(int, Id)",
                                          "kernel:tcp_sendmsg", "Ptr<a, b>::operator->"));
  EXPECT_THAT(list.others, ElementsAre("sched", "irq:*"));
}

TEST(Flags, TheLastOfASingleValueWins) {
  EXPECT_EQ(read_live_options(syscalls_arguments("-d 1 -d 2m")).duration, 2min);
}

TEST(Flags, TheCommandKeepsItsOwnFlags) {
  const Scope scope = read_live_options(syscalls_arguments("-ad 1 -- make -d --help -- x")).capture.scope;
  EXPECT_THAT(scope.command, ElementsAre("make", "-d", "--help", "--", "x"));
  EXPECT_TRUE(scope.all);
}

TEST(Flags, IntervalsAreOffWithACommand) {
  EXPECT_EQ(tables_for("").interval, 1s);
  EXPECT_EQ(tables_for("-i 0").interval, std::nullopt);
  EXPECT_EQ(tables_for("-- true").interval, std::nullopt);
  EXPECT_EQ(tables_for("-i 500ms -- true").interval, 500ms);
}

TEST(Flags, GroupingKeepsItsOrder) {
  EXPECT_THAT(tables_for("").by.keys, ElementsAre(GroupKey::syscall));
  EXPECT_THAT(tables_for("--by cpu,comm --by cpu").by.keys, ElementsAre(GroupKey::cpu, GroupKey::comm));
  EXPECT_THAT(tables_for("--by none").by.keys, ElementsAre());
  EXPECT_THAT(read_grouping({}, &wait_table).keys, ElementsAre(GroupKey::comm));
}

TEST(Flags, TheEndingPicksTheFormatUnlessOneIsGiven) {
  using To = TableDestination;
  EXPECT_THAT(tables_for("-f csv").destinations, ElementsAre(To{"-", TableFormat::csv}));
  EXPECT_THAT(tables_for("-o a.json -o B.CSV -o v1.2/plain -o -").destinations,
              ElementsAre(To{"a.json", TableFormat::json}, To{"B.CSV", TableFormat::csv},
                          To{"v1.2/plain", TableFormat::text}, To{"-", TableFormat::text}));
  EXPECT_THAT(tables_for("-o a.csv -f json").destinations, ElementsAre(To{"a.csv", TableFormat::json}));
}

// These go through `dispatch` itself, so each is also shown to be refused before anything is loaded.
TEST(Flags, WrongUsageGetsItsCauseAndRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no command given"},
      {"shed", "did you mean sched?"},
      {"-p 1", "a command must come before '-p'"},
      {"sched --duraton=5", "unknown flag '--duraton' | did you mean --duration?"},
      {"sched --syscall read", "unknown flag '--syscall'"},
      {"sched -d", "-d needs a value"},
      {"sched --comm= -a", "--comm= needs a value"},
      {"sched --all=3", "--all takes no value"},
      {"sched -d 5x", "--duration: '5x' is not a duration"},
      {"sched -d 0", "above zero"},
      {"sched -i 1us", "at least 1ms"},
      {"sched -p 1 2", "a list needs commas"},
      {"sched -p redis", "'redis' is not a number"},
      {"sched --comm ,", "the list is empty"},
      {"sched make -j8", "put -- before it"},
      {"sched --", "no command follows"},
      {"sched -p 1 -- true", "add -a"},
      {"sched --run-as root", "needs a command"},
      {"sched --by syscall", "use waitscope syscalls"},
      {"why --by cpu", "use waitscope sched --by cpu"},
      {"why --by cgrop", "did you mean cgroup"},
      {"why -f xml", "choose text, json, csv or html"},
      {"why -f json -- true", "-o waitscope.json"},
      {"why -r a.wscope -d 1", "use --from and --to"},
      {"sched --by pid", "use --by process"},
      {"sched --by none,cpu", "none cannot go with other keys"},
      {"sched --sort size", "size"},
      {"sched --top 0", "give 1 or more"},
      {"sched -f xml", "choose text, json or csv"},
      {"sched -f json -- true", "-o waitscope.json"},
      {"sched -o t.tar.gz", "use waitscope record"},
      {"sched -o a.csv -o ./a.csv", "given twice"},
      {"sched -o --all", "looks like a flag"},
      {"syscalls --syscall fsnyc", "fsync"},
      {"record -e syscall", "did you mean syscalls?"},
      {"record -e sched,function", "names no function"},
      {"record --field size", "need a function"},
      {"record -e syscalls -o t.tar.gz", "needs scheduler events"},
      {"record --syscall read", "add -e sched,syscalls"},
      {"record -b 64", "out of range"},
      {"record -o t.zip", ".tar.gz"},
      {"record --max-size 500", "a bare number is bytes"},
      {"sched a.wscope", "put -r before it"},
      {"sched --from 1", "name one with -r"},
      {"sched -r a.wscope -d 1", "use --from and --to"},
      {"sched -r a.wscope -- true", "cannot go with a command"},
      {"top -r a.wscope -i 1", "as a whole"},
      {"convert -o b.txt", "no recording to convert"},
      {"convert a.wscope", "no file to convert it to"},
      {"convert a.wscope b.txt", "put -o before"},
      {"convert a.wscope -o b.txt --from 2 --to 1", "later than --from"},
      {"convert a.wscope -o b.txt --slower 1ms", "no effect"},
      {"replay a.wscope -f csv", "choose text or json"},
  };
  for (const auto& [line, expected] : cases) {
    Supervisor supervisor;
    EXPECT_THAT(test::error_of<UsageError>([&] { dispatch(words_of(line), supervisor); }), HasSubstr(expected)) << line;
  }
}

TEST(Help, FitsTheScreenAndItsExamplesParse) {
  std::string help = program_help(all_commands());
  for (const Command& command : all_commands()) {
    help += command_help(command);
    for (const Example& example : command.examples) {
      const std::vector<std::string> words = words_of(example.line);
      const auto name = std::ranges::find(words, command.name);
      ASSERT_NE(name, words.end()) << example.line;
      EXPECT_NO_THROW(parse_arguments(command, {name + 1, words.end()})) << example.line;
    }
  }
  for (const std::string_view line : split(help, "\n")) EXPECT_LE(line.size(), 100U) << line;
}

TEST(Diagnostics, OurStatusesCannotBeTakenForTheCommands) {
  EXPECT_EQ(failure_status(Error("", ""), false), 1);
  EXPECT_EQ(failure_status(UsageError("", ""), false), 2);
  EXPECT_EQ(failure_status(UsageError("", ""), true), 125);
  EXPECT_EQ(failure_status(ExecError({"", ""}, 127), true), 127);
}

TEST(Diagnostics, QuotedTextCannotSteerTheTerminal) {
  testing::internal::CaptureStderr();
  print_failure(Error("no cgroup '\x1b[2J'", "try\nagain"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "waitscope: no cgroup '\\x1b[2J'\nhint: try\\nagain\n");
}

}  // namespace
}  // namespace waitscope
