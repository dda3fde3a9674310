#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "bpf/rules/sites.h"
#include "model/field_path.hpp"
#include "model/function_query.hpp"

namespace waitscope {
namespace {

struct FieldComparison {
  std::string_view sign;
  std::uint8_t allowed;
};

// Each comes before any that starts it.
constexpr auto field_comparisons = std::to_array<FieldComparison>({{"==", FIELD_EQUAL},
                                                                   {"!=", FIELD_LESS | FIELD_GREATER},
                                                                   {"<=", FIELD_LESS | FIELD_EQUAL},
                                                                   {">=", FIELD_GREATER | FIELD_EQUAL},
                                                                   {"<", FIELD_LESS},
                                                                   {">", FIELD_GREATER}});

/// One for each moment of `EXPR[@MOMENT]`.
std::vector<FieldQuery> queries_at_moments(std::string_view typed) {
  typed = trim(typed);
  const std::size_t at = typed.find('@');
  const std::string expression(trim(typed.substr(0, at)));
  const bool is_result = parse_field_path(expression).result().has_value();
  const std::string_view usual = is_result ? "exit" : "entry";
  const std::string_view moment = at == typed.npos ? usual : trim(typed.substr(at + 1));
  if (moment != "entry" && moment != "exit" && moment != "both") {
    throw UsageError(fmt::format("'{}' names no moment of a call", terminal_safe(typed)), "use @entry, @exit or @both");
  }
  if (is_result && moment != "exit") {
    throw UsageError(fmt::format("'{}' asks for a result before there is one", terminal_safe(typed)),
                     fmt::format("leave out @{}", moment));
  }
  if (moment == "both") return {{expression, expression}, {expression + "@exit", expression, true}};
  return {{std::string(typed), expression, moment == "exit"}};
}

FieldQuery parse_field_condition(std::string_view typed) {
  const auto refusal = [&](std::string_view fault, std::string hint) {
    return UsageError(fmt::format("--where '{}' {}", terminal_safe(typed), fault), std::move(hint));
  };
  const std::string form = "write it as in --where 'order->id == 7', with ==, !=, <, <=, > or >=";
  std::size_t at = typed.find_first_of("=!<>");
  while (at != typed.npos && at > 0 && typed.substr(at - 1, 2) == "->") at = typed.find_first_of("=!<>", at + 1);
  const std::string_view rest = typed.substr(std::min(at, typed.size()));
  const auto* const comparison =
      std::ranges::find_if(field_comparisons, [&](const FieldComparison& one) { return rest.starts_with(one.sign); });
  if (comparison == field_comparisons.end()) throw refusal("compares nothing", form);

  const std::string_view operand = trim(rest.substr(comparison->sign.size()));
  if (operand.empty()) throw refusal("has no value to compare with", form);
  const bool is_quoted = operand.front() == '"' || operand.front() == '\'';
  const std::string_view outside = is_quoted ? operand.substr(operand.find(operand.front(), 1) + 1) : operand;
  if (outside.find("&&") != outside.npos || outside.find("||") != outside.npos) {
    throw refusal("has several tests", "give each its own --where; all of them must hold");
  }
  if (is_quoted && (operand.size() < 2 || operand.back() != operand.front())) {
    throw refusal("has a text that does not end with its quote", "write it as in --where 'name == \"get\"'");
  }

  std::vector<FieldQuery> moments = queries_at_moments(typed.substr(0, at));
  if (moments.size() > 1) throw refusal("is for two moments", "give the entry and the exit a --where each");
  moments.front().allowed = comparison->allowed;
  moments.front().operand = operand;
  return moments.front();
}

}  // namespace

std::vector<FieldQuery> parse_field_queries(const std::vector<std::string>& fields,
                                            const std::vector<std::string>& conditions) {
  std::vector<FieldQuery> queries;
  for (const std::string& typed : fields) {
    for (FieldQuery& query : queries_at_moments(typed)) {
      // Labels are keys in JSON.
      if (std::ranges::count(queries, query.label, &FieldQuery::label) == 0) queries.push_back(std::move(query));
    }
  }
  for (const std::string& typed : conditions) queries.push_back(parse_field_condition(typed));
  if (queries.size() > MAX_FIELDS) {
    throw UsageError(fmt::format("{} fields and conditions are too many", queries.size()),
                     fmt::format("give at most {}; one with @both counts twice", MAX_FIELDS));
  }
  return queries;
}

}  // namespace waitscope
