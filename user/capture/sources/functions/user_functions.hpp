#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "capture/data_source.hpp"
#include "capture/sources/functions/function_search.hpp"
#include "capture/sources/functions/probe_keeper.hpp"
#include "capture/sources/functions/uprobes.hpp"
#include "symbols/mapping_watch.hpp"

namespace waitscope {

/// Keeps probes on the functions in the files that the scope's processes run, as both come and go.
///
/// A probe costs every process that it is in. One that is on the file itself is there before any process starts, so it
/// misses nothing. That is done unless the scope is a fixed set of pids, or programs outside it run the file as well.
class UserFunctions {
 public:
  /// `admit` throws if a file has too many functions, and tells of those that are refused.
  using Admit = std::function<void(const FilePlan& plan, const std::string& path)>;
  UserFunctions(Session& session, FunctionSearch& search, SiteTable& sites, ProbeKeeper& keeper, Admit admit);

  Uprobes& uprobes() { return uprobes_; }
  /// Searches what the scope runs now, and what CMD will.
  void search();
  /// Puts probes on what that found.
  void attach();
  /// Follows the processes and files that have come.
  void poll();
  /// Looks now and then for what no notice tells.
  void review(std::uint64_t now_ns);
  void add_landing(const landing_record& request);
  /// Puts back the probes that have been taken off, once that can be done.
  void restore(const ProbeKeeper::News& news);

 private:
  struct Group : ProbeKeeper::Bundle {
    const SearchedFile* searched = nullptr;
    std::vector<Uprobe> probes;
  };

  static Group make_group(const SeenFile& seen);
  Group* group_of(const SeenFile& seen);
  void place(Group& group, pid_t pid);
  bool is_shared_with_others(const SearchedFile& file);
  void apply(const MappingEvent& event);
  void add_member(pid_t pid);
  void forget_member(pid_t pid);
  std::vector<pid_t> member_pids() const;
  void forget_landing_answers();

  Session& session_;
  const Scope& scope_ = session_.options.scope;
  FunctionSearch& search_;
  SiteTable& sites_;
  ProbeKeeper& keeper_;
  Admit admit_;
  Uprobes uprobes_{session_.probes};
  MappingWatch notices_;
  bool is_fixed_ = (!scope_.pids.empty() && !scope_.children) || !scope_.tids.empty();
  bool is_running_ = false;
  std::uint64_t listed_ns_ = 0;
  bool lacks_probes_ = false;
  std::map<pid_t, std::uint64_t> members_;                 // since when
  std::vector<std::pair<SeenFile, pid_t>> found_;          // until they are attached
  std::optional<std::set<std::uint64_t>> outside_inodes_;  // as of the current step
  std::map<const SearchedFile*, Group> groups_;
  /// By file, offset and function. Those without probes have them among their function's own.
  std::map<std::tuple<const SearchedFile*, std::uint64_t, std::uint32_t>, Group> landings_;
  std::vector<std::uint64_t> answered_landings_;  // their keys
  std::set<std::string> late_paths_;              // that the user has been told of
};

}  // namespace waitscope
