#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "capture/data_source.hpp"
#include "capture/sources/functions/cost_guard.hpp"
#include "host/untrusted_file.hpp"

namespace waitscope {

/// Holds the probes of functions, and takes them off before they do harm: when they cost too much, when waitscope is
/// suspended and could not tell, and when their file is to be written, since they would then be on other code. It has a
/// thread for that, as the main one can be kept waiting by its output.
class ProbeKeeper {
 public:
  /// The probes of a file that go on together.
  struct Bundle {
    Fd file;
    FileStamp stamp;  // as it was searched
    std::string path;
  };
  /// What has happened since the last time.
  struct News {
    std::optional<ProbeOverload> overload;
    std::vector<std::string> changed_paths;
    bool was_suspended = false;
  };
  enum class Placing : std::uint8_t { done, never, later };

  ProbeKeeper(Session& session, const SiteTable& sites);
  ~ProbeKeeper();

  /// Once the probes are loaded.
  void start();
  /// Keeps the links that `attach` makes. It is not called if the file has changed, or may be changing.
  Placing place(const Bundle& bundle, pid_t pid, const std::function<std::vector<Fd>()>& attach);
  void keep_kernel_hooks(std::vector<Fd> links);
  /// The processes that have a bundle's probes.
  std::size_t process_count(const Bundle& bundle);
  bool has(const Bundle& bundle, pid_t pid);
  std::size_t link_count();

  /// From processes that go on.
  void take_off(const Bundle& bundle);
  /// These two go on in the background, until this is destroyed.
  void forget_process(pid_t pid);
  void forget_all();
  News take_news();

 private:
  using Inode = std::pair<dev_t, ino_t>;
  using Placement = std::pair<const Bundle*, pid_t>;  // without a bundle in the kernel
  struct KeptFile {
    FileStamp stamp;
    std::string path;
    Fd lease;
    bool had_lease = false;
  };

  static Inode inode_of(const Fd& file);
  static bool take_lease(KeptFile& kept, const Fd& file);
  void watch(const std::stop_token& stop);
  void yield_to_writers();
  void suspend();
  void close_links(const std::function<bool(const Placement&)>& is_meant);
  void take_off(const std::function<bool(const Placement&)>& is_meant);
  void take_off(Inode inode, const KeptFile& kept);

  Session& session_;
  CostGuard guard_;
  std::mutex mutex_;
  std::map<Placement, std::vector<Fd>> links_;
  std::map<Inode, KeptFile> files_;
  std::list<std::future<void>> closings_;
  News news_;
  std::optional<struct sigaction> first_action_;  // for SIGTSTP
  std::jthread thread_;
};

}  // namespace waitscope
