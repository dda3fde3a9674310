#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "symbols/code_map.hpp"
#include "symbols/jit_names.hpp"
#include "symbols/mapping_event.hpp"

namespace waitscope {

/// What a pid ran from one fork or exec to the next.
struct Program {
  std::uint64_t since_ns = 0;
  std::shared_ptr<CodeMap> code;  // shared with forks until one of them maps something
  std::shared_ptr<const Fd> root;
  std::shared_ptr<JitNames> jit;  // only if it has code that may be a JIT's
  std::uint64_t jit_read_ns = 0;
};

bool may_be_jit(const CodeRegion& region, bool has_file);
/// Half of what others have left, so that one process cannot take the room for all their names.
std::size_t jit_room(std::size_t bytes_for_all, std::size_t bytes_of_others);

/// A way to know what processes run. Symbols explains the steps that it passes on.
class Programs {
 public:
  Programs();
  virtual ~Programs() = default;

  virtual int fd() const { return -1; }
  virtual void poll() {}
  virtual void watch(pid_t /*pid*/) {}
  virtual void note_space(pid_t /*pid*/, std::uint64_t /*time_ns*/, std::uint64_t /*space*/) {}
  /// Null if nothing is known of it. It lasts until the next call.
  virtual const Program* program(pid_t pid, std::uint64_t time_ns) = 0;
  /// For the program that was last given: gets its mapping at the address, or the nearest before it, ready for use.
  virtual void prepare(pid_t /*pid*/, std::uint64_t /*time_ns*/, std::uint64_t /*address*/) {}
  /// Whether no more of what it had mapped then will ever be known.
  virtual bool is_settled(pid_t pid, std::uint64_t time_ns) = 0;
  /// Reads the maps of the JITs that have been asked for names.
  virtual void refresh_jits() {}
  virtual void close_files() {}
  virtual void forget_before(std::uint64_t time_ns) = 0;
  virtual std::vector<std::string> warnings() const { return {}; }

  bool was_forbidden() const { return was_forbidden_; }
  std::uint64_t renamings() const { return renamings_; }

 protected:
  /// By the probes' clock.
  std::uint64_t now_ns() const;

  bool was_forbidden_ = false;
  std::uint64_t renamings_ = 0;

 private:
  std::int64_t clock_offset_ns_;
};

}  // namespace waitscope
