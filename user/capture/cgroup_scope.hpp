#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "capture/namer.hpp"
#include "model/scope.hpp"

namespace waitscope {

/// Tells the probes which cgroups the scope's paths and names select, as they come and go. It learns of cgroups from
/// the probes' notes, so it needs no mount of the hierarchy.
class CgroupScope {
 public:
  CgroupScope(Probes& probes, Namer& namer, const CpuCgroups& cgroups)
      : probes_(probes), namer_(namer), cgroups_(cgroups) {}

  /// Once the probes have visited every task. Returns the scope with its paths and names in full, or throws for one
  /// that does not exist.
  Scope begin(Scope typed, std::uint64_t now_ns);
  /// Returns whether the scope has grown.
  bool follow(std::uint64_t now_ns);

 private:
  struct Candidate {
    std::uint64_t since_ns = 0;
    std::uint64_t next_ns = 0;
  };

  void take_new_cgroups(std::uint64_t now_ns);
  /// Returns false if a name that is yet to come may change the answer.
  bool judge(std::uint64_t id, const std::string& path, std::uint64_t now_ns);
  void add(std::uint64_t id);

  Probes& probes_;
  Namer& namer_;
  const CpuCgroups& cgroups_;
  Scope scope_;
  std::map<std::uint64_t, Candidate> candidates_;  // by id
  std::set<std::uint64_t> members_;                // the tops of the subtrees in scope
  bool has_grown_ = false;
};

}  // namespace waitscope
