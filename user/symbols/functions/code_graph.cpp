#include "symbols/functions/code_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_set>

#include "symbols/functions/symbol_name.hpp"

namespace waitscope {
namespace {

using Flow = Instruction::Flow;

constexpr std::uint64_t max_piece_bytes = 16 << 20;
constexpr std::size_t max_table_entries = 4096;
/// Of the code that a function jumps to. Its other callers pay for the probes on those returns too.
constexpr std::size_t max_foreign_pieces = 16, max_foreign_returns = 64;

constexpr auto functions_without_return = std::to_array<std::string_view>({"abort",
                                                                           "exit",
                                                                           "_exit",
                                                                           "_Exit",
                                                                           "quick_exit",
                                                                           "pthread_exit",
                                                                           "err",
                                                                           "errx",
                                                                           "longjmp",
                                                                           "_longjmp",
                                                                           "siglongjmp",
                                                                           "__longjmp_chk",
                                                                           "__assert_fail",
                                                                           "__stack_chk_fail",
                                                                           "__chk_fail",
                                                                           "_Unwind_Resume",
                                                                           "__cxa_throw",
                                                                           "__cxa_rethrow",
                                                                           "__cxa_bad_cast",
                                                                           "__cxa_bad_typeid",
                                                                           "__cxa_throw_bad_array_new_length",
                                                                           "_ZSt9terminatev"});

bool is_known_not_to_return(std::string_view symbol) {
  return std::ranges::count(functions_without_return, symbol) != 0 ||
         (symbol.starts_with("_ZSt") && symbol.find("__throw_") != std::string_view::npos);
}

const Instruction* instruction_holding(const CodePiece& piece, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(piece.code, address, {}, &Instruction::address);
  return after != piece.code.begin() && address < after[-1].end() ? &after[-1] : nullptr;
}

/// arm64 keeps constants among its instructions, and tells their sizes as it loads them.
void mark_literals(CodePiece& piece) {
  for (const Instruction& load : piece.code) {
    if (load.access != Instruction::Access::load) continue;
    for (std::uint64_t at = load.reference; at < load.reference + load.access_bytes && piece.extent.holds(at);
         at += 4) {
      piece.code[(at - piece.extent.start) / 4] = {.address = at, .size = 4, .flow = Flow::halt, .is_probeable = false};
    }
  }
}

/// A trap after an exclusive load makes the store fail, and so the loop around them would never end.
void spare_exclusive_runs(CodePiece& piece) {
  bool is_open = false;
  for (Instruction& step : piece.code) {
    const bool closes = !step.is_probeable && step.access == Instruction::Access::store;
    step.is_probeable &= !is_open;
    is_open = step.opens_exclusive || (is_open && !closes && step.falls_through());
  }
}

/// Decoding from the start proves nothing if there is data on the way. Its traces are jumps into what seem to be
/// instructions, and the use of an address that no instruction leads to.
std::string fault_in(CodePiece& piece, bool has_literals) {
  const auto where = [&](std::uint64_t address) { return address - piece.extent.start; };
  bool jumps_indirectly = false;
  std::unordered_set<std::uint64_t> targets;
  for (Instruction& step : piece.code) {
    jumps_indirectly |= step.flow == Flow::indirect_jump;
    piece.has_calls |= step.flow == Flow::call;
    piece.has_hidden_edges = jumps_indirectly || piece.has_calls;
    if (!piece.extent.holds(step.target)) continue;
    const Instruction* target = instruction_holding(piece, step.target);
    if (target->is_locked && target->address + 1 == step.target) step.target = target->address;
    if (target->address != step.target)
      return fmt::format("it jumps into an instruction, at +{:#x}", where(step.target));
    targets.insert(step.target);
  }
  for (const Instruction& step : piece.code) {
    if (!piece.extent.holds(step.reference) || step.is_page) continue;
    if (step.access != Instruction::Access::none ? has_literals : step.reference == piece.extent.start) continue;
    const Instruction* named = piece.at(step.reference);
    while (named != nullptr && named != piece.code.data() && named[-1].is_padding) --named;
    const bool is_label = step.access == Instruction::Access::none && named != nullptr &&
                          (named == piece.code.data() || jumps_indirectly || named[-1].falls_through() ||
                           targets.contains(step.reference));
    if (!is_label) return fmt::format("it has data among its instructions, at +{:#x}", where(step.reference));
  }
  return {};
}

/// The nearest instruction before `user` that is known to write the register.
const Instruction* last_writer(const CodePiece& piece, const Instruction* user, unsigned number) {
  while (user != piece.code.data()) {
    --user;
    if (user->writes != Instruction::any_register && user->may_write(number) && user->stack_change == 0) return user;
  }
  return nullptr;
}

struct JumpTable {
  std::uint64_t address = 0;
  bool is_relative = false;
};

/// Position-independent code adds a table's address to an entry of four bytes. Other code loads one of eight.
std::optional<JumpTable> jump_table_of(const CodePiece& piece, const Instruction& jump) {
  const auto address_in = [&](const Instruction* user, unsigned number) -> std::uint64_t {
    const Instruction* writer = last_writer(piece, user, number);
    return writer != nullptr && writer->access == Instruction::Access::none ? writer->reference : 0;
  };
  const Instruction* source = jump.access == Instruction::Access::none ? last_writer(piece, &jump, jump.base) : &jump;
  if (source == nullptr) return {};
  for (unsigned number = 0; number < 32; ++number) {
    if ((source->addends >> number & 1) == 0) continue;
    if (const std::uint64_t table = address_in(source, number)) return JumpTable{table, true};
  }
  if (source->access != Instruction::Access::load || source->scale != 8) return {};
  return JumpTable{source->reference != 0 ? source->reference : address_in(source, source->base)};
}

}  // namespace

const Instruction* CodePiece::at(std::uint64_t address) const {
  const Instruction* found = instruction_holding(*this, address);
  return found != nullptr && found->address == address ? found : nullptr;
}

const CodePiece& CodeGraph::piece(CodeExtent extent) {
  const auto [entry, is_new] = pieces_.try_emplace(extent, CodePiece{extent});
  CodePiece& piece = entry->second;
  if (!is_new) return piece;
  const std::uint64_t size = extent.end - extent.start;
  const CodeBytes bytes = file_.bytes_at(extent.start);
  if (size == 0 || size > std::min(bytes.size(), max_piece_bytes) || !file_.is_code(extent.start)) {
    piece.fault =
        size == 0 ? "neither its symbol nor an unwind table tells where it ends" : "its code is not in the file";
    return piece;
  }
  const CodeFrame bare = file_.bare_frame();
  for (std::uint64_t at = 0; at < size && piece.fault.empty();) {
    auto step = file_.instructions().decode(bytes.subspan(at, size - at), extent.start + at);
    if (!step) {
      piece.fault = fmt::format("its instruction at +{:#x} cannot be decoded", at);
      break;
    }
    // As in a retpoline, a return to an address that was just put there is a jump.
    if (const Instruction* before = at > 0 ? &piece.code.back() : nullptr;
        before != nullptr && step->flow == Flow::ret && bare.offset != 0 &&
        (before->stack_change < 0 ||
         (before->access == Instruction::Access::store && before->base == bare.base && before->displacement == 0))) {
      step->flow = Flow::indirect_jump;
    }
    at += piece.code.emplace_back(*step).size;
  }
  const bool has_literals = file_.header()->e_machine == EM_AARCH64;
  if (piece.fault.empty() && has_literals) mark_literals(piece);
  spare_exclusive_runs(piece);
  if (piece.fault.empty()) piece.fault = fault_in(piece, has_literals);
  if (!piece.fault.empty()) piece.code.clear();
  piece.code.shrink_to_fit();
  return piece;
}

const CodePiece* CodeGraph::piece_at(std::uint64_t address) {
  const auto extent = file_.is_import_stub(address) ? std::nullopt : file_.extent_at(address);
  return extent ? &piece(*extent) : nullptr;
}

std::vector<CodeExtent> CodeGraph::cold_parts_of(std::uint64_t start) {
  if (!cold_parts_) {
    cold_parts_.emplace();
    for (const CodeSymbol& symbol : file_.symbols()) {
      const std::string_view hot = SymbolName(symbol.name).hot;
      if (!hot.empty() && symbol.extent.end > symbol.extent.start) cold_parts_->emplace(hot, symbol.extent);
    }
  }
  std::vector<CodeExtent> parts;
  for (const CodeSymbol& symbol : file_.symbols_at(start)) {
    for (auto [at, end] = cold_parts_->equal_range(symbol.name); at != end; ++at) parts.push_back(at->second);
  }
  return parts;
}

std::span<const CodeTransfer> CodeGraph::far_transfers_to(std::uint64_t address) {
  if (!transfers_) {
    transfers_.emplace();
    for (const Elf64_Phdr& segment : file_.segments()) {
      if ((segment.p_flags & PF_X) != 0)
        file_.instructions().find_transfers(file_.bytes_at(segment.p_vaddr), segment.p_vaddr, *transfers_);
    }
    std::ranges::sort(*transfers_, {}, &CodeTransfer::target);
  }
  return std::ranges::equal_range(*transfers_, address, {}, &CodeTransfer::target);
}

bool CodeGraph::has_undecoded_transfers_to(std::uint64_t address) {
  return std::ranges::any_of(far_transfers_to(address), [&](const CodeTransfer& transfer) {
    const CodePiece* holder = piece_at(transfer.source);
    return holder == nullptr || !holder->fault.empty();
  });
}

std::vector<const Instruction*> CodeGraph::transfers_to(std::uint64_t address) {
  InstructionSet& instructions = file_.instructions();
  const std::span<const CodeTransfer> far = far_transfers_to(address);
  std::vector<CodeTransfer> candidates(far.begin(), far.end());
  const std::uint64_t reach = instructions.conventions.near_bytes;
  const CodeBytes bytes = file_.bytes_at(address);
  std::uint64_t from = address - reach;
  while (from != address && file_.bytes_at(from).size() != bytes.size() + (address - from)) ++from;
  instructions.find_near_jumps(file_.bytes_at(from).first(address - from + std::min(reach, bytes.size())), from,
                               candidates);

  std::vector<const Instruction*> found;
  for (const CodeTransfer& candidate : candidates) {
    const CodePiece* holder = candidate.target == address ? piece_at(candidate.source) : nullptr;
    const Instruction* source = holder != nullptr ? instruction_holding(*holder, candidate.source) : nullptr;
    if (source != nullptr && source->target == address) found.push_back(source);
  }
  std::ranges::sort(found, {}, &Instruction::address);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

// A table's length is not known, so it is read for as long as its entries lead to instructions of the function.
std::vector<std::uint64_t> CodeGraph::table_targets(const CodePiece& piece, const Instruction& jump,
                                                    const CodePieces& own) {
  const auto table = jump_table_of(piece, jump);
  if (!table || table->address == 0) return {};
  const std::size_t entry_bytes = table->is_relative ? 4 : 8;
  const CodeBytes bytes = file_.bytes_at(table->address);
  std::size_t size = std::min(bytes.size(), max_table_entries * entry_bytes);
  for (const Instruction& other : piece.code) {
    if (other.reference > table->address) size = std::min(size, other.reference - table->address);
  }

  const auto frame = file_.frame_at(jump.address);
  std::vector<std::uint64_t> targets;
  for (std::size_t at = 0; at + entry_bytes <= size; at += entry_bytes) {
    std::uint64_t target = 0;
    std::memcpy(&target, &bytes[at], entry_bytes);
    if (table->is_relative) target = table->address + static_cast<std::uint64_t>(static_cast<std::int32_t>(target));
    const auto leads_there = [&](const CodePiece* part) { return part != nullptr && part->at(target) != nullptr; };
    // A table of functions may change, and may have this one in it.
    if (!table->is_relative && target == piece.extent.start) return {};
    // A cold part without a symbol is known by its frame.
    if (leads_there(&piece) || std::ranges::any_of(own, leads_there) ||
        (frame && frame != file_.bare_frame() && file_.is_code(target) && file_.frame_at(target) == frame &&
         !own.empty() && !file_.has_own_symbols() && leads_there(piece_at(target)))) {
      targets.push_back(target);
    } else if (target != piece.extent.end || !table->is_relative) {  // cases that cannot occur lead there
      break;
    }
  }
  return targets;
}

bool CodeGraph::stays_inside(const CodePiece& piece, const Instruction& jump) {
  if (jump.base == Instruction::no_register && jump.access == Instruction::Access::none) return false;
  if (const auto frame = file_.frame_at(jump.address); frame && frame != file_.bare_frame()) return true;
  // arm64's tables count from a label, whose address is taken just before the jump.
  const std::ptrdiff_t index = &jump - piece.code.data();
  return std::any_of(&jump - std::min<std::ptrdiff_t>(index, 4), &jump, [&](const Instruction& step) {
    return step.access == Instruction::Access::none && !step.is_page && step.reference != piece.extent.start &&
           piece.extent.holds(step.reference);
  });
}

// A compiler sets the stack pointer like that only after `alloca`, when the frame has another register for its base.
bool CodeGraph::switches_stacks(const CodePiece& piece) {
  if (const auto function = file_.go_function_at(piece.extent.start)) return function->switches_stacks;
  return std::ranges::any_of(piece.code, [&](const Instruction& step) {
    if (!step.loads_stack) return false;
    const auto frame = file_.frame_at(step.address);
    return frame ? frame->base == file_.bare_frame().base && file_.frame_at(step.end()) == frame
                 : !file_.has_unwind_row(step.address) && !piece.has_calls;
  });
}

bool CodeGraph::calls_one_named(const Instruction& call, bool (*is_meant)(std::string_view symbol)) {
  return is_meant(file_.import_called_by(call)) ||
         (call.target != 0 && std::ranges::any_of(file_.symbols_at(call.target), is_meant, &CodeSymbol::name));
}

bool CodeGraph::resumes_unwinding(const Instruction& call) {
  return calls_one_named(call, [](std::string_view symbol) { return symbol == "_Unwind_Resume"; });
}

bool CodeGraph::never_returns(const Instruction& call, bool looks_inside) {
  if (calls_one_named(call, is_known_not_to_return)) return true;
  if (call.target == 0 || !looks_inside) return false;
  const auto [entry, is_new] = never_returns_.try_emplace(call.target);
  if (is_new) {
    const CodeClosure callee = closure_from(call.target, {});
    entry->second = callee.returns.empty() && !callee.leaves_unseen;
  }
  return entry->second;
}

class CodeGraph::Walk {
 public:
  Walk(CodeGraph& graph, const CodePieces& own) : graph_(graph), pieces_(own), own_count_(own.size()) {}

  CodeClosure from(std::uint64_t start) {
    for (std::size_t i = 0; i < own_count_; ++i) enter(*pieces_[i]);
    arrive(start);
    while (!pending_.empty()) {
      const auto [piece, step] = pending_.back();
      pending_.pop_back();
      pass(*piece, *step);
    }
    std::ranges::sort(closure_.returns, {}, &Instruction::address);
    return std::move(closure_);
  }

 private:
  void add(const CodePiece& piece, const Instruction& step) {
    if (seen_.insert(step.address).second) pending_.emplace_back(&piece, &step);
  }

  /// Where all edges are known, what none leads to is left alone: it may be data.
  void enter(const CodePiece& piece) {
    if (!piece.has_hidden_edges && (&piece == pieces_[0] || !pieces_[0]->has_hidden_edges)) return;
    for (const Instruction& step : piece.code) {
      if (!step.is_padding) add(piece, step);
    }
  }

  bool take_in(const CodePiece* piece) {
    if (piece == nullptr || !piece->fault.empty() || graph_.switches_stacks(*piece)) return false;
    if (std::ranges::count(pieces_, piece) != 0) return true;
    if (pieces_.size() >= own_count_ + max_foreign_pieces) return false;
    pieces_.push_back(piece);
    enter(*piece);
    for (const CodeExtent& cold : graph_.cold_parts_of(piece->extent.start)) {
      closure_.leaves_unseen |= !take_in(&graph_.piece(cold));
    }
    return true;
  }

  void arrive(std::uint64_t address) {
    const auto known = std::ranges::find_if(pieces_, [&](const CodePiece* it) { return it->extent.holds(address); });
    const bool is_known = known != pieces_.end();
    const CodePiece* piece = is_known ? *known : graph_.piece_at(address);
    const Instruction* step = piece != nullptr ? piece->at(address) : nullptr;
    if (step != nullptr && (is_known || take_in(piece))) {
      add(*piece, *step);
    } else {
      closure_.leaves_unseen = true;
    }
  }

  void jump(const Instruction& step, std::uint64_t target) {
    closure_.jumps.push_back({target, step.address});
    arrive(target);
  }

  void pass(const CodePiece& piece, const Instruction& step) {
    if (step.jumps_directly()) jump(step, step.target);
    if (step.flow == Flow::ret) {
      const bool is_own =
          std::ranges::find(pieces_, &piece) - pieces_.begin() < static_cast<std::ptrdiff_t>(own_count_);
      const bool is_taken = step.is_probeable && (is_own || ++foreign_returns_ <= max_foreign_returns);
      if (is_taken) closure_.returns.push_back(&step);
      closure_.leaves_unseen |= !is_taken;
    }
    if (step.flow == Flow::indirect_jump) {
      const std::vector<std::uint64_t> targets = graph_.table_targets(piece, step, pieces_);
      for (const std::uint64_t target : targets) jump(step, target);
      if (targets.empty()) {
        closure_.has_unknown_targets |= step.reference == 0 || step.scale != 0;
        closure_.leaves_unseen |= !graph_.stays_inside(piece, step);
      }
    }
    if (!step.falls_through()) return;
    if (&step != &piece.code.back()) return add(piece, (&step)[1]);
    // Assembly may run on into the next function. A compiler ends one with a call that does not return.
    const Instruction* last = &step;
    while (last->is_padding && last != piece.code.data()) --last;
    if (last->falls_through() && last->flow != Flow::call) jump(step, step.end());
  }

  CodeGraph& graph_;
  CodePieces pieces_;  // the function's own come first
  std::size_t own_count_;
  std::size_t foreign_returns_ = 0;
  std::unordered_set<std::uint64_t> seen_;
  std::vector<std::pair<const CodePiece*, const Instruction*>> pending_;
  CodeClosure closure_;
};

CodeClosure CodeGraph::closure_from(std::uint64_t start, const CodePieces& own) { return Walk(*this, own).from(start); }

}  // namespace waitscope
