#include "formats/text/text_writer.hpp"

#include <utility>

#include "base/output_file.hpp"
#include "formats/left_out.hpp"

namespace waitscope {
namespace {

class LineWriter final : public TraceWriter {
 public:
  explicit LineWriter(const std::string& path, LineOptions options = {}) : file_(path), options_(std::move(options)) {}

  void on_begin(const Timeline& timeline) override {
    facts_ = timeline.header().facts;
    lines_ = make_line_formatter(timeline, options_, [this](std::string_view text) { file_.write(text); });
  }
  void on_event(const Event& event) override { lines_->event(event); }
  void on_task_gone(const Task& task) override { lines_->task_gone(task); }
  void on_end(std::uint64_t /*end_ns*/) override { lines_->flush(); }

  void tick(std::uint64_t /*now_ns*/) override {
    if (!lines_ || !file_.is_stream()) return;
    lines_->flush();
    file_.flush();
  }
  std::uint64_t size_so_far() const override { return file_.size(); }

  std::uint64_t commit() override {
    file_.commit();
    return file_.size();
  }
  std::vector<std::string> notes() const override {
    return options_.layout == LineLayout::kernel ? with_note_on_stacks({}, facts_) : std::vector<std::string>{};
  }

 private:
  OutputFile file_;
  LineOptions options_;
  Facts facts_;
  std::unique_ptr<LineFormatter> lines_;
};

}  // namespace

std::unique_ptr<TraceWriter> open_line_writer(const std::string& path, LineOptions options) {
  return std::make_unique<LineWriter>(path, std::move(options));
}

/// What the kernel's `trace` file would hold. docs/text.md describes it.
const WritableFormat text_writer{
    .name = "text", .endings = {".txt"}, .open_with = "ui.perfetto.dev or a pager", .open = open_writer<LineWriter>};

}  // namespace waitscope
