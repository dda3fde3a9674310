#include "cli/outputs/profile_formats.hpp"

#include "analysis/stack_profiler.hpp"
#include "base/output_file.hpp"
#include "views/stacks/stack_view.hpp"

namespace waitscope {
namespace {

template <auto render>
class ProfileWriter final : public TraceWriter {
 public:
  explicit ProfileWriter(const std::string& path) : file_(path) {}

  void on_begin(const Timeline& timeline) override { profiler_.on_begin(timeline); }
  void on_event(const Event& event) override { profiler_.on_event(event); }
  void on_span(const Task& task, const Span& span) override { profiler_.on_span(task, span); }
  void on_end(std::uint64_t end_ns) override { profiler_.on_end(end_ns); }

  std::uint64_t commit() override {
    render(profiler_.profile(), {}, [&](std::string_view piece) { file_.write(piece); });
    file_.commit();
    return file_.size();
  }
  std::vector<std::string> notes() const override { return stack_notes(profiler_.profile()); }

 private:
  OutputFile file_;
  StackProfiler profiler_;
};

const auto all_profile_formats = std::to_array<WritableFormat>({
    {.name = "folded",
     .endings = {".folded"},
     .open_with = "flamegraph.pl or speedscope",
     .needs_scheduler_events = true,
     .needs_stacks = true,
     .open = open_writer<ProfileWriter<stacks_folded>>},
    {.name = "pprof",
     .endings = {".pb.gz"},
     .open_with = "go tool pprof",
     .needs_scheduler_events = true,
     .needs_stacks = true,
     .open = open_writer<ProfileWriter<stacks_pprof>>},
});

}  // namespace

std::span<const WritableFormat> profile_formats() { return all_profile_formats; }

}  // namespace waitscope
