#include "capture/file_text.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/magic.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace waitscope {
namespace {

std::string_view bytes_after(const text_record& record) {
  return {reinterpret_cast<const char*>(&record + 1), record.length};
}

constexpr std::uint32_t pidfs_magic = 0x50494446;  // Linux 6.9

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

std::string socket_text(const text_record& record, std::string_view names) {
  const socket_ends& ends = record.ends;
  const std::string_view protocol = up_to_nul(names);
  std::string inside = std::to_string(record.inode);
  if ((ends.family == AF_INET || ends.family == AF_INET6) && ends.local_port != 0) {
    inside = endpoint_text(ends.family, ends.local, ends.local_port);
    if (ends.remote_port != 0) inside += "->" + endpoint_text(ends.family, ends.remote, ntohs(ends.remote_port));
  } else if (ends.family == AF_UNIX) {
    if (ends.peer_inode != 0) inside += fmt::format("->{}", ends.peer_inode);
    if (const std::string address = unix_address_text(record); !address.empty()) inside += "," + address;
  }
  return fmt::format("{}:[{}]", protocol.empty() ? "socket" : protocol, inside);
}

}  // namespace

const text_record* as_text_record(std::span<const std::byte> bytes) {
  const auto* record = reinterpret_cast<const text_record*>(bytes.data());
  return bytes.size() >= sizeof(text_record) && record->length <= bytes.size() - sizeof(text_record) ? record : nullptr;
}

std::string endpoint_text(int family, const void* address, std::uint16_t port) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  inet_ntop(family, address, host.data(), host.size());
  return family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port) : fmt::format("{}:{}", host.data(), port);
}

std::string unix_address_text(const text_record& record) {
  const std::string_view names = bytes_after(record);
  std::string address(names.substr(std::min(up_to_nul(names).size() + 1, names.size())));
  // An abstract address starts with a zero, and may hold more.
  if (address.starts_with('\0')) std::ranges::replace(address, '\0', '@');
  return std::string(up_to_nul(address));
}

std::string file_text(const text_record& record) {
  const std::string_view bytes = bytes_after(record);
  if (record.form == TEXT_FILE) return file_path_text(record, bytes);
  if (record.form == TEXT_PSEUDO) return pseudo_file_text(record, up_to_nul(bytes));
  return record.form == TEXT_SOCKET ? socket_text(record, bytes) : std::string(bytes);
}

}  // namespace waitscope
