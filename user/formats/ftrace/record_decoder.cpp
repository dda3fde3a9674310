#include "formats/ftrace/record_decoder.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "abi/syscall_table.hpp"
#include "abi/tracepoint_layout.hpp"
#include "abi/unnumbered_calls.hpp"
#include "base/text.hpp"
#include "formats/ftrace/call_events.hpp"
#include "formats/ftrace/event_formats.hpp"
#include "formats/ftrace/switch_states.hpp"
#include "formats/import/kernel_terms.hpp"
#include "formats/import/markers.hpp"

namespace waitscope::ftrace {
namespace {

constexpr std::size_t most_role_fields = 9;

struct RoleFields {
  std::string_view event;
  RecordRole role;
  std::string_view fields;  // in the order in which `decode` takes them; one that starts with '?' may be absent
};

constexpr std::string_view wake_role_fields = "pid ?comm ?prio ?target_cpu";
constexpr auto role_fields = std::to_array<RoleFields>({
    {"sched_switch", RecordRole::sched_switch,
     "prev_pid ?prev_comm next_pid ?next_comm prev_state ?prev_prio ?next_prio"},
    {"sched_waking", RecordRole::waking, wake_role_fields},
    {"sched_wakeup", RecordRole::wakeup, wake_role_fields},
    {"sched_wakeup_new", RecordRole::wakeup_new, wake_role_fields},
    {"sched_migrate_task", RecordRole::migrate, "pid ?comm ?prio orig_cpu dest_cpu"},
    {"sys_enter", RecordRole::raw_enter, "id ?abi ?text ?args"},
    {"sys_exit", RecordRole::raw_exit, "id ?abi ?text ret"},
    {"sys_enter_", RecordRole::named_enter, "?__syscall_nr ?abi ?text"},
    {"sys_exit_", RecordRole::named_exit, "?__syscall_nr ?abi ?text ret"},
    {"task_newtask", RecordRole::new_task, "?pid ?comm ?clone_flags"},
    {"sched_process_fork", RecordRole::fork, "?child_pid ?child_comm"},
    {"task_rename", RecordRole::rename, "?pid ?newcomm"},
    {"sched_process_exec", RecordRole::exec, "?old_pid"},
    {"print", RecordRole::print, ""},
});

/// The rest of the line that starts with `key`.
std::string_view format_line(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + key.size());
  return trim(text.substr(0, text.find('\n')));
}

const RoleFields* role_for(const ListedFormat& format) {
  const std::string_view name = format_line(format.text, "name:");
  const auto* found = std::ranges::find_if(role_fields, [&](const RoleFields& role) {
    return role.event.ends_with('_') ? format.system == "syscalls" && name.starts_with(role.event) : name == role.event;
  });
  return found == role_fields.end() ? nullptr : found;
}

/// Where a value is. One that the format lacks has no size.
struct FieldSlot {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  TracepointField::Place place = TracepointField::Place::fixed;
  bool is_signed = false;
};

bool has_syscall_name(Syscall call) {
  const auto names = syscall_table(call.abi);
  const auto number = static_cast<std::size_t>(call.number);
  return number < names.size() && !names[number].empty();
}

FieldSlot slot_of(const TracepointField& field) { return {field.offset, field.size, field.place, field.is_signed}; }

}  // namespace

struct RecordDecoder::Kind {
  const ListedFormat* listed = nullptr;
  std::array<FieldSlot, most_role_fields> slots{};
  std::size_t least_bytes = 0;  // SIZE_MAX if the format lacks a field that its role needs
  std::optional<SwitchStates> states;
  std::optional<Syscall> named_call;
  std::optional<Syscall> unnumbered;  // by a name that no table has
  bool is_entry = false;
  const EventType* carried = nullptr;
};

/// The values of a record that has its kind's `least_bytes`.
class RecordDecoder::Fields {
 public:
  Fields(const Kind& kind, std::string_view record, bool big_endian)
      : kind_(kind), record_(record), big_endian_(big_endian) {}

  bool has(std::size_t index) const { return kind_.slots[index].size != 0; }

  template <typename Number>
  Number number(std::size_t index, Number otherwise = 0) const {
    const FieldSlot& slot = kind_.slots[index];
    if (slot.size == 4) return static_cast<Number>(widened<std::uint32_t>(slot));
    if (slot.size == 8) return static_cast<Number>(widened<std::uint64_t>(slot));
    if (slot.size == 2) return static_cast<Number>(widened<std::uint16_t>(slot));
    return slot.size == 1 ? static_cast<Number>(widened<std::uint8_t>(slot)) : otherwise;
  }

  std::string_view text(std::size_t index) const {
    const FieldSlot& slot = kind_.slots[index];
    std::string_view room(record_.data() + slot.offset, slot.size);
    if (slot.place != TracepointField::Place::fixed) {
      const auto location = number<std::uint32_t>(index);
      const std::size_t base = slot.place == TracepointField::Place::rel_loc ? slot.offset + slot.size : 0;
      room = record_.substr(std::min(base + (location & 0xffffU), record_.size()), location >> 16U);
    }
    return up_to_nul(room);
  }

  /// A tid, and a name in the slot after it.
  import::Named thread(std::size_t index) const { return {number<std::int32_t>(index), text(index + 1)}; }
  std::int16_t prio(std::size_t index) const { return number(index, default_prio); }

 private:
  template <typename Unsigned>
  std::uint64_t widened(const FieldSlot& slot) const {
    const auto value = load_number<Unsigned>(record_.data() + slot.offset, big_endian_);
    const std::uint64_t sign_bit = slot.is_signed ? std::uint64_t{1} << (8 * sizeof(Unsigned) - 1) : 0;
    return (value ^ sign_bit) - sign_bit;
  }

  const Kind& kind_;
  std::string_view record_;
  bool big_endian_;
};

RecordDecoder::RecordDecoder(const std::vector<ListedFormat>& formats, const PageLayout& layout, Abi abi)
    : layout_(layout), abi_(abi), roles_(std::size_t{UINT16_MAX} + 1) {
  for (const ListedFormat& format : formats) {
    const std::string_view digits = format_line(format.text, "\nID:");
    std::uint16_t id = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), id).ec != std::errc{}) continue;
    const RoleFields* role = role_for(format);
    roles_[id] = role != nullptr ? role->role : RecordRole::carried;
    listed_roles_ |= role_bit(roles_[id]);
    formats_.resize(std::max<std::size_t>(formats_.size(), id + 1U));
    formats_[id] = &format;
  }
  kinds_.resize(formats_.size());
}

RecordDecoder::~RecordDecoder() = default;

void set_facts(Facts& facts, std::uint32_t roles) {
  const auto has = [&](RecordRole role) { return (roles & role_bit(role)) != 0; };
  facts.switches = has(RecordRole::sched_switch);
  facts.wakeups = has(RecordRole::wakeup);
  facts.wakings = has(RecordRole::waking);
  facts.calls = has(RecordRole::raw_enter) || has(RecordRole::named_enter);
}

RecordRole RecordDecoder::telling_role_of(std::string_view record) const {
  const RecordRole role = role_of(record);
  const bool is_other =
      role == RecordRole::print && !import::parse_marker(import::printed_text(record, layout_.long_bytes));
  return is_other ? RecordRole::carried : role;
}

void RecordDecoder::carry_named_calls() {
  std::ranges::replace(roles_, RecordRole::named_enter, RecordRole::carried);
  std::ranges::replace(roles_, RecordRole::named_exit, RecordRole::carried);
}

RecordDecoder::Kind& RecordDecoder::describe(std::uint16_t id) {
  Kind& kind = *(kinds_[id] = std::make_unique<Kind>());
  kind.listed = formats_[id];
  const RoleFields* role = role_for(*kind.listed);
  if (role == nullptr || roles_[id] == RecordRole::carried) return kind;

  const TracepointLayout layout = parse_tracepoint_layout(kind.listed->text);
  std::size_t count = 0;
  for (const std::string_view name : split(role->fields, " ")) {
    const bool is_optional = name.starts_with('?');
    const auto field = std::ranges::find(layout.fields, name.substr(is_optional ? 1 : 0), &TracepointField::name);
    if (field == layout.fields.end() && !is_optional) kind.least_bytes = SIZE_MAX;
    kind.slots[count++] = field != layout.fields.end() ? slot_of(*field) : FieldSlot{};
  }
  if (role->role == RecordRole::sched_switch) kind.states.emplace(layout.print);
  kind.is_entry = role->role == RecordRole::raw_enter || role->role == RecordRole::named_enter;
  if (role->role == RecordRole::raw_enter) {
    const FieldSlot array = kind.slots[--count];
    for (std::uint32_t i = 0; i < 6; ++i) kind.slots[count++] = {array.offset + i * (array.size / 6), array.size / 6};
  }
  if (role->role == RecordRole::named_enter) {
    // The arguments follow the number, and our own `abi`.
    for (const TracepointField& field : layout.fields) {
      const bool is_argument = &field != &layout.fields.front() && field.is_number && field.name != "abi";
      if (is_argument && count < kind.slots.size()) kind.slots[count++] = {field.offset, field.size};
    }
  }
  if (role->event.ends_with('_')) {
    if (!layout.fields.empty()) kind.slots[0] = slot_of(layout.fields.front());  // old kernels call it `nr`
    const std::string_view name = format_line(kind.listed->text, "name:").substr(role->event.size());
    kind.named_call = import::call_from_event_name(abi_, name);
    if (!kind.named_call && name != unnamed_call) kind.unnumbered = unnumbered_call(abi_, name);
  }
  for (const FieldSlot& slot : kind.slots) {
    kind.least_bytes = std::max<std::size_t>(kind.least_bytes, slot.offset + slot.size);
  }
  return kind;
}

void RecordDecoder::decode_call(import::Importer& importer, const import::Origin& at, const Kind& kind,
                                const Fields& fields) const {
  Syscall call = kind.named_call.value_or(Syscall{abi_, fields.number<std::int32_t>(0)});
  // Some calls have an event that is named after their function, as arm64_personality is.
  if (kind.unnumbered && !has_syscall_name(call)) call = *kind.unnumbered;
  CallDetail detail;
  if (fields.has(1) && fields.number<std::uint32_t>(1) <= static_cast<std::uint32_t>(Abi::unknown)) {
    call = {Abi{fields.number<std::uint8_t>(1)}, fields.number<std::int32_t>(0)};
    detail = parse_call_text(fields.text(2));
  }
  const CallDetail* text = detail.empty() ? nullptr : &detail;
  if (!kind.is_entry) return importer.on_exit(at, {call, fields.number<std::int64_t>(3), text});
  CallEnter entry{call, {}, text};
  for (std::size_t i = 0; i < entry.args.size(); ++i) entry.args[i] = fields.number<std::uint64_t>(3 + i);
  importer.on_enter(at, entry);
}

void RecordDecoder::carry(import::Importer& importer, const import::Origin& at, Kind& kind,
                          std::string_view record) const {
  if (kind.carried == nullptr) {
    kind.carried = &importer.add_format({.system = kind.listed->system,
                                         .name = std::string(format_line(kind.listed->text, "name:")),
                                         .text = kind.listed->text,
                                         .big_endian = layout_.big_endian,
                                         .long_bytes = layout_.long_bytes});
  }
  importer.on_tracepoint(at, {.type = kind.carried, .record = std::as_bytes(std::span(record))});
}

std::uint32_t RecordDecoder::tid_of(std::string_view record) const {
  return load_number<std::uint32_t>(record.data() + offsetof(CommonFields, pid), layout_.big_endian);
}

inline RecordDecoder::Kind* RecordDecoder::kind_of(std::string_view record) {
  const std::uint16_t id = id_of(record);
  if (roles_[id] == RecordRole::unlisted) return nullptr;
  Kind& kind = kinds_[id] ? *kinds_[id] : describe(id);
  return record.size() < kind.least_bytes ? nullptr : &kind;
}

std::uint64_t RecordDecoder::fingerprint(std::string_view record) {
  constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
  std::uint64_t sum = std::uint64_t{tid_of(record)} << 16U | id_of(record);
  if (const Kind* kind = kind_of(record)) {
    const Fields fields(*kind, record, layout_.big_endian);
    for (std::size_t i = 0; i < most_role_fields; ++i) sum = sum * odd_multiplier + fields.number<std::uint64_t>(i);
  }
  return sum;
}

bool RecordDecoder::decode(import::Importer& importer, import::Origin at, std::string_view record) {
  Kind* const found = kind_of(record);
  if (found == nullptr) return false;
  Kind& kind = *found;
  const RecordRole role = role_of(record);
  at.tid = static_cast<std::int32_t>(tid_of(record));
  const Fields fields(kind, record, layout_.big_endian);
  const auto wake = [&](WakeKind wake_kind) {
    at.context = import::context_of(static_cast<std::uint8_t>(record[offsetof(CommonFields, flags)]));
    importer.on_wake(at, wake_kind, fields.thread(0), fields.prio(2), fields.number(3, at.cpu));
  };
  switch (role) {
    case RecordRole::sched_switch:
      importer.on_switch(at, {fields.thread(0), fields.thread(2),
                              kind.states->translate(fields.number<std::uint64_t>(4)), fields.prio(5), fields.prio(6),
                              static_cast<std::uint8_t>(record[offsetof(CommonFields, preempt_count)]) == bridge_mark});
      break;
    case RecordRole::waking:
      wake(WakeKind::waking);
      break;
    case RecordRole::wakeup:
      wake(WakeKind::wakeup);
      break;
    case RecordRole::wakeup_new:
      wake(WakeKind::wakeup_new);
      break;
    case RecordRole::migrate:
      importer.on_migrate(at, fields.thread(0), fields.prio(2), fields.number<std::uint32_t>(3),
                          fields.number<std::uint32_t>(4));
      break;
    case RecordRole::raw_enter:
    case RecordRole::raw_exit:
    case RecordRole::named_enter:
    case RecordRole::named_exit:
      decode_call(importer, at, kind, fields);
      break;
    default:
      note_task_change(importer, at, role, fields);
      carry(importer, at, kind, record);
  }
  return true;
}

void RecordDecoder::note_task_change(import::Importer& importer, const import::Origin& at, RecordRole role,
                                     const Fields& fields) {
  if (role == RecordRole::new_task) importer.note_fork(at, fields.thread(0), fields.number<std::uint64_t>(2));
  if (role == RecordRole::fork) importer.note_fork(at, fields.thread(0), std::nullopt);
  // Some kernels leave out the pid, taking it for the running thread's.
  if (role == RecordRole::rename) importer.note_rename(at, {fields.number(0, at.tid), fields.text(1)});
  if (role == RecordRole::exec) importer.note_exec(at, fields.number(0, at.tid));
}

}  // namespace waitscope::ftrace
