#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/function_query.hpp"

namespace waitscope {

/// What a compiler's suffixes, as in `parse.isra.0.cold`, say of a symbol.
struct SymbolName {
  explicit SymbolName(std::string_view symbol);

  std::string_view stem;     // the function's own symbol
  std::string_view hot;      // of a cold part: the symbol that it was split from
  bool is_part = false;      // the rest of a function whose head was split off, to be inlined
  bool is_reshaped = false;  // its arguments and result may not be where the source's would be
};

struct NameMatch {
  std::uint32_t target = 0;
  std::string name;          // for the plan
  bool is_verbatim = false;  // the target spells a symbol that is mangled or has a suffix, and means that alone
};

/// Tells which of a query's targets mean a symbol, and demangles few that none does.
class NameMatcher {
 public:
  explicit NameMatcher(const std::vector<FunctionTarget>& targets);

  bool has_targets() const { return !patterns_.empty(); }
  std::optional<NameMatch> match(std::string_view symbol);
  /// For each target, a word that must be in the debug information if it describes what the target means.
  std::vector<std::string_view> words() const;
  /// Of the symbols, the names that are nearest to the targets that nothing has matched.
  std::vector<std::string> nearest(const std::vector<std::string_view>& symbols) const;

 private:
  struct Pattern {
    const FunctionTarget* target = nullptr;
    std::uint32_t index = 0;
    std::string_view parameters;
    std::vector<std::string_view> words;  // that mangling leaves as they are
    bool has_matched = false;
  };
  std::vector<Pattern> patterns_;
};

}  // namespace waitscope
