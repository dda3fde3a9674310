// Which functions a user wants timed, and what of them read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

/// `[PATH:]NAME`, `kernel:NAME` or `[PATH:]usdt:PROVIDER:NAME[..NAME]`.
struct FunctionTarget {
  enum class Kind : std::uint8_t { user, kernel, usdt };

  Kind kind = Kind::user;
  std::string typed;
  std::string path;      // empty for any file of the scope; without a slash, the start of a file's name, as `libc`
  std::string pattern;   // for USDT, PROVIDER:NAME
  std::string end_name;  // of the USDT probe that ends a call; empty if it stands alone
};

/// Throws a UsageError.
FunctionTarget parse_function_target(std::string_view typed);
/// Whether a target means the function that rows and recordings give this name. The path is not looked at.
bool names_function(const FunctionTarget& target, std::string_view name);

/// One of --field or --where.
struct FieldQuery {
  std::string label;       // as outputs have it: `order->id`, `order->state@exit`, `retval`
  std::string expression;  // without a moment or a comparison
  bool at_exit = false;
  std::uint8_t allowed = 0;  // of a condition: its field_order bits. 0 for a field that is shown
  std::string operand;       // of a condition, as typed
};

/// The fields, with two for each `EXPR@both`, and then the conditions. Throws a UsageError, also past MAX_FIELDS.
std::vector<FieldQuery> parse_field_queries(const std::vector<std::string>& fields,
                                            const std::vector<std::string>& conditions);

struct FunctionQuery {
  std::vector<FunctionTarget> targets;
  std::vector<FieldQuery> fields;
};

}  // namespace waitscope
