#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/owner_table.hpp"

namespace waitscope {

/// Finds the owners of the cgroups that a capture mentions, also those whose names come late, and keeps them when the
/// platform's files have gone.
class OwnerWatch {
 public:
  using Finder = std::function<std::optional<Owner>(std::string_view path, std::uint64_t now_ns)>;

  explicit OwnerWatch(Finder find) : find_(std::move(find)) {}

  void mention(const std::string& path);
  /// Sets the time, and asks again for the names that new cgroups lack. The last call asks for all that are lacking.
  void poll(std::uint64_t now_ns, bool is_last = false);
  /// Drops the names of cgroups that have not been mentioned for a minute.
  void forget_unused();

  const OwnerTable& table() const { return table_; }
  bool has_news() const { return !news_.empty(); }
  /// What a stream has yet to be told.
  std::vector<OwnedCgroup> take_news() { return std::exchange(news_, {}); }

 private:
  struct Watched {
    std::uint64_t first_ns = 0;
    std::uint64_t mentioned_ns = 0;
    std::uint64_t told_ns = 0;
    std::uint64_t asked_ns = 0;
    std::size_t pod_bytes = 0;  // of the path, up to the end of the pod's own cgroup; 0 for none
    std::size_t container_bytes = 0;
    bool lacks_name = false;
  };

  void ask(const std::string& path, Watched& watched);

  Finder find_;
  std::uint64_t now_ns_ = 0;
  std::uint64_t polled_ns_ = 0;
  std::unordered_map<std::string, Watched> watched_;
  std::vector<std::string> awaited_;  // the new ones that lacked a name
  OwnerTable table_;
  std::vector<OwnedCgroup> news_;
};

}  // namespace waitscope
