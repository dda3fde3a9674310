// Waits and calls that are longer than `slower_ns`, reported as they end.
#include <bit>

#include "abi/call_args.hpp"
#include "capture/ring.hpp"
#include "capture/sources/calls/call_texts.hpp"
#include "capture/sources/list.hpp"

namespace waitscope {
namespace {

class SlowSpanSource : public DataSource {
 public:
  using DataSource::DataSource;

  void configure(probes_bpf& object) override {
    settings& values = object.rodata->settings;
    values.report_slow = values.watch_identity = true;
    values.slower_ns = *options_.slower_ns;
    bpf_map__set_max_entries(object.maps.slow_ring, ring_bytes);
  }

  void attach(probes_bpf& object) override {
    ring_.emplace(bpf_map__fd(object.maps.slow_ring), ring_bytes);
    session_.watch(bpf_map__fd(object.maps.slow_ring));
  }

  void service(std::uint64_t /*drained_ns*/) override { drain(); }
  void empty_bank(std::uint32_t /*epoch*/) override { drain(); }

 private:
  static constexpr std::uint32_t ring_bytes = 256 << 10;

  void drain() {
    ring_->refresh();
    for (auto record = ring_->next(); !record.empty(); record = ring_->next()) {
      if (!session_.on_slow || texts_.add_if_slow_text(record)) continue;
      SlowSpan slow = decode(*reinterpret_cast<const slow_record*>(record.data()));
      slow.find_owners(namer_.owners().table());
      session_.on_slow(slow);
    }
    ring_->release(ring_->position());
  }

  SlowSpan decode(const slow_record& record) {
    SlowSpan slow{.kind = record.label.kind == ROW_WAITS ? &wait_table : &call_table,
                  .task = namer_.task(record.identity),
                  .cpu = record.label.cpu,
                  .end_ns = record.end_ns,
                  .end_unix_ns = header_.unix_ns(record.end_ns),
                  .ns = record.ns};
    if (slow.kind->has_calls) {
      slow.call = {static_cast<Abi>(record.label.abi), record.label.number};
      if (record.has_args != 0) slow.args = without_spare_registers(slow.call, std::bit_cast<CallArgs>(record.args));
      slow.detail = texts_.of_slow_call(record);
      slow.result = record.result;
      slow.error_code = record.label.error_code;
      std::ranges::copy(record.time_ns, slow.time_ns.begin());
      return slow;
    }
    std::ranges::copy(record.breakdown.cause_ns, slow.cause_ns.begin());
    const std::optional<std::uint32_t> cpu = record.migrated ? std::nullopt : slow.cpu;
    Row ranked;
    for (const culprit_share& share : std::span(record.breakdown.culprits).first(record.breakdown.culprit_count)) {
      ranked.add_culprit(namer_.culprit(share.holder, cpu, share.ns));
    }
    slow.culprits = std::move(ranked.culprits);
    if (record.limit.cgroup != 0) slow.throttled_by = namer_.limit(record.limit);
    return slow;
  }

  std::optional<Ring> ring_;
  CallTexts texts_;
};

}  // namespace

std::unique_ptr<DataSource> make_slow_spans(Session& session) {
  return session.options.slower_ns ? std::make_unique<SlowSpanSource>(session) : nullptr;
}

}  // namespace waitscope
