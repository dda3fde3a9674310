#include "capture/sources/calls/call_texts.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/magic.h>

#include <algorithm>
#include <utility>

#include "abi/call_signature.hpp"

namespace waitscope {
namespace {

static_assert(RESULT_INDEX == ArgText::result_index);

constexpr std::uint32_t pidfs_magic = 0x50494446;  // Linux 6.9

std::string_view first_name(std::string_view names) { return names.substr(0, names.find('\0')); }

std::string file_path_text(const text_record& record, std::string_view names) {
  // What follows the last zero is part of a name that was cut.
  names = names.substr(0, names.rfind('\0') + 1);
  std::string path = record.is_cut ? "..." : "";
  while (!names.empty()) {
    names.remove_suffix(1);
    const std::size_t start = names.rfind('\0') + 1;
    path += '/';
    path += names.substr(start);
    names = names.substr(0, start);
  }
  if (path.empty()) path = "/";
  if (record.is_deleted) path += " (deleted)";
  return path;
}

std::string pseudo_file_text(const text_record& record, std::string_view name) {
  switch (record.magic) {
    case PIPEFS_MAGIC:
      return fmt::format("pipe:[{}]", record.inode);
    case SOCKFS_MAGIC:
      return fmt::format("socket:[{}]", record.inode);
    case NSFS_MAGIC:
      return fmt::format("namespace:[{}]", record.inode);
    case ANON_INODE_FS_MAGIC:
      return fmt::format("anon_inode:{}", name);
    case pidfs_magic:
      return "anon_inode:[pidfd]";
    default:
      return fmt::format("/{} (deleted)", name);
  }
}

std::string endpoint_text(int family, const void* address, std::uint16_t port) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  inet_ntop(family, address, host.data(), host.size());
  return family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port) : fmt::format("{}:{}", host.data(), port);
}

std::string socket_text(const text_record& record, std::string_view names) {
  const socket_ends& ends = record.ends;
  const std::string_view protocol = first_name(names);
  std::string inside = std::to_string(record.inode);
  if ((ends.family == AF_INET || ends.family == AF_INET6) && ends.local_port != 0) {
    inside = endpoint_text(ends.family, ends.local, ends.local_port);
    if (ends.remote_port != 0) inside += "->" + endpoint_text(ends.family, ends.remote, ntohs(ends.remote_port));
  } else if (ends.family == AF_UNIX) {
    if (ends.peer_inode != 0) inside += fmt::format("->{}", ends.peer_inode);
    std::string address(names.substr(std::min(protocol.size() + 1, names.size())));
    // An abstract address starts with a zero, and may hold more.
    if (address.starts_with('\0')) std::ranges::replace(address, '\0', '@');
    if (!address.empty()) inside += fmt::format(",{}", first_name(address));
  }
  return fmt::format("{}:[{}]", protocol.empty() ? "socket" : protocol, inside);
}

void read_text_record(const text_record& record, ArgText& text) {
  const std::string_view bytes(reinterpret_cast<const char*>(&record + 1), record.length);
  text.index = record.index;
  text.kind = record.form == TEXT_PATH ? ArgText::Kind::path : ArgText::Kind::descriptor;
  text.is_cut = record.is_cut;
  switch (record.form) {
    case TEXT_FILE:
      text.text = file_path_text(record, bytes);
      break;
    case TEXT_PSEUDO:
      text.text = pseudo_file_text(record, first_name(bytes));
      break;
    case TEXT_SOCKET:
      text.text = socket_text(record, bytes);
      break;
    default:
      text.text = bytes;
  }
}

const text_record* as_text_record(std::span<const std::byte> bytes) {
  const auto* record = reinterpret_cast<const text_record*>(bytes.data());
  return bytes.size() >= sizeof(text_record) && record->length <= bytes.size() - sizeof(text_record) ? record : nullptr;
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
