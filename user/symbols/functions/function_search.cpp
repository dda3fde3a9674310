#include "symbols/functions/function_search.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "symbols/demangle.hpp"

namespace waitscope {
namespace {

// These go without their leading underscores.
constexpr auto functions_returning_twice =
    std::to_array<std::string_view>({"setjmp", "sigsetjmp", "getcontext", "vfork", "clone", "clone3"});
constexpr auto functions_leaving_stacks = std::to_array<std::string_view>(
    {"longjmp", "siglongjmp", "longjmp_chk", "setcontext", "swapcontext", "start_context", "morestack"});
/// A thread may enter these without a goroutine, or leave them with another one.
constexpr auto go_functions_without_g = std::to_array<std::string_view>(
    {"runtime.sigtrampgo", "runtime.sigfwdgo", "runtime.sigFetchG", "runtime.badsignal", "runtime.sigprofNonGo",
     "runtime.sigprofNonGoPC", "runtime.adjustSignalStack", "runtime.needm", "runtime.needAndBindM", "runtime.dropm",
     "runtime.libpreinit", "runtime.newosproc0"});

struct MatchedSymbol {
  CodeSymbol symbol;
  NameMatch match;
};

/// Of a function's aliases, the least is the one that its callers wrote.
auto alias_rank(const MatchedSymbol& it) {
  const std::string_view name = it.symbol.name;
  return std::tuple(it.match.target, it.symbol.extent.end == it.symbol.extent.start, it.symbol.obscurity,
                    name.find_first_not_of('_'), name.size(), name);
}

std::map<std::uint64_t, MatchedSymbol> matching_symbols(CodeFile& file, NameMatcher& matcher) {
  std::map<std::uint64_t, MatchedSymbol> by_start;
  for (const CodeSymbol& symbol : file.symbols()) {
    auto match = matcher.match(symbol.name);
    if (!match || (!SymbolName(symbol.name).hot.empty() && !match->is_verbatim)) continue;
    const MatchedSymbol found{symbol, std::move(*match)};
    const auto [entry, is_new] = by_start.try_emplace(symbol.extent.start, found);
    if (!is_new && alias_rank(found) < alias_rank(entry->second)) entry->second = found;
  }
  for (auto& [start, found] : by_start) {
    CodeExtent& extent = found.symbol.extent;
    // Go's symbols take in the padding after a function.
    if (extent.end != start && !file.go_function_at(start)) continue;
    if (const auto known = file.extent_at(start); known && known->start == start) extent = *known;
  }
  // Assembly and linkers name places that are no functions.
  std::erase_if(by_start,
                [](const auto& it) { return it.second.symbol.is_label && it.second.symbol.extent.end == it.first; });
  return by_start;
}

/// Go passes calls between its two conventions, and to code that instances of a generic function share. One variant of
/// a constructor or destructor calls another. A call is counted where it ends up.
bool is_mere_wrapper(CodeGraph& graph, const MatchedSymbol& outer, const std::vector<const MatchedSymbol*>& namesakes) {
  CodeFile& file = graph.file();
  const bool is_go = file.go_function_at(outer.symbol.extent.start).has_value();
  const std::string stem(SymbolName(outer.symbol.name).stem);
  std::set<std::uint64_t> variants;
  for (const MatchedSymbol* inner : namesakes) {
    const std::string inner_stem(SymbolName(inner->symbol.name).stem);
    if (inner == &outer) continue;
    if (is_go || (inner_stem != stem && stem.starts_with("_Z") && !stem.ends_with('E') &&
                  demangle_with_parameters(inner_stem) == demangle_with_parameters(stem))) {
      variants.insert(inner->symbol.extent.start);
    }
  }
  return !variants.empty() && std::ranges::any_of(graph.piece(outer.symbol.extent).code, [&](const Instruction& step) {
    return variants.contains(step.target);
  });
}

void drop_wrappers(CodeGraph& graph, std::map<std::uint64_t, MatchedSymbol>& symbols) {
  constexpr std::size_t max_namesakes = 256;
  std::map<std::string_view, std::vector<const MatchedSymbol*>> by_name;
  for (const auto& [start, found] : symbols) {
    const auto in_go = graph.file().go_function_at(start);
    by_name[in_go ? in_go->name : found.match.name].push_back(&found);
  }
  std::vector<std::uint64_t> wrappers;
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.size() == 1 || namesakes.size() > max_namesakes) continue;
    for (const MatchedSymbol* found : namesakes) {
      if (is_mere_wrapper(graph, *found, namesakes)) wrappers.push_back(found->symbol.extent.start);
    }
  }
  for (const std::uint64_t start : wrappers) symbols.erase(start);
}

}  // namespace

FoundFunctions search_functions(CodeGraph& graph, NameMatcher& matcher) {
  CodeFile& file = graph.file();
  auto symbols = matching_symbols(file, matcher);
  drop_wrappers(graph, symbols);
  std::set<std::uint64_t> starts;
  for (const auto& entry : symbols) starts.insert(entry.first);
  FoundFunctions found;
  if (!starts.empty() ||
      std::ranges::any_of(matcher.words(), [&](std::string_view word) { return file.may_describe(word); })) {
    found.debug = search_debug_information(file, matcher, starts);
  }

  std::map<const SourceFunction*, std::size_t> by_source;
  std::map<std::string_view, std::size_t> by_stem;
  for (const bool takes_parts : {false, true}) {
    for (const auto& [start, matched] : symbols) {
      const SymbolName name(matched.symbol.name);
      if ((name.is_part && !matched.match.is_verbatim) != takes_parts) continue;
      FunctionBody body{matched.symbol};
      const SourceFunction* source = nullptr;
      if (const auto described = found.debug.bodies.find(start); described != found.debug.bodies.end()) {
        body.die = described->second.die;
        source = described->second.source;
      }
      const std::size_t next = found.functions.size();
      std::size_t first = by_stem.try_emplace(name.stem, next).first->second;
      if (source != nullptr && !matched.match.is_verbatim) first = by_source.try_emplace(source, next).first->second;
      if (!takes_parts || first == next) {
        found.functions.push_back({.match = matched.match,
                                   .source = source,
                                   .has_copies = source != nullptr && first == next && !matched.match.is_verbatim});
      }
      if (takes_parts) found.functions[first].parts.push_back(body);
      if (!takes_parts) found.functions.back().body = body;
    }
  }
  for (const SourceFunction& source : found.debug.functions) {
    if (!source.match || source.copies.empty() || by_source.contains(&source)) continue;
    found.functions.push_back({.match = *source.match, .source = &source, .has_copies = true});
  }
  // The C library keeps an old `memcpy` beside the IFUNC, and its few calls would pass for all of them.
  const auto is_resolver = [](const FoundFunction& it) { return it.body && it.body->symbol.is_resolver; };
  std::set<std::string> resolved;
  for (FoundFunction& function : found.functions) {
    if (!is_resolver(function)) continue;
    resolved.insert(function.match.name);
    function.source = nullptr;
  }
  std::erase_if(found.functions,
                [&](const FoundFunction& it) { return !is_resolver(it) && resolved.contains(it.match.name); });
  std::ranges::sort(found.functions, {}, [](const FoundFunction& it) {
    return std::tuple(it.match.target, std::string_view(it.match.name), it.body ? it.body->symbol.extent.start : 0);
  });
  return found;
}

std::string refusal_of_body(CodeGraph& graph, const FunctionBody& body) {
  CodeFile& file = graph.file();
  const std::uint64_t start = body.symbol.extent.start;
  if (body.symbol.is_resolver) return std::string(ifunc_refusal);
  if (!SymbolName(body.symbol.name).hot.empty()) return "it is the cold part of a function, which nothing calls";
  if (start == file.header()->e_entry) return "it is where the program starts, and has no caller";
  if (const auto function = file.go_function_at(start)) {
    if (function->switches_stacks || function->is_outermost) return "it switches stacks, or is where one starts";
    if (function->is_assembly || body.symbol.name.ends_with(".abi0")) {
      return "it is Go assembly, where no register is sure to hold the goroutine";
    }
    return std::ranges::count(go_functions_without_g, function->name) != 0 ? "it may run without a goroutine" : "";
  }
  if (file.is_signal_trampoline(start)) return "it is where a signal's handler returns to, and nothing calls it";
  for (const CodeSymbol& alias : file.symbols_at(start)) {
    const std::string_view name = alias.name.substr(std::min(alias.name.find_first_not_of('_'), alias.name.size()));
    if (std::ranges::count(functions_returning_twice, name) != 0) return "it returns twice";
    if (std::ranges::count(functions_leaving_stacks, name) != 0) return "it switches stacks";
    if (name.starts_with("dl_runtime_") || name.starts_with("x86_return_thunk") ||
        name.starts_with("x86_indirect_thunk")) {
      return "it only passes on the calls or returns of other functions";
    }
  }
  return graph.switches_stacks(graph.piece(body.symbol.extent)) ? "it switches stacks" : "";
}

}  // namespace waitscope
