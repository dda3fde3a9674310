#include "formats/perfetto/sample_reader.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "formats/perfetto/ftrace_reader.hpp"
#include "formats/perfetto/schema.hpp"
#include "formats/protobuf_fields.hpp"

namespace waitscope::perfetto {
namespace {

constexpr std::size_t listed_entry_bytes = 128;

}  // namespace

void SampleReader::clear(std::uint32_t sequence) {
  if (const auto gone = sequences_.extract(sequence)) bytes_ -= gone.mapped().bytes;
}

void SampleReader::charge(Sequence& sequence, std::size_t bytes) {
  sequence.bytes += listed_entry_bytes + bytes;
  bytes_ += listed_entry_bytes + bytes;
  if (bytes_ <= max_listed_bytes) return;
  throw Error(
      fmt::format("{} lists over {} MiB of call stacks at once, which is the limit", name_, max_listed_bytes >> 20U),
      "record again with incremental_state_config, which clears them now and then");
}

void SampleReader::add_defaults(std::uint32_t sequence, std::string_view defaults) {
  constexpr std::uint64_t cpu_clock = 1;
  constexpr std::uint64_t task_clock = 3;
  constexpr std::uint64_t cycles = 10;
  const std::string_view timebase =
      bytes_in(bytes_in(defaults, PacketDefaults::perf_sample), PerfSampleDefaults::timebase);
  if (timebase.empty()) return;
  Sequence& known = sequences_[sequence];
  charge(known, 0);
  if (const std::uint64_t clock = number_in(defaults, PacketDefaults::clock)) known.clock = clock;
  known.is_off_cpu = bytes_in(timebase, Timebase::name) == off_cpu_timebase;
  const std::uint64_t counter = number_in(timebase, Timebase::counter);
  const std::uint64_t frequency = number_in(timebase, Timebase::frequency);
  const bool is_clock = counter == cpu_clock || counter == task_clock;
  if (is_clock) known.period_ns = number_in(timebase, Timebase::period);
  if (frequency != 0 && (is_clock || counter == cycles)) known.period_ns = 1'000'000'000 / frequency;
}

void SampleReader::add_interned(std::uint32_t sequence, std::string_view interned) {
  using enum InternedData;
  for (Fields field(interned); field.next();) {
    if (!field.is(function_name) && !field.is(frame) && !field.is(callstack) && !field.is(mapping_path) &&
        !field.is(mapping))
      continue;
    const std::string_view entry = field.bytes();
    Sequence& known = sequences_[sequence];
    if (known.listed.try_emplace({field.tag(), number_in(entry, InternedName::id)}, entry).second)
      charge(known, entry.size());
  }
}

std::optional<std::uint32_t> SampleReader::clock_of(std::uint32_t sequence) const {
  const auto known = sequences_.find(sequence);
  return known != sequences_.end() ? known->second.clock : std::nullopt;
}

import::Backlog::StackNumber SampleReader::stack_with(Sequence& sequence, std::uint64_t id) {
  if (const auto known = sequence.stacks.find(id); known != sequence.stacks.end()) return known->second;
  const auto listed = [&](InternedData field, std::uint64_t entry_id) {
    const auto found = sequence.listed.find({static_cast<Tag>(field), entry_id});
    return found != sequence.listed.end() ? std::string_view(found->second) : std::string_view();
  };
  const auto text = [&](InternedData field, std::uint64_t entry_id) {
    return bytes_in(listed(field, entry_id), InternedName::name).substr(0, max_frame_text_bytes);
  };
  std::vector<Frame> frames;
  each_number_in(listed(InternedData::callstack, id), InternedCallstack::frame_id, [&](std::uint64_t frame_id) {
    require(frames.size() < 16 * max_stack_frames);
    const std::string_view entry = listed(InternedData::frame, frame_id);
    Frame frame{std::string(text(InternedData::function_name, number_in(entry, InternedFrame::function_name_id)))};
    each_number_in(listed(InternedData::mapping, number_in(entry, InternedFrame::mapping_id)), InternedMapping::path_id,
                   [&](std::uint64_t part_id) {
                     const std::string_view part = text(InternedData::mapping_path, part_id);
                     frame.module.append(part.starts_with('[') || part.starts_with('/') ? "" : "/").append(part);
                     frame.module.resize(std::min(frame.module.size(), max_frame_text_bytes));
                   });
    if (frame.name.empty()) frame.offset = number_in(entry, InternedFrame::offset);
    if (frame.module == "/kernel") frame.module = "[kernel]";
    frames.push_back(std::move(frame));
  });
  if (frames.empty()) return import::Backlog::no_stack;
  const StackCut cut = finish_listed_stack(frames);
  charge(sequence, 0);
  return sequence.stacks[id] = backlog_.keep_stack(frames, cut);
}

void SampleReader::add_sample(std::uint32_t sequence, std::uint64_t time_ns, std::string_view sample) {
  const auto known = sequences_.find(sequence);
  const auto tid = static_cast<std::int32_t>(number_in(sample, PerfSample::tid));
  // One without a thread tells of the profiler itself.
  if (tid == 0) return;
  if (known == sequences_.end() || (!known->second.is_off_cpu && known->second.period_ns == 0))
    return void(++unread_samples);
  const bool is_off_cpu = known->second.is_off_cpu;
  (is_off_cpu ? has_stacks : has_samples) = true;
  const HeldThread held{is_off_cpu ? Held::leaving_stack : Held::sample, tid,
                        static_cast<std::int32_t>(number_in(sample, PerfSample::pid)), known->second.period_ns};
  // The stack has to come before its switch.
  backlog_.add(is_off_cpu ? elapsed_ns(1, time_ns) : time_ns, no_cpu,
               stack_with(known->second, number_in(sample, PerfSample::callstack_id)), import::bytes_of(held));
}

}  // namespace waitscope::perfetto
