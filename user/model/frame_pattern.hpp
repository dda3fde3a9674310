// A small language for saying where a stack is.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/stack.hpp"

namespace waitscope {

/// A stack as patterns see it: the kernel's frames from the innermost out, then one named `/`, then the program's.
///
/// A pattern is a list of steps with spaces between them. It starts at the innermost frame, and may end anywhere.
///
///     a|b*c   one frame with either name; `*` stands for any text
///     ..      any frames but `/`
///     ~       any frames that are only a means of waiting, such as `schedule` and the C library's
///
/// Names have no leading underscores, and the kernel's no suffix such as `.isra.0`. A frame without a name is `?` and
/// its file's name. If none of the kernel's has a name, one `?` stands for them.
class PatternFrames {
 public:
  explicit PatternFrames(const Stack& stack);

  /// The pattern is `parts`, one after the other.
  bool match(std::span<const std::string_view> parts) const { return match_from(0, "", parts); }
  /// The innermost of the kernel's that `~` does not pass, as the stack spells it but for a suffix; empty if none.
  std::string_view first_telling_kernel_function() const { return first_telling_; }

 private:
  struct Entry {
    std::string name;
    bool is_means = false;
  };

  bool match_from(std::size_t depth, std::string_view steps, std::span<const std::string_view> parts) const;

  std::vector<Entry> entries_;
  std::string_view first_telling_;
};

}  // namespace waitscope
