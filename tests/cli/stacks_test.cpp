// `stacks` and `convert` on recordings of known scenarios, judged by pprof and a browser.
#include <gmock/gmock.h>

#include <fstream>

#include "base/text.hpp"
#include "cli/outputs/trace_outputs.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/trace_builder.hpp"
#include "support/tracer.hpp"
#include "views/stacks/stack_view.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// 500 ms off the CPU: 300 asleep in f, 100 blocked in h and 20 waiting there, 50 in a cut stack and 30 in none.
TraceBuilder known_places() {
  TraceBuilder trace;
  trace.thread(7, "app").run(7, 0ms);
  trace.sleep(7, 1ms).in("main;g;f;do_nanosleep_[k]").wake(7, 301ms).run(7, 301ms);
  trace.block(7, 302ms).in("main;h").wake(7, 402ms).run(7, 422ms);
  trace.sleep(7, 423ms).in("libc.so.6+0x1a", StackCut::no_frame_pointer).wake(7, 473ms).run(7, 473ms);
  trace.sleep(7, 474ms).add(475ms, no_task, Loss{LossReason::failed_walk, 1}).wake(7, 504ms).run(7, 504ms);
  return trace;
}

TraceBuilder hostile_names() {
  std::vector<Frame> frames{{.name = "a;b\nc 5"}, {.name = "</script><b>\x1b[2J\xff", .module = "/lib/\a,\""}};
  TraceBuilder trace;
  trace.thread(7, "#x;\r").run(7, 0ms).sleep(7, 1ms).in(StackTable().intern(frames)).wake(7, 3ms).run(7, 3ms);
  return trace;
}

class Stacks : public testing::Test {
 protected:
  Stacks() { save(known_places(), "in.wscope"); }

  void save(const TraceBuilder& trace, const std::string& name) const {
    TraceOutputs outputs({{folder / name, &pick_format(name)}}, {});
    trace.play(outputs);
    outputs.commit();
    outputs.throw_if_failed();
  }

  Outcome attempt(const Args& command) const {
    return run_program(command, [&] { current_path(folder.path()); });
  }

  Outcome waitscope(std::string_view line) const {
    const auto words = split(line, " ");
    return attempt(waitscope_command({words.begin(), words.end()}));
  }

  std::string output_of(std::string_view line) const {
    const Outcome outcome = waitscope(line);
    EXPECT_EQ(outcome.status, 0) << line << "\n" << outcome.err;
    return outcome.out;
  }

  Args pprof_command(const Args& arguments) const {
    return Args{"env", "HOME=" + folder.path().string(), "go", "tool", "pprof"} + arguments;
  }

  /// With every run of white space as one space.
  std::string pprof(const Args& arguments) const {
    const Outcome outcome = attempt(pprof_command(arguments));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    std::string text;
    for (const std::string_view word : split(outcome.out, " \n")) text.append(word) += ' ';
    return text;
  }

  ScratchDir folder;
};

TEST_F(Stacks, TextHasStallsFirstAndEachRemedyOnce) {
  EXPECT_EQ(output_of("stacks -r in.wscope --top 4"),
            R"(500 ms off the CPU during 504 ms: asleep 380 ms, blocked 100 ms, waiting 20 ms

100 ms (20%)  app  blocked once
    h                                             app
    main                                          app

20 ms (4%)  app  waiting once
    h                                             app
    main                                          app

Stalls come first. The sleeps below may be those of threads with nothing to do.

300 ms (60%)  app  asleep once
    kernel: do_nanosleep
    f                                             app
    g                                             app
    main                                          app

50 ms (10%)  app  asleep once
    libc.so.6+0x1a
    (cut)

... and 1 more, with 30 ms; --top all or -o stacks.html shows all
note: 50 ms (10%) is in stacks that lack their outer frames, marked (cut): make the JIT keep frame
  pointers, as java -XX:+PreserveFramePointer does
note: frames in /lib/libc.so.6 have no names: trace it with its symbols, or with its debug file
  installed
note: 30 ms (6%) is under (unknown): a thread has no stack until it is seen to leave a CPU, or if
  that was lost
lost: failed_walk 1
)");
}

TEST_F(Stacks, AKnownStallOutranksIdleThreadsButSlightWaitsCrowdOutNoLongSleep) {
  TraceBuilder trace;
  trace.run(7, 0ms).sleep(7, 0ms).in("idle;__x64_sys_epoll_wait_[k]");
  for (int tid = 10; tid < 15; ++tid) trace.run(tid, 0ms).run(0, 0ms).in("slight");
  for (int tid = 10; tid < 15; ++tid) trace.run(tid, 1ms, SWITCH_DEAD);
  trace.run(8, 400ms, SWITCH_DEAD).sleep(8, 400ms).in("Table::write_lock;syscall;__x64_sys_futex_[k]").wake(8, 500ms);
  save(trace, "mixed.wscope");
  EXPECT_THAT(output_of("stacks -r mixed.wscope --top 1"), AllOf(HasSubstr("write_lock"), Not(HasSubstr("epoll"))));
  EXPECT_THAT(output_of("stacks -r mixed.wscope --top 3"),
              testing::ContainsRegex("write_lock.*slight.*Stalls come first.*epoll_wait.*and 4 more"));
}

TEST_F(Stacks, EveryFileMarksWhatIsCutMissingOrLost) {
  const Outcome outcome = waitscope("stacks -r in.wscope -o a.folded -o a.json -o a.csv");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("keep frame pointers"), HasSubstr("lost: failed_walk 1")));
  EXPECT_EQ(read_text(folder / "a.folded"), R"((lost);failed_walk=1 0
app;(cut);libc.so.6+0x1a;[asleep] 50000000
app;(unknown);[asleep] 30000000
app;main;g;f;do_nanosleep_[k];[asleep] 300000000
app;main;h;[blocked] 100000000
app;main;h;[waiting] 20000000
)");
  EXPECT_THAT(read_text(folder / "a.csv"),
              AllOf(testing::StartsWith("time,comm,state,ns,count,cut,stack,duration_ns,lost,lost_ring_full,"),
                    HasSubstr(R"(,app,asleep,50000000,1,no_frame_pointer,"(cut);libc.so.6+0x1a",504000000,1,0,)"),
                    HasSubstr(",app,asleep,30000000,1,,(unknown),")));
  const Outcome parsed = attempt({"node", "-p", R"(const {kind, total_ns, lost, rows} = require('./a.json');
      JSON.stringify([kind, total_ns, lost, rows[0].key, rows[0].frames.map(frame => frame.name), rows[2].cut,
                      rows[2].frames[0].offset, rows[3].frames]))"});
  EXPECT_EQ(parsed.out, R"(["stacks",500000000,{"failed_walk":1},{"comm":"app"},["main","g","f","do_nanosleep"],)"
                        R"("no_frame_pointer","0x1a",null])"
                        "\n");

  output_of("convert in.wscope -o b.folded");
  EXPECT_EQ(read_text(folder / "b.folded"), read_text(folder / "a.folded"));
}

TEST_F(Stacks, FlagsPickTheSpansAndWhoseTheyAre) {
  TraceBuilder trace;
  trace.thread(7, "app").thread(8, "pool", 7).thread(9, "pool", 7);
  trace.run(7, 0ms).block(7, 0ms).in("a").run(8, 1ms).sleep(8, 1ms).in("b").run(9, 4ms).sleep(9, 4ms).in("b");
  trace.wake(7, 10ms).run(7, 10ms);
  save(trace, "pool.wscope");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "app;a;[blocked] 10000000\npool;b;[asleep] 15000000\n"},
      {"--state asleep --by thread", "pool 8;b;[asleep] 9000000\npool 9;b;[asleep] 6000000\n"},
      {"--by process", "app 7;a;[blocked] 10000000\napp 7;b;[asleep] 15000000\n"},
      {"--slower 7ms --by none", "a;[blocked] 10000000\nb;[asleep] 9000000\n"},
      {"-t 8 --from 2ms --to 5ms", "pool;b;[asleep] 3000000\n"},
  };
  for (const auto& [flags, expected] : cases) {
    EXPECT_EQ(output_of("stacks -r pool.wscope -f folded " + flags), expected) << flags;
  }
  EXPECT_EQ(output_of("stacks -r pool.wscope --state waiting"), "No time waiting during 10 ms\nlost: none\n");
}

TEST_F(Stacks, RefusesWhatItCannotDoAndWritesNothing) {
  save(TraceBuilder().run(7, 0ms).sleep(7, 1ms), "plain.wscope");
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"stacks -r plain.wscope -o out.folded", 1, "has no stacks\nhint: record again with waitscope record --stacks"},
      {"convert plain.wscope -o out.folded", 1, "has no stacks"},
      {"record -d 1ms -o out.folded", 2, "--stacks"},
      {"stacks --state blokced", 2, "did you mean blocked"},
      {"stacks --state unknown", 2, "not a state"},
      {"stacks --state running --slower 1ms", 2, "no effect"},
      {"stacks -r in.wscope --state running -o out.folded", 1, "has no samples"},
      {"stacks --by cpu", 2, "not a key for stacks"},
      {"stacks --unwind lbr", 2, "fp or dwarf"},
      {"stacks -r in.wscope --unwind dwarf", 2, "is for a live run"},
      {"stacks -o out.folded -o out.svg", 2, ".pb.gz"},
      {"stacks -f folded -- true", 125, "-o stacks.folded"},
  };
  for (const auto& [line, status, words] : cases) {
    const Outcome outcome = waitscope(line);
    EXPECT_EQ(outcome.status, status) << line;
    EXPECT_THAT(outcome.err, HasSubstr(words)) << line;
    EXPECT_FALSE(exists(folder / "out.folded")) << line;
  }
}

TEST_F(Stacks, NamesStayText) {
  save(hostile_names(), "odd.wscope");
  EXPECT_EQ(output_of("stacks -r odd.wscope -f folded"),
            R"(\x23x\x3b\r;a\x3bb\nc 5;</script><b>\x1b[2J\xff;[asleep] 2000000)"
            "\n");
  output_of("stacks -r odd.wscope -o odd.pb.gz");
  for (const std::string& text : {output_of("stacks -r odd.wscope"), output_of("stacks -r odd.wscope -f json"),
                                  output_of("stacks -r odd.wscope -f csv"), pprof({"-raw", "odd.pb.gz"})}) {
    EXPECT_THAT(text, HasSubstr("b\\nc 5"));
    EXPECT_EQ(text.find_first_of("\x1b\a\r\xff"), std::string::npos) << text;
  }
}

TEST_F(Stacks, PprofReadsTheSameTotals) {
  output_of("stacks -r in.wscope -o a.pb.gz");
  EXPECT_THAT(pprof({"-top", "-unit=ns", "a.pb.gz"}),
              AllOf(HasSubstr("Type: off_cpu"), HasSubstr("of 500000000ns total"), HasSubstr("lost: failed_walk 1"),
                    HasSubstr("300000000ns 60.00% do_nanosleep"), HasSubstr("420000000ns 84.00% main"),
                    HasSubstr("50000000ns 10.00% (cut)"), HasSubstr("30000000ns 6.00% (unknown)")));
  EXPECT_THAT(pprof({"-traces", "-tagfocus=state=blocked", "a.pb.gz"}),
              AllOf(HasSubstr("comm: app"), HasSubstr("100ms h main"), Not(HasSubstr("300ms"))));
  EXPECT_THAT(attempt(pprof_command({"-top", "-tagfocus=tid=7", "a.pb.gz"})).out, HasSubstr("500ms, 100% of 500ms"));

  TraceBuilder unit;
  unit.thread(7, "db", 7, "/a.slice/db.service").run(7, 0ms).sleep(7, 1ms).in("main").wake(7, 3ms).run(7, 3ms);
  save(unit, "unit.wscope");
  output_of("stacks -r unit.wscope -o unit.pb.gz");
  EXPECT_THAT(pprof({"-traces", "unit.pb.gz"}),
              AllOf(HasSubstr("cgroup: /a.slice/db.service"), HasSubstr("cgroup_name: db.service")));

  save(random_schedule({.seed = 3, .stacks = true}), "random.wscope");
  output_of("convert random.wscope -o b.pb.gz");
  const std::string json = output_of("stacks -r random.wscope -f json");
  const std::uint64_t total_ns = std::stoull(json.substr(json.find("\"total_ns\": ") + 12));
  EXPECT_THAT(pprof({"-top", "-unit=ns", "b.pb.gz"}), HasSubstr("of " + std::to_string(total_ns) + "ns total"));
}

/// Each has 1 ms, under one of a hundred callers.
StackProfile hundred_thousand_stacks() {
  StackProfile profile;
  StackTable table;
  const Task task{.tid = 7, .pid = 7, .comm = "app"};
  for (int leaf = 0; leaf < 100'000; ++leaf) {
    const StackRef stack = table.intern({{"caller" + std::to_string(leaf % 100)}, {"leaf" + std::to_string(leaf)}});
    profile.add(&task, STATE_ASLEEP, stack.get(), 1'000'000);
  }
  return profile;
}

TEST_F(Stacks, TheFlameGraphWorksInABrowser) {
  save(hostile_names(), "odd.wscope");
  output_of("stacks -r in.wscope -o a.html");
  output_of("stacks -r odd.wscope -o odd.html");
  output_of("stacks -r odd.wscope --state blocked -o empty.html");
  stacks_flame_graph(
      hundred_thousand_stacks(), {},
      [page = std::make_shared<std::ofstream>(folder / "big.html")](std::string_view piece) { *page << piece; });

  const std::string picked = "eval document.querySelector('#picked').textContent";
  const std::string matched = "eval document.querySelector('#matched').textContent";
  // Rows are 19 pixels high. The pixel is copied, because Chromium warns of a canvas that is read twice.
  const auto color_at = [](int percent, int row) {
    return "eval { const graph = document.querySelector('canvas'), pen = new OffscreenCanvas(1, 1).getContext('2d');"
           "pen.drawImage(graph, -Math.round(graph.width * " +
           std::to_string(percent) + " / 100), -" + std::to_string(row * 19 + 9) +
           "); pen.getImageData(0, 0, 1, 1).data.join() }";
  };
  const std::string asleep = R"("156,192,234,255")";
  const std::vector<std::pair<std::string, std::string>> steps_and_answers = {
      {picked, R"("all · 500 ms, 100% of all · waiting 20 ms, blocked 100 ms, asleep 380 ms")"},
      {"eval ['(cut): make the JIT keep', 'failed_walk 1'].every(text => document.body.innerText.includes(text))",
       "true"},
      {color_at(50, 3), asleep},
      {color_at(75, 3), R"("240,189,79,255")"},
      {"click canvas", "null"},
      {picked, R"("g · 300 ms, 60% of all · asleep 300 ms")"},
      {color_at(75, 3), asleep},
      {"key ArrowRight", "null"},
      {"key ArrowDown", "null"},
      {picked, R"("[blocked] · 100 ms, 20% of all · blocked 100 ms")"},
      {"key Escape", "null"},
      {color_at(50, 3), asleep},
      {"key /", "null"},
      {"type NANO", "null"},
      {matched, R"("300 ms, 60% of all, in 1 place")"},
      {"click #asleep", "null"},
      {matched, R"("no match")"},
      {picked, R"("all · 120 ms, 100% of all · waiting 20 ms, blocked 100 ms")"},
      {"scheme dark", "null"},
      {"eval getComputedStyle(document.body).backgroundColor", R"js("rgb(17, 21, 28)")js"},

      {"open odd.html", "null"},
      {"key /", "null"},
      {"type </script>", "null"},
      {color_at(75, 3), R"("229,138,224,255")"},
      {"key Enter", "null"},
      {picked, R"("</script><b>\\x1b[2J\\xff · 2 ms, 100% of all · asleep 2 ms")"},
      {"eval document.querySelectorAll('b').length", "0"},

      {"open empty.html", "null"},
      {picked, R"("all · 0 s, 0% of all")"},

      {"open big.html", "null"},
      {"key /", "null"},
      {"type leaf9999", "null"},
      {matched, R"("11 ms, <1% of all, in 11 places")"},
      {"eval { const graph = document.querySelector('canvas'); graph.getContext('2d')"
       ".getImageData(0, 3 * 19 + 9, graph.width, 1).data.includes(0x90) }",
       "true"},  // the alpha of a hidden match
      {"type 9", "null"},
      {"key Enter", "null"},
      {picked, R"("leaf99999 · 1 ms, <1% of all · asleep 1 ms")"},
  };

  Args command{"node", source_dir() / "tests/support/browser.js", folder / "profile", "a.html"};
  std::string expected;
  for (const auto& [step, answer] : steps_and_answers) {
    command.push_back(step);
    expected += answer + "\n";
  }
  const Outcome outcome = attempt(command);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, expected + "[]\n") << "the last line has the console's messages and any requests";
}

}  // namespace
}  // namespace waitscope::test
