// The names of pods and containers, from the files that the kubelet, Docker and Podman keep. No daemon is asked.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/owner.hpp"

namespace waitscope {

/// Answers are cached in bounded memory, so a call costs next to nothing. What cannot be read gives no name, never an
/// exception.
class Owners {
 public:
  /// `roots` are the places where a machine's root may be: `kubectl debug node/NAME` has the node's at /host.
  explicit Owners(const std::vector<std::string>& roots = {"/", "/host"},
                  const std::string& mountinfo = "/proc/self/mountinfo");
  ~Owners();

  /// Null for a path without a pod or container, and while the platform's files do not have it. They may get it, or
  /// the container's part of it, a moment after its first thread has run, so ask again for what is missing.
  std::optional<Owner> find(std::string_view cgroup_path, std::uint64_t now_ns);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
