#include "host/pressures.hpp"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "host/cgroups.hpp"
#include "host/process_start.hpp"

namespace waitscope {
namespace {

/// No file is read more often. It is also the period over which the kernel lets throttled I/O through in a burst.
constexpr std::uint64_t reread_ns = 100'000'000;
/// For this long, what was seen still explains a stall. Memory's counters may lag by as much.
constexpr std::uint64_t lately_ns = 2'000'000'000;

/// When something last happened, if it has.
class LastTime {
 public:
  void set(std::uint64_t now_ns) { time_ns_ = now_ns; }
  bool is_set() const { return time_ns_.has_value(); }
  std::uint64_t age_ns(std::uint64_t now_ns) const {
    return time_ns_ ? now_ns - std::min(*time_ns_, now_ns) : UINT64_MAX;
  }
  bool is_within(std::uint64_t ns, std::uint64_t now_ns) const { return age_ns(now_ns) < ns; }

 private:
  std::optional<std::uint64_t> time_ns_;
};

/// Keeps a Reading for each key, and has it read again once it is stale. A reference is valid until the next call.
template <typename Reading>
class ReadingCache {
 public:
  const Reading& get(const std::string& key, std::uint64_t now_ns, const auto&... sources) {
    constexpr std::size_t capacity = 4096;
    if (readings_.size() >= capacity && !readings_.contains(key)) {
      std::erase_if(readings_, [&](const auto& each) { return !each.second.read.is_within(lately_ns, now_ns); });
      if (readings_.size() > capacity / 2) readings_.clear();
    }
    Reading& reading = readings_[key];
    if (!reading.read.is_within(reread_ns, now_ns)) {
      reading.update(now_ns, sources...);
      reading.read.set(now_ns);
    }
    return reading;
  }

 private:
  std::map<std::string, Reading> readings_;
};

std::string text_or_empty(const std::string& file) { return read_small_file(file).value_or(""); }

/// The rest of the first line that starts with `label`.
std::string_view line_after(std::string_view text, std::string_view label) {
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return {};
}

/// Null for "max", and for what is missing.
std::optional<std::uint64_t> leading_number(std::string_view text) {
  text = trim(text);
  return to_number(text.substr(0, text.find_first_of(" \n")));
}

std::uint64_t counter_after(std::string_view text, std::string_view label) {
  return leading_number(line_after(text, label)).value_or(0);
}

/// A counter that fell was reset, or its cgroup was made anew.
std::uint64_t counter_rise(std::uint64_t before, std::uint64_t now) { return now >= before ? now - before : now; }

struct CgroupLevel {
  std::string path;
  std::string folder;
};

/// A task's cgroup and those above it, as far as mounts reach.
std::vector<CgroupLevel> cgroup_levels(const CgroupHierarchy& hierarchy, std::string_view memberships) {
  std::vector<CgroupLevel> levels;
  for (std::string path = hierarchy.path_among(memberships).value_or(""); path.starts_with('/');) {
    const auto folder = hierarchy.folder_of(path);
    if (!folder) break;
    levels.push_back({path, *folder});
    if (path == "/" || path.ends_with("/..")) break;
    path.resize(std::max<std::size_t>(path.rfind('/'), 1));
  }
  return levels;
}

struct MembershipReading {
  LastTime read;
  std::string text;  // the last that it showed while it lived

  void update(std::uint64_t /*now_ns*/, const std::string& folder) {
    // v1 shows a task that is exiting in the root cgroup.
    std::string shown = text_or_empty(folder + "/cgroup");
    if (start_of_live_process(folder)) text = std::move(shown);
  }
};

/// Whether the pages that are read in are those that were reclaimed. A first reading is compared with zero.
class RefaultRatio {
 public:
  void update(std::uint64_t now_ns, std::string_view stat, std::uint64_t reclaimed) {
    constexpr std::uint64_t telling_pages = 256;
    constexpr std::uint64_t stray_pages = 16;
    const std::uint64_t refaulted =
        counter_after(stat, "workingset_refault_file ") + counter_after(stat, "workingset_refault_anon ");
    const std::uint64_t back = counter_rise(refaulted_, refaulted);
    const std::uint64_t out = counter_rise(reclaimed_, reclaimed);
    if (back + out < telling_pages && judged_.is_within(lately_ns, now_ns)) return;
    is_high_ = back > stray_pages && back * 2 >= out;
    refaulted_ = refaulted;
    reclaimed_ = reclaimed;
    judged_.set(now_ns);
  }
  bool is_high() const { return is_high_; }

 private:
  std::uint64_t refaulted_ = 0;
  std::uint64_t reclaimed_ = 0;
  LastTime judged_;
  bool is_high_ = false;
};

struct MachineMemoryReading {
  LastTime read;
  RefaultRatio refaults;
  std::uint64_t kswapd_pages = 0;
  LastTime kswapd_worked;
  bool is_short = false;

  void update(std::uint64_t now_ns, const std::string& proc) {
    // kswapd works in bursts, and never for a cgroup's limit.
    constexpr std::uint64_t between_bursts_ns = 10'000'000'000;
    const std::string stat = text_or_empty(proc + "/vmstat");
    refaults.update(now_ns, stat, counter_after(stat, "pgsteal_file ") + counter_after(stat, "pgsteal_anon "));
    const std::uint64_t pages = counter_after(stat, "pgsteal_kswapd ");
    if (read.is_within(between_bursts_ns, now_ns) && pages != kswapd_pages) kswapd_worked.set(now_ns);
    kswapd_pages = pages;
    const std::string sizes = text_or_empty(proc + "/meminfo");
    is_short = kswapd_worked.is_within(between_bursts_ns, now_ns) ||
               counter_after(sizes, "MemAvailable:") < counter_after(sizes, "MemTotal:") / 20;
  }
};

struct MemoryLimitFiles {
  const char* limit;
  const char* usage;
  const char* hits;
  std::string_view hits_label;
};
/// For v2 and for v1. Where both of a cgroup's limits bind, the first is the one that was met first.
constexpr std::array<std::array<MemoryLimitFiles, 2>, 2> memory_limit_files{{
    {{{"/memory.high", "/memory.current", "/memory.events.local", "high "},
      {"/memory.max", "/memory.current", "/memory.events.local", "max "}}},
    {{{"/memory.limit_in_bytes", "/memory.usage_in_bytes", "/memory.failcnt", ""},
      {"/memory.memsw.limit_in_bytes", "/memory.memsw.usage_in_bytes", "/memory.memsw.failcnt", ""}}},
}};

struct MemoryLimitReading {
  LastTime read;
  std::uint64_t hits = 0;
  LastTime hit;
  bool is_near = false;
  BindingLimit limit;

  void update(std::uint64_t now_ns, const CgroupLevel& level, const MemoryLimitFiles& files) {
    const auto bytes = leading_number(text_or_empty(level.folder + files.limit));
    // v1 spells "no limit" as nearly 2^63.
    if (!bytes || *bytes > UINT64_MAX / 4) {
      *this = {};
      return;
    }
    const std::uint64_t hits_now = counter_after(text_or_empty(level.folder + files.hits), files.hits_label);
    if (read.is_within(lately_ns, now_ns) && !limit.file.empty() && hits_now > hits) hit.set(now_ns);
    hits = hits_now;
    is_near = leading_number(text_or_empty(level.folder + files.usage)).value_or(0) >= *bytes - *bytes / 10;
    // People write such limits as 512M.
    const std::string size = *bytes % (1U << 20U) == 0 ? fmt::format("{} MiB", *bytes >> 20U) : format_bytes(*bytes);
    limit = {level.path, size, level.folder + files.limit};
  }
};

struct MemoryStatReading {
  LastTime read;
  bool counts_refaults = false;
  RefaultRatio refaults;

  void update(std::uint64_t now_ns, const std::string& folder, bool is_v1) {
    const std::string stat = text_or_empty(folder + "/memory.stat");
    counts_refaults = !line_after(stat, "workingset_refault_file ").empty();
    // v1 does not count what is reclaimed apart from what is freed.
    refaults.update(now_ns, stat, counter_after(stat, is_v1 ? "pgpgout " : "pgsteal "));
  }
};

struct IoLimitKind {
  std::string_view key;      // in io.max
  std::string_view counter;  // in io.stat
  const char* v1_file;
  std::string_view v1_counter;
  std::string_view noun;
};
/// Bytes and then requests, each for reads and writes.
constexpr std::array<IoLimitKind, 4> io_limit_kinds{{
    {"rbps=", "rbytes=", "/blkio.throttle.read_bps_device", "Read ", "reads"},
    {"wbps=", "wbytes=", "/blkio.throttle.write_bps_device", "Write ", "writes"},
    {"riops=", "rios=", "/blkio.throttle.read_iops_device", "Read ", "reads"},
    {"wiops=", "wios=", "/blkio.throttle.write_iops_device", "Write ", "writes"},
}};
using IoFigures = std::array<std::uint64_t, io_limit_kinds.size()>;

/// From a line of io.max or io.stat; 0 for "max".
IoFigures io_figures(std::string_view line, std::string_view IoLimitKind::* label) {
  IoFigures figures{};
  for (std::size_t i = 0; i < figures.size(); ++i) {
    const std::string_view key = io_limit_kinds.at(i).*label;
    const std::size_t at = line.find(key);
    if (at != std::string_view::npos) figures.at(i) = leading_number(line.substr(at + key.size())).value_or(0);
  }
  return figures;
}

IoFigures read_io_limits(const std::string& folder, bool is_v1, const std::string& device) {
  if (!is_v1) return io_figures(line_after(text_or_empty(folder + "/io.max"), device), &IoLimitKind::key);
  IoFigures limits{};
  for (std::size_t i = 0; i < limits.size(); ++i) {
    limits.at(i) = counter_after(text_or_empty(folder + io_limit_kinds.at(i).v1_file), device);
  }
  return limits;
}

IoFigures read_io_traffic(const std::string& folder, bool is_v1, const std::string& device) {
  if (!is_v1) return io_figures(line_after(text_or_empty(folder + "/io.stat"), device), &IoLimitKind::counter);
  const std::array stats{text_or_empty(folder + "/blkio.throttle.io_service_bytes"),
                         text_or_empty(folder + "/blkio.throttle.io_serviced")};
  IoFigures traffic{};
  for (std::size_t i = 0; i < traffic.size(); ++i) {
    traffic.at(i) = counter_after(stats.at(i / 2), device + std::string(io_limit_kinds.at(i).v1_counter));
  }
  return traffic;
}

/// The milliseconds for which a disk has been busy; null if it is busy now.
std::optional<std::uint64_t> busy_ms_of_idle_disk(const std::string& proc, dev_t disk) {
  constexpr std::size_t in_flight = 11;
  const std::string stats = text_or_empty(proc + "/diskstats");
  for (const std::string_view line : split(stats, "\n")) {
    const auto fields = split(line, " ");
    if (fields.size() <= in_flight + 1 || to_number(fields[0]) != major(disk) || to_number(fields[1]) != minor(disk))
      continue;
    if (fields[in_flight] == "0") return to_number(fields[in_flight + 1]);
  }
  return std::nullopt;
}

/// v1 counts a request as it is made, and v2 as it is let through. Either way the counters stand still while it is
/// held.
struct IoLimitReading {
  LastTime read;
  IoFigures traffic{};
  std::optional<std::uint64_t> disk_busy_ms;
  LastTime moved;  // the cgroup's counters, or the disk's
  LastTime reached;
  BindingLimit limit;

  void update(std::uint64_t now_ns, const std::string& proc, const CgroupLevel& level, bool is_v1, dev_t disk) {
    const std::string device = fmt::format("{}:{} ", major(disk), minor(disk));
    const IoFigures limits = read_io_limits(level.folder, is_v1, device);
    if (limits == IoFigures{}) {
      *this = {};
      return;
    }
    const IoFigures before = std::exchange(traffic, read_io_traffic(level.folder, is_v1, device));
    const bool stands_still = moved.is_set() && traffic == before && read.is_within(lately_ns, now_ns);
    const auto busy_before_ms = std::exchange(disk_busy_ms, busy_ms_of_idle_disk(proc, disk));
    const std::uint64_t interval_ns = moved.is_set() ? read.age_ns(now_ns) : UINT64_MAX;
    if (!stands_still || !disk_busy_ms || disk_busy_ms != busy_before_ms) moved.set(now_ns);

    std::optional<std::size_t> kind = fullest(limits, before, interval_ns);
    if (stands_still && reached.is_within(lately_ns, now_ns)) {
      reached.set(now_ns);
    } else if (!kind && !moved.is_within(2 * reread_ns, now_ns)) {
      // It goes on waiting for a disk that has nothing to do, so its request has not got there.
      kind = likeliest(limits);
    }
    if (!kind) return;
    reached.set(now_ns);
    const IoLimitKind& row = io_limit_kinds.at(*kind);
    limit = {level.path,
             *kind < 2 ? fmt::format("{}/s of {}", format_bytes(limits.at(*kind)), row.noun)
                       : fmt::format("{} {}/s", format_count(limits.at(*kind)), row.noun),
             level.folder + (is_v1 ? row.v1_file : "/io.max")};
  }

  /// The limit whose allowance was used up, by the interval's traffic or by a single request of the mean size.
  std::optional<std::size_t> fullest(const IoFigures& limits, const IoFigures& before,
                                     std::uint64_t interval_ns) const {
    std::optional<std::size_t> kind;
    double greatest_share = 0.8;
    for (std::size_t i = 0; i < limits.size(); ++i) {
      const std::size_t requests_at = 2 + i % 2;
      const auto requests = static_cast<double>(counter_rise(before.at(requests_at), traffic.at(requests_at)));
      if (limits.at(i) == 0 || requests == 0) continue;
      const double earned_in_ns =
          static_cast<double>(counter_rise(before.at(i), traffic.at(i))) * 1e9 / static_cast<double>(limits.at(i));
      const double share =
          std::max(earned_in_ns / static_cast<double>(interval_ns), earned_in_ns / requests / reread_ns);
      if (share < greatest_share) continue;
      greatest_share = share;
      kind = i;
    }
    return kind;
  }

  /// Of the limits that are set, the one that its traffic so far has leant on most.
  std::size_t likeliest(const IoFigures& limits) const {
    std::array<double, io_limit_kinds.size()> seconds{};
    for (std::size_t i = 0; i < limits.size(); ++i) {
      seconds.at(i) = limits.at(i) == 0 ? -1 : static_cast<double>(traffic.at(i)) / static_cast<double>(limits.at(i));
    }
    return static_cast<std::size_t>(std::ranges::max_element(seconds) - seconds.begin());
  }
};

struct FreezerReading {
  LastTime read;
  LastTime frozen;
  bool is_frozen = false;

  void update(std::uint64_t now_ns, const std::string& file) {
    is_frozen = leading_number(text_or_empty(file)) == 1;
    if (is_frozen) frozen.set(now_ns);
  }
};

}  // namespace

class Pressures::State {
 public:
  explicit State(const std::string& proc)
      : proc_(proc),
        memory_("memory", proc + "/self"),
        io_("blkio", proc + "/self"),
        freezers_{CgroupHierarchy("freezer", proc + "/self"), CgroupHierarchy("", proc + "/self")} {}

  void set_namespace_top(const std::string& top) {
    memory_.set_namespace_top(top);
    io_.set_namespace_top(top);
    for (CgroupHierarchy& hierarchy : freezers_) hierarchy.set_namespace_top(top);
  }

  MemoryPressure memory_of(Process process, std::uint64_t now_ns) {
    const MachineMemoryReading& machine = machine_.get("", now_ns, proc_);
    std::optional<bool> refaults;
    std::optional<BindingLimit> hit;
    std::optional<BindingLimit> near;
    for (const CgroupLevel& level : levels_of(memory_, process, now_ns)) {
      if (!refaults) {
        const MemoryStatReading& stat = memory_stats_.get(level.folder, now_ns, level.folder, memory_.is_v1());
        if (stat.counts_refaults) refaults = stat.refaults.is_high();
      }
      for (const MemoryLimitFiles& files : memory_limit_files.at(memory_.is_v1() ? 1 : 0)) {
        const MemoryLimitReading& reading = memory_limits_.get(level.folder + files.limit, now_ns, level, files);
        if (!hit && reading.hit.is_within(lately_ns, now_ns)) hit = reading.limit;
        if (!near && reading.is_near) near = reading.limit;
      }
    }
    // Page cache fills any cgroup to near its limit, which then says little.
    if (!hit && !machine.is_short) hit = near;
    // Where nothing is short of memory, what comes back was evicted long ago.
    return {refaults.value_or(machine.refaults.is_high()) && (hit || machine.is_short), hit};
  }

  std::optional<BindingLimit> io_limit_of(Process process, dev_t disk, std::uint64_t now_ns) {
    std::optional<BindingLimit> limit;
    for (const CgroupLevel& level : levels_of(io_, process, now_ns)) {
      const IoLimitReading& reading =
          io_limits_.get(std::to_string(disk) + level.folder, now_ns, proc_, level, io_.is_v1(), disk);
      if (!limit && reading.reached.is_within(lately_ns, now_ns)) limit = reading.limit;
      if (io_.is_v1()) break;  // its limits do not reach into the cgroups below
    }
    return limit;
  }

  std::optional<BindingLimit> freezer_of(Process process, std::uint64_t now_ns) {
    // The end of a stall is told after the thaw.
    std::optional<BindingLimit> thawed;
    for (const CgroupHierarchy& hierarchy : freezers_) {
      for (const CgroupLevel& level : levels_of(hierarchy, process, now_ns)) {
        const std::string file = level.folder + (hierarchy.is_v1() ? "/freezer.self_freezing" : "/cgroup.freeze");
        const FreezerReading& reading = freezer_states_.get(file, now_ns, file);
        if (!reading.frozen.is_within(lately_ns, now_ns)) continue;
        BindingLimit limit{level.path, "frozen", hierarchy.is_v1() ? level.folder + "/freezer.state" : file};
        if (reading.is_frozen) return limit;
        thawed = std::move(limit);
      }
    }
    return thawed;
  }

 private:
  std::vector<CgroupLevel> levels_of(const CgroupHierarchy& hierarchy, Process process, std::uint64_t now_ns) {
    for (const pid_t pid : {process.pid, process.parent_pid}) {
      const std::string folder = proc_ + "/" + std::to_string(pid);
      const std::string& memberships = memberships_.get(folder, now_ns, folder).text;
      if (!memberships.empty()) return cgroup_levels(hierarchy, memberships);
    }
    return {};
  }

  std::string proc_;
  CgroupHierarchy memory_;
  CgroupHierarchy io_;
  std::array<CgroupHierarchy, 2> freezers_;  // the unified hierarchy can freeze even where v1 has the controller
  ReadingCache<MembershipReading> memberships_;
  ReadingCache<MachineMemoryReading> machine_;
  ReadingCache<MemoryStatReading> memory_stats_;
  ReadingCache<MemoryLimitReading> memory_limits_;
  ReadingCache<IoLimitReading> io_limits_;
  ReadingCache<FreezerReading> freezer_states_;
};

Pressures::Pressures(const std::string& proc) : state_(std::make_unique<State>(proc)) {}
Pressures::~Pressures() = default;

void Pressures::set_namespace_top(const std::string& top) { state_->set_namespace_top(top); }

MemoryPressure Pressures::memory_of(Process process, std::uint64_t now_ns) {
  return state_->memory_of(process, now_ns);
}

std::optional<BindingLimit> Pressures::io_limit_of(Process process, dev_t disk, std::uint64_t now_ns) {
  return state_->io_limit_of(process, disk, now_ns);
}

std::optional<BindingLimit> Pressures::freezer_of(Process process, std::uint64_t now_ns) {
  return state_->freezer_of(process, now_ns);
}

}  // namespace waitscope
