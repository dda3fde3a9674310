#include "views/json_view.hpp"

#include <span>

#include "abi/call_text.hpp"
#include "base/units.hpp"
#include "views/figures.hpp"
#include "views/functions/function_data.hpp"
#include "views/row_text.hpp"
#include "views/stack_json.hpp"

namespace waitscope {
namespace {

constexpr int json_schema = 1;

/// All that identifies one thread's span, whatever the rows are grouped by.
Grouping span_grouping(const TableKind* kind) {
  Grouping by{{GroupKey::thread, GroupKey::cgroup, GroupKey::cpu}};
  if (kind->has_calls) by.keys.push_back(GroupKey::syscall);
  if (kind->has_functions) by.keys.insert(by.keys.end(), {GroupKey::function, GroupKey::field});
  return by;
}

void write_limit(JsonWriter& json, const LimitShare& share, const OwnerTable& owners) {
  json.object([&] {
    write_cgroup(json, share.limit.cgroup, owners);
    json.key("quota_us").value(share.limit.quota_us);
    json.key("period_us").value(share.limit.period_us);
    json.key("file").text_or_null(share.limit.file);
    json.key("ns").value(share.ns);
  });
}

void write_causes(JsonWriter& json, const Row& row, const Facts& facts, const OwnerTable& owners) {
  json.key("causes_ns").object([&] { write_figures(json, cause_figures(row.cause_ns, facts)); });
  json.key("culprits").array([&] {
    for (const Culprit& culprit : row.culprits) write_culprit(json, culprit, owners);
  });
  json.key("throttled_by");
  if (!facts.throttling) {
    json.null();
    return;
  }
  json.array([&] {
    for (const LimitShare& share : row.throttled_by) write_limit(json, share, owners);
  });
}

void write_states(JsonWriter& json, const Row& row, const Facts& facts) {
  json.key("time_ns").object([&] { write_figures(json, state_figures(row.time_ns, facts)); });
}

void write_function_times(JsonWriter& json, const Row& row, const Facts& facts) {
  write_states(json, row, facts_of_calls(row, facts));
  json.key("reasons_ns").object([&] { write_figures(json, call_reason_figures(row, facts)); });
}

void write_row(JsonWriter& json, const KeyedRow& keyed, const Snapshot& snapshot) {
  const Row& row = keyed.second;
  write_key(json, keyed.first, snapshot.by, snapshot.owners);
  json.key("partial").value(row.partial);
  write_figures(json, scalar_figures(row, snapshot.kind, snapshot.facts));
  json.key("buckets");
  snapshot.facts.times&& row.instants == 0 ? write_buckets(json, row.histogram) : json.null();
  if (snapshot.kind->has_functions) return write_function_times(json, row, snapshot.facts);
  write_states(json, row, snapshot.facts);
  if (snapshot.kind->has_causes) {
    write_causes(json, row, snapshot.facts, snapshot.owners);
    return;
  }
  json.key("errnos").object([&] {
    for (const auto& [code, count] : row.errnos) json.key(errno_name(code)).value(count);
  });
}

void write_pending_wait(JsonWriter& json, const PendingWait& wait, const OwnerTable& owners) {
  json.object([&] {
    const Grouping by = span_grouping(&wait_table);
    write_key(json, make_key(by, wait.task, wait.cpu), by, owners);
    json.key("ns").value(wait.ns);
    json.key("holder");
    wait.holder ? write_culprit(json, *wait.holder, owners) : json.null();
    json.key("throttled").value(wait.throttled);
  });
}

void write_heading(JsonWriter& json, const Snapshot& snapshot) {
  write_kind(json, snapshot.kind->key);
  json.key("final").value(snapshot.final);
  write_time(json, snapshot.end_unix_ns);
  json.key("duration_ns").value(duration_figure(snapshot));
  write_grouping(json.key("by"), snapshot.by);
  write_losses(json, snapshot.lost);
  json.key("pending");
  snapshot.kind->has_causes ? write_pending(json, snapshot) : json.null();
  if (!snapshot.kind->has_causes) write_open_calls(json.key("unreturned"), snapshot);
}

void write_call(JsonWriter& json, const SlowSpan& span) {
  const CallView call = call_of(span);
  const auto each_arg = [&] {
    for (std::size_t index = 0; index < arg_count(call); ++index) {
      std::string text;
      append_arg(text, call, index);
      json.key(arg_name(call, index)).value(text);
    }
  };
  json.key("args");
  span.args ? json.object(each_arg) : json.null();
  json.key("file").text_or_null(main_file(call));
  json.key("interrupted").value(span.error_code != 0 && was_interrupted(span.result));
}

class JsonView final : public TableView {
 public:
  JsonView(const Facts& facts, SortKey sort) : facts_(facts), sort_(sort) {}

  void snapshot(const Snapshot& snapshot, const Findings& findings, std::string& out) override {
    JsonWriter json(out);
    json.object([&] {
      write_heading(json, snapshot);
      write_findings(json, findings);
      write_rows(json.key("rows"), snapshot, sort_);
    });
    out += '\n';
  }

  void slow_span(const SlowSpan& span, std::string& out) override {
    JsonWriter json(out);
    json.object([&] {
      write_kind(json, span.kind->slow_key);
      write_span(json, span, facts_);
    });
    out += '\n';
  }

 private:
  Facts facts_;
  SortKey sort_;
};

}  // namespace

void write_kind(JsonWriter& json, std::string_view kind) {
  json.key("schema").value(json_schema);
  json.key("kind").value(kind);
}

void write_time(JsonWriter& json, std::optional<std::int64_t> unix_ns) {
  json.key("time").text_or_null(unix_ns ? format_iso_time(*unix_ns) : "");
}

void write_cgroup(JsonWriter& json, std::string_view path, const OwnerTable& owners) {
  json.key("cgroup").text_or_null(path);
  json.key("cgroup_name").text_or_null(owners.name_of(path));
}

void write_reason(JsonWriter& json, Reason reason, const Obstacle& on, const OwnerTable& owners) {
  json.key("reason").value(entry_of(reason).key);
  json.key("on").text_or_null(obstacle_text(reason, on));
  json.key("on_name").text_or_null(owners.name_of(obstacles_cgroup(reason, on)));
}

void write_key(JsonWriter& json, const RowKey& key, const Grouping& by, const OwnerTable& owners) {
  json.key("key").object([&] {
    if (key.overflow) {
      json.key("overflow").value(true);
      return;
    }
    for (const KeyField& field : key_fields(key, by)) json.key(field.name).value(field.value);
    if (by.has(GroupKey::field)) write_call_fields(json.key("fields"), key.fields);
  });
  if (by.has(GroupKey::field)) write_null_fields(json.key("null_fields"), key.fields);
  if (by.has(GroupKey::cgroup)) json.key("cgroup_name").text_or_null(owners.name_of(key.cgroup.value_or("")));
}

void write_buckets(JsonWriter& json, const Histogram& histogram) {
  json.array([&] {
    for (const Histogram::Bucket& bucket : histogram.buckets()) {
      json.array([&] {
        json.value(upper_bound_ns(bucket.index));
        json.value(bucket.count);
      });
    }
  });
}

void write_grouping(JsonWriter& json, const Grouping& by) {
  json.array([&] {
    for (const GroupKey key : by.keys) json.value(group_key_names[static_cast<std::size_t>(key)]);
  });
}

void write_figures(JsonWriter& json, std::span<const NamedFigure> figures) {
  for (const NamedFigure& figure : figures) json.key(figure.name).value(figure.value);
}

void write_stack_or_null(JsonWriter& json, const StackRef& stack) {
  stack ? json.object([&] { write_stack(json, stack.get()); }) : json.null();
}

void write_chain(JsonWriter& json, const Chain& chain, const OwnerTable& owners) {
  json.array([&] {
    for (const ChainLink& link : chain) {
      json.object([&] {
        json.key("comm").value(link.comm);
        json.key("pid").value(link.pid);
        json.key("tid").value(link.tid);
        write_cgroup(json, link.cgroup.value_or(""), owners);
        write_reason(json, link.reason, link.on, owners);
        json.key("ns").value(link.ns);
        write_stack_or_null(json.key("stack"), link.stack);
      });
    }
  });
}

void write_sentences(JsonWriter& json, const std::vector<std::string>& sentences) {
  json.array([&] {
    for (const std::string& sentence : sentences) json.value(sentence);
  });
}

void write_culprit(JsonWriter& json, const Culprit& culprit, const OwnerTable& owners) {
  json.object([&] {
    json.key("comm").value(culprit.comm);
    write_cgroup(json, culprit.cgroup.value_or(""), owners);
    json.key("pid").value(culprit.pid);
    json.key("cpu").value(culprit.cpu);
    json.key("ns").value(culprit.ns);
  });
}

void write_pending(JsonWriter& json, const Snapshot& waits) {
  const Pending& pending = waits.pending;
  json.object([&] {
    json.key("count").value(pending.count);
    json.key("oldest_ns").value(pending.oldest.empty() ? Figure() : pending.oldest.front().ns);
    json.key("oldest").array([&] {
      for (const PendingWait& wait : pending.oldest) write_pending_wait(json, wait, waits.owners);
    });
  });
}

void write_open_calls(JsonWriter& json, const Snapshot& calls) {
  if (!calls.facts.times) return json.null();
  const bool sees_sleeps = facts_of_row({}, calls.kind, calls.facts).sees_sleeps();
  const auto write_times = [&](const auto& times) {
    json.key("blocked_ns").value(sees_sleeps ? Figure(times.blocked_ns) : Figure());
    json.key("asleep_ns").value(sees_sleeps ? Figure(times.asleep_ns) : Figure());
  };
  const Grouping by{{GroupKey::thread, GroupKey::cgroup, calls.kind->usual_key}};
  json.object([&] {
    json.key("count").value(calls.open_calls.count);
    write_times(calls.open_calls);
    json.key("longest").array([&] {
      for (const CutCall& cut : calls.open_calls.longest) {
        json.object([&] {
          RowKey key = make_key(by, cut.task, std::nullopt, cut.call);
          if (calls.kind->has_functions) key.function = cut.function;
          write_key(json, key, by, calls.owners);
          json.key("ns").value(cut.ns);
          write_times(cut);
          json.key("inherited").value(cut.is_inherited);
          json.key("threads").value(cut.threads);
        });
      }
    });
  });
}

void write_findings(JsonWriter& json, const Findings& findings, const OwnerTable* owners) {
  write_sentences(json.key("summary"), findings.sentences());
  json.key("findings").array([&] {
    for (const Finding& finding : findings.list) {
      json.object([&] {
        json.key("cause").value(finding.key());
        json.key("text").value(finding.whole_text());
        json.key("remedy").text_or_null(finding.remedy);
        json.key("limit").text_or_null(finding.limit);
        json.key("ruled_out").text_or_null(finding.ruled_out);
        if (owners == nullptr) return;
        json.key("ns").value(finding.reason ? Figure(finding.ns) : Figure());
        json.key("on").text_or_null(finding.on);
        json.key("on_name").text_or_null(owners->name_of(finding.on_cgroup));
        write_chain(json.key("chain"), finding.chain, *owners);
      });
    }
  });
}

void write_losses(JsonWriter& json, const Losses& lost) {
  json.key("lost").object([&] {
    for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
      if (lost.counts[reason] > 0) json.key(loss_names[reason]).value(lost.counts[reason]);
    }
  });
}

void write_rows(JsonWriter& json, const Snapshot& snapshot, SortKey sort) {
  json.array([&] {
    for (const KeyedRow* row : sorted_rows(snapshot, sort)) json.object([&] { write_row(json, *row, snapshot); });
  });
}

void write_span(JsonWriter& json, const SlowSpan& span, const Facts& facts) {
  write_time(json, span.end_unix_ns);
  json.key("clock_ns").value(span.end_ns);
  const Grouping by = span_grouping(span.kind);
  write_key(json, key_of(span, by), by, span.owners);
  json.key("ns").value(span.ns);
  if (span.kind->has_causes) {
    write_causes(json, row_of(span), facts, span.owners);
    return;
  }
  if (span.function) {
    write_function_times(json, row_of(span), facts);
    write_reason(json, span.reason, span.on, span.owners);
    write_stack_or_null(json.key("stack"), span.stack);
    write_chain(json.key("chain"), span.chain, span.owners);
    return;
  }
  write_call(json, span);
  json.key("result").value(span.result);
  json.key("errno").text_or_null(span.error_code != 0 ? errno_name(span.error_code) : "");
  write_states(json, row_of(span), facts);
}

std::unique_ptr<TableView> make_json_view(const Snapshot& settings, SortKey sort) {
  return std::make_unique<JsonView>(settings.facts, sort);
}

}  // namespace waitscope
