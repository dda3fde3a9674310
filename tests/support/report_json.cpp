// Apart from report.cpp, because the JSON library is slow to compile.
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/diagnosis.hpp"
#include "support/report.hpp"
#include "support/why.hpp"

namespace waitscope::test {
namespace {

using nlohmann::json;

const json& member(const json& object, const char* name) {
  static const json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

std::optional<std::int64_t> integer_of(const json& value) {
  if (value.is_null()) return std::nullopt;
  if (!value.is_number_integer()) throw std::runtime_error("not an integer: " + value.dump());
  return value.get<std::int64_t>();
}

std::int64_t number_in(const json& object, const char* name) { return integer_of(member(object, name)).value_or(0); }

std::string text_in(const json& object, const char* name) {
  const json& value = member(object, name);
  return value.is_null() ? std::string() : value.get<std::string>();
}

Amounts amounts_in(const json& object, const char* name) {
  Amounts amounts;
  for (const auto& [key, value] : member(object, name).items()) {
    if (const auto amount = integer_of(value)) amounts[key] = *amount;
  }
  return amounts;
}

ReportKey read_key(const json& object) {
  ReportKey key{.pid = integer_of(member(object, "pid")),
                .tid = integer_of(member(object, "tid")),
                .cpu = integer_of(member(object, "cpu")),
                .comm = text_in(object, "comm"),
                .cgroup = text_in(object, "cgroup"),
                .syscall = text_in(object, "syscall"),
                .abi = text_in(object, "abi"),
                .function = text_in(object, "function")};
  for (const auto& field : member(object, "fields").items()) key.values[field.key()] = field.value().dump();
  for (const auto& field : object.items()) key.fields.insert(field.key());
  return key;
}

ReportRow read_row(const json& object) {
  ReportRow row{.key = read_key(object.at("key")),
                .count = number_in(object, "count"),
                .sum_ns = number_in(object, "sum_ns"),
                .max_ns = number_in(object, "max_ns"),
                .errors = number_in(object, "errors"),
                .restarts = number_in(object, "restarts"),
                .never_returned = number_in(object, "never_returned"),
                .untimed = number_in(object, "untimed"),
                .instants = number_in(object, "instants"),
                .time_ns = amounts_in(object, "time_ns"),
                .causes_ns = amounts_in(object, "causes_ns"),
                .reasons_ns = amounts_in(object, "reasons_ns"),
                .errnos = amounts_in(object, "errnos")};
  for (const json& bucket : member(object, "buckets")) {
    row.buckets.push_back({integer_of(bucket.at(0)), bucket.at(1).get<std::int64_t>()});
  }
  for (const json& culprit : member(object, "culprits")) {
    row.culprits.push_back({text_in(culprit, "comm"), text_in(culprit, "cgroup"), integer_of(culprit.at("pid")),
                            number_in(culprit, "ns")});
  }
  for (const json& limit : member(object, "throttled_by")) {
    row.throttled_by.push_back({text_in(limit, "cgroup"), number_in(limit, "quota_us"), number_in(limit, "period_us"),
                                text_in(limit, "file")});
  }
  return row;
}

WhyFinding read_why_finding(const json& object) {
  WhyFinding finding{.cause = text_in(object, "cause"),
                     .text = text_in(object, "text"),
                     .on = text_in(object, "on"),
                     .limit = text_in(object, "limit"),
                     .remedy = text_in(object, "remedy"),
                     .ns = number_in(object, "ns")};
  for (const json& link : object.at("chain")) {
    finding.chain.push_back({text_in(link, "comm"), integer_of(member(link, "pid")), text_in(link, "reason")});
  }
  return finding;
}

bool is_in_digest(int /*depth*/, json::parse_event_t event, const json& parsed) {
  return event != json::parse_event_t::key || (parsed != "stack" && parsed != "buckets");
}

}  // namespace

Report parse_report(const std::string& line) {
  const json object = json::parse(line);
  if (number_in(object, "schema") != 1) throw std::runtime_error("not of schema 1: " + line);
  Report report{.kind = text_in(object, "kind"),
                .final = object.value("final", false),
                .duration_ns = number_in(object, "duration_ns"),
                .lost = amounts_in(object, "lost"),
                .pending_count = number_in(member(object, "pending"), "count"),
                .pending_oldest_ns = number_in(member(object, "pending"), "oldest_ns")};
  for (const json& call : member(member(object, "unreturned"), "longest"))
    report.unreturned.push_back(read_key(call.at("key")));
  for (const json& finding : member(object, "findings")) {
    report.findings.push_back(
        {text_in(finding, "cause"), text_in(finding, "text"), text_in(finding, "remedy"), text_in(finding, "limit")});
  }
  for (const json& row : member(object, "rows")) report.rows.push_back(read_row(row));
  if (report.kind.starts_with("slow_")) {
    ReportRow& span = report.rows.emplace_back(read_row(object));
    span.count = 1;
    for (const auto& field : member(object, "fields").items()) span.key.values[field.key()] = field.value().dump();
    span.sum_ns = span.max_ns = number_in(object, "ns");
  }
  return report;
}

Diagnosis parse_diagnosis(const std::string& line) {
  const auto object = nlohmann::json::parse(line);
  if (number_in(object, "schema") != 1) throw std::runtime_error("not of schema 1: " + line);
  Diagnosis diagnosis{.can_trace = object.at("can_trace")};
  for (const auto& check : object.at("checks")) {
    const std::string name = check.at("name");
    diagnosis.states[name] = check.at("state");
    diagnosis.details[name] = check.at("detail");
    if (check.at("state") == "lacking") diagnosis.remedies[name] = check.at("remedy");
  }
  return diagnosis;
}

WhyAnswer parse_why(const std::string& text) {
  const json object = json::parse(text, is_in_digest);
  if (object.at("kind") != "why" || object.at("final") != true) throw std::runtime_error("not why's answer: " + text);
  WhyAnswer answer{.duration_ns = number_in(object, "duration_ns"), .digest = object.dump()};
  for (const json& finding : object.at("findings")) answer.findings.push_back(read_why_finding(finding));
  for (const json& row : object.at("rows")) {
    answer.rows.push_back({amounts_in(row, "time_ns"), amounts_in(row, "reasons_ns")});
  }
  for (const json& step : member(object, "critical_path")) {
    answer.critical_path.push_back({text_in(step, "command"), text_in(step, "reason"), text_in(step, "on"),
                                    number_in(step, "start_ns"), number_in(step, "ns")});
  }
  return answer;
}

}  // namespace waitscope::test
