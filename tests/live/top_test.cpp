#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// `waitscope top ARGS` in an 80x24 window of a private tmux server. The shell around it notes its pid, its exit
/// status and the terminal's modes before and after.
class TopWindow {
 public:
  explicit TopWindow(const Args& args, const std::string& environment = "LC_ALL=C.UTF-8") {
    const std::string script = "trap : INT QUIT; stty -g > before; echo 'earlier output'; " + environment +
                               R"( sh -c 'echo $$ > pid; exec "$@"' sh "$@"; status=$?; stty -g > after;)"
                               R"( echo "ended with $status"; read -r _)";
    tmux(Args{"new-session", "-d", "-x", "80", "-y", "24", "-c", folder_.path(), "sh", "-c", script, "sh"} +
         waitscope_command((args.at(0) == "-r" ? Args{"top"} : Args{"top", "-i", "200ms"}) + args));
  }
  TopWindow(const TopWindow&) = delete;
  TopWindow& operator=(const TopWindow&) = delete;
  ~TopWindow() { run_program(client() + Args{"kill-server"}); }

  std::string tmux(const Args& args) const {
    const Outcome outcome = run_program(client() + args);
    if (outcome.status != 0) throw std::runtime_error("tmux: " + outcome.err);
    return outcome.out;
  }

  std::string screen() const { return tmux({"capture-pane", "-p"}); }
  void press(const Args& keys) const { tmux(Args{"send-keys"} + keys); }
  void resize(int width, int height) const {
    tmux({"resize-window", "-x", std::to_string(width), "-y", std::to_string(height)});
  }
  pid_t pid() const { return std::stoi(read_text(folder_ / "pid")); }

  /// The first screen that matches.
  std::string await_screen(const testing::Matcher<std::string>& matcher) const {
    std::string seen;
    await("a screen that " + testing::DescribeMatcher<std::string>(matcher), [&] {
      seen = screen();
      if (matcher.Matches(seen)) return true;
      if (seen.find("ended with") != std::string::npos) throw std::runtime_error("top ended:\n" + seen);
      return false;
    });
    return seen;
  }

  /// Returns what is left on the screen.
  std::string expect_restored(int status) const {
    await_screen(HasSubstr("ended with"));
    const std::string left = tmux({"capture-pane", "-p", "-S", "-"});
    EXPECT_THAT(left, AllOf(HasSubstr("earlier output"), HasSubstr("ended with " + std::to_string(status) + "\n")));
    EXPECT_EQ(read_text(folder_ / "after"), read_text(folder_ / "before"));
    EXPECT_EQ(tmux({"display-message", "-p", "#{alternate_on} #{cursor_flag} #{keypad_flag}"}), "0 1 0\n");
    return left;
  }

 private:
  Args client() const { return {"tmux", "-u", "-S", folder_ / "socket", "-f", "/dev/null"}; }

  ScratchDir folder_;
};

/// Two hogs on one CPU, and a thread that makes calls.
class HostTop : public testing::Test {
 protected:
  HostTop() {
    for (Workload* workload : {&victim_, &hog_, &napper_}) workload->start();
  }

  Args scope() const { return {"-p", victim_.pid_text() + "," + napper_.pid_text()}; }

  ScratchCgroup cgroup_;
  Workload victim_{"spin", {.name = "victim", .cpu = last_cpu(), .cgroup = &cgroup_}};
  Workload hog_{"spin", {.name = "hog", .cpu = last_cpu(), .cgroup = &cgroup_}};
  Workload napper_{"nap 60000 10000", {.name = "nap\x1b[2Jper", .cpu = first_cpu()}};
};

TEST_F(HostTop, LeadsFromTheTableToTheCulprit) {
  const TopWindow top(scope());
  top.await_screen(AllOf(ContainsRegex("\nvictim +[0-9]"), HasSubstr("nap\\x1b[2Jper"), HasSubstr("held the CPU")));
  top.press({"g"});
  top.await_screen(ContainsRegex("by process.*\nvictim +" + victim_.pid_text()));
  top.press({"/", "vic", "Enter"});
  top.await_screen(AllOf(HasSubstr("filter: vic"), ContainsRegex("\nvictim +"), Not(HasSubstr("2Jper"))));
  top.press({"t", "Enter"});
  top.await_screen(AllOf(HasSubstr("█"), ContainsRegex("WAITED FOR.*\nhog +" + hog_.pid_text())));
  top.press({"Left", "Left", "Tab", "s"});
  top.await_screen(ContainsRegex("\\[syscalls\\].*sort count.*\n(clock_)?nanosleep +[0-9]"));
  top.press({"?"});
  top.await_screen(HasSubstr("Columns"));
  top.press({"Escape"});
  top.await_screen(HasSubstr("SYSCALL"));

  top.press({"Space"});
  const std::string paused = top.await_screen(HasSubstr("PAUSED"));
  usleep(500'000);
  EXPECT_EQ(top.screen(), paused);
  top.press({"q"});
  EXPECT_THAT(top.expect_restored(0), HasSubstr("nanosleep"));
}

TEST(HostTopReasons, NamesALockAndItsHolder) {
  const ScratchDir folder;
  const std::string lock = folder / "a.lock";
  Child holder({"flock", lock, "sh", "-c", "echo held; read -r _"});
  ASSERT_EQ(holder.read_line(), "held");
  const Child waiter({"flock", lock, "true"});
  const TopWindow top({"-p", std::to_string(waiter.pid())});
  top.await_screen(AllOf(HasSubstr("waited"), ContainsRegex("REASON\nflock [^\n]* lock [0-9]+ ms: [^\n]*< sh, ")));
  top.press({"Enter"});
  top.await_screen(AllOf(HasSubstr("a.lock"), HasSubstr("\n  flock " + std::to_string(holder.pid()))));
}

TEST_F(HostTop, FollowsTheWindowsSize) {
  const TopWindow top(scope() + Args{"--by", "thread"}, "LC_ALL=C");
  top.await_screen(ContainsRegex("\nvictim +[0-9]"));
  // Paused, only the resizing itself can cause a redraw.
  top.press({"Space"});
  top.await_screen(HasSubstr("PAUSED"));
  top.resize(140, 40);
  top.await_screen(ContainsRegex("P50.*SLEEP([^\n]*\n){20,}q quit[^\n]*\n$"));
  top.resize(40, 10);
  top.await_screen(AllOf(ContainsRegex("^\\[waits\\].*\nvictim .*\nq quit[^\n]*\n$"), Not(HasSubstr("P50"))));
  top.resize(2, 2);
  top.await_screen("..\n..\n");
  top.resize(80, 24);
  top.press({"Enter"});
  top.await_screen(AllOf(HasSubstr("share of the time waited"), HasSubstr("#")));
}

TEST_F(HostTop, RestoresTheTerminalHoweverItEnds) {
  const std::vector<std::function<void(const TopWindow&)>> endings = {
      [](const TopWindow& top) { top.press({"C-c"}); }, [](const TopWindow& top) { top.press({"C-\\"}); },
      [](const TopWindow& top) { kill(top.pid(), SIGTERM); }, [](const TopWindow& top) { kill(top.pid(), SIGHUP); },
      [this](const TopWindow& /*top*/) {
        victim_.process().signal(SIGKILL);
        napper_.process().signal(SIGKILL);
      }};
  for (const auto& end : endings) {
    const TopWindow top(scope());
    top.await_screen(HasSubstr("WAITED"));
    EXPECT_EQ(top.tmux({"display-message", "-p", "#{alternate_on}"}), "1\n");
    end(top);
    EXPECT_THAT(top.expect_restored(0), HasSubstr("lost: "));
    // The summary fits the screen: nothing has scrolled off, and no line was broken.
    EXPECT_THAT(top.screen(), HasSubstr("earlier output"));
    EXPECT_THAT(top.screen(), testing::ContainsRegex("COMM[^\n]*MOSTLY"));
  }
}

TEST_F(HostTop, EndsWhenItsTerminalGoes) {
  pid_t pid = 0;
  {
    // With SIGHUP ignored, only the terminal itself tells.
    const TopWindow top(scope(), "trap '' HUP;");
    top.await_screen(HasSubstr("WAITED"));
    pid = top.pid();
  }
  const std::string program = "/proc/" + std::to_string(pid) + "/exe";
  std::error_code gone;
  EXPECT_NO_THROW(await("top to end", [&] { return !std::filesystem::exists(program, gone); }));
}

TEST_F(HostTop, DrawsOnATerminalOfATypeThatIsNotInstalled) {
  const TopWindow top(scope(), "TERM=no-such-type LC_ALL=xx_XX.UTF-8");
  top.await_screen(HasSubstr("P99"));
  top.press({"q"});
  top.expect_restored(0);
}

TEST(HostTopOfARecording, TakesItFromAPipeAndKeysFromTheTerminal) {
  const ScratchDir folder;
  const std::string file = folder / "trace.wscope";
  ASSERT_EQ(run_program(waitscope_command({"record", "-o", file, "--", "sleep", "0.01"})).status, 0);
  const TopWindow top({"-r", "-"}, "cat '" + file + "' | LC_ALL=C");
  top.await_screen(ContainsRegex("\nsleep +[0-9]"));
  top.press({"q"});
  top.expect_restored(0);
}

TEST_F(HostTop, RefusesWithoutAUsableTerminal) {
  const Outcome piped = run_program(waitscope_command(Args{"top"} + scope()));
  EXPECT_EQ(piped.status, 1);
  EXPECT_EQ(piped.out, "");
  EXPECT_THAT(piped.err, ContainsRegex("needs a terminal.*\nhint: .*waitscope sched"));
  for (const std::string type : {"dumb", ""}) {
    EXPECT_THAT(TopWindow(scope(), "TERM=" + type).expect_restored(1), HasSubstr("terminal of type '" + type + "'"));
  }
}

}  // namespace
}  // namespace waitscope::test
