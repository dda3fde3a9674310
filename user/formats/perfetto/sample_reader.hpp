#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "formats/import/backlog.hpp"

namespace waitscope::perfetto {

/// Reads a profiler's samples, whose call stacks each sequence of packets lists once. It throws protozero::exception
/// at damage.
class SampleReader {
 public:
  /// Of what all sequences list at once.
  static constexpr std::size_t max_listed_bytes = std::size_t{256} << 20U;

  SampleReader(std::string name, import::Backlog& backlog) : name_(std::move(name)), backlog_(backlog) {}

  void clear(std::uint32_t sequence);
  void add_defaults(std::uint32_t sequence, std::string_view defaults);
  void add_interned(std::uint32_t sequence, std::string_view interned);
  /// Null if the sequence does not say.
  std::optional<std::uint32_t> clock_of(std::uint32_t sequence) const;
  void add_sample(std::uint32_t sequence, std::uint64_t time_ns, std::string_view sample);

  bool has_stacks = false;   // of threads that left a CPU
  bool has_samples = false;  // of running code
  std::uint64_t unread_samples = 0;

 private:
  struct Sequence {
    std::map<std::pair<std::uint32_t, std::uint64_t>, std::string> listed;  // messages, by field and id
    std::unordered_map<std::uint64_t, import::Backlog::StackNumber> stacks;
    std::size_t bytes = 0;
    std::optional<std::uint32_t> clock;
    bool is_off_cpu = false;
    std::uint64_t period_ns = 0;  // 0 if it does not sample by time
  };

  void charge(Sequence& sequence, std::size_t bytes);
  import::Backlog::StackNumber stack_with(Sequence& sequence, std::uint64_t id);

  std::string name_;
  import::Backlog& backlog_;
  std::unordered_map<std::uint32_t, Sequence> sequences_;
  std::size_t bytes_ = 0;
};

}  // namespace waitscope::perfetto
