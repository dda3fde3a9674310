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

}  // namespace waitscope
