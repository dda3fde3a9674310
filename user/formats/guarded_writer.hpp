#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "formats/writers.hpp"

namespace waitscope {

struct TraceDestination {
  std::string path;
  const WritableFormat* format;
  std::shared_ptr<const Fd> reservation;  // of a default name
};

/// A writer whose failure is kept instead of thrown. It is then closed, which frees its scratch space for the others.
class GuardedWriter final : public TraceWriter {
 public:
  /// Throws if the destination cannot be written.
  GuardedWriter(TraceDestination destination, const WriterOptions& options);

  void on_begin(const Timeline& timeline) override;
  void on_alarm(std::uint64_t time_ns) override;
  void on_event(const Event& event) override;
  void on_change(const ThreadState& thread, const Span& ended) override;
  void on_span(const Task& task, const Span& span) override;
  void on_wait(const Wait& wait) override;
  void on_call(const Call& call) override;
  void on_task_gone(const Task& task) override;
  void on_end(std::uint64_t end_ns) override;

  void tick(std::uint64_t now_ns) override;
  std::uint64_t size_so_far() const override { return writer_ ? writer_->size_so_far() : 0; }
  std::uint64_t commit() override;
  std::vector<std::string> notes() const override;

  const TraceDestination& destination() const { return destination_; }
  /// Null while it works.
  const std::exception_ptr& failure() const { return failure_; }
  /// True once after a failure.
  bool take_news();
  /// After a failure: the size of the readable part that it left, if any.
  std::optional<std::uint64_t> kept_bytes() const;

 private:
  template <typename Action>
  void guard(const Action& action);

  TraceDestination destination_;
  std::unique_ptr<TraceWriter> writer_;
  std::exception_ptr failure_;
  bool has_news_ = false;
  bool is_at_path_ = false;
  bool leaves_out_reasons_ = false;
  bool has_functions_ = false;
};

}  // namespace waitscope
