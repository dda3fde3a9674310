#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "capture/function_options.hpp"
#include "capture/probes.hpp"

namespace waitscope {

/// What the probes know by numbers: the functions, their sites, and the steps that read their fields.
class SiteTable {
 public:
  struct Function {
    std::string name;
    std::vector<FieldType> field_types;
    std::vector<field_step> landing_steps;
    std::uint32_t turn_offset = 0;
    bool is_go = false;
  };

  SiteTable(const Probes& probes, const FunctionOptions& options) : probes_(probes), options_(options) {}

  /// These throw an Error when the probes' maps are full.
  std::uint32_t add_function(const FunctionPlan& plan);
  /// Returns the cookie for its probes.
  std::uint32_t add_site(std::uint32_t function, const ProbeSite& planned, bool runs_last);

  const std::vector<Function>& functions() const { return functions_; }
  /// Any thread may ask.
  std::uint32_t function_count() const { return function_count_; }
  /// Those that are shown.
  std::vector<CallField> read(std::uint32_t function, const call_fields& fields) const;
  /// Its outcome and its times are the record's.
  FunctionCall read(const function_record& record) const;

 private:
  std::uint32_t add_steps(const std::vector<field_step>& steps);

  const Probes& probes_;
  const FunctionOptions& options_;
  std::vector<Function> functions_;
  std::atomic<std::uint32_t> function_count_ = 0;
  std::map<std::string, std::uint32_t> first_steps_;  // by their bytes
  std::uint32_t site_count_ = 0;
  std::uint32_t step_count_ = 1;  // the first is STEP_END
};

/// Fills in what the probes leave out of the split of `ns`: running, and what is unexplained.
void complete_split(std::uint64_t ns, std::span<std::uint64_t> states_ns, std::span<std::uint64_t> reasons_ns);

}  // namespace waitscope
