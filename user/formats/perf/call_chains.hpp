#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string_view>
#include <unordered_map>

#include "formats/perf/description.hpp"
#include "model/code_names.hpp"

namespace waitscope::perf {

/// Follows what each process has mapped, and makes stacks of addresses.
class CallChains {
 public:
  /// Of all processes at once, and of different files. Code that is mapped past them has no names.
  static constexpr std::size_t max_mappings = std::size_t{1} << 22U;
  static constexpr std::size_t max_files = std::size_t{1} << 16U;

  /// Without `names`, frames have only their files and offsets.
  CallChains(const Description& description, CodeNames* names) : description_(description), names_(names) {}

  /// From PERF_RECORD_MMAP or PERF_RECORD_MMAP2.
  void map(std::string_view body, std::uint16_t misc, bool is_second_kind);
  void fork(std::int32_t parent, std::int32_t child);
  void exec(std::int32_t pid);
  void exit(std::int32_t pid);

  /// `addresses` are words, innermost first. Null if there are none. It is valid until the next call.
  const Stack* stack_of(std::int32_t pid, std::string_view addresses, bool starts_in_kernel);
  bool lacks_kernel_names() const { return unnamed_in_kernel_ > named_in_kernel_; }

 private:
  struct Mapping {
    std::uint64_t start;
    std::uint64_t offset;
    const RecordedFile* file;
  };
  struct Process {
    std::map<std::uint64_t, Mapping> by_end;
    std::uint64_t version = 0;  // the same for the same mappings
    bool has_exited = false;
  };

  Frame kernel_frame(std::uint64_t address);
  /// Null outside all mappings.
  std::optional<Frame> user_frame(const Process& process, std::uint64_t address) const;

  const Description& description_;
  CodeNames* names_;
  RecordedKernel kernel_;
  std::set<RecordedFile> files_;
  std::unordered_map<std::int32_t, Process> processes_;
  std::deque<std::int32_t> exited_;
  std::size_t mapping_count_ = 0;
  std::uint64_t last_version_ = 0;
  StackTable table_;
  std::unordered_map<std::uint64_t, StackRef> recent_;  // by a hash of the addresses and the version
  std::uint64_t named_in_kernel_ = 0;
  std::uint64_t unnamed_in_kernel_ = 0;
};

/// Takes frames innermost first, and turns them round. A walk through code without frame pointers ends in addresses of
/// no module: those go, and the stack is cut.
StackCut finish_walk(std::vector<Frame>& frames);

}  // namespace waitscope::perf
