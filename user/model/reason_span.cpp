#include "model/reason_span.hpp"

namespace waitscope {

std::string obstacle_text(Reason reason, const Obstacle& obstacle) {
  const bool is_address = reason == Reason::peer || reason == Reason::backpressure;
  std::string text = is_address && !obstacle.name.empty() ? "" : obstacle.kind;
  if (!obstacle.name.empty()) text += (text.empty() ? "" : " ") + obstacle.name;
  if (!obstacle.device.empty()) text += (text.empty() ? "" : " on ") + obstacle.device;
  if (!obstacle.limit_file.empty()) text += " (" + obstacle.limit + " in " + obstacle.limit_file + ")";
  return text;
}

std::string obstacle_label(Reason reason, Obstacle obstacle, const OwnerTable& owners) {
  const bool is_contained = owners.is_contained(obstacles_cgroup(reason, obstacle));
  if (is_contained) obstacle.name = owners.name_of(obstacle.name);
  std::string& file = obstacle.limit_file;
  if (is_contained || owners.is_contained(file)) file.erase(0, file.rfind('/') + 1);
  return obstacle_text(reason, obstacle);
}

std::string_view obstacles_cgroup(Reason reason, const Obstacle& obstacle) {
  const bool names_one = reason == Reason::throttled || reason == Reason::memory || reason == Reason::stopped;
  return names_one ? obstacle.name : std::string_view();
}

}  // namespace waitscope
