#pragma once

#include <cstdint>
#include <memory>

#include "formats/slices/absences.hpp"
#include "formats/slices/function_tracks.hpp"
#include "formats/slices/sample_tracks.hpp"
#include "formats/slices/slice.hpp"
#include "formats/writers.hpp"

namespace waitscope {

/// Picks what a timeline viewer is shown. A Converter, made once the stream begins, puts that into the Output.
template <typename Output, typename Converter>
class ViewerWriter final : public TraceWriter {
 public:
  ViewerWriter(const std::string& path, const WriterOptions& options, auto... more)
      : output_(path, more...), options_(options) {}

  void on_begin(const Timeline& timeline) override {
    converter_ = std::make_unique<Converter>(timeline, output_);
    absences_ = std::make_unique<Absences>(timeline, [this](const Absence& absence) { show(absence); });
    if (timeline.header().facts.functions) functions_.emplace(timeline, *converter_, options_.slower_ns);
    if (timeline.header().facts.is_profile()) samples_.emplace(timeline, *converter_);
  }
  void on_event(const Event& event) override {
    converter_->advance(event.time_ns);
    if ((functions_ && functions_->event(event)) || (samples_ && samples_->event(event))) return;
    converter_->event(event);
    absences_->event(event);
  }
  void on_change(const ThreadState& thread, const Span& /*ended*/) override { converter_->change(thread); }
  void on_wait(const Wait& wait) override {
    if (wait.ns() < explained_wait_ns) return;
    converter_->wait(wait);
    if (functions_) functions_->occupy(wait.task.id, wait.start_ns, wait.end_ns);
  }
  void on_call(const Call& call) override {
    if (!options_.slower_ns || call.end_ns - call.start_ns > *options_.slower_ns) converter_->call(call);
  }
  void on_task_gone(const Task& task) override {
    if (functions_) functions_->task_gone(task);
    if (samples_) samples_->task_gone(task);
    converter_->task_gone(task);
  }
  void on_end(std::uint64_t end_ns) override {
    absences_->end(end_ns);
    if (functions_) functions_->end(end_ns);
    if (samples_) samples_->end();
    converter_->finish();
  }

  std::uint64_t size_so_far() const override { return output_.size_so_far(); }
  std::uint64_t commit() override { return output_.commit(); }
  std::vector<std::string> notes() const override { return functions_ ? functions_->notes() : TraceWriter::notes(); }

 private:
  void show(const Absence& absence) {
    converter_->sample(absence);
    if (absence.ns < explained_wait_ns) return;
    converter_->absence(absence);
    if (functions_) functions_->occupy(absence.task, absence.start_ns, absence.start_ns + absence.ns);
  }

  Output output_;
  WriterOptions options_;
  std::unique_ptr<Converter> converter_;
  std::unique_ptr<Absences> absences_;
  std::optional<FunctionTracks> functions_;
  std::optional<SampleTracks> samples_;
};

}  // namespace waitscope
