#include "cli/flags/table_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/units.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/function_flags.hpp"
#include "cli/run/diagnostics.hpp"

namespace waitscope {
namespace {

using FormatName = std::pair<std::string_view, TableFormat>;
constexpr auto table_format_names =
    std::to_array<FormatName>({{"text", TableFormat::text}, {"json", TableFormat::json}, {"csv", TableFormat::csv}});
constexpr auto table_endings = std::to_array<FormatName>({{".txt", TableFormat::text},
                                                          {".log", TableFormat::text},
                                                          {".json", TableFormat::json},
                                                          {".jsonl", TableFormat::json},
                                                          {".csv", TableFormat::csv}});

UsageError unknown_key(const std::string& name, const TableKind* kind) {
  const std::string cause = fmt::format("--by: '{}' is not a key here", name);
  if (name == "function" || name == "field") return {cause, "use waitscope functions"};
  if (name == "syscall" && kind->has_functions) return {cause, "use waitscope syscalls"};
  if (name == "syscall") return {cause, "waits have no syscall; use waitscope syscalls"};
  if (name == "pid" || name == "tid") return {cause, name == "pid" ? "use --by process" : "use --by thread"};
  return {cause, suggest(name, key_choices(kind), "choose from " + join_alternatives(key_choices(kind)))};
}

TableFormat format_by_name(const std::string& name) {
  if (const auto format = table_format_named(name)) return *format;
  throw UsageError("--format: '" + name + "' is not a format for tables", "choose text, json or csv");
}

TableFormat format_by_ending(const std::string& path) {
  if (const auto format = table_format_of(path)) return *format;
  throw UsageError("cannot tell a table format from the name " + path,
                   "end it in .txt, .json or .csv, or add -f; for a trace, use waitscope record or convert");
}

std::vector<TableDestination> read_destinations(const Arguments& arguments) {
  const auto name = arguments.last("format");
  const auto forced = name ? std::optional(format_by_name(*name)) : std::nullopt;
  std::vector<TableDestination> destinations;
  for (const std::string& path : output_paths(arguments)) {
    destinations.push_back({path, forced ? *forced : format_by_ending(path)});
  }
  if (!destinations.empty()) return destinations;

  if (name && forced != TableFormat::text && !arguments.command.empty() && !arguments.has("list")) {
    throw UsageError(fmt::format("the command's own output would be mixed into the {}", *name),
                     fmt::format("write it to a file: -o waitscope.{}", *name));
  }
  return {{"-", forced.value_or(TableFormat::text)}};
}

/// Also settles where the values of --field show.
void read_function_tables(const Arguments& arguments, TableOptions& options) {
  if (arguments.operands.empty() && !arguments.has("read")) {
    throw UsageError("no function is named",
                     "name one, as in: waitscope functions -p 800 'shop::*'; --list shows what a name matches");
  }
  options.functions =
      read_function_options(arguments, arguments.operands.empty() ? std::vector<std::string>{"*"} : arguments.operands);
  if (arguments.operands.empty()) options.functions.query.targets.clear();
  std::vector<std::string>& labels = options.view.field_labels;
  for (const FieldQuery& field : options.functions.query.fields) {
    if (field.allowed == 0) labels.push_back(field.label);
  }

  std::vector<GroupKey>& keys = options.by.keys;
  if (!labels.empty() && !options.slower_ns && !options.by.has(GroupKey::field) && !arguments.has("list")) {
    if (arguments.has("by")) {
      print_notes({"the values of --field show only with --slower, or with field among the keys of --by"});
    } else {
      keys.push_back(GroupKey::field);
    }
  }
  if (!options.by.has(GroupKey::field)) return;
  if (labels.empty()) throw UsageError("--by field needs a field", "name one, as in --field 'order->id'");
  if (!options.by.has(GroupKey::function)) keys.insert(keys.begin(), GroupKey::function);
}

}  // namespace

std::vector<std::string> key_choices(const TableKind* kind) {
  std::vector<std::string> names(group_key_names.begin(), group_key_names.end());
  if (!kind->has_calls) std::erase(names, "syscall");
  if (!kind->has_functions)
    std::erase_if(names, [](const auto& name) { return name == "function" || name == "field"; });
  names.emplace_back("none");
  return names;
}

std::size_t read_top(const Arguments& arguments) {
  const auto text = arguments.last("top");
  if (!text) return 0;
  if (text == "all") return SIZE_MAX;
  const std::uint64_t rows = to_number(*text).value_or(0);
  if (rows == 0) throw UsageError("--top: '" + *text + "' is not a number of rows", "give 1 or more, or all");
  return rows;
}

std::string file_ending(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  std::string ending = name.substr(std::min(name.rfind('.'), name.size()));
  for (char& letter : ending) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return ending;
}

std::optional<TableFormat> table_format_named(const std::string& name) {
  const auto* found = std::ranges::find(table_format_names, name, &FormatName::first);
  return found != table_format_names.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<TableFormat> table_format_of(const std::string& path) {
  const std::string ending = file_ending(path);
  if (ending.empty()) return TableFormat::text;
  const auto* found = std::ranges::find(table_endings, ending, &FormatName::first);
  return found != table_endings.end() ? std::optional(found->second) : std::nullopt;
}

FlagGroup table_flags(const TableKind* kind) {
  const std::vector<std::string_view> sort_keys = sort_key_names(kind);
  return {"Output",
          {{0, "by", "KEYS",
            fmt::format("a row per {} (default {}{})", join_alternatives(key_choices(kind)),
                        group_key_names.at(static_cast<std::size_t>(kind->usual_key)),
                        kind->has_functions ? "; with --field and no --slower, also field" : ""),
            key_choices(kind)},
           {0,
            "sort",
            "KEY",
            fmt::format("order rows by {} (default {})", join_alternatives({sort_keys.begin(), sort_keys.end()}),
                        sort_key_name(SortKey::standard, kind)),
            {sort_keys.begin(), sort_keys.end()}},
           {0, "top", "N", "how many rows the text shows, or all; JSON and CSV are never cut"},
           {'i', "interval", "TIME", "report this often; 0 for the summary alone (default 1s, or 0 with CMD or -r)"},
           {0, "slower", "TIME", fmt::format("print a line whenever a {} takes longer than TIME", kind->noun)},
           {'o', "output", "FILE", "write to FILE (.txt, .json or .csv), or - for stdout; may be repeated"},
           {'f', "format", "FORMAT", "text, json or csv, whatever the ending", {"text", "json", "csv"}}}};
}

Grouping read_grouping(const Arguments& arguments, const TableKind* kind) {
  const std::vector<std::string> names = list_items(arguments, "by");
  if (names.empty()) return {{kind->usual_key}};
  const std::vector<std::string> choices = key_choices(kind);
  Grouping by;
  for (const std::string& name : names) {
    if (std::ranges::find(choices, name) == choices.end()) throw unknown_key(name, kind);
    if (name != "none") {
      by.keys.push_back(static_cast<GroupKey>(std::ranges::find(group_key_names, name) - group_key_names.begin()));
    } else if (names.size() > 1) {
      throw UsageError("--by: none cannot go with other keys", "give it alone, for a single row of totals");
    }
  }
  return by;
}

std::optional<std::chrono::nanoseconds> read_interval(const Arguments& arguments) {
  using namespace std::chrono_literals;
  const auto interval =
      duration_value(arguments, "interval").value_or(arguments.command.empty() && !arguments.has("read") ? 1s : 0s);
  if (interval == 0s) return std::nullopt;
  if (interval < 1ms)
    throw UsageError("--interval: it must be at least 1ms", "for single waits or calls, use --slower");
  return interval;
}

TableOptions read_table_options(const Arguments& arguments, const TableKind* kind) {
  TableOptions options{.by = read_grouping(arguments, kind),
                       .view = {.top = read_top(arguments)},
                       .interval = read_interval(arguments),
                       .destinations = read_destinations(arguments)};
  if (const auto key = arguments.last("sort")) options.view.sort = parse_sort_key(*key, kind);
  if (const auto slower = duration_value(arguments, "slower")) {
    options.slower_ns = static_cast<std::uint64_t>(slower->count());
  }
  if (kind->has_functions) read_function_tables(arguments, options);
  return options;
}

}  // namespace waitscope
