#pragma once

#include <string>

#include "support/fixture_tree.hpp"

namespace waitscope::test {

/// A tree whose folder "proc" stands for /proc.
class FixtureProc : public FixtureTree {
 public:
  void set_file(const std::string& name, const std::string& text) const {
    std::filesystem::remove(at(name));
    add_file(name, text);
  }

  void add_process(int pid, int start_ticks, bool is_exiting = false) const {
    set_file("proc/" + std::to_string(pid) + "/stat",
             std::to_string(pid) + " (a) b) S 1 1 1 0 -1 " + (is_exiting ? "4194308" : "4194304") +
                 " 0 0 0 0 0 0 0 0 20 0 1 0 " + std::to_string(start_ticks) + " 0 0\n");
  }
};

}  // namespace waitscope::test
