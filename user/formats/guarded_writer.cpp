#include "formats/guarded_writer.hpp"

#include <filesystem>
#include <utility>

#include "base/output_file.hpp"
#include "model/reason_events.hpp"
#include "timeline/timeline.hpp"

namespace waitscope {

GuardedWriter::GuardedWriter(TraceDestination destination, const WriterOptions& options)
    : destination_(std::move(destination)), writer_(destination_.format->open(destination_.path, options)) {}

template <typename Action>
void GuardedWriter::guard(const Action& action) {
  if (!writer_) return;
  try {
    action();
  } catch (const std::exception& error) {
    failure_ = std::current_exception();
    if (dynamic_cast<const Displaced*>(&error) != nullptr) is_at_path_ = false;
    has_news_ = true;
    writer_.reset();
  }
}

void GuardedWriter::on_begin(const Timeline& timeline) {
  leaves_out_reasons_ = timeline.header().facts.reasons && !destination_.format->holds_reasons;
  has_functions_ = timeline.header().facts.functions && !destination_.format->needs_scheduler_events;
  guard([&] { writer_->on_begin(timeline); });
}

void GuardedWriter::on_alarm(std::uint64_t time_ns) {
  guard([&] { writer_->on_alarm(time_ns); });
}

void GuardedWriter::on_event(const Event& event) {
  if (leaves_out_reasons_ && is_reason_event(event)) return;
  guard([&] { writer_->on_event(event); });
}

void GuardedWriter::on_change(const ThreadState& thread, const Span& ended) {
  guard([&] { writer_->on_change(thread, ended); });
}

void GuardedWriter::on_span(const Task& task, const Span& span) {
  guard([&] { writer_->on_span(task, span); });
  wants_spans = writer_ && writer_->wants_spans;
}

void GuardedWriter::on_wait(const Wait& wait) {
  guard([&] { writer_->on_wait(wait); });
}

void GuardedWriter::on_call(const Call& call) {
  guard([&] { writer_->on_call(call); });
}

void GuardedWriter::on_task_gone(const Task& task) {
  guard([&] { writer_->on_task_gone(task); });
}

void GuardedWriter::on_end(std::uint64_t end_ns) {
  guard([&] { writer_->on_end(end_ns); });
}

void GuardedWriter::tick(std::uint64_t now_ns) {
  guard([&] {
    writer_->tick(now_ns);
    is_at_path_ = true;
  });
}

std::uint64_t GuardedWriter::commit() {
  std::uint64_t bytes = 0;
  guard([&] { bytes = writer_->commit(); });
  return bytes;
}

std::vector<std::string> GuardedWriter::notes() const {
  if (!writer_) return {};
  std::vector<std::string> notes = writer_->notes();
  // Nobody takes a profile of stacks for the whole recording.
  if (leaves_out_reasons_ && !destination_.format->needs_stacks) {
    notes.push_back(std::string("left out the reasons") + (has_functions_ ? ", but for each call's sums" : "") +
                    ": a .wscope file holds them");
  }
  return notes;
}

bool GuardedWriter::take_news() { return std::exchange(has_news_, false); }

std::optional<std::uint64_t> GuardedWriter::kept_bytes() const {
  if (!is_at_path_ || !destination_.format->readable_in_part || destination_.path == "-") return std::nullopt;
  std::error_code error;
  const std::uint64_t bytes = std::filesystem::file_size(destination_.path, error);
  return error ? std::nullopt : std::optional(bytes);
}

}  // namespace waitscope
