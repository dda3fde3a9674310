#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/ftrace/switch_states.hpp"
#include "formats/import/backlog.hpp"

namespace waitscope::perfetto {

/// The first byte of each record that a trace puts in the backlog.
enum class Held : std::uint8_t { event, compact_switch, compact_waking, thread, leaving_stack, sample };

/// A thread of the process tree, before its name; or of a sample, with its length.
struct HeldThread {
  Held kind;
  std::int32_t tid = 0;
  std::int32_t pid = 0;
  std::uint64_t ns = 0;
};

/// Takes a trace's bundles of ftrace events apart, and later plays them. Both throw protozero::exception at damage.
class FtraceReader {
 public:
  explicit FtraceReader(import::Backlog& backlog) : backlog_(backlog) {}

  void add_bundle(std::string_view bundle);

  // What the bundles have shown.
  Facts facts;
  bool has_events = false;  // that are not compact
  bool has_markers = false;
  bool starts_late = false;         // a CPU lost events before its first
  std::uint64_t unread_events = 0;  // of kinds that only Perfetto's own tables describe

  /// Before the first is played. Where the kernel's release is empty, states are told by their values.
  void start(const Machine& machine, Abi abi);
  /// Any record but a thread's or a sample's.
  void play(import::Importer& importer, import::Origin& at, std::string_view record);

 private:
  struct LeavingStack {
    std::uint64_t time_ns;
    const Stack* stack;
  };

  void add_event(std::uint32_t cpu, std::string_view event);
  void add_compact(std::uint32_t cpu, std::string_view compact);
  void play_event(import::Importer& importer, import::Origin& at, std::string_view event);
  void play_switch(import::Importer& importer, import::Origin& at, import::KernelSwitch change, std::uint64_t state);
  void carry(import::Importer& importer, const import::Origin& at, std::string_view name, std::string_view text);
  void carry_generic(import::Importer& importer, const import::Origin& at, std::string_view generic);

  import::Backlog& backlog_;
  std::vector<std::string_view> names_;  // of one bundle
  std::optional<ftrace::SwitchStates> states_;
  Abi abi_ = Abi::unknown;
  std::vector<std::int16_t> prios_;  // of whoever runs, by CPU
  std::unordered_map<std::int32_t, LeavingStack> leaving_;
  std::map<std::string, const EventType*, std::less<>> types_;
};

}  // namespace waitscope::perfetto
