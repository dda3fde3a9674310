#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/import/importer.hpp"
#include "formats/text/call_details.hpp"
#include "formats/text/event_line.hpp"

namespace waitscope::text {

/// Gives the importer the event on each line.
class EventReader {
 public:
  explicit EventReader(import::Importer& importer) : importer_(importer) {}

  /// False if the event cannot be read, or may be cut and does not show that it is whole.
  bool read(const EventLine& line, bool may_be_cut);

  /// For the user, without the file's name.
  std::vector<std::string> notes() const;

 private:
  enum class Kind : std::uint8_t { change, waking, wakeup, wakeup_new, migrate, entry, exit, count };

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
  bool is_repeat(Kind kind);
  import::Named named(std::int32_t tid, std::string_view comm, std::size_t slot = 0);

  import::Importer& importer_;
  CallParser calls_;
  std::map<std::string, const TracepointFormat*, std::less<>> formats_;
  /// The trace-cmd instance whose events of each kind are used.
  std::array<std::optional<std::string>, static_cast<std::size_t>(Kind::count)> instances_;
  std::uint64_t repeat_count_ = 0;

  // Of the line at hand.
  const EventLine* line_ = nullptr;
  import::Origin at_;
  bool may_be_cut_ = false;
  bool has_escapes_ = false;
  std::array<std::string, 3> unescaped_;
};

}  // namespace waitscope::text
