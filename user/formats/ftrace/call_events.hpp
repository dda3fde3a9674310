#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/ftrace/encoder.hpp"

namespace waitscope::ftrace {

/// Stands for every number that has no name, since ids are few.
inline constexpr std::string_view unnamed_call = "unknown";

/// Writes each call as `syscalls:sys_enter_NAME` and `syscalls:sys_exit_NAME`, which viewers show by name.
class CallEvents {
 public:
  void put(Encoder& encoder, const Event& event, const CallEnter& entry);
  void put(Encoder& encoder, const Event& event, const CallExit& exit);
  void add_formats(std::vector<EventFormat>& formats) const;

 private:
  /// That of the entry; the exit's is the next.
  std::uint16_t id_of(Syscall call);
  std::uint16_t id_of_name(std::string_view name);
  void lay_out(Syscall call, std::span<const std::uint64_t> values, const CallDetail* detail);

  std::map<std::string, std::uint16_t> ids_by_name_;
  std::vector<std::vector<std::uint16_t>> ids_;  // by ABI and number; 0 before the first use
  std::string record_;
};

/// Reads back a call's `text` field, as far as it makes sense.
CallDetail parse_call_text(std::string_view text);

}  // namespace waitscope::ftrace
