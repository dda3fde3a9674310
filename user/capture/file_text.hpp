// What the probes tell of an open file, in words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "bpf/call_records.h"

namespace waitscope {

/// Null unless the bytes hold the record and the text that follows it.
const text_record* as_text_record(std::span<const std::byte> bytes);
/// A path, or as in "pipe:[81]" and "TCP:[127.0.0.1:4000->127.0.0.1:80]".
std::string file_text(const text_record& record);
/// "127.0.0.1:80", "[::1]:80".
std::string endpoint_text(int family, const void* address, std::uint16_t port);
/// Empty if the socket has none.
std::string unix_address_text(const text_record& record);

}  // namespace waitscope
