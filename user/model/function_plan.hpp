// How to probe the functions that a query matches in one file, or in the kernel.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "bpf/rules/sites.h"
#include "model/function_call.hpp"

namespace waitscope {

/// What a field's bits mean.
struct FieldType {
  FieldReading::Kind kind = FieldReading::Kind::none;
  std::uint8_t bytes = 8;                            // of a real number
  std::map<std::uint64_t, std::string> enumerators;  // by their bits, with the sign extended
};

/// `text` is that of a text field.
FieldReading read_field(const FieldType& type, field_status status, std::uint64_t bits, std::string_view text);

struct ProbeSite {
  std::uint64_t offset = 0;     // in the file
  std::uint64_t semaphore = 0;  // of a USDT probe, in the file; 0 for none
  std::uint64_t landing = 0;    // in the file: where the calls that this exit sees return to; 0 if that may be anywhere
  std::int64_t order = 0;       // in which the sites of all functions at one place run, so that their calls nest
  site_role role = SITE_ENTRY;
  std::uint8_t flags = 0;           // site_flag
  std::uint8_t frame_register = 0;  // by DWARF's number
  std::int32_t frame_offset = 0;
  std::uint32_t copy = 0;         // 0 for the function itself; each inlined copy has a number of its own
  std::vector<field_step> steps;  // without STEP_END
};

/// One symbol, with its inlined copies. Overloads and clones have the same name, and a plan each.
inline constexpr std::string_view ifunc_refusal =
    "it is an IFUNC, which only chooses the code for this CPU as the program loads";

struct FunctionPlan {
  std::string name;                  // as stacks have it, `kernel:NAME`, or `usdt:PROVIDER:NAME[..NAME]`
  std::string signature;             // for people; empty without debug information
  std::uint32_t target = 0;          // the first of the query's that matches it
  std::string refusal;               // why it cannot be probed safely, as the end of a sentence; it then has no sites
  std::uint32_t inlined_copies = 0;  // that have sites
  std::uint32_t missed_copies = 0;   // that have none
  std::uint32_t turn_offset = 0;     // in Go's `g`, of the byte that changes when the goroutine stops running; or 0
  std::vector<ProbeSite> sites;      // by place and order
  /// With SITE_NEEDS_LANDING: what an exit reads at an address that the call returns to.
  std::vector<field_step> landing_steps;
  std::vector<FieldType> field_types;  // for each of the query's fields

  bool is_go() const { return !sites.empty() && (sites[0].flags & SITE_IN_GO) != 0; }
};

/// A field that makes no sense for a function.
struct FieldProblem {
  std::uint32_t field = 0;
  std::string cause;  // as an Error has them
  std::string hint;
};

struct FilePlan {
  static constexpr std::size_t max_functions = 4096;

  std::vector<FunctionPlan> functions;
  std::uint64_t matches = 0;           // of which no more than `max_functions` are planned
  std::vector<std::string> nearest;    // to the targets that match nothing here
  std::vector<FieldProblem> problems;  // one for each field that no function here has
  std::string trouble;                 // why the file could not be searched, as the end of a sentence
  bool has_symbols = false;            // beyond those that it exports
};

}  // namespace waitscope
