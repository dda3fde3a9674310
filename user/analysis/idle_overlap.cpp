#include "analysis/idle_overlap.hpp"

#include <algorithm>

#include "timeline/timeline.hpp"

namespace waitscope {
namespace {

// What lies further back than these reach is not counted.
constexpr std::size_t most_idle_ticks = 1U << 16;
constexpr std::size_t most_covered_windows = 1U << 14;
constexpr std::size_t most_legs = 16;

}  // namespace

void IdleOverlap::on_event(const Event& event) {
  std::visit([&](const auto& payload) { add(event, payload); }, event.payload);
}

void IdleOverlap::add(const Event& event, const Switch& change) {
  if (event.task == idle_task || event.synthetic) cpu_at(event.cpu).busy_since_ns = event.time_ns;
  last_leg_ = end_leg(event.cpu, event.time_ns, change.throttled_ns);
  set_idle(event.cpu, change.next == idle_task && !event.synthetic, event.time_ns);
}

void IdleOverlap::add(const Event& event, const Migrate& migrate) {
  if (!timeline_->task(migrate.target).in_scope || migrate.from_cpu >= max_cpus) return;
  std::vector<Leg>& legs = moved_[migrate.target];
  if (legs.size() == most_legs) legs.erase(legs.begin());
  legs.push_back(end_leg(migrate.from_cpu, event.time_ns, migrate.throttled_ns));
}

void IdleOverlap::add(const Event& event, const Gap& gap) {
  if (!gap.scheduler || (event.task != no_task && event.task != idle_task)) return;
  for (std::uint32_t cpu = 0; cpu < cpus_.size(); ++cpu) {
    if (event.cpu != no_cpu && event.cpu != cpu) continue;
    set_idle(cpu, false, event.time_ns);
    cpus_[cpu].busy_since_ns = event.time_ns;
  }
}

void IdleOverlap::on_wait(const Wait& wait) {
  std::uint64_t start_ns = wait.start_ns;
  if (wait.migrated) {
    std::vector<Leg>& legs = moved_[wait.task.id];
    for (const Leg& leg : legs) {
      // A full list may lack the legs before its first, whose start is then unknown.
      if (legs.size() < most_legs || &leg != legs.data()) count(leg, start_ns);
      start_ns = std::max(start_ns, leg.end_ns);
    }
    legs.clear();
  }
  count(last_leg_, start_ns);
}

IdleOverlap::Cpu& IdleOverlap::cpu_at(std::uint32_t number) {
  if (number >= cpus_.size()) cpus_.resize(number + 1);
  return cpus_[number];
}

void IdleOverlap::set_idle(std::uint32_t number, bool is_idle, std::uint64_t time_ns) {
  Cpu& cpu = cpu_at(number);
  if (cpu.is_idle == is_idle) return;
  cpu.is_idle = is_idle;
  idle_count_ = is_idle ? idle_count_ + 1 : idle_count_ - 1;
  if (idle_count_ != (is_idle ? 1 : 0)) return;
  ticks_.push_back({time_ns, reading_at(time_ns), is_idle});
  if (ticks_.size() > most_idle_ticks) ticks_.pop_front();
}

IdleOverlap::Leg IdleOverlap::end_leg(std::uint32_t cpu, std::uint64_t time_ns, std::uint64_t throttled_ns) {
  const Cpu& queue = cpu_at(cpu);
  const std::uint64_t busy_since_ns = queue.is_idle ? time_ns : queue.busy_since_ns;
  return {std::max(busy_since_ns, throttled_ns > 0 ? refilled_ns_ : 0), time_ns, throttled_ns};
}

std::uint64_t IdleOverlap::reading_at(std::uint64_t time_ns) const {
  if (ticks_.empty()) return 0;
  const auto later =
      time_ns >= ticks_.back().time_ns ? ticks_.end() : std::ranges::upper_bound(ticks_, time_ns, {}, &Tick::time_ns);
  if (later == ticks_.begin()) return later->reading_ns;
  const Tick& tick = *(later - 1);
  return tick.reading_ns + (tick.runs ? time_ns - tick.time_ns : 0);
}

void IdleOverlap::count(const Leg& leg, std::uint64_t start_ns) {
  const std::uint64_t from_ns = std::max(start_ns + leg.throttled_ns, leg.earliest_ns);
  if (from_ns >= leg.end_ns) return;
  const std::uint64_t from = reading_at(from_ns);
  const std::uint64_t to = reading_at(leg.end_ns);
  if (from >= to) return;
  total_.waited_ns += to - from;
  cover(std::max(from, forgotten_until_), to);
}

void IdleOverlap::cover(std::uint64_t from, std::uint64_t to) {
  if (from >= to) return;
  auto met = covered_.lower_bound(from);
  for (; met != covered_.end() && met->second <= to; met = covered_.erase(met)) {
    total_.wall_ns -= met->first - met->second;
    from = std::min(from, met->second);
    to = std::max(to, met->first);
  }
  covered_.emplace_hint(met, to, from);
  total_.wall_ns += to - from;
  if (covered_.size() > most_covered_windows) forgotten_until_ = covered_.extract(covered_.begin()).key();
}

}  // namespace waitscope
