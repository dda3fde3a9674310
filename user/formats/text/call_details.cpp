#include "formats/text/call_details.hpp"

#include <algorithm>

#include "abi/call_text.hpp"
#include "abi/syscall_table.hpp"
#include "abi/unnumbered_calls.hpp"
#include "formats/ftrace/call_events.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/text/escape.hpp"
#include "formats/text/scanner.hpp"

namespace waitscope::text {
namespace {

bool take_hex_args(Scanner& scan, CallEnter& entry) {
  for (std::size_t index = 0; index < entry.args.size(); ++index) {
    if ((index > 0 && !scan.take(", ")) || !scan.hex(entry.args[index])) return false;
  }
  return scan.take(")");
}

/// `ARRAY[03, 00, ...]`: the bytes of six little-endian words.
bool take_arg_bytes(Scanner& scan, CallEnter& entry) {
  std::array<std::uint64_t, sizeof(entry.args)> bytes{};
  std::size_t count = 0;
  do {
    if (count == bytes.size() || !scan.hex(bytes[count])) return false;
    ++count;
  } while (scan.take(", "));
  if (count != bytes.size() && count != bytes.size() / 2) return false;
  const std::size_t word_bytes = count / entry.args.size();
  for (std::size_t at = 0; at < count; ++at) entry.args[at / word_bytes] |= bytes[at] << (8 * (at % word_bytes));
  return scan.take("]");
}

/// Takes `"path"` or `<file>`, and the dots of one that was cut, up to the end of the argument.
bool take_arg_text(std::string_view& args, ArgText& text) {
  text.kind = args.front() == '"' ? ArgText::Kind::path : ArgText::Kind::descriptor;
  const char closer = args.front() == '"' ? '"' : '>';
  for (std::size_t end = args.find(closer, 1); end != std::string_view::npos; end = args.find(closer, end + 1)) {
    Scanner after(args.substr(end + 1));
    text.is_cut = after.take("...");
    if (!after.empty() && !after.rest().starts_with(", ")) continue;
    text.text = args.substr(1, end - 1);
    args = after.rest();
    return true;
  }
  return false;
}

}  // namespace

const CallDetail* CallParser::written(std::string_view args) {
  if (args.empty()) return nullptr;
  detail_.texts.clear();
  detail_.written_args = args;
  return &detail_;
}

/// The ABI is that in which the call's number has this name.
bool CallParser::take_call_name(std::string_view name, Syscall& call) {
  if (call.number == -1 && !name.starts_with("syscall_")) {
    const std::optional<Syscall> named = unnumbered_call(worded_abi_, name);
    call = named.value_or(call);
    return named.has_value();
  }
  const auto number = static_cast<std::size_t>(call.number);
  const Abi nameless = worded_abi_ == Abi::arm64 ? Abi::arm : Abi::unknown;
  for (const Abi abi : {worded_abi_, nameless, native_abi(), Abi::x86_64, Abi::arm64, Abi::i386}) {
    const auto names = syscall_table(abi);
    const bool is_named = number < names.size() && !names[number].empty();
    if (is_named ? names[number] != name : !name.starts_with("syscall_")) continue;
    call.abi = worded_abi_ = abi;
    return true;
  }
  return false;
}

void CallParser::take_arg_texts(std::string_view args, CallEnter& entry) {
  if (args.find('"') == std::string_view::npos && args.find('<') == std::string_view::npos) return;
  detail_.texts.clear();
  detail_.written_args.clear();
  entry.detail = &detail_;
  std::string_view rest = args;
  for (std::uint8_t index = 0; index < entry.args.size() && !rest.empty(); ++index) {
    rest.remove_prefix(std::min(rest.size(), rest.find_first_of(",\"<")));
    if (!rest.empty() && rest.front() != ',' && !take_arg_text(rest, detail_.texts.emplace_back(index))) break;
    rest.remove_prefix(std::min<std::size_t>(rest.size(), 2));
  }
  // A path may hold what looks like its end. Then the words are kept whole.
  printed_.clear();
  append_args(printed_, {entry.call, entry.args, entry.detail});
  if (printed_ != args) written(args);
}

bool CallParser::raw_entry(std::string_view details, CallEnter& entry) {
  Scanner scan(details);
  entry.call.abi = abi_;
  if (scan.take("id=")) {
    if (!scan.decimal(entry.call.number) || !scan.take(" args=")) return false;
    // With options/fields, the kernel prints no array of words, or else its bytes in braces.
    if (scan.rest() == "<INVALID-SIZE>" || (scan.take("{") && scan.take_last("}"))) return true;
    return scan.take("ARRAY[") && take_arg_bytes(scan, entry) && scan.empty();
  }
  if (!scan.take("NR ") || !scan.decimal(entry.call.number)) return false;
  const bool has_numbers = scan.take(" (");
  if (has_numbers && !take_hex_args(scan, entry)) return false;
  if (scan.empty()) return has_numbers;
  if (!scan.take(" ") || !take_call_name(scan.take_while([](char byte) { return byte != '('; }), entry.call) ||
      !scan.take("(") || !scan.take_last(")")) {
    return false;
  }
  const std::string_view args = unescaped_text(scan.rest(), unescaped_);
  if (has_numbers) {
    take_arg_texts(args, entry);
  } else {
    entry.detail = written(args);
  }
  return true;
}

bool CallParser::raw_exit(std::string_view details, CallExit& exit) {
  Scanner scan(details);
  exit.call.abi = abi_;
  if (!(scan.take("NR ") || scan.take("id=")) || !scan.decimal(exit.call.number) ||
      !(scan.take(" = ") || scan.take(" ret=")) || !scan.number(exit.result)) {
    return false;
  }
  if (scan.empty()) return true;
  if (!scan.take(" ") || !take_call_name(scan.take_while([](char byte) { return byte != ':'; }), exit.call) ||
      !scan.take(": ")) {
    return false;
  }
  scan.take_while(is_digit);
  if (!scan.take("<")) return true;
  const bool is_cut = scan.take_last("...");
  if (!scan.take_last(">")) return false;
  detail_.written_args.clear();
  detail_.texts.resize(1);
  ArgText& file = detail_.texts.front();
  file.index = ArgText::result_index;
  file.kind = ArgText::Kind::descriptor;
  file.is_cut = is_cut;
  file.text = unescaped_text(scan.rest(), unescaped_);
  exit.detail = &detail_;
  return true;
}

std::optional<Syscall> CallParser::find(std::string_view event_suffix) {
  if (const auto known = by_event_.find(event_suffix); known != by_event_.end()) return known->second;
  std::optional<Syscall> call = import::call_from_event_name(abi_, event_suffix);
  if (!call && event_suffix != ftrace::unnamed_call) call = unnumbered_call(abi_, event_suffix);
  // There is a limit to names, but none to numbers.
  if (call && !event_suffix.starts_with("syscall_")) by_event_.emplace(event_suffix, *call);
  return call;
}

void CallParser::named_entry(std::string_view args, CallEnter& entry) {
  Scanner scan(args);
  // The second form is that of our own .dat files.
  const bool is_raw = scan.take("__syscall_nr=") || args.starts_with("arg0=");
  if (is_raw) scan.take_while(is_digit);
  for (std::uint64_t& arg : entry.args) {
    if (scan.empty()) return;
    scan.take_while([](char byte) { return byte != ':' && byte != '='; });
    std::int64_t number = 0;
    if (!(is_raw ? scan.take("=") && scan.number(number) : scan.take(": ") && scan.hex(arg))) break;
    if (is_raw) arg = static_cast<std::uint64_t>(number);
    if (scan.empty()) return;
    if (!scan.take(is_raw ? " " : ", ")) break;
  }
  entry.detail = written(args);
}

bool CallParser::named_exit(std::string_view details, CallExit& exit) {
  Scanner scan(details);
  if (scan.take("ret=")) return scan.number(exit.result) && (scan.empty() || scan.take(" "));
  if (scan.take("__syscall_nr=") && (scan.take_while(is_digit).empty() || !scan.take(" ret="))) return false;
  return scan.number(exit.result) && scan.empty();
}

}  // namespace waitscope::text
