#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/field_summary.hpp"

namespace waitscope {

class FieldSummaries {
 public:
  static constexpr std::size_t max_fields = 1U << 16U;

  void add(const FunctionCall& call);
  /// By function, and then in the order of the calls' fields.
  std::vector<FieldSummary> numeric() const;

 private:
  struct Entry {
    FieldSummary summary;
    bool is_enum = false;  // its values that have no name look like numbers
  };

  std::map<std::string, std::vector<Entry>, std::less<>> by_function_;
  std::size_t field_count_ = 0;
};

}  // namespace waitscope
