// Tracepoints whose records are carried as they are. They are attached through perf, so ftrace's settings stay alone.
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#include <cstring>

#include "abi/call_args.hpp"
#include "abi/tracepoint_layout.hpp"
#include "capture/sources/calls/call_route.hpp"
#include "capture/sources/list.hpp"
#include "host/machine.hpp"

namespace waitscope {
namespace {

/// Their events come from interrupts and the scheduler, whoever is running, and leaving some out would break pairs.
/// Those of other systems are left out while we run, since writing a recording would make more of them.
constexpr auto systems_without_feedback = std::to_array<std::string_view>(
    {"block", "ipi", "irq", "irq_vectors", "napi", "nmi", "nvme", "power", "sched", "scsi", "timer"});

bool is_of_a_call(const EventType& format) { return format.system == "syscalls"; }

tracepoint_cookie cookie_for(const EventType& format, const TracepointLayout& layout) {
  tracepoint_cookie cookie{};
  cookie.index = static_cast<__u16>(format.index);
  cookie.fixed_bytes = static_cast<__u16>(layout.fixed_bytes);
  for (const TracepointField& field : layout.fields) {
    if (field.place == TracepointField::Place::fixed) continue;
    if (is_of_a_call(format)) {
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

Fd attach_tracepoint(int program_fd, const EventType& format, const TracepointLayout& layout) {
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

class TracepointSource : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(probes_bpf& object) override {
    probes_.send_events();
    load_programs({object.progs.on_tracepoint});
    if (shields_calls_) load_programs({object.progs.on_shielded_tracepoint});
  }

  void attach(probes_bpf& object) override {
    for (const EventType& format : formats_) {
      const TracepointLayout layout = parse_tracepoint_layout(format.text);
      const bool is_shielded = shields_calls_ && is_of_a_call(format);
      const bpf_program* program = is_shielded ? object.progs.on_shielded_tracepoint : object.progs.on_tracepoint;
      probes_.links.push_back(attach_tracepoint(bpf_program__fd(program), format, layout));
      Shape& shape = shapes_.emplace_back(Shape{.fixed_bytes = layout.fixed_bytes});
      if (!is_of_a_call(format) || !format.name.starts_with("sys_enter_") || layout.fields.size() < 2) continue;
      shape.number_offset = layout.fields[0].offset;
      shape.args_offset = layout.fields[1].offset;
      for (const TracepointField& field : std::span(layout.fields).subspan(1)) {
        if (field.place == TracepointField::Place::fixed) shape.args_bytes += field.size;
      }
    }
    stream_.on_bytes(RECORD_TRACEPOINT, [this](auto record) { return decode(record); });
  }

 private:
  struct Shape {
    std::uint32_t fixed_bytes = 0;
    // Only for the entry of a call.
    std::uint32_t number_offset = 0;
    std::uint32_t args_offset = 0;
    std::uint32_t args_bytes = 0;
  };

  bool decode(std::span<const std::byte> record) {
    if (record.size() < sizeof(tracepoint_record)) return false;
    const auto& head = *reinterpret_cast<const tracepoint_record*>(record.data());
    if (head.index >= formats_.size() || head.bytes > record.size() - sizeof(head)) return false;
    std::span<const std::byte> fields = record.subspan(sizeof(head), head.bytes);
    const Shape& shape = shapes_[head.index];
    if (fields.size() < shape.fixed_bytes || shape.args_bytes > 0) {
      // The fields that a probe is not shown become empty.
      mended_.assign(fields.begin(), fields.end());
      mended_.resize(std::max<std::size_t>(mended_.size(), shape.fixed_bytes));
      fields = mended_;
    }
    if (shape.args_bytes > 0) {
      // The kernel has these events only for its own ABI.
      Syscall call{native_abi()};
      std::memcpy(&call.number, &mended_[shape.number_offset], sizeof(call.number));
      const std::span words =
          std::span(mended_).subspan(shape.args_offset, std::min<std::size_t>(shape.args_bytes, sizeof(CallArgs)));
      CallArgs args{};
      std::memcpy(args.data(), words.data(), words.size());
      std::memcpy(words.data(), without_spare_registers(call, args).data(), words.size());
    }
    stream_.send(head.header, TypedEvent{.type = &formats_[head.index], .record = fields});
    return true;
  }

  const std::vector<EventType>& formats_ = options_.tracepoints;
  bool shields_calls_ = std::ranges::any_of(formats_, is_of_a_call) && preempts_call_probes();
  std::vector<Shape> shapes_;  // of each format
  std::vector<std::byte> mended_;
};

}  // namespace

std::unique_ptr<DataSource> make_tracepoints(Session& session) {
  return !session.options.tracepoints.empty() ? std::make_unique<TracepointSource>(session) : nullptr;
}

}  // namespace waitscope
