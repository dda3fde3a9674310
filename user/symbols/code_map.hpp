#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace waitscope {

class Module;

struct CodeMapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t bias = 0;          // an address less this is an offset in the file
  std::shared_ptr<Module> module;  // null for anonymous memory, as JITs use
};

/// One program's executable memory over time. The kernel tells of no unmapping, so a mapping lasts until it is covered.
class CodeMap {
 public:
  /// Whether that changed anything. Times must not go back.
  bool add(const CodeMapping& mapping, std::uint64_t time_ns);
  const CodeMapping* find(std::uint64_t address, std::uint64_t time_ns) const;
  /// The nearest that ends at or before the address.
  const CodeMapping* find_before(std::uint64_t address, std::uint64_t time_ns) const;
  void forget_before(std::uint64_t time_ns);

  /// When a mapping was last covered by another.
  std::uint64_t covered_ns() const { return covered_.empty() ? 0 : covered_.back().until_ns; }
  std::size_t size() const { return current_.size() + covered_.size(); }

 private:
  struct Covered {
    CodeMapping mapping;
    std::uint64_t until_ns;
  };
  std::map<std::uint64_t, CodeMapping> current_;  // by end
  std::vector<Covered> covered_;                  // oldest first
};

}  // namespace waitscope
