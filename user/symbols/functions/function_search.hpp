// Gathers the symbols and the inlined copies of each function that a query means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbols/functions/code_graph.hpp"
#include "symbols/functions/debug_search.hpp"
#include "symbols/functions/symbol_name.hpp"

namespace waitscope {

struct FunctionBody {
  CodeSymbol symbol;
  std::optional<Dwarf_Die> die;
};

/// What becomes one FunctionPlan.
struct FoundFunction {
  NameMatch match;
  std::optional<FunctionBody> body;  // null if it was inlined everywhere
  std::vector<FunctionBody> parts;   // see SymbolName::is_part
  const SourceFunction* source = nullptr;
  bool has_copies = false;  // of a function's clones, the first has those of its source
};

struct FoundFunctions {
  std::vector<FoundFunction> functions;  // by target and name
  DebugMatches debug;
};

FoundFunctions search_functions(CodeGraph& graph, NameMatcher& matcher);

/// Why a body must not be probed, whatever its instructions are; empty if nothing speaks against it.
std::string refusal_of_body(CodeGraph& graph, const FunctionBody& body);

}  // namespace waitscope
