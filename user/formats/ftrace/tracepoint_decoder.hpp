#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abi/event_fields.hpp"
#include "formats/ftrace/print_format.hpp"

namespace waitscope::ftrace {

/// Also prints events as the kernel does.
class TracepointDecoder : public FieldReader {
 public:
  /// What the kernel prints after the event's name, or else `name=value` for each field. It is raw bytes, which each
  /// output makes safe, and valid until the next call. It reads the event's fields anew.
  std::string_view details(const TypedEvent& event);
  /// Whether `details` follows the type's own `print fmt`, which is then safe for other programs to follow too.
  bool can_print(const EventType& type);

 private:
  std::vector<std::optional<std::unique_ptr<PrintFormat>>>
      prints_;  // by the type's index; null if it cannot be followed
  std::string details_;
  std::vector<char> padded_record_;
};

}  // namespace waitscope::ftrace
