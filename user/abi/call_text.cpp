#include "abi/call_text.hpp"

#include <fcntl.h>

#include <cerrno>
#include <charconv>

#include "abi/call_args.hpp"
#include "abi/call_signature.hpp"
#include "abi/syscall_table.hpp"
#include "bpf/rules/call_clock.h"

namespace waitscope {
namespace {

template <typename Number>
void append_digits(std::string& out, Number number, int base = 10) {
  std::array<char, 24> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, base).ptr);
}

void append_hex_word(std::string& out, std::uint64_t word) {
  if (word != 0) out += "0x";
  append_digits(out, word, 16);
}

bool has_written_args(const CallView& call) { return call.detail != nullptr && !call.detail->written_args.empty(); }

const ArgText* text_of_arg(const CallView& call, std::size_t index) {
  return call.detail == nullptr ? nullptr : call.detail->find(static_cast<std::uint8_t>(index));
}

void append_arg_text(std::string& out, const ArgText& text) {
  const bool is_path = text.kind == ArgText::Kind::path;
  out += is_path ? '"' : '<';
  out += text.text;
  out += is_path ? '"' : '>';
  if (text.is_cut) out += "...";
}

void append_arg_number(std::string& out, ArgKind kind, std::uint64_t value, Abi abi) {
  const auto as_int = static_cast<std::int32_t>(value);
  switch (kind) {
    case ArgKind::descriptor:
      if (as_int != AT_FDCWD) return append_digits(out, as_int);
      out += "AT_FDCWD";
      return;
    case ArgKind::integer:
      return append_digits(out, as_int);
    case ArgKind::offset:
      return append_digits(out, abi == Abi::i386 ? as_int : static_cast<std::int64_t>(value));
    case ArgKind::size:
      return append_digits(out, value);
    case ArgKind::flags:
      return append_hex_word(out, static_cast<std::uint32_t>(value));
    case ArgKind::mode:
      if (static_cast<std::uint16_t>(value) != 0) out += '0';
      return append_digits(out, static_cast<std::uint16_t>(value), 8);
    case ArgKind::word:
      return append_hex_word(out, value);
    case ArgKind::path:
    case ArgKind::pointer:
      if (value != 0) return append_hex_word(out, value);
      out += "NULL";
      return;
  }
}

/// The mode of an open that creates nothing is whatever the register last held.
bool ends_in_unused_mode(const CallView& call, const Signature& signature) {
  constexpr std::uint64_t creating_flags = 0x40 | 0x400000;  // O_CREAT and __O_TMPFILE, in every ABI here
  const std::size_t count = signature.count;
  return signature.result == ResultKind::descriptor && count >= 3 &&
         signature.parameters[count - 1].kind == ArgKind::mode && (call.args[count - 2] & creating_flags) == 0;
}

}  // namespace

void append_call_name(std::string& out, Syscall call) {
  const auto names = syscall_table(call.abi);
  const auto number = static_cast<std::size_t>(call.number);
  if (number < names.size() && !names[number].empty()) {
    out += names[number];
  } else {
    out += syscall_name(call);
  }
}

std::size_t arg_count(const CallView& call) {
  if (has_written_args(call)) return 1;
  const Signature& signature = signature_of(call.call);
  return signature.count - (ends_in_unused_mode(call, signature) ? 1U : 0U);
}

std::string_view arg_name(const CallView& call, std::size_t index) {
  return has_written_args(call) ? "args" : signature_of(call.call).parameters.at(index).name;
}

void append_arg(std::string& out, const CallView& call, std::size_t index) {
  if (has_written_args(call)) {
    out += call.detail->written_args;
    return;
  }
  const ArgText* text = text_of_arg(call, index);
  if (text == nullptr && call.args.at(index) == 0 && may_be_spare(call.call, call.args, index)) {
    out += '?';
    return;
  }
  if (text == nullptr) {
    return append_arg_number(out, signature_of(call.call).parameters.at(index).kind, call.args.at(index),
                             call.call.abi);
  }
  if (text->kind == ArgText::Kind::descriptor) {
    append_arg_number(out, ArgKind::descriptor, call.args.at(index), call.call.abi);
  }
  append_arg_text(out, *text);
}

void append_args(std::string& out, const CallView& call) {
  const std::size_t count = arg_count(call);
  for (std::size_t index = 0; index < count; ++index) {
    if (index > 0) out += ", ";
    append_arg(out, call, index);
  }
}

void append_result(std::string& out, const CallView& call) {
  if (!call.result) {
    out += '?';
    return;
  }
  const std::int64_t result = *call.result;
  if (const std::uint32_t code = call_error_code(static_cast<std::uint8_t>(call.call.abi), call.call.number, result)) {
    out += is_restart_code(code) ? "? " : "-1 ";
    out += errno_name(code);
  } else if (signature_of(call.call).result == ResultKind::address) {
    append_hex_word(
        out, call.call.abi == Abi::i386 ? static_cast<std::uint32_t>(result) : static_cast<std::uint64_t>(result));
  } else {
    append_digits(out, result);
    if (const ArgText* text = text_of_arg(call, ArgText::result_index)) append_arg_text(out, *text);
  }
}

void append_call(std::string& out, const CallView& call) {
  append_call_name(out, call.call);
  out += '(';
  append_args(out, call);
  out += ')';
  if (!call.result) return;
  out += " = ";
  append_result(out, call);
}

std::string_view main_file(const CallView& call) {
  if (call.detail == nullptr) return {};
  const auto rank = [](const ArgText& text) {
    if (text.index == ArgText::result_index) return 0;
    return (text.kind == ArgText::Kind::path ? 1 : 1 + ArgText::result_index) + text.index;
  };
  const ArgText* best = nullptr;
  for (const ArgText& text : call.detail->texts) {
    // An empty path stands for the descriptor before it.
    if (!text.text.empty() && (best == nullptr || rank(text) < rank(*best))) best = &text;
  }
  return best == nullptr ? std::string_view() : best->text;
}

std::uint32_t error_of_result(std::int64_t result) {
  return result < 0 && result >= -MAX_ERRNO ? static_cast<std::uint32_t>(-result) : 0;
}

bool was_interrupted(std::int64_t result) { return result == -EINTR || is_restart_code(error_of_result(result)); }

}  // namespace waitscope
