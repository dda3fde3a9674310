#include "host/tracefs.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"

namespace waitscope::test {
namespace {

class Tracefs : public testing::Test {
 protected:
  Tracefs() {
    for (const char* event : {"irq/softirq_entry", "irq/softirq_exit", "sched/sched_switch", "sched/sched_stat_wait",
                              "a/twin", "b/twin", "lock/contention_end", "syscalls/sys_enter_read"}) {
      add(event);
    }
  }

  void add(const std::string& event) const {
    create_directories(events / event);
    write_text(events / event / "format", event);
  }

  std::string selected(const std::vector<std::string>& items) const {
    try {
      const EventSelection selection = select_events(items, events);
      std::string text = std::string(selection.sched ? "SCHED " : "") + (selection.syscalls ? "CALLS " : "");
      for (const EventType& format : selection.tracepoints) text += format.text + " ";
      return text;
    } catch (const UsageError& error) {
      return error.what() + ("; " + error.hint());
    }
  }

  ScratchDir folder;
  std::filesystem::path events = folder / "trace fs" / "events";
};

TEST_F(Tracefs, SelectsEachEventOnce) {
  EXPECT_EQ(selected({"irq:softirq_exit", "irq/softirq_exit", "softirq_exit"}), "irq/softirq_exit ");
  EXPECT_EQ(selected({"irq:*", "soft*", "irq"}), "irq/softirq_entry irq/softirq_exit ");
  EXPECT_EQ(selected({"sched:*"}), "SCHED sched/sched_stat_wait ");
  EXPECT_EQ(selected({"sys_enter_read"}), "syscalls/sys_enter_read ");
  EXPECT_EQ(selected({"sys_enter_read", "syscalls"}), "CALLS ");
  EXPECT_EQ(selected({"*_e[nx][di]*"}), "irq/softirq_exit ");
}

TEST_F(Tracefs, ExplainsWhatItCannotServe) {
  EXPECT_THAT(selected({"irq:softirq_entyr"}), testing::HasSubstr("did you mean irq:softirq_entry"));
  EXPECT_THAT(selected({"twin"}), testing::HasSubstr("choose a:twin or b:twin"));
  EXPECT_THAT(selected({"lock:*"}), testing::HasSubstr("could hang"));
  for (std::size_t i = 0; i <= max_tracepoints; ++i) add("many/e" + std::to_string(i));
  EXPECT_THAT(selected({"many:*"}), testing::HasSubstr("257 tracepoints, and the limit is 256"));
}

TEST_F(Tracefs, IsFoundWhereverItIsMounted) {
  write_text(folder / "mounts", "proc /proc proc rw 0 0\n");
  EXPECT_THAT([&] { find_tracefs_events(folder / "mounts"); },
              testing::Throws<Error>(testing::Property(&Error::hint, testing::HasSubstr("mount -t tracefs"))));
  write_text(folder / "mounts", "none " + folder.path().string() + "/trace\\040fs tracefs rw 0 0\n");
  EXPECT_EQ(find_tracefs_events(folder / "mounts"), events);
}

}  // namespace
}  // namespace waitscope::test
