#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "capture/function_options.hpp"
#include "usage/command.hpp"
#include "views/table_view.hpp"

namespace waitscope {

struct TableDestination {
  std::string path;
  TableFormat format = TableFormat::text;

  bool operator==(const TableDestination&) const = default;
};

/// What `sched`, `syscalls` and `functions` show, and where.
struct TableOptions {
  Grouping by;
  ViewOptions view;
  std::optional<std::chrono::nanoseconds> interval;
  std::optional<std::uint64_t> slower_ns;
  std::vector<TableDestination> destinations;
  FunctionOptions functions;
};

FlagGroup table_flags(const TableKind* kind);
/// What --by takes.
std::vector<std::string> key_choices(const TableKind* kind);
/// Throws a UsageError for a bad value.
TableOptions read_table_options(const Arguments& arguments, const TableKind* kind);

/// --top: 0 without it, and SIZE_MAX for all.
std::size_t read_top(const Arguments& arguments);
/// ".json", in lower case; empty if the name has no dot.
std::string file_ending(const std::string& path);
// By --format's value, and by a file's ending. Null if it is none of them.
std::optional<TableFormat> table_format_named(const std::string& name);
std::optional<TableFormat> table_format_of(const std::string& path);

/// --by, or this kind's default.
Grouping read_grouping(const Arguments& arguments, const TableKind* kind);
/// --interval: null for 0, and by default with CMD or --read.
std::optional<std::chrono::nanoseconds> read_interval(const Arguments& arguments);

}  // namespace waitscope
