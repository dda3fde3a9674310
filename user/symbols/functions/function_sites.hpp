// The sites of a function: of its own code, of its inlined copies, and of calls that skip its head.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "symbols/fields/function_fields.hpp"
#include "symbols/functions/function_search.hpp"
#include "symbols/functions/host_flow.hpp"
#include "symbols/functions/landings.hpp"
#include "symbols/functions/site_slide.hpp"

namespace waitscope {

/// Compiles fields, and keeps track of those that make sense nowhere.
class PlannedFields {
 public:
  PlannedFields(CodeFile& file, std::vector<FieldQuery> fields) : file_(file), fields_(std::move(fields)) {}

  bool empty() const { return fields_.empty(); }
  FunctionFields& compiler();
  /// Gives the plan the types that it lacks.
  void adopt(const CompiledFields& compiled, FunctionPlan& plan);
  std::vector<FieldProblem> problems() const;

 private:
  CodeFile& file_;
  std::vector<FieldQuery> fields_;
  std::optional<FunctionFields> compiler_;
  std::map<std::uint32_t, FieldProblem> problems_;
  std::set<std::uint32_t> understood_;
};

class SitePlanner {
 public:
  SitePlanner(CodeGraph& graph, PlannedFields& fields, const DebugMatches& debug);

  FunctionPlan plan(const FoundFunction& function);

 private:
  struct Entry {
    const Instruction* step = nullptr;
    CodeFrame frame;
    std::uint64_t first_address = 0;  // before it, the call has not begun
  };

  std::string add_body(const FunctionBody& body);
  std::string find_entry(const FunctionBody& body, const CodePiece& piece, bool needs_landing, Entry& entry);
  void add_exits(const CodePieces& own, const CodeClosure& closure, const std::vector<field_step>& steps,
                 SiteDraft& entry);
  bool calls_own_body(const InlinedCopy& copy, const SourceFunction& source);
  void add_copies(const SourceFunction& source);
  bool add_copy(const InlinedCopy& copy, const CopyCode& code);
  void add_part(const FunctionBody& part, const FoundFunction& function);
  /// Each is like `exit`, but for its place.
  void add_returns(const std::vector<const Instruction*>& returns, SiteDraft exit, const CodePieces& own = {});
  CompiledFields compile(const FieldPlace& place, bool is_reshaped);
  std::uint8_t language_flag(std::uint64_t address);

  CodeGraph& graph_;
  CodeFile& file_ = graph_.file();
  PlannedFields& fields_;
  const DebugMatches& debug_;
  std::set<std::uint64_t> copy_starts_;  // no site slides past one, so that calls nest as in the source
  LandingPlanner landings_{graph_, copy_starts_};
  std::map<std::uint64_t, HostFlow> hosts_;
  std::optional<std::uint32_t> turn_offset_;

  // Of the function at hand.
  FunctionPlan plan_;
  std::vector<SiteDraft> drafts_;
  std::vector<CodeExtent> counted_code_;  // where a call of it is already under way
  std::uint32_t last_copy_ = 0;
};

}  // namespace waitscope
