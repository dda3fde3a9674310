#include <fmt/core.h>

#include "base/units.hpp"
#include "views/csv_line.hpp"
#include "views/json_view.hpp"
#include "views/report_view.hpp"
#include "views/summary_text.hpp"

namespace waitscope {
namespace {

constexpr std::size_t usual_changes_per_verdict = 10;

std::string_view verdict_name(const Change& change) { return verdict_names[static_cast<std::size_t>(change.verdict)]; }

TextLines verdict_lines(const Comparison& comparison, Verdict verdict, std::size_t top, std::size_t width) {
  constexpr auto titles = std::to_array<std::string_view>({"Worse", "Better", "New", "Gone"});
  const Tone tone = verdict == Verdict::worse ? Tone::alert : verdict == Verdict::better ? Tone::good : Tone::plain;
  TextLines lines = {{}, {std::string(titles[static_cast<std::size_t>(verdict)]), Tone::heading}};
  std::size_t count = 0;
  for (const Change& change : comparison.changes) {
    if (change.verdict != verdict || ++count > top) continue;
    append_lines(lines, wrap_text("  " + change.text, width, tone));
    if (!change.why.empty()) append_lines(lines, wrap_text("    Why: " + change.why, width));
  }
  if (count > top) {
    lines.push_back(
        {fmt::format("  ... and {} more; --top {} shows all", format_count(count - top), count), Tone::faint});
  }
  return count > 0 ? lines : TextLines();
}

void write_compared_file(JsonWriter& json, const ComparedFile& file) {
  json.object([&] {
    json.key("file").value(file.name);
    json.key("duration_ns").value(file.duration_ns);
    write_losses(json, file.lost);
  });
}

void write_shift(JsonWriter& json, const Shift& shift) {
  json.key("measure").value(shift.measure);
  json.key("before").value(shift.before);
  json.key("after").value(shift.after);
}

void write_change(JsonWriter& json, const Change& change) {
  json.key("verdict").value(verdict_name(change));
  json.key("subject").value(change.subject_kind);
  json.key("name").value(change.subject);
  write_shift(json, change.shift);
  json.key("text").value(change.text);
  json.key("why").text_or_null(change.why);
  json.key("reason");
  if (!change.reason) return json.null();
  const ChangeReason& reason = *change.reason;
  json.object([&] {
    json.key("kind").value(reason.kind);
    json.key("name").value(reason.name);
    write_shift(json, reason.shift);
  });
}

void add_shift_cells(CsvLine& line, const std::string& prefix, const Shift& shift) {
  const auto figure = [&](std::uint64_t value) { return shift.measure.empty() ? "" : std::to_string(value); };
  line.add(prefix + "measure", shift.measure);
  line.add(prefix + "before", figure(shift.before));
  line.add(prefix + "after", figure(shift.after));
}

CsvLine line_of_change(std::string_view kind, const Change& change) {
  const ChangeReason reason = change.reason.value_or(ChangeReason());
  CsvLine line;
  line.add("kind", kind);
  line.add("subject", change.subject_kind);
  line.add("name", csv_text(change.subject));
  add_shift_cells(line, "", change.shift);
  line.add("reason_kind", reason.kind);
  line.add("reason_name", csv_text(reason.name));
  add_shift_cells(line, "reason_", reason.shift);
  line.add("text", csv_text(change.text));
  line.add("why", csv_text(change.why));
  return line;
}

}  // namespace

std::string comparison_text(const Comparison& comparison, const ViewOptions& options) {
  const std::size_t width = Page().width;
  TextLines lines = wrap_text(comparison.summary, width, Tone::heading);
  for (const Verdict verdict : {Verdict::worse, Verdict::better, Verdict::appeared, Verdict::gone}) {
    append_lines(lines,
                 verdict_lines(comparison, verdict, options.top > 0 ? options.top : usual_changes_per_verdict, width));
  }
  lines.emplace_back();
  append_lines(lines, note_lines(comparison.notes, width));
  for (const ComparedFile* file : {&comparison.baseline, &comparison.recording}) {
    append_lines(lines, wrap_text(terminal_safe(file->name) + " " + losses_text(file->lost), width));
  }
  return printed(lines, options.style.colour);
}

std::string comparison_json(const Comparison& comparison) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    write_kind(json, "comparison");
    write_compared_file(json.key("baseline"), comparison.baseline);
    write_compared_file(json.key("recording"), comparison.recording);
    json.key("summary").array([&] { json.value(comparison.summary); });
    json.key("changes").array([&] {
      for (const Change& change : comparison.changes) json.object([&] { write_change(json, change); });
    });
    write_sentences(json.key("notes"), comparison.notes);
  });
  return out + '\n';
}

std::string comparison_csv(const Comparison& comparison) {
  const CsvLine summary = line_of_change("summary", {.text = comparison.summary});
  std::string out = summary.header() + summary.cells();
  for (const Change& change : comparison.changes) out += line_of_change(verdict_name(change), change).cells();
  for (const std::string& note : comparison.notes) out += line_of_change("note", {.text = note}).cells();
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    const Shift lost{loss_names[reason], comparison.baseline.lost.counts[reason],
                     comparison.recording.lost.counts[reason]};
    if (lost.before > 0 || lost.after > 0) out += line_of_change("lost", {.shift = lost}).cells();
  }
  return out;
}

}  // namespace waitscope
