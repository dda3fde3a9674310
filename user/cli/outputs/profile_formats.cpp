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

  static std::unique_ptr<TraceWriter> open(const std::string& path, const WriterOptions& /*options*/) {
    return std::make_unique<ProfileWriter>(path);
  }

  void on_begin(const Timeline& timeline) override { profiler_.on_begin(timeline); }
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

constexpr auto folded_endings = std::to_array<std::string_view>({".folded"});
constexpr auto pprof_endings = std::to_array<std::string_view>({".pb.gz"});

constexpr auto all_profile_formats = std::to_array<WritableFormat>({
    {.name = "folded",
     .endings = folded_endings,
     .open_with = "flamegraph.pl or speedscope",
     .needs_scheduler_events = true,
     .needs_stacks = true,
     .open = ProfileWriter<stacks_folded>::open},
    {.name = "pprof",
     .endings = pprof_endings,
     .open_with = "go tool pprof",
     .needs_scheduler_events = true,
     .needs_stacks = true,
     .open = ProfileWriter<stacks_pprof>::open},
});

}  // namespace

std::span<const WritableFormat> profile_formats() { return all_profile_formats; }

}  // namespace waitscope
