#include "formats/strace/descriptors.hpp"

#include <algorithm>
#include <cerrno>

#include "abi/call_signature.hpp"
#include "formats/strace/syntax.hpp"

namespace waitscope::strace {
namespace {

constexpr std::size_t max_joined_path_bytes = 4096;

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool asks_close_on_exec(const Arguments& args) {
  return std::ranges::any_of(args, [](std::string_view arg) { return !arg.starts_with('"') && holds(arg, "CLOEXEC"); });
}

bool duplicates(const CallName& call, const Arguments& args) {
  return call.effect == Effect::dup || (call.effect == Effect::fcntl && args[1].starts_with("F_DUPFD"));
}

std::string_view socket_protocol(const Arguments& args) {
  const bool is_stream = args[1].starts_with("SOCK_STREAM");
  const bool is_datagram = args[1].starts_with("SOCK_DGRAM");
  if (args[0] == "AF_UNIX") return is_stream ? "UNIX-STREAM" : "UNIX";
  if (args[0] == "AF_NETLINK") return "NETLINK";
  const bool is_usual =
      args[2] == "0" || args[2] == "IPPROTO_IP" || args[2] == "IPPROTO_TCP" || args[2] == "IPPROTO_UDP";
  if (!is_usual || (!is_stream && !is_datagram)) return "socket";
  if (args[0] == "AF_INET") return is_stream ? "TCP" : "UDP";
  if (args[0] == "AF_INET6") return is_stream ? "TCPv6" : "UDPv6";
  return "socket";
}

/// "127.0.0.1:80", "[::1]:53" or "/run/api.sock"; empty for other families.
std::string socket_address(std::string_view written) {
  const std::size_t quote = written.find('"');
  const auto host = quote == std::string_view::npos ? std::nullopt : parse_quoted(written.substr(quote));
  if (!host) return {};
  std::string address = holds(written, "sun_path=@") ? "@" : "";
  append_unescaped(address, host->escaped);
  if (holds(written, "sun_path=")) return address;
  constexpr std::string_view port_mark = "_port=htons(";
  const std::size_t at = written.find(port_mark);
  if (at == std::string_view::npos) return {};
  written.remove_prefix(at + port_mark.size());
  return (holds(address, ":") ? "[" + address + "]:" : address + ":") +
         std::to_string(take_digits(written).value_or(0));
}

}  // namespace

DescriptorTable::DescriptorTable(const DescriptorTable& parent) : followed_(parent.followed_) {
  if (followed_ + parent.entries_.size() > max_followed) return;
  entries_ = parent.entries_;
  followed_ += entries_.size();
}

std::string_view DescriptorTable::text_of(std::int32_t descriptor) const {
  const auto found = entries_.find(descriptor);
  return found == entries_.end() ? std::string_view() : *found->second.text;
}

const DescriptorTable::Entry* DescriptorTable::find(std::string_view written) const {
  const auto descriptor = parse_descriptor(written);
  const auto found = descriptor ? entries_.find(descriptor->number) : entries_.end();
  return found == entries_.end() ? nullptr : &found->second;
}

void DescriptorTable::set(std::int64_t descriptor, Entry entry) {
  if (descriptor > INT32_MAX) return;
  followed_ -= entries_.erase(static_cast<std::int32_t>(descriptor));
  if (!entry.text || followed_ >= max_followed) return;
  entries_.emplace(static_cast<std::int32_t>(descriptor), std::move(entry));
  ++followed_;
}

void DescriptorTable::set_pair(std::string_view written, std::string_view text, bool closes_on_exec) {
  if (!written.starts_with('[') || !written.ends_with(']')) return;
  for (const std::string_view end : split_arguments(written.substr(1, written.size() - 2))) {
    if (const auto descriptor = parse_descriptor(end)) {
      set(descriptor->number, {std::make_shared<std::string>(text), closes_on_exec});
    }
  }
}

void DescriptorTable::begin_call(const CallName& call, const Arguments& args) {
  if (call.effect != Effect::close) return;
  if (const auto descriptor = parse_descriptor(args[0])) set(descriptor->number, {});
}

void DescriptorTable::describe_result(std::string& out, const CallName& call, Abi abi, const Arguments& args) const {
  if (call.effect == Effect::open) {
    const bool has_folder = !args[0].starts_with('"');
    const auto path = parse_quoted(args[has_folder ? 1 : 0]);
    if (!path) return;
    append_unescaped(out, path->escaped);
    const Entry* folder = has_folder && !out.starts_with('/') ? find(args[0]) : nullptr;
    if (folder != nullptr && folder->text->size() < max_joined_path_bytes) {
      out = out == "." ? *folder->text : *folder->text + (folder->text->ends_with('/') ? "" : "/") + out;
    }
  } else if (duplicates(call, args) || call.effect == Effect::accept) {
    if (const Entry* source = find(args[0])) out += *source->text;
  } else if (call.effect == Effect::socket) {
    out += socket_protocol(args);
  } else if (signature_of(call.in(abi)).result == ResultKind::descriptor) {
    out.append("anon_inode:[").append(call.name).append("]");
  }
}

void DescriptorTable::end_call(const CallName& call, Abi abi, const Arguments& args, std::int64_t result,
                               std::string_view opened) {
  if (result < 0 && (call.effect != Effect::connect || result != -EINPROGRESS)) return;
  if (duplicates(call, args)) {
    const Entry* source = find(args[0]);
    if (args[0] != args[1]) set(result, {source != nullptr ? source->text : nullptr, asks_close_on_exec(args)});
  } else if (call.effect == Effect::fcntl) {
    const Entry* entry = args[1] == "F_SETFD" ? find(args[0]) : nullptr;
    if (entry != nullptr) set(parse_descriptor(args[0])->number, {entry->text, args[2] != "0"});
  } else if (call.effect == Effect::pipe) {
    set_pair(args[0], "pipe", asks_close_on_exec(args));
  } else if (call.effect == Effect::socketpair) {
    set_pair(args[3], socket_protocol(args), asks_close_on_exec(args));
  } else if (call.effect == Effect::close_range) {
    close_range(args);
  } else if (call.effect == Effect::connect || call.effect == Effect::bind) {
    set_address(args, call.effect == Effect::connect);
  } else if (signature_of(call.in(abi)).result == ResultKind::descriptor) {
    set(result, {opened.empty() ? nullptr : std::make_shared<std::string>(opened), asks_close_on_exec(args)});
  }
}

void DescriptorTable::close_range(const Arguments& args) {
  const auto first = parse_descriptor(args[0]);
  if (!first) return;
  const std::int32_t last = parse_descriptor(args[1]).value_or(WrittenDescriptor{INT32_MAX}).number;
  const bool is_deferred = asks_close_on_exec(args);
  for (auto entry = entries_.lower_bound(first->number); entry != entries_.end() && entry->first <= last;) {
    if (is_deferred) {
      (entry++)->second.closes_on_exec = true;
    } else {
      entry = entries_.erase(entry);
      --followed_;
    }
  }
}

void DescriptorTable::set_address(const Arguments& args, bool is_remote) {
  const Entry* entry = find(args[0]);
  const std::string address = entry != nullptr ? socket_address(args[1]) : std::string();
  if (address.empty()) return;
  std::string& text = *entry->text;
  text = text.substr(0, text.find(':')) + (is_remote ? ":[->" : ":[") + address + "]";
}

void DescriptorTable::close_for_exec() {
  followed_ -= std::erase_if(entries_, [](const auto& entry) { return entry.second.closes_on_exec; });
}

}  // namespace waitscope::strace
