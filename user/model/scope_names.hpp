// What --pod, --container and --unit mean, live and in recordings alike.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/owner.hpp"
#include "model/scope.hpp"

namespace waitscope {

/// One of the scope's lists of names.
struct NameKind {
  const char* flag;  // also the noun
  std::vector<std::string> Scope::* list;
  /// The full name of what `typed` selects at or above a cgroup; empty if it selects nothing there.
  std::string (*match)(std::string_view typed, std::string_view path, const Owner& owner);
  const char* if_unnamed;  // a hint for a machine that seems to have none
};
extern const std::array<NameKind, 3> name_kinds;

/// Cgroups that have had a thread, by path. An owner is empty where none is known.
using SeenCgroups = std::map<std::string, Owner>;

/// The full names of all that one item selects within the rest of the scope. Throws if there are several and the item
/// has no `*`.
std::vector<std::string> meanings_of(const NameKind& kind, const std::string& typed, const Scope& scope,
                                     const SeenCgroups& seen);
/// For an item that selects nothing. `otherwise` is for where nothing of its kind has a name.
std::string hint_for_name(const NameKind& kind, const std::string& typed, const SeenCgroups& seen,
                          std::string_view otherwise);
/// For the start of a live run: throws unless each item selects something. A pod or container gets its full name, which
/// no newcomer shares, and which unlike an id outlasts a restart.
Scope with_settled_names(Scope scope, const SeenCgroups& seen);

}  // namespace waitscope
