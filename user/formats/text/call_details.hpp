#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/event.hpp"

namespace waitscope::text {

/// Reads the lines of syscall events. Each method returns false if the text is not what it should be. What a result
/// points to is valid until the next call.
class CallParser {
 public:
  /// `abi` is that of bare numbers.
  explicit CallParser(Abi abi) : abi_(abi) {}

  /// The details of raw_syscalls' events, with the words that waitscope adds to them, or raw from trace-cmd.
  bool raw_entry(std::string_view details, CallEnter& entry);
  bool raw_exit(std::string_view details, CallExit& exit);

  /// By the name in an event of its own, such as "newfstat" in sys_enter_newfstat.
  std::optional<Syscall> find(std::string_view event_suffix);
  /// `fd: 3, buf: 7ffc10, count: 400`. What is not made of numbers is kept as it is written.
  void named_entry(std::string_view args, CallEnter& entry);
  static bool named_exit(std::string_view details, CallExit& exit);

 private:
  bool take_call_name(std::string_view name, Syscall& call);
  void take_arg_texts(std::string_view args, CallEnter& entry);
  const CallDetail* written(std::string_view args);

  Abi abi_;
  Abi worded_abi_ = Abi::unknown;  // of the last line with waitscope's words
  std::map<std::string, Syscall, std::less<>> by_event_;
  CallDetail detail_;
  std::string unescaped_;
  std::string printed_;
};

}  // namespace waitscope::text
