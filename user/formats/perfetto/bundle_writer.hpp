#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "abi/event_fields.hpp"
#include "formats/ftrace/record_stream.hpp"
#include "formats/perfetto/packet_writer.hpp"

namespace waitscope::perfetto {

/// Gathers ftrace events into a bundle for each CPU.
class BundleWriter final : public ftrace::RecordSink {
 public:
  BundleWriter(PacketWriter& packets, std::size_t cpu_count);

  void put(const ftrace::Stamp& at, const ftrace::SwitchRecord& record) override;
  void put(const ftrace::Stamp& at, const ftrace::WakeRecord& record) override;
  void put(const ftrace::Stamp& at, const ftrace::MigrateRecord& record) override;
  void typed(const ftrace::Stamp& at, const TypedEvent& event, std::span<const FieldValue> values);
  /// Perfetto starts a new thread, in the actor's process or in one of its own, and makes it runnable.
  void new_task(const ftrace::Stamp& at, const Task& task);
  /// Renames the process too, if the thread is its first.
  void rename(const ftrace::Stamp& at, const Task& task, std::string_view old_name);
  void loss(std::uint32_t cpu, const Loss& loss);

  void finish();

 private:
  struct Pending {
    std::string events;
    bool follows_loss = false;
  };

  template <typename Fields, typename Fill>
  void event(const ftrace::Stamp& at, FtraceEvent kind, const Fill& fill, bool is_bridge = false);
  Pending& pending_on(std::uint32_t cpu);
  void flush(std::uint32_t cpu);

  PacketWriter& packets_;
  std::size_t bundle_bytes_;
  std::vector<Pending> pending_;
  std::map<std::uint32_t, std::uint64_t> lost_;
};

}  // namespace waitscope::perfetto
