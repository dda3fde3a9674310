#include "formats/redact_fields.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/known_waits.hpp"

namespace waitscope {
namespace {

/// In these, what stands before an '=' is no field's name, and may be anything.
constexpr auto message_events =
    std::to_array<std::string_view>({"tracing_mark_write", "print", "bprint", "bputs", "console", "bpf_trace_printk"});

/// The start of events' names, and the fields that may follow their first text, in order. The first match counts.
constexpr auto fields_after_text = std::to_array<std::array<std::string_view, 2>>({
    {"sched_process_fork", "pid child_comm child_pid"},
    {"sched_process_exec", "pid old_pid"},
    {"sched_stat_", "pid runtime vruntime delay"},
    {"sched_", "pid prio oldprio newprio group_dead"},
    {"task_", "newcomm clone_flags oom_score_adj"},
    {"oom_score_adj_update", "oom_score_adj"},
    {"signal_generate", "pid grp res"},
    {"hrtimer_", "function now expires softexpires mode"},
    {"timer_", "function now expires timeout bucket_expiry baseclk cpu idx flags"},
    {"net", "skbaddr len rc"},
});

std::vector<std::string_view> names_after_text(std::string_view event) {
  for (const auto& [start, names] : fields_after_text) {
    if (event.starts_with(start)) return split(names, " ");
  }
  return {};
}

/// A name may be all digits, or start with some and go on like another field.
bool holds_text(const FieldValue& field) {
  constexpr auto endings = std::to_array<std::string_view>({"comm", "name", "path", "file", "cmd", "msg"});
  return !field.is_number() ||
         std::ranges::any_of(endings, [&](std::string_view ending) { return field.name.ends_with(ending); });
}

bool is_plain_word(std::string_view word) {
  // A figure, a share, or a device's numbers.
  if (word.find_first_not_of("0123456789.,:%") == std::string_view::npos) {
    return std::ranges::count(word, '.') + std::ranges::count(word, ':') <= 1;
  }
  if (word.ends_with("/s")) word.remove_suffix(2);
  // The compiler adds these to the names of the copies that it makes of a function.
  constexpr auto suffixes = std::to_array<std::string_view>({"isra", "constprop", "part", "llvm", "cold"});
  for (std::size_t dot = word.rfind('.'); dot != std::string_view::npos; dot = word.rfind('.')) {
    if (to_number(word.substr(dot + 1))) dot = word.substr(0, dot).rfind('.');
    const std::string_view rest = word.substr(dot + 1);
    if (dot == std::string_view::npos || std::ranges::count(suffixes, rest.substr(0, rest.find('.'))) == 0) break;
    word = word.substr(0, dot);
  }
  return std::ranges::all_of(word, [](char c) { return is_name_character(c) || c == '-'; });
}

}  // namespace

bool is_plain_wording(std::string_view text) {
  constexpr std::size_t max_bytes = 48;
  constexpr std::size_t max_words = 6;
  if (text.size() > max_bytes) return false;
  const auto words = split(text, " ");
  return (words.size() <= max_words && std::ranges::all_of(words, is_plain_word)) || is_known_kind(text);
}

std::vector<FieldValue> genuine_fields(const TypedEvent& event, std::span<const FieldValue> found) {
  const std::string_view name = event.type->name;
  if (found.empty() || found[0].offset != found[0].name.size() + 1 || std::ranges::count(message_events, name) > 0) {
    return {};
  }
  // Up to the first text, nobody but the kernel can have written a name.
  const auto certain =
      std::min(static_cast<std::size_t>(std::ranges::find_if(found, holds_text) - found.begin()) + 1, found.size());
  std::vector<bool> is_genuine(found.size());
  std::fill_n(is_genuine.begin(), certain, true);
  // From the end, since a text that imitates a field comes before the real one.
  std::size_t before = found.size();
  const std::vector<std::string_view> expected = names_after_text(name);
  for (auto wanted = expected.rbegin(); wanted != expected.rend(); ++wanted) {
    for (std::size_t index = before; index-- > certain;) {
      if (found[index].name != *wanted) continue;
      is_genuine[before = index] = true;
      break;
    }
  }

  std::vector<FieldValue> fields;
  for (std::size_t index = 0; index < found.size(); ++index) {
    const FieldValue& part = found[index];
    if (is_genuine[index]) fields.push_back(part);
    if (is_genuine[index] && !holds_text(part)) continue;
    FieldValue& field = fields.back();
    field.kind = FieldValue::Kind::string;
    field.text = event.text.substr(field.offset, part.offset + part.size - field.offset);
  }
  return fields;
}

}  // namespace waitscope
