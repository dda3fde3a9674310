// Decodes a file's functions as they are asked for, and follows their jumps.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "symbols/functions/code_file.hpp"

namespace waitscope {

/// A function, or a part of one that lies apart.
struct CodePiece {
  CodeExtent extent;
  std::vector<Instruction> code;
  std::string fault;  // why it cannot be trusted, as the end of a sentence; it then has no code
  bool has_calls = false;
  bool has_hidden_edges = false;  // an exception or an indirect jump may lead anywhere in it

  /// Null unless one starts there.
  const Instruction* at(std::uint64_t address) const;
};

using CodePieces = std::vector<const CodePiece*>;

/// All that may run in a call before it returns, but for the functions that it calls.
struct CodeClosure {
  std::vector<const Instruction*> returns;
  std::vector<CodeTransfer> jumps;   // with those through tables
  bool leaves_unseen = false;        // by a jump to unknown code, or a return that cannot be probed
  bool has_unknown_targets = false;  // of a jump that stays inside
};

class CodeGraph {
 public:
  explicit CodeGraph(CodeFile& file) : file_(file) {}

  CodeFile& file() { return file_; }
  const CodePiece& piece(CodeExtent extent);
  /// Null if no table or symbol says what holds the address.
  const CodePiece* piece_at(std::uint64_t address);
  std::vector<CodeExtent> cold_parts_of(std::uint64_t start);

  /// From `start`, which is in one of a function's `own` pieces, or else is where it jumps to.
  CodeClosure closure_from(std::uint64_t start, const CodePieces& own);
  /// The direct calls and jumps to an address, from all code that can be decoded.
  std::vector<const Instruction*> transfers_to(std::uint64_t address);
  /// Whether other code may have one too.
  bool has_undecoded_transfers_to(std::uint64_t address);
  /// Empty unless an indirect jump is known to go through a table.
  std::vector<std::uint64_t> table_targets(const CodePiece& piece, const Instruction& jump, const CodePieces& own);
  /// Whether an indirect jump whose targets are unknown cannot be a tail call.
  bool stays_inside(const CodePiece& piece, const Instruction& jump);
  /// Only with `looks_inside` is the callee decoded; otherwise its name must tell.
  bool never_returns(const Instruction& call, bool looks_inside);
  /// Whether it ends a handler that only cleans up.
  bool resumes_unwinding(const Instruction& call);
  bool switches_stacks(const CodePiece& piece);

 private:
  class Walk;
  bool calls_one_named(const Instruction& call, bool (*is_meant)(std::string_view symbol));
  std::span<const CodeTransfer> far_transfers_to(std::uint64_t address);

  CodeFile& file_;
  std::map<CodeExtent, CodePiece> pieces_;
  std::optional<std::vector<CodeTransfer>> transfers_;                               // by target
  std::optional<std::unordered_multimap<std::string_view, CodeExtent>> cold_parts_;  // by the hot part's symbol
  std::unordered_map<std::uint64_t, bool> never_returns_;
};

}  // namespace waitscope
