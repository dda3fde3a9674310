#include "formats/redact_functions.hpp"

#include <algorithm>

#include "abi/tracepoint_layout.hpp"
#include "formats/redact_fields.hpp"

namespace waitscope {
namespace {

/// `arg0` and `retval1`.
bool is_numbered_word(std::string_view word, std::string_view stem) {
  return word.starts_with(stem) && word.find_first_not_of("0123456789", stem.size()) == std::string_view::npos;
}

/// Each name in it becomes a token, so that it still tells when it was read, and from which object.
std::string redacted_label(std::string_view label, const CallTokens& tokens) {
  constexpr auto syntax = std::to_array<std::string_view>({"", "str", "int", "entry", "exit"});
  const auto is_sign = [](char c) { return std::string_view("->.:[]()*@ ").find(c) != std::string_view::npos; };
  std::string made;
  while (!label.empty()) {
    const std::string_view word(label.begin(), std::ranges::find_if(label, is_sign));
    const bool is_ours =
        std::ranges::count(syntax, word) > 0 || is_numbered_word(word, "arg") || is_numbered_word(word, "retval");
    const bool is_index = made.ends_with('[') && is_numbered_word(word, "");
    made += is_ours || is_index ? std::string(word) : tokens.name(word);
    made += label.substr(word.size(), 1);
    label.remove_prefix(std::min(word.size() + 1, label.size()));
  }
  return made;
}

void redact_call_field(CallField& field, const CallTokens& tokens) {
  using enum FieldReading::Kind;
  auto& [kind, bits, words] = field.value;
  // An argument by position, or a result, may have no type, and then any number may be an address or eight bytes of a
  // name.
  const std::string_view root = std::string_view(field.label).substr(0, field.label.find_first_of("@ "));
  const bool is_untyped = (kind == signed_number || kind == unsigned_number) &&
                          (is_numbered_word(root, "arg") || is_numbered_word(root, "retval"));
  if (is_untyped && tokens.word(bits) != bits) kind = pointer;
  if (kind == pointer) bits = tokens.word(bits);
  if (kind == text || kind == none) bits = 0;
  if (kind != none || !is_plain_wording(words)) words = tokens.name(words);
  field.label = redacted_label(field.label, tokens);
}

}  // namespace

void redact_function_call(FunctionCall& call, const CallTokens& tokens) {
  // A kernel function may be a module's, so only its kind stays.
  const std::string_view name = call.function;
  const bool has_kind = (name.starts_with("kernel:") || name.starts_with("usdt:")) && name.find("::") == name.npos;
  const std::size_t kept = has_kind ? name.find(':') + 1 : 0;
  call.function = std::string(name.substr(0, kept)) + tokens.name(name.substr(kept));
  call.object = tokens.word(call.object);
  call.strand = tokens.word(call.strand);
  for (CallField& field : call.fields) redact_call_field(field, tokens);
}

}  // namespace waitscope
