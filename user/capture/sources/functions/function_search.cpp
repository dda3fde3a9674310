#include "capture/sources/functions/function_search.hpp"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/nearest.hpp"
#include "base/text.hpp"
#include "capture/kernel_plan.hpp"
#include "host/debug_packages.hpp"
#include "host/libraries.hpp"
#include "symbols/proc_maps.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_searched_code_bytes = 32 << 20;

bool has_whole_path(const FunctionTarget& target) { return target.path.find('/') != std::string::npos; }

/// `libc` means libc.so.6 and libc-2.31.so, but not libcap.so.
bool path_fits(const FunctionTarget& target, std::string_view path) {
  if (target.path.empty() || target.path == path) return true;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (!name.starts_with(target.path)) return false;
  return name.size() == target.path.size() || name[target.path.size()] == '.' || name[target.path.size()] == '-';
}

/// Each container of an image has an overlay of its own, but a probe goes on the one inode below them all.
std::array<std::uint64_t, 4> key_of_file(const Fd& file) {
  struct stat status{};
  struct statfs system{};
  fstat(file.get(), &status);
  fstatfs(file.get(), &system);
  return {system.f_type == OVERLAYFS_SUPER_MAGIC ? 0 : status.st_dev, status.st_ino & shared_inode_bits,
          static_cast<std::uint64_t>(status.st_size),
          static_cast<std::uint64_t>(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec)};
}

bool lacks_debug_information(const FieldProblem& problem) {
  return problem.cause.find("no debug information") != std::string::npos;
}

}  // namespace

FunctionSearch::FunctionSearch(const FunctionOptions& options, bool lists_only)
    : options_(options),
      lists_only_(lists_only),
      has_matched_(options.query.targets.size()),
      has_file_(options.query.targets.size()) {
  if (std::ranges::count(options.query.targets, FunctionTarget::Kind::kernel, &FunctionTarget::kind) == 0) return;
  kernel_.plan = plan_kernel_functions(options.query);
  for (const FunctionPlan& function : kernel_.plan.functions) has_matched_.at(function.target) = true;
}

bool FunctionSearch::wants_files() const {
  return std::ranges::any_of(options_.query.targets,
                             [](const FunctionTarget& target) { return target.kind != FunctionTarget::Kind::kernel; });
}

std::vector<SeenFile> FunctionSearch::look_ahead(const Scope& scope, const std::vector<pid_t>& pids) {
  // All are named before any is searched, since two targets may name one file.
  std::vector<std::pair<CodeRegion, pid_t>> named;
  for (std::size_t index = 0; index < options_.query.targets.size(); ++index) {
    const FunctionTarget& target = options_.query.targets[index];
    if (!has_whole_path(target)) continue;
    const auto name_under = [&](pid_t pid) {
      const auto [file, region] = open_path(target.path, pid);
      if (file && named_.emplace(key_of_file(file), index).second) named.emplace_back(region, pid);
      if (file) has_file_[index] = true;
    };
    if (target.path.starts_with('/')) std::ranges::for_each(pids, name_under);
    if (!has_file_[index]) name_under(getpid());
    if (has_file_[index]) continue;
    throw Error(fmt::format("cannot read {}", terminal_safe(target.path)),
                "give the path of a program or library, as the traced process sees it");
  }
  std::vector<SeenFile> seen;
  const auto add = [&](const CodeRegion& region, pid_t pid, bool is_program) {
    const auto found = look_at(region, pid);
    if (found) seen.emplace_back(*found).file->is_program |= is_program;
  };
  for (const auto& [region, pid] : named) add(region, pid, false);
  if (scope.command.empty() || (scope.all && scope.names_tasks()) || !wants_files()) return seen;
  const std::vector<std::string> paths = files_of_command(scope.command[0], options_.run_as);
  for (const std::string& path : paths) add(open_path(path, getpid()).second, getpid(), path == paths[0]);
  return seen;
}

std::pair<Fd, CodeRegion> FunctionSearch::open_path(const std::string& path, pid_t pid) {
  std::error_code ignored;
  const std::string whole = pid == getpid() ? std::filesystem::canonical(path, ignored).string() : path;
  Fd file = open_regular_in(*modules_.root_of(pid), whole);
  struct stat status{};
  fstat(file.get(), &status);
  return {std::move(file), CodeRegion{.device = status.st_dev, .inode = status.st_ino, .path = whole}};
}

std::vector<SeenFile> FunctionSearch::look_at_process(pid_t pid) {
  std::vector<SeenFile> seen;
  const ProcessCode code = read_process_code(pid, max_searched_code_bytes);
  const std::uint64_t program = stamp_of(open_regular(fmt::format("/proc/{}/exe", code.tid))).inode;
  for (const CodeRegion& region : code.regions) {
    const auto found = look_at(region, code.tid);
    if (!found) continue;
    found->file->is_program |= found->file->inode == (program & shared_inode_bits);
    seen.push_back(*found);
  }
  return seen;
}

std::optional<SeenFile> FunctionSearch::look_at(const CodeRegion& region, pid_t tid) {
  if (region.inode == 0) return {};
  auto module = modules_.hold(region, {tid, modules_.root_of(tid)}, now_ns_);
  if (!module || !module->file()) return {};
  const FileKey key = key_of_file(module->file());
  const auto known = files_.find(key);
  return SeenFile{known != files_.end() ? &known->second : &search(*module, key, tid), module};
}

SearchedFile& FunctionSearch::search(Module& module, const FileKey& key, pid_t tid) {
  SearchedFile& file = files_[key] = {.path = module.path(), .inode = key[1], .stamp = stamp_of(module.file())};
  FunctionQuery query{.fields = options_.query.fields};
  std::vector<std::uint32_t> indices;
  for (std::uint32_t index = 0; index < options_.query.targets.size(); ++index) {
    const FunctionTarget& target = options_.query.targets[index];
    if (target.kind == FunctionTarget::Kind::kernel) continue;
    if (!path_fits(target, file.path) && !named_.contains({key, index})) continue;
    query.targets.push_back(target);
    indices.push_back(index);
    has_file_[index] = true;
  }
  file.plan.has_symbols = true;
  if (indices.empty()) return file;
  file.plan = module.plan_functions(query, lists_only_);
  for (FunctionPlan& function : file.plan.functions) has_matched_[function.target = indices.at(function.target)] = true;
  if (std::ranges::any_of(file.plan.problems, lacks_debug_information)) {
    file.package_hint = debug_package_hint(file.path, {tid});
  }
  return file;
}

void FunctionSearch::release(std::uint64_t now_ns) {
  now_ns_ = now_ns;
  modules_.release_unused(now_ns);
}

std::vector<const SearchedFile*> FunctionSearch::searched() const {
  std::vector<const SearchedFile*> all{&kernel_};
  for (const auto& [key, file] : files_) all.push_back(&file);
  std::ranges::sort(all, {}, [](const SearchedFile* file) { return std::pair(!file->is_program, file->path); });
  return all;
}

std::vector<FileMatches> FunctionSearch::matches() const {
  std::vector<FileMatches> all;
  for (const SearchedFile* file : searched()) {
    if (!file->plan.functions.empty()) all.push_back({file->path, file->plan});
  }
  return all;
}

std::optional<Error> FunctionSearch::unmatched_target(bool may_come) const {
  for (std::size_t index = 0; index < has_matched_.size(); ++index) {
    if (has_matched_[index]) continue;
    const FunctionTarget& target = options_.query.targets[index];
    const bool in_kernel = target.kind == FunctionTarget::Kind::kernel;
    std::vector<std::string> nearest;
    std::string obstacle;
    for (const SearchedFile* file : searched()) {
      if (in_kernel != (file == &kernel_)) continue;
      nearest.insert(nearest.end(), file->plan.nearest.begin(), file->plan.nearest.end());
      if (!obstacle.empty()) continue;
      const std::string path = terminal_safe(file->path);
      if (!file->plan.trouble.empty()) {
        obstacle = fmt::format("{} could not be searched: {}", in_kernel ? "the kernel" : path, file->plan.trouble);
      } else if (!in_kernel && !file->plan.has_symbols && (file->is_program || !target.path.empty())) {
        const std::string package = debug_package_hint(file->path, {getpid()});
        obstacle = fmt::format("{} is stripped: {}", path, package.empty() ? "use a build with symbols" : package);
      }
    }
    std::vector<std::string> best = nearest_names(target.pattern, nearest);
    if (best.empty()) best.assign(nearest.begin(), nearest.begin() + std::min<std::ptrdiff_t>(std::ssize(nearest), 3));
    const bool is_settled = in_kernel || (!target.path.empty() && has_file_[index]);
    if (may_come && !is_settled && best.empty() && obstacle.empty()) continue;
    std::string hint = best.empty() ? obstacle : "did you mean " + terminal_safe(join_alternatives(best)) + "?";
    if (!best.empty() && !obstacle.empty()) hint += " Also, " + obstacle;
    if (hint.empty()) hint = "`waitscope functions --list` with a pattern such as '*name*' shows what there is";
    if (!is_settled)
      hint += fmt::format("{} In a file that is loaded later, put its whole path first, as in /opt/libx.so:NAME",
                          hint.ends_with('?') ? "" : ".");
    return Error(fmt::format("no function matches '{}'", terminal_safe(target.typed)), hint);
  }
  return {};
}

const FunctionPlan* FunctionSearch::refusal_of(std::uint32_t target) const {
  const FunctionPlan* refused = nullptr;
  bool has_accepted = false;
  for (const SearchedFile* file : searched()) {
    for (const FunctionPlan& function : file->plan.functions) {
      if (function.target != target) continue;
      // The dynamic loader has a `memcpy` of its own, whose few calls would pass for the program's.
      if (function.refusal == ifunc_refusal && function.name == options_.query.targets[target].pattern)
        return &function;
      has_accepted |= function.refusal.empty();
      if (refused == nullptr) refused = &function;
    }
  }
  return has_accepted ? nullptr : refused;
}

std::optional<Error> FunctionSearch::senseless_field() const {
  for (std::uint32_t field = 0; field < options_.query.fields.size(); ++field) {
    std::optional<Error> error;
    bool is_somewhere = false;
    for (const SearchedFile* file : searched()) {
      if (std::ranges::all_of(file->plan.functions, [](const auto& each) { return !each.refusal.empty(); })) continue;
      const auto problem = std::ranges::find(file->plan.problems, field, &FieldProblem::field);
      is_somewhere |= problem == file->plan.problems.end();
      if (is_somewhere || error) continue;
      const bool has_package = lacks_debug_information(*problem) && !file->package_hint.empty();
      error.emplace(problem->cause,
                    has_package ? file->package_hint +
                                      problem->hint.substr(std::min(problem->hint.find(';'), problem->hint.size()))
                                : problem->hint);
    }
    if (!is_somewhere && error) return error;
  }
  return {};
}

}  // namespace waitscope
