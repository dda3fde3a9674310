#pragma once

#include <memory>
#include <span>

#include "views/figures.hpp"
#include "views/json_writer.hpp"
#include "views/table_view.hpp"

namespace waitscope {

/// JSON Lines: an object per snapshot or slow span.
std::unique_ptr<TableView> make_json_view(const Snapshot& settings, SortKey sort);

// The parts that reports share with tables. These write members of an object:
void write_kind(JsonWriter& json, std::string_view kind);
void write_time(JsonWriter& json, std::optional<std::int64_t> unix_ns);
void write_losses(JsonWriter& json, const Losses& lost);
void write_findings(JsonWriter& json, const Findings& findings, bool has_chains = false);
void write_figures(JsonWriter& json, std::span<const NamedFigure> figures);
void write_span(JsonWriter& json, const SlowSpan& span, const Facts& facts);
// And these a value:
void write_sentences(JsonWriter& json, const std::vector<std::string>& sentences);
void write_buckets(JsonWriter& json, const Histogram& histogram);
void write_grouping(JsonWriter& json, const Grouping& by);
void write_stack_or_null(JsonWriter& json, const StackRef& stack);
void write_chain(JsonWriter& json, const Chain& chain);
void write_key(JsonWriter& json, const RowKey& key, const Grouping& by);
void write_culprit(JsonWriter& json, const Culprit& culprit);
void write_pending(JsonWriter& json, const Pending& pending);
void write_open_calls(JsonWriter& json, const Snapshot& calls);
void write_rows(JsonWriter& json, const Snapshot& snapshot, SortKey sort);

}  // namespace waitscope
