#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.hpp"
#include "model/snapshot.hpp"

// What the rules for waits and for calls share. All text here is safe to print.

namespace waitscope {

/// The ordinary program that a remedy would hold back.
struct Rival {
  std::string comm;
  std::string cgroup;
  std::size_t finding = 0;  // the index of the one with that remedy
  bool victim_sleeps = false;
};

/// One thing that is wrong with one row.
struct Problem {
  std::string subject;
  std::string root;      // problems with the same root, such as a culprit or a limit, are reported once
  std::uint64_t ns = 0;  // the time that it cost, by which problems rank
  std::vector<Finding> findings;
  std::optional<Rival> rival;
  std::string program;  // whose waits for a CPU it is about
  std::string cgroup;   // of that program
};

std::vector<Problem> wait_problems(const Snapshot& snapshot);
std::vector<Problem> call_problems(const Snapshot& snapshot);
/// Null unless the losses are heavy.
std::optional<Finding> loss_finding(const Snapshot& snapshot, const Row& total);
/// Has each row checked. The overflow row is nobody: if no other row adds a problem, all are checked as one instead.
void check_rows(const Snapshot& snapshot, const std::vector<Problem>& problems,
                const std::function<void(const RowKey&, const Row&)>& check);
/// To the problems of whole waits or calls.
void add_unfinished_waits(const Snapshot& snapshot, std::vector<Problem>& problems);
void add_cut_calls(const Snapshot& snapshot, std::vector<Problem>& problems);
/// A sentence on a wait whose throttling a recording cannot tell. It is empty unless a quota caused most of `ended`.
std::string likely_quota(const Row& ended);
inline constexpr std::string_view unseen_quota = "A CPU quota would show only once it runs.";

/// The commands that tell more about sleep, as a sentence.
std::string_view sleep_advice(const Facts& facts);
/// Whether losses leave enough of a row's time unknown to hide a rival to a problem that cost `ns`.
bool may_hide_a_rival(const Row& row, std::uint64_t ns, const Snapshot& snapshot);
/// Whether the scope is CMD and all of its descendants.
bool follows_command(const Scope& scope);
/// Whether a trace lasts from CMD's start to its end, as far as the trace itself tells.
bool covers_command(const Scope& scope, const Losses& lost);
/// "make -j8", shortened.
std::string command_name(const Scope& scope);
/// A cgroup as a sentence names it.
std::string cgroup_name_in_text(const std::string& path, const OwnerTable& owners);
/// "gzip (/backup)", or "gzip (pid 977)" in the root cgroup.
std::string culprit_name(const Culprit& culprit, const OwnerTable& owners);
/// A row as the subject of a sentence: "redis-server (pid 800)", "fdatasync in redis-server".
std::string subject_name(const RowKey& key, const Snapshot& snapshot);
/// "worker (tid 12) in shop/web-0/app".
std::string thread_name(const Task& task, const OwnerTable& owners);
/// Of a row's time waiting or blocked: ", 41% of 10 s" for a thread. The time of several threads is no share of the
/// run, so it is set against their own: " in 10 s, 41% of its threads' runnable time".
std::string share_of_run(std::uint64_t ns, thread_state state, const RowKey& key, const Row& row,
                         const Snapshot& snapshot);

}  // namespace waitscope
