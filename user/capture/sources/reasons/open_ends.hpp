#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "bpf/reason_records.h"

namespace waitscope {

/// One end of a socket or pipe.
struct Channel {
  std::uint64_t network = 0;
  std::uint64_t other_inode = 0;  // of the pipe, or of a Unix socket's peer; 0 for the internet's sockets
  std::string local;
  std::string remote;

  auto operator<=>(const Channel&) const = default;
};

/// An IPv4 address is written as one, also in a socket of IPv6.
Channel channel_of(const socket_ends& ends, std::uint64_t network);

/// Knows which process has the other end of a channel. Finding out takes a walk over all open files of the machine, so
/// questions are gathered for it.
class OpenEnds {
 public:
  /// 0 if it is not on this machine, or not known yet. With `is_open`, the next walk looks for it.
  std::int32_t find(const Channel& channel, std::int32_t asker, bool is_open);
  /// A wakeup has shown who serves an address.
  void learn(const Channel& channel, std::int32_t pid);

  bool has_questions() const { return !questions_.empty(); }
  void consider(const open_end& end);
  /// Returns whether it found any.
  bool end_walk();

 private:
  struct Question {
    std::int32_t asker = 0;
    std::int32_t owner = 0;
    std::int32_t listener = 0;
  };

  std::map<Channel, Question> questions_;
  using Index = std::multimap<std::uint64_t, std::pair<const Channel, Question>*>;
  Index by_inode_, by_local_port_, by_remote_port_;
  std::map<Channel, std::int32_t> answers_;  // one without `local` stands for all connections to its address
};

}  // namespace waitscope
