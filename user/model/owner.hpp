#pragma once

#include <compare>
#include <string>

namespace waitscope {

/// What a platform calls the pod or container of a cgroup, whose path has only ids. The names are raw bytes.
struct Owner {
  std::string pod_namespace;  // these two are empty outside Kubernetes
  std::string pod;
  std::string container;  // empty for a pod's own cgroup, and for its pause container

  auto operator<=>(const Owner&) const = default;
};

}  // namespace waitscope
