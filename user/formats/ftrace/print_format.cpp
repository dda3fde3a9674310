#include "formats/ftrace/print_format.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <optional>

extern "C" {
#include <traceevent/event-parse.h>
}

#include "base/fd.hpp"
#include "formats/ftrace/event_formats.hpp"

namespace waitscope::ftrace {
namespace {

constexpr std::size_t max_print_bytes = 64 << 10;
constexpr std::size_t max_printed_record_bytes = 64 << 10;
constexpr std::uint64_t max_array_elements = 1024;
/// Past all that checked arguments can reach: a field's offset, a relative offset and a length have 16 bits each.
constexpr std::size_t scratch_bytes = 256 << 10;
/// The same in either byte order.
constexpr EventId printed_id{0x0101};

std::optional<std::uint64_t> constant_of(const tep_print_arg* arg) {
  if (arg == nullptr || arg->type != TEP_PRINT_ATOM || arg->atom.atom == nullptr) return std::nullopt;
  return std::strtoull(arg->atom.atom, nullptr, 0);
}

bool is_constant_up_to(const tep_print_arg* arg, std::uint64_t most) {
  return constant_of(arg).value_or(UINT64_MAX) <= most;
}

bool is_safe_argument(tep_event* event, const tep_print_arg* arg);

bool is_dynamic_field(tep_event* event, const char* name) {
  const tep_format_field* field = name != nullptr ? tep_find_field(event, name) : nullptr;
  return field != nullptr && (field->flags & TEP_FIELD_IS_DYNAMIC) != 0;
}

bool is_safe_array(tep_event* event, const tep_print_arg* arg) {
  return is_safe_argument(event, arg) && (arg->type == TEP_PRINT_FIELD || arg->type == TEP_PRINT_DYNAMIC_ARRAY);
}

bool is_signed_field(tep_event* event, const tep_print_arg* arg) {
  return arg->type == TEP_PRINT_FIELD && (tep_find_field(event, arg->field.name)->flags & TEP_FIELD_IS_SIGNED) != 0;
}

bool is_safe_operation(tep_event* event, const tep_print_arg_op& operation) {
  if (operation.op == nullptr || !is_safe_argument(event, operation.left) ||
      !is_safe_argument(event, operation.right)) {
    return false;
  }
  switch (operation.op[0]) {
    case '/':
    case '%':
      return constant_of(operation.right).value_or(0) != 0;
    case '<':
    case '>':
      // The library compares without signs, so it would take an error for a large result. Shifts are fine.
      return operation.op[1] == operation.op[0] ||
             !(is_signed_field(event, operation.left) || is_signed_field(event, operation.right));
    case '[':
      return is_constant_up_to(operation.right, max_array_elements) && is_safe_array(event, operation.left);
    case '?':
      return operation.right->type == TEP_PRINT_OP;
    default:
      return true;
  }
}

bool is_safe_argument(tep_event* event, const tep_print_arg* arg) {
  if (arg == nullptr) return false;
  switch (arg->type) {
    case TEP_PRINT_NULL:
      return true;
    case TEP_PRINT_ATOM:
      return arg->atom.atom != nullptr;
    case TEP_PRINT_FIELD:
      return arg->field.name != nullptr && tep_find_field(event, arg->field.name) != nullptr;
    case TEP_PRINT_FLAGS:
      return is_safe_argument(event, arg->flags.field);
    case TEP_PRINT_SYMBOL:
      return is_safe_argument(event, arg->symbol.field);
    case TEP_PRINT_TYPE:
      return arg->typecast.type != nullptr && is_safe_argument(event, arg->typecast.item);
    case TEP_PRINT_STRING:
      return is_dynamic_field(event, arg->string.string);
    case TEP_PRINT_BITMASK:
    case TEP_PRINT_CPUMASK:
      return is_dynamic_field(event, arg->bitmask.bitmask);
    case TEP_PRINT_DYNAMIC_ARRAY:
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
      return arg->dynarray.field != nullptr && (arg->dynarray.field->flags & TEP_FIELD_IS_DYNAMIC) != 0;
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
      return is_safe_array(event, arg->hex.field) && is_safe_argument(event, arg->hex.size) &&
             (is_constant_up_to(arg->hex.size, max_array_elements) ||
              arg->hex.size->type == TEP_PRINT_DYNAMIC_ARRAY_LEN);
    case TEP_PRINT_INT_ARRAY:
      return is_safe_array(event, arg->int_array.field) &&
             is_constant_up_to(arg->int_array.count, max_array_elements) &&
             is_constant_up_to(arg->int_array.el_size, sizeof(std::uint64_t));
    case TEP_PRINT_OP:
      return is_safe_operation(event, arg->op);
    default:
      return false;
  }
}

/// The library hands each conversion to printf, so only plain ones pass: no `%n`, and no width that a record picks.
/// Version 1.7 does not know `%c`, and gives its argument to the next conversion.
bool is_safe_print(tep_event* event) {
  if ((static_cast<unsigned>(event->flags) & TEP_EVENT_FL_FAILED) != 0) return false;
  if (event->print_fmt.format == nullptr) return false;
  const tep_print_arg* arg = event->print_fmt.args;
  for (std::string_view rest = event->print_fmt.format; rest.find('%') != std::string_view::npos;) {
    const std::size_t start = rest.find_first_of("%\\");
    const bool is_escape = rest[start] == '\\';
    rest.remove_prefix(start + 1);
    if (is_escape || rest.starts_with('%')) {
      rest.remove_prefix(1);
      continue;
    }
    const std::size_t width_end = rest.find_first_not_of("#-.0123456789");
    const std::size_t end = rest.find_first_not_of("hlLzZ", width_end);
    if (end == std::string_view::npos || width_end > 4 || end > width_end + 2) return false;
    if (std::string_view(end == width_end ? "diopsuxX" : "diouxX").find(rest[end]) == std::string_view::npos) {
      return false;
    }
    if (!is_safe_argument(event, arg)) return false;
    arg = arg->next;
    rest.remove_prefix(end + 1);
  }
  return arg == nullptr;
}

/// The parser itself folds constants and recurses without limit, so each format gets a trial in a process of its own.
bool succeeds_in_child(const std::function<bool()>& attempt) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const Fd reader(ends[0]);
  Fd writer(ends[1]);
  const pid_t child = fork();
  if (child < 0) return false;
  if (child == 0) {
    // A fault must leave neither a core dump nor a message.
    close(STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    for (const int fault : {SIGFPE, SIGSEGV, SIGBUS, SIGABRT, SIGALRM}) std::signal(fault, _exit);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    alarm(10);
    _exit(attempt() && write(writer.get(), "y", 1) == 1 ? 0 : 1);
  }
  writer = Fd();
  char answer = 0;
  while (read(reader.get(), &answer, 1) < 0 && errno == EINTR) continue;
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  return answer != 0;
}

}  // namespace

void PrintFormat::Free::operator()(tep_handle* handle) const { tep_free(handle); }

std::unique_ptr<PrintFormat> PrintFormat::compile(const EventType& format, const TracepointLayout& layout) {
  if (layout.print.empty() || layout.print.size() > max_print_bytes) return nullptr;
  const std::string text = make_format(printed_id, "carried", "event", layout.fields, layout.print).text;
  const auto parse = [&]() -> std::unique_ptr<PrintFormat> {
    auto parsed = std::make_unique<PrintFormat>();
    parsed->handle_.reset(tep_alloc());
    tep_handle* handle = parsed->handle_.get();
    if (handle == nullptr) return nullptr;
    tep_set_long_size(handle, format.long_bytes == 4 ? 4 : 8);
    tep_set_file_bigendian(handle, format.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_event* event = nullptr;
    if (tep_parse_format(handle, &event, text.data(), text.size(), "carried") != TEP_ERRNO__SUCCESS) return nullptr;
    return is_safe_print(event) ? std::move(parsed) : nullptr;
  };
  tep_set_loglevel(TEP_LOG_NONE);
  return succeeds_in_child([&] { return parse() != nullptr; }) ? parse() : nullptr;
}

void PrintFormat::print(std::span<const std::byte> record, std::vector<char>& scratch, std::string& out) const {
  scratch.resize(scratch_bytes);
  const std::size_t size = std::min(record.size(), max_printed_record_bytes);
  std::memcpy(scratch.data(), record.data(), size);
  std::memcpy(scratch.data(), &printed_id, sizeof(printed_id));
  tep_record wrapped{.size = static_cast<int>(size), .data = scratch.data()};
  trace_seq sequence{};
  trace_seq_init(&sequence);
  tep_print_event(handle_.get(), &sequence, &wrapped, "%s", TEP_PRINT_INFO);
  if (sequence.state == TRACE_SEQ__GOOD) out.assign(sequence.buffer, sequence.len);
  trace_seq_destroy(&sequence);
  std::memset(scratch.data(), 0, size);
}

}  // namespace waitscope::ftrace
