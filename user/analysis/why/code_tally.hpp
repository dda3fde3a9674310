#pragma once

#include <cstdint>
#include <map>

#include "model/stack.hpp"

namespace waitscope {

/// Time by stack, to find the code that stands for most of it.
class CodeTally {
 public:
  void add(const StackRef& stack, std::uint64_t ns);
  void add(const CodeTally& other);

  /// Null if there is none.
  StackRef heaviest() const;
  /// Samples differ in their innermost frames. This is a stack cut back to the last frame that most of them share.
  StackRef common() const;

 private:
  static constexpr std::size_t most_stacks = 256;

  std::map<std::uint64_t, std::pair<StackRef, std::uint64_t>> stacks_;  // by hash
};

}  // namespace waitscope
