#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "abi/call_detail.hpp"
#include "abi/syscall.hpp"
#include "bpf/call_records.h"

namespace waitscope {

/// Which of a call's arguments the probes give text to.
call_shape shape_of(Syscall call);

/// Keeps the texts that the probes send ahead of the calls that they belong to.
class CallTexts {
 public:
  /// Takes a text_record from a ring of events. Returns false if it is malformed.
  bool add(std::span<const std::byte> bytes);
  /// These give null if the call has no text, and otherwise what stays valid until the next use of this object.
  const CallDetail* of_entry(const linked_enter_record& record);
  const CallDetail* of_exit(const linked_exit_record& record);

  /// Takes a record from the ring of slow spans if it is a text, and returns whether it was.
  bool add_if_slow_text(std::span<const std::byte> bytes);
  CallDetail of_slow_call(const slow_record& record) const;

 private:
  struct KeyedText {
    std::uint64_t id = 0;
    ArgText text;
  };
  /// A CPU's latest texts. A call has at most five, and only the other probe can come between them and it.
  struct Recent {
    std::array<KeyedText, 8> texts;
    std::size_t next = 0;
  };

  void add_recent(const text_record& record);
  void link_file(std::uint64_t id, std::uint8_t index);
  void link_paths(std::uint32_t cpu, std::uint64_t id);
  ArgText& link(const ArgText& text);
  const CallDetail* finish();

  /// Each slot also keeps the file before: another CPU can replace it between a probe's look at it and its record.
  std::vector<std::array<KeyedText, 2>> files_;
  std::unordered_map<std::uint32_t, Recent> recent_;
  CallDetail detail_;
  std::size_t linked_ = 0;  // texts are assigned over the last call's, so that their memory is used again
};

}  // namespace waitscope
