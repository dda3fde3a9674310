#include "capture/tracepoint_link.hpp"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "abi/tracepoint_layout.hpp"
#include "base/error.hpp"
#include "bpf/records.h"
#include "host/machine.hpp"

namespace waitscope {
namespace {

/// Their events come from interrupts and the scheduler, whoever is running, and leaving some out would break pairs.
/// Those of other systems are left out while we run, since writing a recording would make more of them.
constexpr auto systems_without_feedback = std::to_array<std::string_view>(
    {"block", "ipi", "irq", "irq_vectors", "napi", "nmi", "nvme", "power", "sched", "scsi", "timer"});

tracepoint_cookie cookie_for(const EventType& format, const TracepointLayout& layout) {
  tracepoint_cookie cookie{};
  cookie.index = static_cast<__u16>(format.index);
  cookie.fixed_bytes = static_cast<__u16>(layout.fixed_bytes);
  for (const TracepointField& field : layout.fields) {
    if (field.place == TracepointField::Place::fixed) continue;
    if (format.system == "syscalls") {
      // A probe gets only their arguments, and not the strings that newer kernels add.
      cookie.fixed_bytes = std::min(cookie.fixed_bytes, static_cast<__u16>(field.offset));
      continue;
    }
    cookie.last_place = static_cast<__u16>(field.offset);
    cookie.flags = field.place == TracepointField::Place::rel_loc ? TRACEPOINT_RELATIVE : 0;
  }
  if (std::ranges::count(systems_without_feedback, format.system) > 0) cookie.flags |= TRACEPOINT_KEEP_OWN;
  return cookie;
}

Error attach_error(const EventType& format, int code) {
  std::string hint = "leave it out of --events; kprobe and uprobe events, and a few tracepoints, do not take probes";
  if (code == EMFILE || code == EACCES || code == EPERM) hint = perf_event_remedy(code);
  return errno_error(fmt::format("cannot attach to {}:{}", format.system, format.name), code, hint);
}

}  // namespace

Fd attach_tracepoint(int program_fd, const EventType& format) {
  const TracepointLayout layout = parse_tracepoint_layout(format.text);
  perf_event_attr attributes{.type = PERF_TYPE_TRACEPOINT, .size = sizeof(perf_event_attr), .config = layout.id};
  // The probe belongs to the tracepoint, not to this event, so any CPU that is online will do.
  const Fd event(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event) throw attach_error(format, errno);
  bpf_link_create_opts options{};
  options.sz = sizeof(options);
  options.perf_event.bpf_cookie = cookie_for(format, layout).word;
  Fd link(bpf_link_create(program_fd, event.get(), BPF_PERF_EVENT, &options));
  if (!link) throw attach_error(format, errno);
  return link;
}

}  // namespace waitscope
