// Queries and plans as they cross the socket of the ElfReader's process.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/function_plan.hpp"
#include "model/function_query.hpp"

namespace waitscope {

struct PlanRequest {
  FunctionQuery query;
  bool lists_only = false;
};

std::string encode_plan_request(PlanRequest request);
PlanRequest decode_plan_request(std::string_view bytes);

std::string encode_file_plan(FilePlan plan);
/// The sender is not trusted. Null if this is no plan for the query, or passes the limits of the probes.
std::optional<FilePlan> decode_file_plan(std::string_view bytes, const FunctionQuery& query);

}  // namespace waitscope
