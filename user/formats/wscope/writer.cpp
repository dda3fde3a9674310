#include <algorithm>

#include "base/output_file.hpp"
#include "formats/writers.hpp"
#include "formats/wscope/encoder.hpp"
#include "model/reason_events.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

/// With the time between two ticks, this stays under the second that a crash may cost.
constexpr std::uint64_t flush_after_ns = 700'000'000;

/// Task::in_scope and the choice of calls already carry the narrower scope. Only its CPUs must be applied on reading.
Scope narrowed_scope(const Scope& recorded, const Scope& narrower) {
  Scope scope = recorded.narrowed_by(narrower);
  if (narrower.cpus.empty()) return scope;
  std::erase_if(scope.cpus, [&](std::uint32_t cpu) { return cpu >= max_cpus || !recorded.has_cpu(cpu); });
  if (scope.cpus.empty()) throw UsageError("--cpu names none of the CPUs in the recording's scope", "leave out --cpu");
  return scope;
}

class WscopeWriter : public TraceWriter {
 public:
  explicit WscopeWriter(const std::string& path)
      : file_(path), encoder_([this](const wscope::Label& /*label*/, std::string_view block) { write(block); }) {}

  void on_begin(const Timeline& timeline) override {
    timeline_ = &timeline;
    StreamHeader header = timeline.header();
    header.scope = narrowed_scope(header.scope, timeline.narrower());
    encoder_.begin(header);
  }

  void on_event(const Event& event) override {
    const auto* update = std::get_if<TaskUpdate>(&event.payload);
    // A chain leads out of any scope.
    if (event.stack != nullptr && !is_reason_event(event) && !timeline_->task(event.task).in_scope) {
      return encoder_.event({event.time_ns, event.cpu, event.task, event.payload});
    }
    if (update == nullptr) return encoder_.event(event);
    encoder_.event({event.time_ns, event.cpu, event.task, TaskUpdate{&timeline_->task(update->task->id)}});
  }

  void on_end(std::uint64_t end_ns) override {
    encoder_.end(end_ns);
    timeline_ = nullptr;
  }

  void tick(std::uint64_t now_ns) override {
    if (timeline_ == nullptr) return;
    if (!is_live_ || now_ns == 0 || now_ns >= ticked_ns_ + flush_after_ns) {
      ticked_ns_ = now_ns;
      encoder_.flush(now_ns);
    }
    if (!is_live_) file_.publish();
    is_live_ = true;
  }

  std::uint64_t size_so_far() const override { return file_.size(); }

  std::uint64_t commit() override {
    file_.commit();
    return file_.size();
  }

 private:
  void write(std::string_view block) {
    try {
      file_.write(block);
      if (is_live_) file_.flush();
    } catch (const Error& error) {
      if (!is_live_ || file_.is_stream()) throw;
      throw Error(error.what(), "the file holds the recording until then, and can be read; " + error.hint());
    }
  }

  OutputFile file_;
  wscope::Encoder encoder_;
  const Timeline* timeline_ = nullptr;  // while the stream lasts
  bool is_live_ = false;
  std::uint64_t ticked_ns_ = 0;
};

}  // namespace

const WritableFormat wscope_writer{.name = "wscope",
                                   .endings = {".wscope"},
                                   .open_with = "waitscope sched --read",
                                   .holds_untimed_calls = true,
                                   .holds_reasons = true,
                                   .readable_in_part = true,
                                   .open = open_writer<WscopeWriter>};

}  // namespace waitscope
