#include "capture/sources/calls/call_texts.hpp"

#include <algorithm>
#include <utility>

#include "abi/call_signature.hpp"
#include "capture/file_text.hpp"

namespace waitscope {
namespace {

static_assert(RESULT_INDEX == ArgText::result_index);

void read_text_record(const text_record& record, ArgText& text) {
  text.index = record.index;
  text.kind = record.form == TEXT_PATH ? ArgText::Kind::path : ArgText::Kind::descriptor;
  text.is_cut = record.is_cut;
  text.text = file_text(record);
}

call_shape make_shape(Syscall call) {
  const Signature& signature = signature_of(call);
  call_shape shape{};
  for (std::uint8_t place = 1; place <= signature.count; ++place) {
    const ArgKind kind = signature.parameters[place - 1U].kind;
    if (kind == ArgKind::descriptor) shape.files[shape.files[0] == 0 ? 0 : 1] = place;
    if (kind == ArgKind::path) shape.paths[shape.paths[0] == 0 ? 0 : 1] = place;
  }
  if (signature.result == ResultKind::descriptor) shape.flags = SHAPE_RETURNS_FILE;
  const std::string name = syscall_name(call);
  if (name == "connect" || name == "bind") shape.flags = SHAPE_CHANGES_FILE;
  if (name == "close") shape.flags = SHAPE_CLOSES_FILE;
  if (name == "execve" || name == "execveat") shape.flags = SHAPE_EXECUTES;
  return shape;
}

}  // namespace

call_shape shape_of(Syscall call) {
  static const auto shapes = [] {
    std::array<std::array<call_shape, MAX_SHAPED_CALLS>, ABI_COUNT> all{};
    for (std::size_t abi = 0; abi < all.size(); ++abi) {
      std::int32_t number = 0;
      for (call_shape& shape : all[abi]) shape = make_shape({static_cast<Abi>(abi), number++});
    }
    return all;
  }();
  const auto abi = static_cast<std::size_t>(call.abi);
  const auto number = static_cast<std::size_t>(call.number);
  return abi < ABI_COUNT && number < MAX_SHAPED_CALLS ? shapes[abi][number] : call_shape{};
}

bool CallTexts::add(std::span<const std::byte> bytes) {
  const text_record* record = as_text_record(bytes);
  if (record == nullptr) return false;
  if (record->form == TEXT_PATH) {
    add_recent(*record);
    return true;
  }
  files_.resize(DESCRIBED_FILES);
  auto& [latest, before] = files_[slot_of_file(record->id)];
  if (latest.id != record->id) std::swap(latest, before);
  latest.id = record->id;
  read_text_record(*record, latest.text);
  return true;
}

void CallTexts::add_recent(const text_record& record) {
  Recent& recent = recent_[record.header.cpu];
  KeyedText& keyed = recent.texts[recent.next++ % recent.texts.size()];
  keyed.id = record.id;
  read_text_record(record, keyed.text);
}

const CallDetail* CallTexts::of_entry(const linked_enter_record& record) {
  const call_shape shape = shape_of({static_cast<Abi>(record.call.abi), record.call.number});
  for (std::size_t i = 0; i < 2; ++i) link_file(record.links.files[i], static_cast<std::uint8_t>(shape.files[i] - 1));
  link_paths(record.call.header.cpu, record.links.paths);
  return finish();
}

const CallDetail* CallTexts::of_exit(const linked_exit_record& record) {
  const call_shape shape = shape_of({static_cast<Abi>(record.call.abi), record.call.number});
  const bool is_result = (shape.flags & SHAPE_RETURNS_FILE) != 0;
  link_file(record.links.files[0], is_result ? ArgText::result_index : static_cast<std::uint8_t>(shape.files[0] - 1));
  link_paths(record.call.header.cpu, record.links.paths);
  return finish();
}

void CallTexts::link_file(std::uint64_t id, std::uint8_t index) {
  if (id == 0 || files_.empty()) return;
  const auto& slot = files_[slot_of_file(id)];
  const auto* found = std::ranges::find(slot, id, &KeyedText::id);
  if (found != slot.end()) link(found->text).index = index;
}

void CallTexts::link_paths(std::uint32_t cpu, std::uint64_t id) {
  if (id == 0) return;
  Recent& recent = recent_[cpu];
  for (std::size_t age = 0; age < recent.texts.size(); ++age) {
    KeyedText& keyed = recent.texts[(recent.next + age) % recent.texts.size()];
    if (keyed.id != id) continue;
    link(keyed.text);
    keyed.id = 0;
  }
}

ArgText& CallTexts::link(const ArgText& text) {
  if (linked_ == detail_.texts.size()) detail_.texts.emplace_back();
  return detail_.texts[linked_++] = text;
}

const CallDetail* CallTexts::finish() {
  if (linked_ == 0) return nullptr;
  detail_.texts.resize(std::exchange(linked_, 0));
  return &detail_;
}

bool CallTexts::add_if_slow_text(std::span<const std::byte> bytes) {
  if (reinterpret_cast<const record_header*>(bytes.data())->time_ns != 0) return false;
  if (const text_record* record = as_text_record(bytes)) add_recent(*record);
  return true;
}

CallDetail CallTexts::of_slow_call(const slow_record& record) const {
  CallDetail detail;
  const auto recent = recent_.find(record.label.cpu);
  if (recent == recent_.end()) return detail;
  for (const KeyedText& keyed : recent->second.texts) {
    if (keyed.id == record.end_ns) detail.texts.push_back(keyed.text);
  }
  std::ranges::sort(detail.texts, {}, &ArgText::index);
  return detail;
}

}  // namespace waitscope
