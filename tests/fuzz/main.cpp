// libFuzzer's entry points for every reader. An input is an ordinary file, and goes the way that a user's does: its
// content picks the reader, so a reader's target is this program with that reader's seeds. scripts/fuzz runs it.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

#include "analysis/aggregator.hpp"
#include "analysis/stack_profiler.hpp"
#include "analysis/timeline_explainer.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "formats/readers.hpp"
#include "formats/text/line_formatter.hpp"
#include "fuzz/fuzz.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

void insist(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "broken rule: %s\n", rule);
  std::abort();
}

/// Holds a reader to the rules of a stream. It can also print the events as `replay` does, which decodes tracepoints.
class CheckedReplay : public TimelineObserver {
 public:
  explicit CheckedReplay(bool prints) : prints_(prints) {}

  void on_begin(const Timeline& timeline) override {
    insist(!now_ns_, "a stream begins once");
    now_ns_ = timeline.header().start_ns;
    if (prints_) lines_ = make_line_formatter(timeline, LineOptions{}, [](std::string_view /*lines*/) {});
  }
  void on_event(const Event& event) override {
    insist(now_ns_ && !has_ended, "events come between the beginning and the end");
    insist(event.time_ns >= *now_ns_, "events are in time order");
    now_ns_ = event.time_ns;
    if (lines_) lines_->event(event);
  }
  void on_task_gone(const Task& task) override {
    if (lines_) lines_->task_gone(task);
  }
  void on_end(std::uint64_t end_ns) override {
    insist(now_ns_ && end_ns >= *now_ns_, "a stream ends after its last event");
    if (lines_) lines_->flush();
    has_ended = true;
  }

  bool has_ended = false;

 private:
  bool prints_;
  std::unique_ptr<LineFormatter> lines_;
  std::optional<std::uint64_t> now_ns_;
};

void read_as_a_user_would(std::span<const std::uint8_t> bytes) {
  const Fd file(memfd_create("fuzz", MFD_CLOEXEC));
  insist(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "the input can be put in a file");
  Timeline timeline;
  Aggregator waits({.kind = &wait_table, .by = {{GroupKey::thread}}});
  Aggregator calls({.kind = &call_table, .by = {{GroupKey::syscall}}});
  // The content picks what else is tried, so that a file alone repeats a run. Printing a tracepoint costs a fork.
  const std::size_t choice = std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  CheckedReplay replay(choice % 8 == 0);
  timeline.add_observer(replay);
  timeline.add_observer(waits, true);
  timeline.add_observer(calls);
  StackProfiler profiler;
  timeline.add_observer(profiler);
  TimelineExplainer explainer(timeline, {});
  ReadOptions options;
  if (choice % 8 == 1) options.from_ns = std::uint64_t{1} << (choice / 8 % 34);
  try {
    read_recording("/proc/self/fd/" + std::to_string(file.get()), timeline, options);
    insist(replay.has_ended, "a stream that was read has ended");
    explainer.explain(waits.total());
  } catch (const Error& error) {
    insist(*error.what() != '\0' && !error.hint().empty(), "an error has a cause and a remedy");
  }
}

}  // namespace
}  // namespace waitscope::test

/// A small quarantine lets each run use the last one's memory again, where new pages would cost more than the run.
extern "C" const char* __asan_default_options() {
  return "quarantine_size_mb=16:malloc_context_size=4:allocator_release_to_os_interval_ms=-1";
}

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  if (*argc == 3 && std::string_view((*argv)[1]) == "--write-seeds") {
    waitscope::test::write_seeds((*argv)[2]);
    std::exit(0);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  waitscope::test::read_as_a_user_would({data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  // Plain damage keeps a share, for the code that recovers from it.
  const std::size_t new_size = seed % 8 == 0 ? 0 : waitscope::test::mutate_wscope_block({data, max_size}, size, seed);
  return new_size != 0 ? new_size : LLVMFuzzerMutate(data, size, max_size);
}
