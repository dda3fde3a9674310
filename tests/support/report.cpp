#include "support/report.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace waitscope::test {
namespace {

void add_amounts(Amounts& total, const Amounts& more) {
  for (const auto& [name, amount] : more) total[name] += amount;
}

void add_row(ReportRow& total, const ReportRow& row) {
  total.count += row.count;
  total.sum_ns += row.sum_ns;
  total.max_ns = std::max(total.max_ns, row.max_ns);
  total.errors += row.errors;
  total.restarts += row.restarts;
  total.never_returned += row.never_returned;
  total.untimed += row.untimed;
  total.instants += row.instants;
  add_amounts(total.reasons_ns, row.reasons_ns);
  add_amounts(total.time_ns, row.time_ns);
  add_amounts(total.causes_ns, row.causes_ns);
  add_amounts(total.errnos, row.errnos);
  total.buckets.insert(total.buckets.end(), row.buckets.begin(), row.buckets.end());
  total.culprits.insert(total.culprits.end(), row.culprits.begin(), row.culprits.end());
  total.throttled_by.insert(total.throttled_by.end(), row.throttled_by.begin(), row.throttled_by.end());
}

void expect_whole_histogram(const ReportRow& row) {
  std::int64_t count = 0;
  for (const ReportBucket& bucket : row.buckets) count += bucket.count;
  EXPECT_EQ(count, row.instants == 0 ? row.count : 0);
  EXPECT_LE(row.max_ns, row.sum_ns);
  if (row.buckets.empty()) return;
  EXPECT_LE(row.max_ns, row.buckets.back().bound_ns.value_or(INT64_MAX));
}

void expect_whole_wait(const ReportRow& row) {
  EXPECT_EQ(sum_of(row.causes_ns), row.sum_ns);
  if (row.count == 0) return;
  std::int64_t blamed_ns = 0;
  for (const ReportCulprit& culprit : row.culprits) blamed_ns += culprit.ns;
  EXPECT_LE(blamed_ns, row.causes_ns.at("sibling") + row.causes_ns.at("other"));
}

void expect_consistent(const Report& report) {
  for (const ReportRow& row : report.rows) {
    SCOPED_TRACE(report.kind + " row of " + row.key.comm + " " + row.key.syscall + row.key.function);
    if (!report.kind.starts_with("slow_")) expect_whole_histogram(row);
    if (report.kind == "sched" || report.kind == "slow_wait") {
      expect_whole_wait(row);
    } else {
      EXPECT_EQ(sum_of(row.time_ns), row.sum_ns);
      if (!row.reasons_ns.empty()) EXPECT_EQ(sum_of(row.reasons_ns), row.sum_ns);
      EXPECT_LE(row.errors + row.restarts, row.count);
    }
  }
}

}  // namespace

std::int64_t sum_of(const Amounts& amounts) {
  std::int64_t sum = 0;
  for (const auto& [name, amount] : amounts) sum += amount;
  return sum;
}

std::int64_t ReportRow::blame_ns(const std::string& comm) const {
  std::int64_t ns = 0;
  for (const ReportCulprit& culprit : culprits) ns += culprit.comm == comm ? culprit.ns : 0;
  return ns;
}

ReportRow Report::sum(const std::function<bool(const ReportKey&)>& matches) const {
  std::optional<ReportRow> found;
  for (const ReportRow& row : rows) {
    if (!matches(row.key)) continue;
    if (found) {
      add_row(*found, row);
    } else {
      found = row;
    }
  }
  return found.value_or(ReportRow{});
}

ReportRow Report::total() const {
  return sum([](const ReportKey&) { return true; });
}

ReportRow Report::thread(std::int64_t tid) const {
  return sum([&](const ReportKey& key) { return key.tid == tid; });
}

ReportRow Report::named(const std::string& comm) const {
  return sum([&](const ReportKey& key) { return key.comm == comm; });
}

ReportRow Report::call(const std::string& syscall) const {
  return sum([&](const ReportKey& key) { return key.syscall == syscall; });
}

ReportRow Report::function(const std::string& name) const {
  return sum([&](const ReportKey& key) { return key.function == name; });
}

std::int64_t Report::lost_to(const std::string& reason) const { return lost.contains(reason) ? lost.at(reason) : 0; }

Trace parse_trace(const std::string& json_lines) {
  Trace trace;
  std::istringstream lines(json_lines);
  for (std::string line; std::getline(lines, line);) {
    if (trace.summary.final) throw std::runtime_error("a line follows the summary: " + line);
    Report report = parse_report(line);
    expect_consistent(report);
    if (report.kind.starts_with("slow_")) {
      trace.slow.push_back(report.rows.front());
    } else if (report.final) {
      trace.summary = std::move(report);
    } else {
      trace.intervals.push_back(std::move(report));
    }
  }
  if (!trace.summary.final) throw std::runtime_error("the output has no summary");
  return trace;
}

}  // namespace waitscope::test
