#include "symbols/functions/function_sites.hpp"

#include <dwarf.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace waitscope {
namespace {

constexpr std::size_t max_stack_check_instructions = 8;
constexpr std::size_t max_tried_copy_entries = 8;

bool leads_to_morestack(CodeFile& file, const CodePiece& piece, std::uint64_t address) {
  const Instruction* step = piece.at(address);
  while (step != nullptr && step->flow == Instruction::Flow::next && step != &piece.code.back()) ++step;
  const auto callee =
      step != nullptr && step->flow == Instruction::Flow::call ? file.go_function_at(step->target) : std::nullopt;
  return callee && callee->name.starts_with("runtime.morestack");
}

/// A Go function that finds its stack short, or is asked to yield, starts over.
const Instruction* after_stack_check(CodeFile& file, const CodePiece& piece) {
  const Instruction* entry = piece.code.data();
  for (std::size_t i = 0; i + 1 < std::min(piece.code.size(), max_stack_check_instructions); ++i) {
    const Instruction& step = piece.code[i];
    if (step.flow == Instruction::Flow::next) continue;
    if (step.flow != Instruction::Flow::branch || !leads_to_morestack(file, piece, step.target)) break;
    entry = &piece.code[i + 1];
  }
  return entry;
}

bool is_in_pieces(const CodePieces& pieces, std::uint64_t address) {
  return std::ranges::any_of(pieces, [&](const CodePiece* piece) { return piece->extent.holds(address); });
}

std::optional<std::uint64_t> stated_entry(Dwarf_Die copy) {
  Dwarf_Addr entry = 0;
  return dwarf_hasattr(&copy, DW_AT_entry_pc) != 0 && dwarf_entrypc(&copy, &entry) == 0 ? std::optional(entry)
                                                                                        : std::nullopt;
}

/// GCC tells where a copy starts. Of other compilers' ranges, the first may hold only a hoisted instruction.
std::vector<std::uint64_t> possible_entries(CodeFile& file, Dwarf_Die copy, const std::vector<CodeExtent>& extents) {
  if (const auto stated = stated_entry(copy)) return {*stated};
  std::vector<std::uint64_t> entries;
  for (const CodeExtent& extent : extents) {
    // A range takes in the padding before a loop.
    std::optional<Instruction> step;
    for (std::uint64_t at = extent.start; at < extent.end; at = step->end()) {
      step = file.instructions().decode(file.bytes_at(at), at);
      if (!step || !step->is_padding) break;
    }
    if (step && entries.size() < max_tried_copy_entries) entries.push_back(step->address);
  }
  return entries;
}

}  // namespace

FunctionFields& PlannedFields::compiler() {
  if (!compiler_) compiler_.emplace(file_.dwarf(), file_.header()->e_machine, fields_, file_.elf());
  return *compiler_;
}

void PlannedFields::adopt(const CompiledFields& compiled, FunctionPlan& plan) {
  plan.field_types.resize(fields_.size());
  for (std::uint32_t field = 0; field < std::min(fields_.size(), compiled.types.size()); ++field) {
    if (plan.field_types[field].kind == FieldReading::Kind::none) plan.field_types[field] = compiled.types[field];
    const auto problem = std::ranges::find(compiled.problems, field, &FieldProblem::field);
    if (problem == compiled.problems.end()) understood_.insert(field);
    if (problem != compiled.problems.end()) problems_.emplace(field, *problem);
  }
}

std::vector<FieldProblem> PlannedFields::problems() const {
  std::vector<FieldProblem> left;
  for (const auto& [field, problem] : problems_) {
    if (!understood_.contains(field)) left.push_back(problem);
  }
  return left;
}

SitePlanner::SitePlanner(CodeGraph& graph, PlannedFields& fields, const DebugMatches& debug)
    : graph_(graph), fields_(fields), debug_(debug) {
  for (const SourceFunction& source : debug.functions) {
    for (const InlinedCopy& copy : source.copies) {
      for (const std::uint64_t entry : possible_entries(file_, copy.die, extents_of_die(copy.die)))
        copy_starts_.insert(entry);
    }
  }
}

FunctionPlan SitePlanner::plan(const FoundFunction& function) {
  plan_ = {.name = function.match.name, .target = function.match.target};
  drafts_.clear();
  counted_code_.clear();
  last_copy_ = 0;
  if (function.source != nullptr) {
    const Dwarf_Die die = function.body && function.body->die ? *function.body->die : function.source->origin;
    plan_.signature = fields_.compiler().signature(die, plan_.name);
  }
  if (function.body) plan_.refusal = add_body(*function.body);
  if (!plan_.refusal.empty()) return std::move(plan_);

  if (function.has_copies) add_copies(*function.source);
  for (const FunctionBody& part : function.parts) add_part(part, function);
  if (drafts_.empty()) plan_.refusal = "it was inlined everywhere, and no copy has a start and an end of its own";

  for (SiteDraft& draft : drafts_) {
    if ((draft.flags & SITE_IN_GO) != 0) {
      if (!turn_offset_) turn_offset_ = go_turn_offset(file_.dwarf());
      plan_.turn_offset = *turn_offset_;
    }
    plan_.sites.push_back(finish_site(file_, std::move(draft)));
  }
  std::ranges::sort(plan_.sites, {},
                    [](const ProbeSite& site) { return std::tuple(site.offset, site.order, site.copy); });
  return std::move(plan_);
}

std::uint8_t SitePlanner::language_flag(std::uint64_t address) {
  return file_.go_function_at(address) ? SITE_IN_GO : 0;
}

CompiledFields SitePlanner::compile(const FieldPlace& place, bool is_reshaped) {
  if (fields_.empty()) return {};
  CompiledFields compiled = fields_.compiler().compile(place);
  fields_.adopt(compiled, plan_);
  if (!is_reshaped || place.function) return compiled;
  // Only debug information tells which arguments a clone still has.
  for (std::vector<field_step>* steps : {&compiled.entry, &compiled.exit}) {
    for (field_step& step : *steps) {
      if (step.op == STEP_REGISTER) step = {.op = STEP_FAIL, .field = step.field, .size = FIELD_OPTIMIZED_OUT};
    }
  }
  return compiled;
}

void SitePlanner::add_returns(const std::vector<const Instruction*>& returns, SiteDraft exit, const CodePieces& own) {
  exit.role = SITE_EXIT;
  exit.frame = file_.bare_frame();
  exit.ends_frame = true;
  for (const Instruction* step : returns) {
    SiteDraft& site = drafts_.emplace_back(exit);
    site.step = step;
    if (is_in_pieces(own, step->address)) {
      site.depth = innermost_site_depth;
    } else {
      site.flags |= SITE_MAY_JOIN;
    }
  }
}

std::string SitePlanner::find_entry(const FunctionBody& body, const CodePiece& piece, bool needs_landing,
                                    Entry& entry) {
  const Instruction* first =
      language_flag(piece.extent.start) != 0 ? after_stack_check(file_, piece) : piece.code.data();
  entry = {first, file_.bare_frame(), first->address};
  if (fields_.empty() || !body.die) return {};
  const std::uint64_t readable = fields_.compiler().readable_from(*body.die, piece.extent.start);
  if (readable <= first->address) return {};

  entry.step = piece.at(readable);
  const auto frame = file_.frame_at(readable);
  const auto stays = [&](const Instruction& step) {
    if (step.jumps_directly()) return step.target >= first->address && step.target <= readable;
    return step.falls_through();
  };
  // On arm64 the prologue signs the return address, or moves it.
  if (entry.step == nullptr || !frame || !std::all_of(first, entry.step, stays) ||
      (needs_landing && file_.bare_frame().offset == 0)) {
    return "its fields can be read only after its prologue, where no probe can go; try it without fields";
  }
  entry.frame = *frame;
  return {};
}

std::string SitePlanner::add_body(const FunctionBody& body) {
  if (std::string refusal = refusal_of_body(graph_, body); !refusal.empty()) return refusal;
  const std::uint64_t start = body.symbol.extent.start;
  CodePieces own{&graph_.piece(body.symbol.extent)};
  for (const CodeExtent& extent : body.die ? extents_of_die(*body.die) : graph_.cold_parts_of(start)) {
    if (!body.symbol.extent.holds(extent.start)) own.push_back(&graph_.piece(extent));
  }
  for (const CodePiece* piece : own) {
    if (!piece->fault.empty()) return piece->fault + (piece == own[0] ? "" : " of its cold part");
    counted_code_.push_back(piece->extent);
  }
  const CodeClosure closure = graph_.closure_from(start, own);
  Entry entry;
  if (std::string refusal = find_entry(body, *own[0], closure.leaves_unseen, entry); !refusal.empty()) return refusal;

  const std::uint8_t language = language_flag(start);
  const CompiledFields fields =
      compile({body.die, std::nullopt, entry.step->address, entry.frame.base, entry.frame.offset, language != 0},
              SymbolName(body.symbol.name).is_reshaped);
  SiteDraft site{entry.step, SITE_ENTRY, entry.frame, fields.entry, 0, language};
  bool has_own_loop = false;
  for (const CodeTransfer& jump : closure.jumps) {
    const bool is_prologue = jump.source >= start && jump.source < entry.step->address;
    if (is_prologue || jump.target < entry.first_address || jump.target > entry.step->address) continue;
    site.flags |= SITE_HEADS_LOOP;
    has_own_loop |= is_in_pieces(own, jump.source);
  }
  if ((site.flags & SITE_HEADS_LOOP) != 0 && !has_own_loop) site.flags |= SITE_HEADS_CIRCLE;
  const auto may_advance = [&](const Instruction& step) {
    const auto leads_there = [&](const CodeTransfer& jump) { return jump.target == step.end(); };
    // No jump leads into a prologue, not even one whose targets are unknown.
    const bool is_prologue = (&step)[1].stack_change < 0;
    return !copy_starts_.contains(step.address) && (is_prologue || !closure.has_unknown_targets) &&
           std::ranges::none_of(closure.jumps, leads_there) && graph_.transfers_to(step.end()).empty();
  };
  if (!slide_site(file_, *own[0], site, may_advance)) return "the kernel cannot probe its first instruction";

  add_exits(own, closure, fields.exit, site);
  drafts_.push_back(std::move(site));
  return {};
}

void SitePlanner::add_exits(const CodePieces& own, const CodeClosure& closure, const std::vector<field_step>& steps,
                            SiteDraft& entry) {
  const std::uint64_t start = own[0]->extent.start;
  const SiteDraft exit{
      .role = SITE_EXIT, .frame = {file_.bare_frame().base, 0}, .steps = steps, .flags = language_flag(start)};
  const auto is_dear = [&](const Instruction* step) { return !step->is_emulated && step != entry.step; };
  const bool may_land = exit.flags == 0 && !closure.returns.empty() && std::ranges::all_of(closure.returns, is_dear);
  std::vector<SiteDraft> landings = may_land ? landings_.instead_of_returns(start, exit) : std::vector<SiteDraft>();
  if (landings.empty()) {
    add_returns(closure.returns, exit, own);
    if (!closure.leaves_unseen) return;
    landings = landings_.after_calls(start, exit);
  }
  entry.flags |= SITE_NEEDS_LANDING;
  plan_.landing_steps = steps;
  std::ranges::move(landings, std::back_inserter(drafts_));
}

bool SitePlanner::calls_own_body(const InlinedCopy& copy, const SourceFunction& source) {
  return std::ranges::any_of(extents_of_die(copy.die), [&](const CodeExtent& extent) {
    const CodePiece* host = graph_.piece_at(extent.start);
    return host != nullptr && std::ranges::any_of(host->code, [&](const Instruction& step) {
             const auto callee = debug_.bodies.find(step.target);
             return extent.holds(step.address) && callee != debug_.bodies.end() && callee->second.source == &source;
           });
  });
}

void SitePlanner::add_copies(const SourceFunction& source) {
  std::map<const void*, CopyCode> by_host;
  for (const InlinedCopy& copy : source.copies) {
    CopyCode& all = by_host[copy.host.addr];
    const std::vector<CodeExtent> extents = extents_of_die(copy.die);
    std::ranges::copy(extents, std::back_inserter(copy.is_shared ? all.shared : all.siblings));
    if (!copy.is_shared)
      std::ranges::copy(possible_entries(file_, copy.die, extents), std::back_inserter(all.sibling_entries));
  }
  for (const InlinedCopy& copy : source.copies) {
    if (source.is_virtual_destructor() && calls_own_body(copy, source)) continue;
    CopyCode code = by_host[copy.host.addr];
    code.extents = extents_of_die(copy.die);
    // A recursion's copies lie in each other.
    if (copy.is_nested) code.siblings.clear();
    code.has_stated_entry = stated_entry(copy.die).has_value();
    code.entry_marks = [&] { return entry_marks_near(copy.die); };
    code.have_one_source = [&](std::uint64_t one, std::uint64_t other) {
      return have_one_source(copy.die, one, other);
    };
    bool is_exact = !copy.is_shared && add_copy(copy, code);
    // The shared code may be other copies' alone.
    if (!is_exact && !copy.is_shared && !std::exchange(code.shared, {}).empty()) is_exact = add_copy(copy, code);
    ++(is_exact ? plan_.inlined_copies : plan_.missed_copies);
  }
}

bool SitePlanner::add_copy(const InlinedCopy& copy, const CopyCode& code) {
  const std::vector<CodeExtent>& extents = code.extents;
  const std::vector<CodeExtent> host_extents = extents_of_die(copy.host);
  const std::uint64_t host_start = host_extents[0].start;
  if (file_.go_function_at(host_start) && !refusal_of_body(graph_, {{.extent = host_extents[0]}}).empty()) return false;
  const HostFlow& host = hosts_.try_emplace(host_start, graph_, host_extents).first->second;
  const std::uint8_t language = language_flag(host_start);

  for (const std::uint64_t address : possible_entries(file_, copy.die, extents)) {
    auto bounds = host.bound(code, address, false);
    const auto frame = bounds ? file_.frame_at(address) : std::nullopt;
    if (!frame) continue;
    const CompiledFields fields =
        compile({copy.die, copy.host, address, frame->base, frame->offset, language != 0}, false);
    if (reads_memory(fields.exit)) bounds = host.bound(code, address, true);
    if (!bounds) return false;

    const std::uint32_t number = last_copy_ + 1;
    // In a unit, an entry comes after those that hold it.
    Dwarf_Die die = copy.die;
    const auto depth = static_cast<std::uint32_t>(dwarf_cuoffset(&die));
    std::vector<SiteDraft> sites{{bounds->entry, SITE_ENTRY, *frame, fields.entry, number, language, depth}};
    for (const Instruction* exit : bounds->exits) {
      const auto exit_frame = file_.frame_at(exit->address);
      if (!exit_frame) return false;
      sites.push_back({exit, SITE_EXIT, *exit_frame, fields.exit, number, language, depth});
    }
    for (SiteDraft& site : sites) {
      const auto may_advance = [&](const Instruction& step) {
        const bool is_at_start = site.role == SITE_ENTRY && step.address == address;
        return host.is_straight(step.end()) && (is_at_start || !copy_starts_.contains(step.address)) &&
               std::ranges::count(bounds->exits, &step + 1) == 0;
      };
      if (!slide_site(file_, *host.piece_at(site.step->address), site, may_advance)) return false;
    }
    std::set<const Instruction*> returns;
    for (const std::uint64_t target : bounds->tail_calls) {
      const CodeClosure closure = graph_.closure_from(target, {});
      if (closure.leaves_unseen) return false;
      returns.insert(closure.returns.begin(), closure.returns.end());
    }
    add_returns({returns.begin(), returns.end()},
                {.steps = fields.exit, .copy = number, .flags = language, .depth = depth});
    drafts_.insert(drafts_.end(), sites.begin(), sites.end());
    counted_code_.insert(counted_code_.end(), extents.begin(), extents.end());
    last_copy_ = number;
    return true;
  }
  return false;
}

// A call that reaches the part from a head without sites is counted from the instruction that goes there.
void SitePlanner::add_part(const FunctionBody& part, const FoundFunction& function) {
  const std::uint64_t start = part.symbol.extent.start;
  const std::string_view stem = SymbolName(part.symbol.name).stem;
  const auto is_head = [&](const CodeSymbol& symbol) {
    const SymbolName name(symbol.name);
    return name.stem == stem && !name.is_part;
  };
  for (const Instruction* transfer : graph_.transfers_to(start)) {
    const CodePiece& caller = *graph_.piece_at(transfer->address);
    const bool calls = transfer->flow == Instruction::Flow::call;
    if (std::ranges::any_of(counted_code_, [&](const CodeExtent& it) { return it.holds(transfer->address); }) ||
        std::ranges::any_of(file_.symbols_at(caller.extent.start), is_head) ||
        (!calls && caller.extent.start == start)) {
      continue;
    }
    const CodeClosure closure = calls ? CodeClosure() : graph_.closure_from(start, {});
    const Instruction* landing = calls ? caller.at(transfer->end()) : nullptr;
    const bool is_exact = transfer->is_probeable && transfer->flow != Instruction::Flow::branch &&
                          !closure.leaves_unseen && (landing == nullptr || landing->is_probeable);
    // The calls that end in the head are missed. With debug information, that has been noted already.
    if (!function.has_copies) ++plan_.missed_copies;
    if (!is_exact) continue;

    const CodeFrame bare = file_.bare_frame();
    const CodeFrame frame{bare.base, calls ? 0 : bare.offset};
    CompiledFields fields = compile({part.die, std::nullopt, start, bare.base, bare.offset}, true);
    move_steps(fields.entry, static_cast<std::int64_t>(transfer->address - start), bare.base,
               bare.offset - frame.offset);
    drafts_.push_back({transfer, SITE_ENTRY, frame, fields.entry, ++last_copy_, 0, innermost_site_depth});
    const SiteDraft exit{landing, SITE_EXIT, frame, fields.exit, last_copy_, 0, innermost_site_depth};
    if (landing != nullptr) drafts_.push_back(exit);
    add_returns(closure.returns, exit);
  }
}

}  // namespace waitscope
