#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "host/user.hpp"
#include "model/function_plan.hpp"
#include "model/function_query.hpp"
#include "model/row.hpp"
#include "model/scope.hpp"

namespace waitscope {

struct FunctionOptions {
  FunctionQuery query;         // without targets, no function is probed
  std::optional<Grouping> by;  // set to aggregate in the kernel
  /// Set to send calls as events: all of them with 0, or else the longer ones, at a limited rate.
  std::optional<std::uint64_t> told_from_ns;
  bool insists = false;        // on many functions, and on hot ones
  std::optional<User> run_as;  // of CMD
  /// Takes what the user should know at once, a sentence each.
  std::function<void(const std::string&)> on_note = [](const std::string& /*note*/) {};
};

/// The functions that a query matches in one file.
struct FileMatches {
  std::string path;  // empty for the kernel
  FilePlan plan;
};

/// Probes nothing, and does not run the scope's CMD. Throws an Error if a target matches nothing.
std::vector<FileMatches> list_functions(const Scope& scope, const FunctionQuery& query);

}  // namespace waitscope
