#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "support/paths.hpp"

namespace waitscope::test {

/// A stand-in for parts of /proc and /sys.
class FixtureTree {
 public:
  std::string at(const std::string& name) const { return std::filesystem::canonical(folder_.path()) / name; }

  void add_folder(const std::string& name) const { std::filesystem::create_directories(at(name)); }

  void add_file(const std::string& name, const std::string& text) const {
    add_folder(std::filesystem::path(name).parent_path());
    std::ofstream(at(name), std::ios::app) << text;
  }

 private:
  ScratchDir folder_;
};

}  // namespace waitscope::test
