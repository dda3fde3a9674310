#pragma once

#include <unordered_map>
#include <unordered_set>

#include "capture/data_source.hpp"
#include "capture/sources/reasons/holders.hpp"
#include "capture/sources/reasons/open_ends.hpp"
#include "host/pressures.hpp"

namespace waitscope {

/// Adds what frames and the machine's files know to what the probes saw of a sleep or a sample.
class SleepReader {
 public:
  explicit SleepReader(Session& session) : session_(session) {}
  /// Once the probes have told where our cgroup namespace is.
  void find_cgroups() { pressures_.set_namespace_top(session_.cgroups.namespace_top()); }

  /// All but its times. `earlier` is what a visit made of the same sleep, which it saw while that was under way.
  ReasonSpan read(const Account& account, const ReasonSpan* earlier);
  ReasonSpan read(const sample_record& sample, const Stack* stack, std::string file);

  Holders holders;
  OpenEnds open_ends;
  std::unordered_set<std::uint64_t> stalling_disks;

 private:
  const KnownWait* known(const Stack* stack, bool is_sample);
  void teach(std::uint64_t key, std::uint8_t reason);
  void name_lock(const Account& account, const KnownWait* frames, ReasonSpan& span);
  void ask_python(const Account& account, ReasonSpan& span);
  void name_disk(const Account& account, const KnownWait* frames, ReasonSpan& span);
  void name_stop(const Account& account, ReasonSpan& span);
  void name_channel(const Account& account, ReasonSpan& span);

  Session& session_;
  Pressures pressures_;
  std::unordered_map<std::uint64_t, const KnownWait*> known_;  // by the stack's hash
  std::unordered_map<std::uint64_t, std::uint8_t> taught_;
  std::unordered_map<std::uint64_t, std::string> lock_names_;  // by object
  std::unordered_map<std::uint64_t, bool> python_locks_;       // likewise: whether it is one
};

}  // namespace waitscope
