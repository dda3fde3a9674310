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
/// With their chains, if there are owners to name those by.
void write_findings(JsonWriter& json, const Findings& findings, const OwnerTable* owners = nullptr);
/// A path under `cgroup`, and beside it `cgroup_name`.
void write_cgroup(JsonWriter& json, std::string_view path, const OwnerTable& owners);
/// `key`, and `cgroup_name` if that has a cgroup. A name can come late, so it is no part of what identifies a row.
void write_key(JsonWriter& json, const RowKey& key, const Grouping& by, const OwnerTable& owners);
void write_reason(JsonWriter& json, Reason reason, const Obstacle& on, const OwnerTable& owners);
void write_figures(JsonWriter& json, std::span<const NamedFigure> figures);
void write_span(JsonWriter& json, const SlowSpan& span, const Facts& facts);
// And these a value:
void write_sentences(JsonWriter& json, const std::vector<std::string>& sentences);
void write_buckets(JsonWriter& json, const Histogram& histogram);
void write_grouping(JsonWriter& json, const Grouping& by);
void write_stack_or_null(JsonWriter& json, const StackRef& stack);
void write_chain(JsonWriter& json, const Chain& chain, const OwnerTable& owners);
void write_culprit(JsonWriter& json, const Culprit& culprit, const OwnerTable& owners);
void write_pending(JsonWriter& json, const Snapshot& waits);
void write_open_calls(JsonWriter& json, const Snapshot& calls);
void write_rows(JsonWriter& json, const Snapshot& snapshot, SortKey sort);

}  // namespace waitscope
