#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "formats/import/importer.hpp"
#include "formats/import/repeats.hpp"
#include "formats/text/call_details.hpp"
#include "formats/text/event_line.hpp"

namespace waitscope::text {

/// Gives the importer the event on each line.
class EventReader {
 public:
  /// `abi` is that of calls which have only a number.
  EventReader(import::Importer& importer, Abi abi, bool has_instances)
      : importer_(importer), calls_(abi), has_instances_(has_instances) {}

  /// False if the event cannot be read, or may be cut and does not show that it is whole.
  bool read(const EventLine& line, bool may_be_cut);

 private:
  enum class Kind : std::uint8_t { change, waking, wakeup, wakeup_new, migrate, entry, exit };

  bool read_body(std::string_view body);
  bool read_named(Kind kind, std::string_view details);
  bool read_scheduler(Kind kind, std::string_view details);
  bool read_other(std::string_view body);
  bool read_switch(std::string_view details);
  bool read_wake(WakeKind kind, std::string_view details);
  bool read_migrate(std::string_view details);
  bool read_call_entry(Syscall call, std::string_view args);
  bool read_call_exit(Syscall call, std::string_view result);
  bool carry(std::string_view name, std::string_view details);
  void note_threads(std::string_view name, std::string_view details);
  bool is_repeat(const EventLine& line);
  import::Named named(std::int32_t tid, std::string_view comm, std::size_t slot = 0);

  import::Importer& importer_;
  CallParser calls_;
  std::map<std::string, const EventType*, std::less<>> formats_;
  bool has_instances_;
  import::Repeats repeats_;
  std::map<std::string, std::size_t, std::less<>> instances_;  // their numbers

  // Of the line at hand.
  const EventLine* line_ = nullptr;
  import::Origin at_;
  bool may_be_cut_ = false;
  bool has_escapes_ = false;
  std::string plain_body_;
  std::array<std::string, 3> unescaped_;
};

}  // namespace waitscope::text
