#include "formats/ftrace/encoder.hpp"

#include <algorithm>

namespace waitscope::ftrace {
namespace {

/// Large writes are cheaper, but every CPU holds a chunk in memory.
std::size_t chunk_pages_for(std::size_t cpu_count) {
  constexpr std::size_t pages_in_all = 1024;
  constexpr std::size_t most_pages = 32;
  return std::clamp<std::size_t>(pages_in_all / std::max<std::size_t>(cpu_count, 1), 1, most_pages);
}

constexpr std::uint32_t event_bit(EventId id) {
  return 1U << (static_cast<unsigned>(id) - static_cast<unsigned>(EventId::sched_switch));
}

}  // namespace

Encoder::Encoder(const Timeline& timeline, SpoolFile& file)
    : records_(timeline, *this),
      facts_(timeline.header().facts),
      file_(file),
      chunk_pages_(chunk_pages_for(timeline.header().cpus.size())) {
  if (!timeline.header().cpus.empty()) cpus_.resize(std::size_t{timeline.header().cpus.back().cpu} + 1);
}

Encoder::Cpu& Encoder::cpu_at(std::uint32_t number) {
  return number < cpus_.size() && cpus_[number] ? *cpus_[number] : add_cpu(number);
}

Encoder::Cpu& Encoder::add_cpu(std::uint32_t number) {
  if (number >= cpus_.size()) cpus_.resize(std::size_t{number} + 1);
  cpus_[number] = std::make_unique<Cpu>(Cpu{.pages = PageWriter(file_, chunk_pages_)});
  return *cpus_[number];
}

template <typename Record>
void Encoder::write(const Stamp& at, const Record& record) {
  cpu_at(at.cpu).pages.write(at.time_ns, record);
  written_events_ |= event_bit(record.common.type);
}

void Encoder::put(const Stamp& at, const SwitchRecord& record) {
  if (record.common.preempt_count == bridge_mark) ++cpu_at(at.cpu).bridges;
  write(at, record);
}

void Encoder::put(const Stamp& at, const WakeRecord& record) { write(at, record); }

void Encoder::put(const Stamp& at, const MigrateRecord& record) { write(at, record); }

void Encoder::encode(const Event& event, const CallEnter& entry) {
  const Stamp at = records_.stamp(event);
  write(at, EnterRecord{common_for(EventId::sys_enter, at.actor), entry.call.number, entry.args});
}

void Encoder::encode(const Event& event, const CallExit& exit) {
  const Stamp at = records_.stamp(event);
  write(at, ExitRecord{common_for(EventId::sys_exit, at.actor), exit.call.number, exit.result});
}

void Encoder::encode(const Event& event, const Loss& loss) {
  if (event.cpu >= max_cpus) return;
  Cpu& cpu = cpu_at(event.cpu);
  cpu.lost[loss.reason] += loss.count;
  if (loss.reason == LossReason::ring_full) cpu.pages.note_lost(loss.count);
}

void Encoder::event(const Event& event) {
  records_.event(event);
  std::visit([&](const auto& payload) { encode(event, payload); }, event.payload);
}

void Encoder::put_record(const Event& event, EventId id, std::span<char> record) {
  const Stamp at = records_.stamp(event);
  const CommonFields common = common_for(id, at.actor);
  std::memcpy(record.data(), &common, sizeof(common));
  cpu_at(at.cpu).pages.write_bytes(at.time_ns, {record.data(), record.size()});
}

void Encoder::finish() {
  for (const auto& cpu : cpus_) {
    if (cpu) cpu->pages.finish();
  }
}

CpuSummary Encoder::summary(std::uint32_t cpu) const {
  const auto& found = cpus_.at(cpu);
  if (!found) return {};
  return {found->pages.spool().size(), found->pages.record_count(), found->bridges, found->lost};
}

void Encoder::read_pages(std::uint32_t cpu, const std::function<void(std::string_view)>& take) const {
  if (const auto& found = cpus_.at(cpu)) found->pages.spool().read(take);
}

std::vector<EventFormat> Encoder::formats() const {
  std::uint32_t wanted = written_events_;
  if (facts_.switches) wanted |= event_bit(EventId::sched_switch) | event_bit(EventId::sched_migrate_task);
  if (facts_.wakeups) wanted |= event_bit(EventId::sched_wakeup) | event_bit(EventId::sched_wakeup_new);
  if (facts_.wakings) wanted |= event_bit(EventId::sched_waking);
  if (facts_.calls) wanted |= event_bit(EventId::sys_enter) | event_bit(EventId::sys_exit);
  std::vector<EventFormat> formats = event_formats();
  std::erase_if(formats, [&](const EventFormat& format) { return (wanted & event_bit(format.id)) == 0; });
  return formats;
}

}  // namespace waitscope::ftrace
