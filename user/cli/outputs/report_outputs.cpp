#include "cli/outputs/report_outputs.hpp"

#include "base/error.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/table_flags.hpp"

namespace waitscope {
namespace {

std::optional<TableFormat> report_format(const Arguments& arguments, const std::string& path) {
  const auto name = arguments.last("format");
  const std::string ending = file_ending(path);
  if (name ? name == "html" : ending == ".html" || ending == ".htm") return std::nullopt;
  if (const auto format = name ? table_format_named(*name) : table_format_of(path)) return format;
  if (name) throw UsageError("--format: '" + *name + "' is not a format for reports", "choose text, json, csv or html");
  throw UsageError("cannot tell a report's format from the name " + path,
                   "end it in .txt, .json, .csv or .html, or add -f; for a trace, use waitscope convert");
}

}  // namespace

Flag report_output_flag() {
  return {'o', "output", "FILE", "write to FILE (.txt, .json, .csv or .html), or - for stdout; may be repeated"};
}

Flag report_format_flag() {
  return {'f', "format", "FORMAT", "text, json, csv or html, whatever the ending", {"text", "json", "csv", "html"}};
}

std::vector<ReportOutput> open_report_outputs(const Arguments& arguments) {
  std::vector<ReportOutput> outputs;
  for (const std::string& path : output_paths_or_stdout(arguments)) {
    const auto format = report_format(arguments, path);
    if (format != TableFormat::text && !arguments.has("output") && !arguments.command.empty()) {
      const std::string name = arguments.all("format").back();
      throw UsageError("the command's own output would be mixed into the " + name,
                       "write it to a file: -o waitscope." + name);
    }
    outputs.push_back({format, std::make_unique<OutputFile>(path)});
  }
  return outputs;
}

}  // namespace waitscope
