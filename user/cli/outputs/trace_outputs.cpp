#include "cli/outputs/trace_outputs.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/nearest.hpp"
#include "base/output_file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/outputs/default_recording.hpp"
#include "cli/outputs/profile_formats.hpp"
#include "cli/run/diagnostics.hpp"
#include "formats/redact.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t events_between_checks = 256;

std::span<const WritableFormat> trace_formats() {
  static const std::vector<WritableFormat> formats = [] {
    std::vector<WritableFormat> all(writable_formats().begin(), writable_formats().end());
    all.insert(all.end(), profile_formats().begin(), profile_formats().end());
    return all;
  }();
  return formats;
}

bool stdout_has_closed() {
  pollfd closed{STDOUT_FILENO, 0, 0};
  return poll(&closed, 1, 0) > 0;
}

std::string shown_path(const GuardedWriter& output) {
  return output.destination().path == "-" ? "stdout" : terminal_safe(output.destination().path);
}

std::string next_step(const GuardedWriter& output, const Facts& facts) {
  const WritableFormat& format = *output.destination().format;
  if (format.name != writable_formats().front().name) return fmt::format("open with {}", format.open_with);
  const std::string file = output.destination().path == "-" ? "FILE" : shown_path(output);
  if (facts.switches || facts.calls || facts.functions) return "waitscope report " + file;
  return (facts.is_profile() ? "waitscope stacks -r " : "waitscope replay ") + file;
}

}  // namespace

Flag trace_format_flag() {
  std::vector<std::string> names;
  for (const WritableFormat& format : trace_formats()) names.emplace_back(format.name);
  return {'f', "format", "FORMAT", join_alternatives(names) + ", whatever the ending", names};
}

Flag redact_flag() { return {0, "redact", "", "replace names, paths and the host's name with tokens"}; }

std::string trace_endings() {
  std::vector<std::string> endings;
  for (const WritableFormat& format : trace_formats()) endings.emplace_back(format.endings.front());
  return join_alternatives(endings);
}

std::vector<TraceDestination> read_trace_destinations(const Arguments& arguments) {
  const std::string name = arguments.last("format").value_or("");
  const WritableFormat& fallback = name.empty() ? writable_formats().front() : pick_format("", name, trace_formats());
  std::vector<TraceDestination> destinations;
  for (const std::string& path : output_paths(arguments)) {
    if (path == "-" && isatty(STDOUT_FILENO) != 0) {
      throw UsageError("a recording cannot be written to a terminal", "redirect stdout, or give -o a file");
    }
    destinations.push_back({path, path == "-" ? &fallback : &pick_format(path, name, trace_formats())});
  }
  if (destinations.empty()) {
    ReservedName recording = new_default_recording(fallback.endings.front());
    destinations.push_back({recording.path, &fallback, std::make_shared<Fd>(std::move(recording.reservation))});
  }
  return destinations;
}

std::string describe_losses(const Losses& lost) {
  std::string text;
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    if (lost.counts.at(reason) == 0) continue;
    text +=
        fmt::format("{}{} {}", text.empty() ? "" : ", ", format_count(lost.counts.at(reason)), loss_names.at(reason));
  }
  return text.empty() ? "none" : text;
}

std::string describe_bridges(const Timeline& timeline) {
  const std::uint64_t bridges = timeline.bridge_count();
  if (bridges == 0) return "";
  return fmt::format("  {} made-up {} the gaps for viewers; no figure rests on {}\n", format_count(bridges),
                     bridges == 1 ? "switch bridges" : "switches bridge", bridges == 1 ? "it" : "them");
}

TraceOutputs::TraceOutputs(const std::vector<TraceDestination>& destinations, TraceSettings settings)
    : settings_(std::move(settings)),
      timeline_(settings_.redact ? without_names(settings_.narrower) : settings_.narrower) {
  if (settings_.redact) {
    redactor_ = make_redactor(timeline_, settings_.narrower);
    first_ = redactor_.get();
  }
  for (const TraceDestination& destination : destinations) {
    timeline_.add_observer(outputs_.emplace_back(destination, settings_.writer), destination.format->wants_causes);
  }
}

void TraceOutputs::begin(const StreamHeader& header) {
  last_ns_ = header.start_ns;
  first_->begin(header);
}

void TraceOutputs::event(const Event& event) {
  if (cut_ns_) return;
  first_->event(event);
  last_ns_ = event.time_ns;
  if (++events_ % events_between_checks == 0) check_outputs();
}

void TraceOutputs::end(std::uint64_t end_ns) { first_->end(cut_ns_.value_or(end_ns)); }

void TraceOutputs::check_outputs() {
  const auto is_at_limit = [&](const GuardedWriter& output) { return output.size_so_far() >= settings_.max_bytes; };
  if (settings_.max_bytes && std::ranges::any_of(outputs_, is_at_limit)) cut_ns_ = last_ns_;
  if (settings_.throws_once_all_fail && !is_full() && is_done()) throw_if_failed();
}

std::vector<std::string> TraceOutputs::tick(std::uint64_t now_ns) {
  if (is_full()) return {};
  last_ns_ = std::max(last_ns_, now_ns);
  for (GuardedWriter& output : outputs_) output.tick(now_ns);
  check_outputs();
  std::vector<std::string> news;
  for (GuardedWriter& output : outputs_) {
    if (output.take_news() && !is_done())
      news.push_back(shown_path(output) + " takes no more; the other outputs go on");
  }
  return news;
}

bool TraceOutputs::is_done() const {
  return is_full() || std::ranges::all_of(outputs_, [](const GuardedWriter& output) { return bool(output.failure()); });
}

std::string TraceOutputs::commit(const std::function<void()>& before_each) {
  std::size_t width = 0;
  for (const GuardedWriter& output : outputs_) width = std::max(width, display_width(shown_path(output)));

  std::string lines;
  for (GuardedWriter& output : outputs_) {
    // Whatever is wrong with a trace that nobody will read is no failure.
    if (output.destination().path == "-" && stdout_has_closed()) continue;
    if (before_each) before_each();
    std::optional<std::uint64_t> bytes = output.commit();
    if (output.failure()) bytes = output.kept_bytes();
    if (!bytes) continue;
    lines +=
        fmt::format("  {}  {:>6}  {}{}\n", pad_right(shown_path(output), width), format_bytes(*bytes),
                    output.failure() ? "cut short, but readable: " : "", next_step(output, timeline_.header().facts));
    for (const std::string& note : output.notes()) lines += "    " + terminal_safe(note) + "\n";
  }
  return lines;
}

void TraceOutputs::throw_if_failed() const {
  std::exception_ptr last;
  for (const GuardedWriter& output : outputs_) {
    if (output.failure()) keep_failure(last, output.failure());
  }
  if (last) std::rethrow_exception(last);
}

}  // namespace waitscope
