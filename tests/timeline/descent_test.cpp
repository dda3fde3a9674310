// Which threads of a stream -p, -t and --children pick.
#include <gmock/gmock.h>

#include <chrono>
#include <string>
#include <vector>

#include "support/trace_builder.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

std::vector<std::string> waiters_in(const TraceBuilder& trace, const Scope& scope) {
  struct Waiters : TimelineObserver {
    void on_wait(const Wait& wait) override { names.push_back(wait.task.comm); }
    std::vector<std::string> names;
  } waiters;
  Timeline timeline(scope);
  timeline.add_observer(waiters);
  trace.play(timeline);
  return waiters.names;
}

TEST(NamedTasks, ANumberStandsForItsFirstHolder) {
  TraceBuilder trace;
  trace.thread(500, "first").wake(500, 1ms, WakeKind::wakeup_new).run(500, 2ms).exit(500, 3ms);
  trace.thread(500, "later").wake(500, 4ms, WakeKind::wakeup_new).run(500, 5ms);

  EXPECT_THAT(waiters_in(trace, {.pids = {500}}), ElementsAre("first"));
  EXPECT_THAT(waiters_in(trace, {.pids = {500}, .children = true}), ElementsAre("first"));
  EXPECT_THAT(waiters_in(trace, {.tids = {500}}), ElementsAre("first"));
}

TEST(NamedTasks, DescendantsAreFoundInWhateverOrderTheyCome) {
  const std::vector<Task> tasks = {{.id = 1, .tid = 4, .pid = 4, .parent_pid = 3, .comm = "great"},
                                   {.id = 2, .tid = 3, .pid = 3, .parent_pid = 2, .comm = "grand"},
                                   {.id = 3, .tid = 9, .pid = 9, .parent_pid = 1, .comm = "stranger"},
                                   {.id = 4, .tid = 2, .pid = 2, .parent_pid = 800, .comm = "child"}};
  TraceBuilder trace;
  for (const Task& task : tasks) trace.add(0ms, task.id, TaskUpdate{&task});
  for (const Task& task : tasks) {
    const std::chrono::milliseconds at(10 * task.id);
    trace.add(at, idle_task, Wake{.target = task.id, .kind = WakeKind::wakeup_new});
    trace.add(at + 1ms, idle_task, Switch{.next = task.id})
        .add(at + 2ms, task.id, Switch{.prev_state = SWITCH_SLEEPING});
  }

  EXPECT_THAT(waiters_in(trace, {.pids = {800}, .children = true}), UnorderedElementsAre("child", "grand", "great"));
}

}  // namespace
}  // namespace waitscope::test
