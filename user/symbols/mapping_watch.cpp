#include "symbols/mapping_watch.hpp"

#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <ctime>
#include <optional>
#include <string_view>

#include "base/text.hpp"
#include "host/machine.hpp"

namespace waitscope {
namespace {

/// Room for the mappings of about 150 new programs.
constexpr std::size_t notice_ring_bytes = 128 << 10;
constexpr std::size_t bytes_in_all_notice_rings = 8 << 20;

std::size_t choose_notice_ring_bytes() {
  const std::size_t share = std::bit_floor(bytes_in_all_notice_rings / std::max<std::size_t>(online_cpus().size(), 1));
  return std::max(std::clamp(share, notice_ring_bytes / 4, notice_ring_bytes), static_cast<std::size_t>(getpagesize()));
}

int possible_cpu_count() { return static_cast<int>(sysconf(_SC_NPROCESSORS_CONF)); }

struct MmapNotice {
  perf_event_header header;
  pid_t pid, tid;
  std::uint64_t start, size, offset;
  std::uint32_t major, minor;
  std::uint64_t inode, generation;
  std::uint32_t protection, flags;
};

struct TaskNotice {
  perf_event_header header;
  pid_t pid, parent, tid, parent_tid;
};

template <typename Notice>
Notice notice_at(std::string_view bytes) {
  Notice notice{};
  bytes.copy(reinterpret_cast<char*>(&notice), sizeof notice);
  return notice;
}

std::optional<MappingEvent> decode_notice(std::string_view bytes) {
  using Kind = MappingEvent::Kind;
  const auto task = notice_at<TaskNotice>(bytes);
  // Every record ends with its time.
  MappingEvent event{.time_ns = notice_at<std::uint64_t>(bytes.substr(bytes.size() - 8)), .pid = task.pid};
  if (task.header.type == PERF_RECORD_LOST) return event;
  if (task.pid <= 0) return {};  // outside our pid namespace

  if (task.header.type == PERF_RECORD_MMAP2 && bytes.size() > sizeof(MmapNotice)) {
    const auto mapped = notice_at<MmapNotice>(bytes);
    const std::string_view path = bytes.substr(sizeof mapped);
    event.kind = Kind::mapped;
    event.tid = mapped.tid;
    event.region = {mapped.start, mapped.start + mapped.size,  mapped.offset, makedev(mapped.major, mapped.minor),
                    mapped.inode, std::string(up_to_nul(path))};
  } else if (task.header.type == PERF_RECORD_COMM && (task.header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    event.kind = Kind::executed;
  } else if (task.header.type == PERF_RECORD_FORK && task.pid == task.tid) {
    event.kind = Kind::forked;
    event.parent = task.parent;
  } else if (task.header.type == PERF_RECORD_EXIT && task.pid == task.tid) {
    event.kind = Kind::exited;
  } else {
    return {};
  }
  return event;
}

void drain_notices(perf_event_mmap_page& page, std::multimap<std::uint64_t, MappingEvent>& events) {
  const std::uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
  if (head == page.data_tail) return;
  const std::string_view ring(reinterpret_cast<const char*>(&page) + page.data_offset, page.data_size);
  std::string bytes(ring.substr(page.data_tail % ring.size(), head - page.data_tail));
  bytes += ring.substr(0, head - page.data_tail - bytes.size());
  __atomic_store_n(&page.data_tail, head, __ATOMIC_RELEASE);

  for (std::string_view rest = bytes; !rest.empty();) {
    const std::size_t size = notice_at<perf_event_header>(rest).size;
    if (size < sizeof(perf_event_header) || size > rest.size()) break;
    if (auto event = decode_notice(rest.substr(0, size))) events.emplace(event->time_ns, *event);
    rest.remove_prefix(size);
  }
}

}  // namespace

void MappingWatch::Unmap::operator()(void* memory) const { munmap(memory, bytes); }

MappingWatch::MappingWatch() : ready_(epoll_create1(EPOLL_CLOEXEC)), ring_bytes_(choose_notice_ring_bytes()) {
  epoll_event readable{.events = EPOLLIN};
  epoll_ctl(ready_.get(), EPOLL_CTL_ADD, arrivals_.fd(), &readable);
  for (int cpu = 0, cpus = possible_cpu_count(); cpu < cpus; ++cpu) {
    if (add_ring(cpu) || errno == ENODEV) continue;  // it is offline
    error_ = errno;
    rings_.clear();
    ready_ = Fd();
    return;
  }
}

bool MappingWatch::add_ring(int cpu) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = PERF_COUNT_SW_DUMMY;
  wanted.mmap = wanted.mmap2 = wanted.comm = wanted.comm_exec = wanted.task = 1;
  wanted.sample_type = PERF_SAMPLE_TIME;
  wanted.sample_id_all = wanted.use_clockid = 1;
  wanted.clockid = CLOCK_MONOTONIC;
  // At the first byte, since a file has to be opened before its process ends.
  wanted.watermark = 1;
  wanted.wakeup_watermark = 1;
  Fd event(static_cast<int>(syscall(SYS_perf_event_open, &wanted, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event) return false;

  const std::size_t bytes = static_cast<std::size_t>(getpagesize()) + ring_bytes_;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (memory == MAP_FAILED) return false;
  Ring ring{std::move(event), {memory, Unmap{bytes}}};
  if (const auto old = rings_.extract(cpu)) drain(old.mapped());
  const int fd = rings_.emplace(cpu, std::move(ring)).first->second.event.get();
  epoll_event readable{.events = EPOLLIN};
  return epoll_ctl(ready_.get(), EPOLL_CTL_ADD, fd, &readable) == 0;
}

void MappingWatch::drain(const Ring& ring) {
  drain_notices(*static_cast<perf_event_mmap_page*>(ring.memory.get()), pending_);
}

// The kernel switches off the events of a CPU that goes offline, and does not bring them back with it.
void MappingWatch::follow_new_cpus(std::uint64_t time_ns) {
  const auto arrived = arrivals_.take();
  if (!ready_ || (arrived && arrived->empty())) return;
  for (int cpu = 0, cpus = possible_cpu_count(); cpu < cpus; ++cpu) {
    if (!arrived || arrived->contains(cpu)) add_ring(cpu);
  }
  pending_.emplace(time_ns, MappingEvent{.kind = MappingEvent::Kind::cpu_arrived, .time_ns = time_ns});
}

std::vector<MappingEvent> MappingWatch::take_until(std::uint64_t time_ns) {
  follow_new_cpus(time_ns);
  for (const auto& [cpu, ring] : rings_) drain(ring);
  std::vector<MappingEvent> events;
  while (!pending_.empty() && pending_.begin()->first <= time_ns) {
    events.push_back(std::move(pending_.extract(pending_.begin()).mapped()));
  }
  return events;
}

}  // namespace waitscope
