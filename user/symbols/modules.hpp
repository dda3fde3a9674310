#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "symbols/elf_reader.hpp"
#include "symbols/mapping_event.hpp"
#include "symbols/module.hpp"

namespace waitscope {

/// Gives each mapped file one Module, however many processes map it, and bounds their descriptors and caches.
class Modules {
 public:
  explicit Modules(Appetite appetite);

  const ElfReader& reader() const { return shared_.reader; }
  bool was_forbidden() const { return shared_.was_forbidden; }

  /// The root folder of a task; without a descriptor if it is gone or forbidden.
  std::shared_ptr<const Fd> root_of(pid_t tid);
  /// Null for memory that no ELF file is behind.
  std::shared_ptr<Module> hold(const CodeRegion& region, const TaskRoot& root, std::uint64_t time_ns);
  /// Closes files that nobody has mapped for a while, so that they can be deleted or unmounted.
  void release_unused(std::uint64_t time_ns);
  /// Ends the life of the names and rules that modules have returned.
  void trim_caches();

 private:
  struct Held {
    std::shared_ptr<Module> module;
    std::uint64_t mapped_ns = 0;
  };
  void make_room();

  Module::Shared shared_;
  std::size_t max_cached_bytes_;
  std::size_t max_open_;
  std::size_t opened_ = 0;  // since they were last counted
  std::shared_ptr<Module> vdso_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Held> held_;                      // by device and inode
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<const Fd>> roots_;  // by mount and inode
};

}  // namespace waitscope
