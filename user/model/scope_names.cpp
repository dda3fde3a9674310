#include "model/scope_names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "base/text.hpp"
#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

constexpr std::size_t most_names_offered = 3;

bool name_matches(std::string_view typed, std::string_view name) {
  return typed.ends_with('*') ? name.starts_with(typed.substr(0, typed.size() - 1)) : name == typed;
}

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('/') + 1); }

/// The parts between slashes are compared from the right, so those on the left may be left out.
bool parts_match(std::string_view typed, std::initializer_list<std::string_view> innermost_first) {
  for (const std::string_view name : innermost_first) {
    if (!name_matches(last_part(typed), name)) return false;
    if (typed.find('/') == std::string_view::npos) return true;
    typed = typed.substr(0, typed.rfind('/'));
  }
  return false;
}

std::string match_pod(std::string_view typed, std::string_view /*path*/, const Owner& owner) {
  if (owner.pod.empty() || !parts_match(typed, {owner.pod, owner.pod_namespace})) return "";
  return fmt::format("{}/{}", owner.pod_namespace, owner.pod);
}

/// Outside a pod the full name is "/NAME", as Docker has it.
std::string match_container(std::string_view typed, std::string_view path, const Owner& owner) {
  // Fewer would let a name such as db1 select a stranger by its id.
  constexpr std::size_t least_id_digits = 4;
  if (owner.container.empty() || !parts_match(typed, {owner.container, owner.pod, owner.pod_namespace})) {
    if (typed.size() < least_id_digits || path.find(typed) == std::string_view::npos) return "";
    std::string id = name_cgroup(path).container_id;
    if (!id.starts_with(typed)) return "";
    if (owner.container.empty()) return id;
  }
  return fmt::format("{}/{}", match_pod("*", path, owner), owner.container);
}

/// The full name is the path of the unit's cgroup.
std::string match_unit(std::string_view typed, std::string_view path, const Owner& /*owner*/) {
  std::string unit;
  for (const std::string_view name : split(path, "/")) {
    if (!has_unit_suffix(name)) continue;
    if (!name_matches(typed, name) && !name_matches(typed, readable_unit(std::string(name)))) continue;
    unit.assign(path.begin(), name.end());
    // A user's manager has a user.slice within the machine's.
    if (!typed.ends_with('*')) break;
  }
  return unit;
}

bool is_unit_kind(const NameKind& kind) { return kind.list == &Scope::units; }

/// Several pods may have been asked for, and then a name has a meaning in each.
bool is_within_pods(const NameKind& kind, const Scope& scope) {
  return kind.list != &Scope::pods && !scope.pods.empty();
}

std::string offer_of(std::vector<std::string> names) {
  if (names.size() > most_names_offered) {
    const std::size_t more = names.size() - most_names_offered;
    names.resize(most_names_offered);
    names.push_back(fmt::format("{} more", more));
  }
  return join_alternatives(names);
}

Error ambiguity(const NameKind& kind, const std::string& typed, const std::vector<std::string>& names) {
  const std::string cause = fmt::format("--{} {} could mean {}", kind.flag, typed, offer_of(names));
  if (is_unit_kind(kind)) return {cause, "pick one with --cgroup, as in --cgroup " + names[0]};
  const bool is_name = last_part(names[0]) == last_part(typed);
  return {cause, fmt::format("type one in full, as in --{} {}{}", kind.flag, names[0],
                             is_name ? fmt::format(", or '*/{}' for all", typed) : "")};
}

}  // namespace

const std::array<NameKind, 3> name_kinds{{
    {"pod", &Scope::pods, match_pod,
     "names come from the node's /var/log/pods and /var/log/containers, which a pod must have mounted"},
    {"container", &Scope::containers, match_container,
     "names come from files of the kubelet, Docker or Podman, which may take root to read; an id needs none"},
    {"unit", &Scope::units, match_unit,
     "on cgroup v1, a unit has a cgroup of the CPU controller only with CPUAccounting=yes"},
}};

std::vector<std::string> meanings_of(const NameKind& kind, const std::string& typed, const Scope& scope,
                                     const SeenCgroups& seen) {
  Scope alone = scope;
  alone.*kind.list = {typed};
  std::vector<std::string> names;
  for (const auto& [path, owner] : seen) {
    if (!alone.has_cgroup(path, owner)) continue;
    std::string name = kind.match(typed, path, owner);
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  if (names.size() < 2 || typed.find('*') != std::string::npos) return names;
  if (!is_within_pods(kind, scope) || last_part(names[0]) != last_part(typed)) throw ambiguity(kind, typed, names);
  return names;
}

std::string hint_for_name(const NameKind& kind, const std::string& typed, const SeenCgroups& seen,
                          std::string_view otherwise) {
  std::vector<std::string> names;
  std::vector<std::string> stems;
  // Units would all be near each other by their suffixes.
  const auto stem_of = [&](std::string_view name) {
    name = last_part(name);
    return std::string(name.substr(0, is_unit_kind(kind) && has_unit_suffix(name) ? name.rfind('.') : name.find('*')));
  };
  for (const auto& [path, owner] : seen) {
    const std::string full = kind.match("*", path, owner);
    const std::string name(full.starts_with('/') ? last_part(full) : full);
    if (name.empty() || std::ranges::count(names, name) > 0) continue;
    names.push_back(name);
    stems.push_back(stem_of(name));
  }
  if (names.empty()) return std::string(otherwise);
  const std::vector<std::string> near_stems = nearest_names(stem_of(typed), stems);
  std::vector<std::string> near;
  for (const std::string& name : names) {
    if (std::ranges::count(near_stems, stem_of(name)) > 0) near.push_back(name);
  }
  return near.empty() ? "it could be " + offer_of(names) : "did you mean " + offer_of(near) + "?";
}

Scope with_settled_names(Scope scope, const SeenCgroups& seen) {
  for (const NameKind& kind : name_kinds) {
    for (const std::string& typed : scope.*kind.list) {
      const auto is_met = [&](const auto& cgroup) { return !kind.match(typed, cgroup.first, cgroup.second).empty(); };
      if (std::ranges::any_of(seen, is_met)) continue;
      throw Error(fmt::format("no {} '{}' is running", kind.flag, typed),
                  hint_for_name(kind, typed, seen, kind.if_unnamed));
    }
  }
  for (const NameKind& kind : name_kinds) {
    for (std::string& typed : scope.*kind.list) {
      const std::vector<std::string> names = meanings_of(kind, typed, scope, seen);
      if (names.empty()) {
        throw Error(fmt::format("the other scope flags leave out the {} '{}'", kind.flag, typed),
                    "they narrow each other: leave one out");
      }
      if (is_unit_kind(kind) || typed.find('*') != std::string::npos) continue;
      if (!is_within_pods(kind, scope) || last_part(names[0]) != last_part(typed)) typed = names[0];
    }
  }
  return scope;
}

}  // namespace waitscope
