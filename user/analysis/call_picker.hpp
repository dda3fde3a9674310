#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/function_call.hpp"
#include "model/function_query.hpp"

namespace waitscope {

/// Applies a query to the calls of a recording, as the probes apply it to live ones. Without targets it takes every
/// function, and without fields to show, every field.
class CallPicker {
 public:
  explicit CallPicker(FunctionQuery query) : query_(std::move(query)) {}

  /// The call with the query's fields, or null if it is left out. It is valid until the next, and as long as `call`.
  /// Throws an Error for a condition that cannot be tested.
  const FunctionCall* pick(const FunctionCall& call);

  /// After the last call. Throws an Error if a target matched none of them.
  void require_matches() const;
  /// Part of that: throws if a condition has a name that is no value of its field, or seems misspelt.
  void require_sensible_conditions() const;
  const FunctionQuery& query() const { return query_; }
  /// The labels that the matching calls have, in their order.
  const std::vector<std::string>& labels() const { return labels_; }

 private:
  /// What a field has been, whose condition has a name for its operand.
  struct ValuesOfName {
    std::set<std::string> names;
    FieldReading number;
    bool has_it = false;
  };

  void note_value(const FieldQuery& condition, const FieldReading& value);
  bool is_targeted(const std::string& function);
  const CallField& recorded_field(const FunctionCall& call, const FieldQuery& wanted) const;

  FunctionQuery query_;
  std::set<std::string> targeted_;
  std::set<std::string> passed_over_;
  std::vector<std::string> labels_;
  std::map<const FieldQuery*, ValuesOfName> values_of_names_;
  FunctionCall picked_;
};

}  // namespace waitscope
