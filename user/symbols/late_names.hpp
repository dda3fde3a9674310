#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "symbols/jit_names.hpp"

namespace waitscope {

/// The addresses that a JIT had not listed when they were looked up, and the first name that it gave each afterwards.
/// Java lists its code only when asked, or as it exits.
class LateNames {
 public:
  /// A frame shows `address`, which for a return address is one past `running_at`.
  void await(pid_t pid, const std::shared_ptr<JitNames>& jit, std::uint64_t address, std::uint64_t running_at);
  /// Looks at what the JITs have read since, and tells whether that named anything.
  bool collect();

  /// Empty if there is none, or if the address has stood for more than one thing.
  std::string_view name_at(std::uint64_t address) const;
  std::optional<pid_t> process_at(std::uint64_t address) const;

 private:
  struct Place {
    pid_t pid = 0;
    std::uint64_t running_at = 0;
    bool is_ambiguous = false;
    std::string name;
  };
  struct Awaited {
    std::vector<std::uint64_t> addresses;
    std::uint64_t revision = 0;
  };

  std::unordered_map<std::uint64_t, Place> places_;
  std::map<std::shared_ptr<JitNames>, Awaited> awaited_;
  std::size_t bytes_ = 0;
};

}  // namespace waitscope
