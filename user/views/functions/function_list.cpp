#include "views/functions/function_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/csv_line.hpp"
#include "views/json_view.hpp"
#include "views/text_layout.hpp"

namespace waitscope {
namespace {

constexpr std::size_t widest_aligned_name = 40;

std::uint64_t unlisted_matches(const FilePlan& plan) {
  return plan.matches - std::min<std::uint64_t>(plan.matches, plan.functions.size());
}

std::string listed_copies_text(const FunctionPlan& function) {
  const std::uint32_t all = function.inlined_copies + function.missed_copies;
  std::string text = "inlined in " + counted(all, "place");
  if (function.missed_copies == 0) return text;
  return fmt::format("{}, of which {} cannot be probed", text, format_count(function.missed_copies));
}

/// Names are there to be copied, so no line is cut or wrapped.
void add_listed_file(TextLines& lines, const ListedFile& file) {
  if (!lines.empty()) lines.emplace_back();
  lines.push_back({file.path.empty() ? "the kernel" : terminal_safe(file.path), Tone::heading});
  std::size_t width = 0;
  for (const FunctionPlan& function : file.plan.functions) {
    const std::size_t own = display_width(terminal_safe(function.name));
    if (own <= widest_aligned_name) width = std::max(width, own);
  }
  for (const FunctionPlan& function : file.plan.functions) {
    const std::string name = terminal_safe(function.name);
    lines.push_back(
        {"  " +
         (function.signature.empty() ? name : pad_right(name, width) + "  " + terminal_safe(function.signature))});
    if (function.inlined_copies + function.missed_copies > 0) {
      lines.push_back({"    " + listed_copies_text(function), Tone::faint});
    }
    if (!function.refusal.empty()) {
      lines.push_back({"    cannot be probed: " + terminal_safe(function.refusal), Tone::alert});
    }
  }
  if (const std::uint64_t more = unlisted_matches(file.plan)) {
    lines.push_back({fmt::format("  ... and {} more; narrow the pattern", format_count(more)), Tone::faint});
  }
}

void write_listed_function(JsonWriter& json, const std::string& path, const FunctionPlan& function) {
  json.object([&] {
    json.key("function").value(function.name);
    json.key("signature").text_or_null(function.signature);
    json.key("file").text_or_null(path);
    json.key("inlined_copies").value(function.inlined_copies);
    json.key("missed_copies").value(function.missed_copies);
    json.key("refusal").text_or_null(function.refusal);
  });
}

std::string function_list_json(const std::vector<ListedFile>& files) {
  std::string out;
  JsonWriter json(out);
  json.object([&] {
    write_kind(json, "function_list");
    std::uint64_t unlisted = 0;
    json.key("functions").array([&] {
      for (const auto& [path, plan] : files) {
        for (const FunctionPlan& function : plan.functions) write_listed_function(json, path, function);
        unlisted += unlisted_matches(plan);
      }
    });
    json.key("unlisted").value(unlisted);
  });
  return out + '\n';
}

CsvLine listed_function_line(const std::string& path, const FunctionPlan& function) {
  CsvLine line;
  line.add("function", csv_text(function.name));
  line.add("signature", csv_text(function.signature));
  line.add("file", csv_text(path));
  line.add_figure("inlined_copies", function.inlined_copies);
  line.add_figure("missed_copies", function.missed_copies);
  line.add("refusal", csv_text(function.refusal));
  return line;
}

}  // namespace

std::string function_list(std::vector<ListedFile> files, TableFormat format, const TerminalStyle& style) {
  std::erase_if(files, [](const ListedFile& file) { return file.plan.functions.empty(); });
  for (ListedFile& file : files) {
    std::ranges::sort(file.plan.functions, {},
                      [](const FunctionPlan& one) { return std::tie(one.name, one.signature, one.refusal); });
  }
  if (format == TableFormat::json) return function_list_json(files);
  if (format == TableFormat::csv) {
    std::string out = listed_function_line("", {}).header();
    for (const auto& [path, plan] : files) {
      for (const FunctionPlan& function : plan.functions) out += listed_function_line(path, function).cells();
    }
    return out;
  }
  TextLines lines;
  for (const ListedFile& file : files) add_listed_file(lines, file);
  return printed(lines, style.colour);
}

}  // namespace waitscope
