#include "capture/sources/functions/user_functions.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "base/text.hpp"
#include "host/machine.hpp"
#include "symbols/proc_maps.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t member_listing_interval_ns = 500'000'000;
constexpr std::size_t max_listed_region_bytes = 32 << 20;
/// Where each takes a tenth of a second to detach.
constexpr std::size_t max_single_probes = 100;
#if defined(__aarch64__)
constexpr std::uint8_t dwarf_stack_pointer = 31;
#else
constexpr std::uint8_t dwarf_stack_pointer = 7;
#endif

/// The kernel finds the memory for a process's probes through that thread.
bool has_outlived_main_thread(pid_t pid) {
  const ProcessCode code = read_process_code(pid, 1);
  return code.tid != pid && !code.regions.empty();
}

}  // namespace

UserFunctions::UserFunctions(Session& session, FunctionSearch& search, SiteTable& sites, ProbeKeeper& keeper,
                             Admit admit)
    : session_(session), search_(search), sites_(sites), keeper_(keeper), admit_(std::move(admit)) {}

void UserFunctions::search() {
  if (notices_.fd() >= 0) session_.watch(notices_.fd());
  const std::vector<pid_t> pids = session_.processes_in_scope();
  for (const pid_t pid : pids) members_.emplace(pid, session_.now_ns());
  const std::optional<pid_t> command = session_.options.command_pid;
  if (command && (!scope_.all || !scope_.names_tasks())) members_.emplace(*command, session_.now_ns());
  for (const SeenFile& seen : search_.look_ahead(scope_, pids)) {
    // A process need not have a file yet to get its probes.
    for (const pid_t pid : member_pids()) found_.emplace_back(seen, pid);
    if (members_.empty()) found_.emplace_back(seen, Uprobes::all_processes);
  }
  for (const pid_t pid : pids) {
    if (pid == command) continue;
    for (const SeenFile& seen : search_.look_at_process(pid)) {
      if (!seen.file->plan.functions.empty()) found_.emplace_back(seen, pid);
    }
  }
}

void UserFunctions::attach() {
  for (const auto& [seen, pid] : found_) group_of(seen);
  for (const auto& [seen, pid] : std::exchange(found_, {})) {
    if (Group* group = group_of(seen)) place(*group, pid);
  }
  is_running_ = true;
}

UserFunctions::Group UserFunctions::make_group(const SeenFile& seen) {
  return {{Fd(fcntl(seen.module->file().get(), F_DUPFD_CLOEXEC, 0)), seen.file->stamp, seen.file->path}, seen.file};
}

UserFunctions::Group* UserFunctions::group_of(const SeenFile& seen) {
  const FilePlan& plan = seen.file->plan;
  if (plan.functions.empty()) return nullptr;
  const auto [entry, is_new] = groups_.try_emplace(seen.file);
  Group& group = entry->second;
  if (!is_new) return &group;
  admit_(plan, seen.file->path);
  group = make_group(seen);

  std::map<std::uint64_t, std::vector<std::pair<std::uint32_t, const ProbeSite*>>> by_offset;
  for (const FunctionPlan& function : plan.functions) {
    if (function.sites.empty()) continue;
    const std::uint32_t number = sites_.add_function(function);
    for (const ProbeSite& site : function.sites) {
      by_offset[site.offset].emplace_back(number, &site);
      if (site.landing != 0) landings_.try_emplace({seen.file, site.landing, number});
    }
  }
  for (auto& [offset, here] : by_offset) {
    std::ranges::sort(here, {}, [](const auto& each) { return std::pair(each.second->order, each.first); });
    auto round = static_cast<std::uint32_t>(here.size());
    for (const auto& [function, site] : here) {
      --round;
      group.probes.push_back({offset, site->semaphore, sites_.add_site(function, *site, round == 0), round,
                              site->role == SITE_EXIT, !site->steps.empty()});
    }
  }
  if (uprobes_.is_one_by_one() && group.probes.size() > max_single_probes && !session_.options.functions.insists) {
    throw Error(
        fmt::format("the functions take {} probes in {}, and this kernel needs a tenth of a second to remove each",
                    group.probes.size(), terminal_safe(seen.file->path)),
        "name fewer, add --force, or use Linux 6.6 or later");
  }
  return &group;
}

bool UserFunctions::is_shared_with_others(const SearchedFile& file) {
  if (!scope_.names_tasks()) return false;
  if (!outside_inodes_) {
    outside_inodes_.emplace();
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
      const pid_t pid = std::atoi(entry.path().filename().c_str());
      if (pid <= 0 || members_.contains(pid)) continue;
      for (const CodeRegion& region : read_process_code(pid, max_listed_region_bytes).regions) {
        outside_inodes_->insert(region.inode & shared_inode_bits);
      }
    }
  }
  return outside_inodes_->contains(file.inode);
}

void UserFunctions::place(Group& group, pid_t pid) {
  if (group.probes.empty() || keeper_.has(group, Uprobes::all_processes) || keeper_.has(group, pid)) return;
  const std::size_t others = keeper_.process_count(group);
  if ((others == 0 && !is_fixed_ && !is_shared_with_others(*group.searched)) ||
      (pid != Uprobes::all_processes && has_outlived_main_thread(pid))) {
    keeper_.take_off(group);
    pid = Uprobes::all_processes;
  } else if (pid == Uprobes::all_processes) {
    return;
  }
  const auto placing =
      keeper_.place(group, pid, [&] { return uprobes_.attach(group.file, group.path, group.probes, pid); });
  lacks_probes_ |= placing == ProbeKeeper::Placing::later;

  const bool is_landing = !groups_.contains(group.searched) || &groups_.at(group.searched) != &group;
  if (placing != ProbeKeeper::Placing::done || !is_running_ || is_landing || !late_paths_.insert(group.path).second)
    return;
  const std::string path = terminal_safe(group.path);
  session_.options.functions.on_note(
      others > 0
          ? fmt::format("programs outside the scope run {} too, so a new process gets its probes only once it has "
                        "started, and its first calls are not counted: only a run without a scope misses none",
                        path)
          : fmt::format("{0} got its probes only once it was loaded, so its first calls may not be counted: write the "
                        "target as {0}:NAME to have it probed ahead",
                        path));
}

std::vector<pid_t> UserFunctions::member_pids() const {
  std::vector<pid_t> pids;
  for (const auto& [pid, since_ns] : members_) pids.push_back(pid);
  return pids;
}

void UserFunctions::add_member(pid_t pid) {
  members_.emplace(pid, session_.now_ns());
  for (const SeenFile& seen : search_.look_at_process(pid)) {
    if (Group* group = group_of(seen)) place(*group, pid);
  }
}

void UserFunctions::forget_member(pid_t pid) {
  members_.erase(pid);
  keeper_.forget_process(pid);
}

void UserFunctions::apply(const MappingEvent& event) {
  if (event.kind == MappingEvent::Kind::mapped && members_.contains(event.pid)) {
    const auto seen = search_.look_at(event.region, event.tid);
    if (Group* group = seen ? group_of(*seen) : nullptr) place(*group, event.pid);
  } else if (event.kind == MappingEvent::Kind::forked) {
    if (members_.contains(event.pid) && event.time_ns > members_.at(event.pid)) forget_member(event.pid);
    if (is_fixed_ || !members_.contains(event.parent)) return;
    members_.emplace(event.pid, event.time_ns);
    for (auto& [file, group] : groups_) {
      if (keeper_.has(group, event.parent)) place(group, event.pid);
    }
  } else if (event.kind == MappingEvent::Kind::lost) {
    for (const pid_t pid : member_pids()) add_member(pid);
  }
}

void UserFunctions::poll() {
  outside_inodes_.reset();
  // A fork must be seen before what its child maps, so those that come while the CPUs are read wait for a next round.
  for (int round = 0; round < 4 && (round == 0 || notices_.has_pending()); ++round) {
    for (const MappingEvent& event : notices_.take_until(session_.now_ns())) apply(event);
  }
}

void UserFunctions::review(std::uint64_t now_ns) {
  if (now_ns < listed_ns_ + member_listing_interval_ns) return;
  listed_ns_ = now_ns;
  search_.release(now_ns);
  for (const pid_t pid : member_pids()) {
    if (kill(pid, 0) != 0 && errno == ESRCH) forget_member(pid);
  }
  if (std::exchange(lacks_probes_, false))
    std::ranges::for_each(member_pids(), std::bind_front(&UserFunctions::add_member, this));
  // A process can also come into a scope by its name or its cgroup.
  const bool is_blind = notices_.fd() < 0;
  if (is_fixed_ && !is_blind) return;
  for (const pid_t pid : session_.processes_in_scope()) {
    if (is_blind || !members_.contains(pid)) add_member(pid);
  }
}

void UserFunctions::add_landing(const landing_record& request) {
  if (request.function >= sites_.functions().size()) return;
  const ProcessCode code = read_process_code(request.pid, max_listed_region_bytes);
  const auto region = std::ranges::find_if(code.regions, [&](const CodeRegion& each) {
    return request.address >= each.start && request.address < each.end;
  });
  const auto seen = region != code.regions.end() ? search_.look_at(*region, code.tid) : std::nullopt;
  if (!seen) return;
  const std::uint64_t offset = request.address - region->start + region->offset;
  const std::tuple key(seen->file, offset, request.function);
  if (!landings_.contains(key)) {
    const bool is_full = uprobes_.is_one_by_one() && keeper_.link_count() > 2 * max_single_probes * members_.size();
    if (is_full || !seen->module->is_landing(offset)) return;
    const SiteTable::Function& function = sites_.functions()[request.function];
    const ProbeSite site{
        .offset = offset,
        .role = SITE_EXIT,
        .flags = static_cast<std::uint8_t>(SITE_IS_STEPPED | SITE_MAY_JOIN | (function.is_go ? SITE_IN_GO : 0)),
        .frame_register = dwarf_stack_pointer,
        .steps = function.landing_steps};
    const std::uint32_t cookie = sites_.add_site(request.function, site, true);
    (landings_[key] = make_group(*seen)).probes = {{offset, 0, cookie, 0, true, !site.steps.empty()}};
  }
  place(landings_.at(key), request.pid);
  if (answered_landings_.size() == MAX_LANDINGS) forget_landing_answers();
  answered_landings_.push_back(request.key);
  const std::uint8_t is_probed = 1;
  bpf_map_update_elem(bpf_map__fd(session_.probes.object().maps.landings), &request.key, &is_probed, BPF_ANY);
}

void UserFunctions::forget_landing_answers() {
  for (const std::uint64_t key : std::exchange(answered_landings_, {})) {
    bpf_map_delete_elem(bpf_map__fd(session_.probes.object().maps.landings), &key);
  }
}

void UserFunctions::restore(const ProbeKeeper::News& news) {
  if (news.changed_paths.empty() && !news.was_suspended) return;
  const auto& note = session_.options.functions.on_note;
  if (news.was_suspended)
    note("the probes were off while waitscope was suspended, and calls meanwhile are not counted");
  for (const std::string& path : news.changed_paths) {
    late_paths_.insert(path);
    note(fmt::format(
        "{} was touched or written, so its probes were off for a moment, and calls meanwhile are not counted",
        terminal_safe(path)));
  }
  forget_landing_answers();
  is_running_ = false;
  for (auto& [file, group] : groups_) place(group, Uprobes::all_processes);
  for (const pid_t pid : member_pids()) add_member(pid);
  is_running_ = true;
}

}  // namespace waitscope
