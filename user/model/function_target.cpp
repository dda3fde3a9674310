#include "model/function_target.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/function_query.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_target_bytes = 4096;
constexpr std::string_view usdt_target_prefix = "usdt:";
constexpr std::string_view kernel_target_prefix = "kernel:";

[[noreturn]] void reject_target(std::string_view typed, std::string_view fault) {
  throw UsageError(fmt::format("the target '{}' {}", cut_to_width(terminal_safe(typed), 100), fault),
                   "write NAME, 'PATTERN*', PATH:NAME, kernel:NAME, usdt:PROVIDER:NAME or usdt:PROVIDER:BEGIN..END");
}

/// `kernel::panic` is a name in a namespace.
bool has_target_prefix(std::string_view text, std::string_view prefix) {
  return text.starts_with(prefix) && !text.substr(prefix.size()).starts_with(':');
}

/// The colon that ends a path is alone, and in no ABI tag.
std::size_t end_of_target_path(std::string_view typed) {
  for (std::size_t at = typed.size(); at-- > 0;) {
    if (typed[at] != ':' || typed.substr(0, at).ends_with("[abi")) continue;
    if (at == 0 || typed[at - 1] != ':') return at;
    --at;
  }
  return std::string_view::npos;
}

void parse_usdt_probe(std::string_view probe, FunctionTarget& target) {
  target.kind = FunctionTarget::Kind::usdt;
  if (const std::size_t dots = probe.find(".."); dots != std::string_view::npos) {
    target.end_name = probe.substr(dots + 2);
    probe = probe.substr(0, dots);
    if (target.end_name.empty()) reject_target(target.typed, "names no probe after its two dots");
    if (target.end_name.find_first_of(":*?") != std::string::npos) {
      reject_target(target.typed, "must end in the plain name of one probe of the same provider");
    }
  }
  const std::size_t colon = probe.find(':');
  if (colon == 0 || colon == std::string_view::npos || colon + 1 == probe.size() || colon != probe.rfind(':')) {
    reject_target(target.typed, "needs a provider and a probe's name");
  }
  if (probe.substr(colon + 1) == target.end_name) reject_target(target.typed, "begins and ends at the same probe");
  target.pattern = probe;
}

bool is_wild_at(std::string_view pattern, std::size_t at) {
  const char before = at > 0 ? pattern[at - 1] : '\0';
  return before != '\\' && (pattern[at] == '?' || (pattern[at] == '*' && before != '('));
}

std::string without_abi_tags(std::string_view name) {
  std::string text(name);
  for (std::size_t at = 0; (at = text.find("[abi:", at)) != std::string::npos;) {
    const std::size_t end = text.find(']', at);
    text.erase(at, end == std::string::npos ? end : end + 1 - at);
  }
  return text;
}

/// Rust's `<T as Trait>::f` and `m::<impl T>::f` have brackets that are part of the name, and so has `operator<`.
bool opens_type_arguments(std::string_view before, std::string_view rest) {
  if (before.empty() || (rest[0] != '<' && rest[0] != '[') || rest.starts_with("<impl ")) return false;
  return !before.ends_with("operator") && !before.ends_with("operator<") && !rest.starts_with("[]");
}

}  // namespace

NameAndParameters split_parameters(std::string_view text) {
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos) return {text, {}};
  for (const std::string_view word : split(text.substr(close + 1), " &")) {
    if (word != "const" && word != "volatile") return {text, {}};
  }
  int depth = 0;
  for (std::size_t at = close; at > 0; --at) {
    depth += (text[at] == ')' ? 1 : 0) - (text[at] == '(' ? 1 : 0);
    if (depth != 0) continue;
    const std::string_view name = trim(text.substr(0, at));
    if (name == "operator" || name.ends_with("::operator")) break;
    return {name, text.substr(at)};
  }
  return {text, {}};
}

bool is_function_glob(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (is_wild_at(pattern, at)) return true;
  }
  return false;
}

bool function_glob_matches(std::string_view pattern, std::string_view name) {
  std::size_t at = 0;
  std::size_t after_star = 0;
  std::size_t star_end = 0;  // in the name
  for (std::size_t read = 0; read < name.size();) {
    if (at + 1 < pattern.size() && pattern[at] == '\\') ++at;
    const bool is_wild = at < pattern.size() && is_wild_at(pattern, at);
    if (is_wild && pattern[at] == '*') {
      after_star = ++at;
      star_end = read;
    } else if (is_wild || (at < pattern.size() && pattern[at] == name[read])) {
      ++at;
      ++read;
    } else if (after_star != 0) {
      at = after_star;
      read = ++star_end;
    } else {
      return false;
    }
  }
  while (at < pattern.size() && pattern[at] == '*' && is_wild_at(pattern, at)) ++at;
  return at == pattern.size();
}

std::string bare_function_name(std::string_view name) {
  std::string bare;
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const char letter = name[at];
    if (depth > 0) {
      if (letter == '<' || letter == '[') ++depth;
      if ((letter == '>' && name[at - 1] != '-') || letter == ']') --depth;
    } else if (opens_type_arguments(bare, name.substr(at))) {
      depth = 1;
      if (bare.ends_with("::")) bare.resize(bare.size() - 2);
      if (bare.ends_with(' ')) bare.pop_back();
    } else {
      bare += letter;
    }
  }
  return bare;
}

FunctionTarget parse_function_target(std::string_view typed) {
  FunctionTarget target{.typed = std::string(typed)};
  if (typed.size() > max_target_bytes) reject_target(typed, fmt::format("has over {} bytes", max_target_bytes));
  std::string_view rest = trim(typed);
  if (has_target_prefix(rest, usdt_target_prefix)) {
    parse_usdt_probe(rest.substr(usdt_target_prefix.size()), target);
    return target;
  }

  std::size_t colon = rest.find(":usdt:");
  const bool is_usdt = colon != std::string_view::npos && has_target_prefix(rest.substr(colon + 1), usdt_target_prefix);
  if (!is_usdt) colon = end_of_target_path(rest);
  if (colon == 0) reject_target(typed, "has no path before its colon");
  if (colon != std::string_view::npos) {
    target.path = rest.substr(0, colon);
    rest.remove_prefix(colon + 1);
  }
  if (is_usdt) {
    parse_usdt_probe(rest.substr(usdt_target_prefix.size()), target);
    return target;
  }
  if (target.path == "kernel") {
    target.kind = FunctionTarget::Kind::kernel;
    target.path.clear();
  }
  if (rest.starts_with("::")) rest.remove_prefix(2);
  if (rest.empty()) reject_target(typed, "names no function");
  target.pattern = rest;
  return target;
}

bool names_function(const FunctionTarget& target, std::string_view name) {
  const bool in_kernel = has_target_prefix(name, kernel_target_prefix);
  const bool is_usdt = has_target_prefix(name, usdt_target_prefix);
  if (target.kind == FunctionTarget::Kind::kernel) {
    return in_kernel && function_glob_matches(target.pattern, name.substr(kernel_target_prefix.size()));
  }
  if (target.kind == FunctionTarget::Kind::usdt) {
    if (!is_usdt) return false;
    name.remove_prefix(usdt_target_prefix.size());
    const std::size_t dots = name.find("..");
    return (dots == std::string_view::npos ? "" : name.substr(dots + 2)) == target.end_name &&
           function_glob_matches(target.pattern, name.substr(0, dots));
  }
  if (in_kernel || is_usdt) return false;
  const std::string_view pattern = split_parameters(target.pattern).name;
  if (function_glob_matches(pattern, name)) return true;
  return name.find_first_of("<[") != std::string_view::npos &&
         (function_glob_matches(pattern, without_abi_tags(name)) ||
          function_glob_matches(pattern, bare_function_name(name)));
}

}  // namespace waitscope
