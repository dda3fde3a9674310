// waitscope's JSON Lines as a consumer reads them. Nothing here is shared with the code that writes them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace waitscope::test {

/// An object of numbers. Nulls are left out, so `at` throws for them.
using Amounts = std::map<std::string, std::int64_t>;
std::int64_t sum_of(const Amounts& amounts);

struct ReportKey {
  std::set<std::string> fields;  // those present, even if null
  std::optional<std::int64_t> pid;
  std::optional<std::int64_t> tid;
  std::optional<std::int64_t> cpu;
  std::string comm;
  std::string cgroup;
  std::string syscall;
  std::string abi;
  std::string function;
  std::map<std::string, std::string> values;  // of its fields, as JSON spells them
};

struct ReportCulprit {
  std::string comm;
  std::string cgroup;
  std::optional<std::int64_t> pid;
  std::int64_t ns = 0;
};

struct ReportLimit {
  std::string cgroup;
  std::int64_t quota_us = 0;
  std::int64_t period_us = 0;
  std::string file;
};

struct ReportBucket {
  std::optional<std::int64_t> bound_ns;
  std::int64_t count = 0;
};

/// A row, several rows added up, or one slow wait or call.
struct ReportRow {
  ReportKey key;
  std::int64_t count = 0;
  std::int64_t sum_ns = 0;
  std::int64_t max_ns = 0;
  std::int64_t errors = 0;
  std::int64_t restarts = 0;
  std::int64_t never_returned = 0;
  std::int64_t untimed = 0;
  std::int64_t instants = 0;
  std::vector<ReportBucket> buckets;
  Amounts time_ns;
  Amounts causes_ns;
  Amounts reasons_ns;
  Amounts errnos;
  std::vector<ReportCulprit> culprits;
  std::vector<ReportLimit> throttled_by;

  /// The time for which culprits of this name are blamed.
  std::int64_t blame_ns(const std::string& comm) const;
};

struct ReportFinding {
  std::string cause;
  std::string text;
  std::string remedy;
  std::string limit;
};

/// One line. That of a slow wait or call has a single row.
struct Report {
  std::string kind;
  bool final = false;
  std::int64_t duration_ns = 0;
  Amounts lost;
  std::int64_t pending_count = 0;
  std::int64_t pending_oldest_ns = 0;
  std::vector<ReportKey> unreturned;  // the longest
  std::vector<ReportFinding> findings;
  std::vector<ReportRow> rows;

  /// The rows that match, added up under the first one's key. With none, the count is 0.
  ReportRow sum(const std::function<bool(const ReportKey&)>& matches) const;
  ReportRow total() const;
  ReportRow thread(std::int64_t tid) const;
  ReportRow named(const std::string& comm) const;
  ReportRow call(const std::string& syscall) const;
  ReportRow function(const std::string& name) const;
  std::int64_t lost_to(const std::string& reason) const;
};

Report parse_report(const std::string& line);

/// Everything that one run printed.
struct Trace {
  std::vector<Report> intervals;
  std::vector<ReportRow> slow;
  Report summary;
};

/// Also fails the running test for whatever does not add up within a row.
Trace parse_trace(const std::string& json_lines);

}  // namespace waitscope::test
