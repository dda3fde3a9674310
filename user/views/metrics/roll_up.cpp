#include "views/metrics/roll_up.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

using PathParts = std::vector<std::string_view>;

constexpr std::size_t plain_path_depth = 3;  // as in /slurm/uid_1000/job_7
constexpr std::size_t max_label_bytes = 512;

/// How many parts lead to the outermost container; failing that, to the pod; failing that, to the first user or unit.
/// The first `outer` parts do not count, nor do those above a pod, since a whole node can be a container.
std::size_t service_depth(const PathParts& parts, std::size_t outer) {
  std::size_t container = 0;
  std::size_t pod = 0;
  std::size_t unit = 0;
  std::size_t plain = 0;
  std::size_t plain_parts = 0;
  for (std::size_t depth = outer + 1; depth <= parts.size(); ++depth) {
    const std::string_view part = parts[depth - 1];
    const CgroupName name = name_cgroup(part);
    const bool is_slice = part.ends_with(".slice");
    if (!name.pod_uid.empty()) {
      pod = depth;
      container = 0;
    }
    if (container == 0 && !name.container_id.empty()) container = depth;
    // Each login has a scope of its own, so a user is one series.
    if (unit == 0 && (!name.unit.empty() || (is_slice && part.starts_with("user-")))) unit = depth;
    if (plain_parts < plain_path_depth) plain = depth;
    if (!is_slice) ++plain_parts;
  }
  return container != 0 ? container : pod != 0 ? pod : unit != 0 ? unit : plain;
}

/// Percent signs, since systemd's names are full of backslashes. Decoding gives the name back, so no two collide.
std::string percent_encoded(std::string_view part) {
  const auto is_wide = [](char byte) { return static_cast<unsigned char>(byte) >= 0x80; };
  const bool broken = std::ranges::any_of(part, is_wide) && valid_utf8(part) != part;
  std::string text;
  for (const char byte : part) {
    const auto code = static_cast<unsigned char>(byte);
    if (byte == '%' || code < 0x20 || code == 0x7f || (broken && is_wide(byte))) {
      text += fmt::format("%{:02X}", code);
    } else {
      text += byte;
    }
  }
  return text;
}

}  // namespace

CgroupRollUp parse_roll_up(std::string_view text) {
  if (text == "service") return {};
  if (text == "none") return {.rule = CgroupRollUp::Rule::none};
  std::size_t depth = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), depth);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw UsageError(fmt::format("--roll-up: '{}' is not a way to roll cgroups up", terminal_safe(text)),
                     "give service, none, or how many levels of the path to keep, such as 2");
  }
  return {.rule = CgroupRollUp::Rule::depth, .depth = depth};
}

std::string_view path_below_top(std::string_view path, const CgroupRollUp& roll_up) {
  const std::size_t size = roll_up.top.size();
  return path.starts_with(roll_up.top) && path.substr(size).starts_with('/') ? path.substr(size) : path;
}

std::string rolled_up_label(std::string_view path, const CgroupRollUp& roll_up) {
  if (path.empty()) return "(unknown)";
  PathParts parts = split(path, "/");
  if (roll_up.rule == CgroupRollUp::Rule::service) {
    parts.resize(service_depth(parts, parts.size() - split(path_below_top(path, roll_up), "/").size()));
  }
  if (roll_up.rule == CgroupRollUp::Rule::depth) parts.resize(std::min(parts.size(), roll_up.depth));
  std::string label;
  for (const std::string_view part : parts) {
    const std::string text = percent_encoded(part);
    if (label.size() + 1 + text.size() > max_label_bytes) break;
    label.append("/").append(text);
  }
  return label.empty() ? "/" : label;
}

std::string_view path_under_label(std::string_view path, std::string_view label) {
  std::size_t end = 0;
  for (std::size_t parts = split(label, "/").size(); parts > 0; --parts) {
    end = std::min(path.find('/', end + 1), path.size());
  }
  return path.substr(0, end);
}

}  // namespace waitscope
