#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <vector>

#include "capture/kernel_types.hpp"
#include "capture/sources/functions/site_table.hpp"

namespace waitscope {

/// One site, as the kernel is told of it.
struct Uprobe {
  std::uint64_t offset = 0;
  std::uint64_t semaphore = 0;
  std::uint32_t cookie = 0;
  std::uint32_t round = 0;  // how many others at its address run after it
  bool is_exit = false;
  bool has_fields = false;
};

/// Puts the programs for functions on files' instructions, in the best way that the kernel has.
class Uprobes {
 public:
  static constexpr pid_t all_processes = 0;

  explicit Uprobes(Probes& probes);

  void configure(probes_bpf& object, bool has_fields);
  /// See DataSource::accept.
  bool accept(const probes_bpf& object);
  /// Probes some code of our own, to learn what a hit costs and whether a probe can carry out a return.
  void try_out(SiteTable& sites);
  /// Whether each probe is attached on its own, and takes a tenth of a second to detach.
  bool is_one_by_one() const { return !is_batched_; }

  /// Gives no links if the process is gone. `path` is for the error.
  std::vector<Fd> attach(const Fd& file, const std::string& path, std::span<const Uprobe> probes, pid_t pid);

 private:
  bpf_program* follower(const probes_bpf& object) const;
  bpf_program* reader(const probes_bpf& object) const;
  /// Returns 0 or an errno.
  int link(const bpf_program* program, const std::string& path, const std::vector<Uprobe>& probes, pid_t pid,
           std::vector<Fd>& links) const;

  Probes& probes_;
  bool is_batched_ = false;
  bool may_sleep_ = false;
  bool shields_ = false;
};

}  // namespace waitscope
