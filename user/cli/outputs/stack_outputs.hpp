#pragma once

#include <memory>
#include <vector>

#include "base/output_file.hpp"
#include "usage/arguments.hpp"
#include "views/stacks/stack_view.hpp"

namespace waitscope {

/// --by, --top, --output and --format.
std::vector<Flag> stack_output_flags();

/// Where `stacks` writes its profile, and how.
class StackOutputs {
 public:
  using Render = void (*)(const StackProfile&, const StackViewOptions&, const WritePiece&);

  /// Reads those flags and opens the files. Throws for a bad value, or a destination that cannot be written.
  explicit StackOutputs(const Arguments& arguments);

  void write(const StackProfile& profile) const;

 private:
  struct Output {
    Render render;
    std::unique_ptr<OutputFile> file;
  };

  StackViewOptions view_;
  std::vector<Output> outputs_;
};

}  // namespace waitscope
