#pragma once

#include <cstdint>
#include <memory>

#include "formats/slices/absences.hpp"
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
  }
  void on_event(const Event& event) override {
    converter_->event(event);
    absences_->event(event);
  }
  void on_change(const ThreadState& thread, const Span& /*ended*/) override { converter_->change(thread); }
  void on_wait(const Wait& wait) override {
    if (wait.ns() >= explained_wait_ns) converter_->wait(wait);
  }
  void on_call(const Call& call) override {
    if (!options_.slower_ns || call.end_ns - call.start_ns > *options_.slower_ns) converter_->call(call);
  }
  void on_task_gone(const Task& task) override { converter_->task_gone(task); }
  void on_end(std::uint64_t end_ns) override {
    absences_->end(end_ns);
    converter_->finish();
  }

  std::uint64_t size_so_far() const override { return output_.size_so_far(); }
  std::uint64_t commit() override { return output_.commit(); }

 private:
  void show(const Absence& absence) {
    converter_->sample(absence);
    if (absence.ns >= explained_wait_ns) converter_->absence(absence);
  }

  Output output_;
  WriterOptions options_;
  std::unique_ptr<Converter> converter_;
  std::unique_ptr<Absences> absences_;
};

}  // namespace waitscope
