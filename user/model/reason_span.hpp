#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "bpf/rules/thread_clock.h"
#include "model/owner_table.hpp"
#include "model/reasons.hpp"
#include "model/stack.hpp"

namespace waitscope {

/// What a thread waited on. Any part may be empty. All but `kind` are raw bytes, which `--redact` replaces.
struct Obstacle {
  std::string kind;    // our own words, a call or a kernel function: "pthread mutex", "fdatasync", "NET_RX", "SIGSTOP"
  std::string name;    // a path, an address, a symbol or a cgroup
  std::string device;  // "vda"
  std::string limit;   // a setting that binds, with its value: "64 MB"
  std::string limit_file;

  auto operator<=>(const Obstacle&) const = default;
};

/// The kind of an unsure sleep on a Unix socket: the kernel keeps no note of who wrote last.
inline constexpr std::string_view unsure_reply_kind = "Unix socket";

inline constexpr std::string_view datagram_kind = "datagram";

/// In a few words, as `on` has it: "127.0.0.1:6379", "fdatasync /db/wal on vda", "flock /run/a.lock".
std::string obstacle_text(Reason reason, const Obstacle& obstacle);
/// The same for people, with a pod's or container's name in place of paths that are made of ids.
std::string obstacle_label(Reason reason, Obstacle obstacle, const OwnerTable& owners);
/// The cgroup that an obstacle is about; empty if its name is something else.
std::string_view obstacles_cgroup(Reason reason, const Obstacle& obstacle);

/// Who held the lock, served the request, sent the signal, had the CPU, or else just ended the sleep.
struct Behind {
  std::int32_t pid = 0;  // 0 for nobody known
  std::int32_t tid = 0;  // 0 for any thread of that process
  std::string comm;      // these two may be empty, if the stream has introduced the task
  std::string cgroup;
  std::uint64_t ran_ns = 0;  // for how long it had been on a CPU when it ended the sleep; 0 if unknown
};

/// A part of one thread's time, and its reason. A thread's parts come in the order of time, and samples apart from
/// that.
struct ReasonSpan {
  enum class Form : std::uint8_t {
    whole,
    under_way,  // it has not ended, and whatever is told of the thread next takes its place
    brief,      // `count` short spans, which add up to `ns` somewhere between the start and the end
    sample,     // what it was doing on a CPU at the end
    birth,      // `behind` created it at the end
    exec,       // it began the command line in `on.name` at the end
    io,         // its process moved `ns` bytes in `count` requests on `on.device`; it need not be a known task
  };

  Form form = Form::whole;
  Reason reason = Reason::unexplained;
  thread_state state = STATE_UNKNOWN;
  std::uint64_t start_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint64_t ns = 0;
  std::uint64_t count = 1;
  std::uint32_t cpu = UINT32_MAX;  // where it ran or waited, if that is known
  Obstacle on;
  std::uint64_t object = 0;  // the same for all who wait on one lock; 0 if unknown
  Behind behind;
  bool is_inherited = false;  // it was under way as tracing began
  /// A sleep that counts as `no_work`, though a lock or a request could look the same. `on.kind` says which.
  bool is_unsure = false;
  bool is_in_loop = false;  // it sleeps in an event loop, whose threads may take turns
  bool is_retry = false;    // the request that it awaits a reply to is older than this sleep
  StackRef stack;
};

}  // namespace waitscope
