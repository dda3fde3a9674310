#include "analysis/call_picker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"
#include "bpf/rules/sites.h"
#include "model/field_path.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_function_names_kept = 1U << 16U;

Error untestable(const FieldQuery& condition, const FieldReading& value) {
  return {fmt::format("--where: {} has values such as {}, which cannot be compared with {}", condition.label,
                      reading_text(value), condition.operand),
          "give a value of the same kind; in a recording, names and texts take only == and !="};
}

std::optional<std::uint64_t> number_in_operand(const std::string& operand) {
  const bool is_zero = operand == "false" || operand == "NULL" || operand == "nullptr" || operand == "nil";
  return is_zero ? 0 : operand == "true" ? 1 : field_number(operand);
}

std::partial_ordering order_of_names(const FieldQuery& condition, const FieldReading& value) {
  if (condition.allowed != FIELD_EQUAL && condition.allowed != (FIELD_LESS | FIELD_GREATER)) {
    throw untestable(condition, value);
  }
  std::string_view name = condition.operand;
  if (name.front() == '"' || name.front() == '\'') {
    name = name.substr(1, name.size() - 2);
  } else if (value.kind == FieldReading::Kind::enumerator && name.rfind("::") != std::string_view::npos) {
    name.remove_prefix(name.rfind("::") + 2);
  }
  return std::string_view(value.text) <=> name;
}

std::partial_ordering order_against_operand(const FieldQuery& condition, const FieldReading& value) {
  using enum FieldReading::Kind;
  const std::string& operand = condition.operand;
  if (value.kind == none) return std::partial_ordering::unordered;
  if (value.kind == real) {
    double wanted = 0;
    const auto [end, error] = std::from_chars(operand.data(), operand.data() + operand.size(), wanted);
    if (error != std::errc{} || end != operand.data() + operand.size()) throw untestable(condition, value);
    return std::bit_cast<double>(value.bits) <=> wanted;
  }
  const std::optional<std::uint64_t> wanted = number_in_operand(operand);
  // A number may be an enum's value that has no name.
  if (value.kind == text || !wanted) return order_of_names(condition, value);
  const bool is_negative = (value.kind == signed_number || value.kind == enumerator) && value.bits > INT64_MAX;
  const bool wants_negative = operand.starts_with('-') && *wanted != 0;
  return std::pair(!is_negative, value.bits) <=> std::pair(!wants_negative, *wanted);
}

bool meets_condition(const FieldQuery& condition, const FieldReading& value) {
  const std::partial_ordering order = order_against_operand(condition, value);
  return (order < 0 && (condition.allowed & FIELD_LESS) != 0) ||
         (order == 0 && (condition.allowed & FIELD_EQUAL) != 0) ||
         (order > 0 && (condition.allowed & FIELD_GREATER) != 0);
}

}  // namespace

bool CallPicker::is_targeted(const std::string& function) {
  if (query_.targets.empty() || targeted_.contains(function)) return true;
  if (passed_over_.contains(function)) return false;
  const bool is_named = std::ranges::any_of(
      query_.targets, [&](const FunctionTarget& target) { return names_function(target, function); });
  std::set<std::string>& known = is_named ? targeted_ : passed_over_;
  if (known.size() < most_function_names_kept) known.insert(function);
  return is_named;
}

const CallField& CallPicker::recorded_field(const FunctionCall& call, const FieldQuery& wanted) const {
  const auto field = std::ranges::find(call.fields, wanted.label, &CallField::label);
  if (field != call.fields.end()) return *field;
  throw Error(fmt::format("the recording has no field '{}' of {}", wanted.label, call.function),
              labels_.empty() ? "record again with --field"
                              : "choose " + join_alternatives(labels_) + ", or record again with --field");
}

const FunctionCall* CallPicker::pick(const FunctionCall& call) {
  if (!is_targeted(call.function)) return nullptr;
  for (const CallField& field : call.fields) {
    if (labels_.size() < MAX_FIELDS && std::ranges::count(labels_, field.label) == 0) labels_.push_back(field.label);
  }
  std::vector<CallField> shown;
  for (const FieldQuery& wanted : query_.fields) {
    const CallField& field = recorded_field(call, wanted);
    if (wanted.allowed == 0) shown.push_back(field);
    if (wanted.allowed != 0) note_value(wanted, field.value);
    if (wanted.allowed != 0 && !meets_condition(wanted, field.value)) return nullptr;
  }
  if (shown.empty()) return &call;
  picked_ = call;
  picked_.fields = std::move(shown);
  return &picked_;
}

void CallPicker::note_value(const FieldQuery& condition, const FieldReading& value) {
  using enum FieldReading::Kind;
  if (value.kind == none || value.kind == real || value.kind == text || number_in_operand(condition.operand)) return;
  ValuesOfName& values = values_of_names_[&condition];
  values.has_it |= order_of_names(condition, value) == 0;
  if (value.kind != enumerator) values.number = value;
  if (value.kind == enumerator && values.names.size() < most_function_names_kept) values.names.insert(value.text);
}

void CallPicker::require_sensible_conditions() const {
  for (const auto& [condition, values] : values_of_names_) {
    if (values.names.empty()) throw untestable(*condition, values.number);
    const auto nearest = nearest_names(condition->operand, {values.names.begin(), values.names.end()});
    if (values.has_it || nearest.empty()) continue;
    throw Error(fmt::format("--where: {} is never {} in the recording", condition->label, condition->operand),
                "did you mean " + terminal_safe(join_alternatives(nearest)) + "?");
  }
}

void CallPicker::require_matches() const {
  require_sensible_conditions();
  for (const FunctionTarget& target : query_.targets) {
    if (std::ranges::any_of(targeted_, [&](const std::string& name) { return names_function(target, name); })) continue;
    throw Error(
        fmt::format("the recording has no call of '{}' in this scope and time", target.typed),
        suggest(
            target.pattern, {passed_over_.begin(), passed_over_.end()},
            fmt::format("`waitscope functions -r` lists those that it has; record this one with -e 'sched,function:{}'",
                        target.typed)));
  }
}

}  // namespace waitscope
