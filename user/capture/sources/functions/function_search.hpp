#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "capture/function_options.hpp"
#include "symbols/modules.hpp"

namespace waitscope {

/// A file of code, however it is reached.
struct SearchedFile {
  std::string path;
  std::uint64_t inode = 0;  // see `shared_inode_bits`
  FileStamp stamp;
  FilePlan plan;
  std::string package_hint;  // where it lacks something that a debug package has
  bool is_program = false;   // or else a library
};

/// An open file, with what was found in it.
struct SeenFile {
  SearchedFile* file = nullptr;
  std::shared_ptr<Module> module;
};

/// The part of an inode's number that every overlay of it shows alike.
inline constexpr std::uint64_t shared_inode_bits = (std::uint64_t{1} << 48) - 1;

/// Looks for a query's functions in the files that it is shown, in each only once.
class FunctionSearch {
 public:
  FunctionSearch(const FunctionOptions& options, bool lists_only);

  /// The files that targets name by a path, under these processes' roots or else ours, and those of the scope's CMD.
  /// It comes first.
  std::vector<SeenFile> look_ahead(const Scope& scope, const std::vector<pid_t>& pids);
  std::vector<SeenFile> look_at_process(pid_t pid);
  /// Null if no file is behind it.
  std::optional<SeenFile> look_at(const CodeRegion& region, pid_t tid);
  /// Closes the files that have not been needed for a while.
  void release(std::uint64_t now_ns);

  bool wants_files() const;
  const FilePlan& kernel_plan() const { return kernel_.plan; }
  std::vector<FileMatches> matches() const;
  /// For the first target that nothing has matched. With `may_come`, only if no library is likely to bring it.
  std::optional<Error> unmatched_target(bool may_come) const;
  /// One of a target's functions, if it has any and all are refused, or it names an IFUNC.
  const FunctionPlan* refusal_of(std::uint32_t target) const;
  /// For the first field that none of the functions found has.
  std::optional<Error> senseless_field() const;

 private:
  using FileKey = std::array<std::uint64_t, 4>;

  /// Under a process's root, and as if it had mapped it.
  std::pair<Fd, CodeRegion> open_path(const std::string& path, pid_t pid);
  SearchedFile& search(Module& module, const FileKey& key, pid_t tid);
  std::vector<const SearchedFile*> searched() const;

  const FunctionOptions& options_;
  bool lists_only_;
  Modules modules_{Appetite::large};
  std::uint64_t now_ns_ = 0;
  SearchedFile kernel_;
  std::map<FileKey, SearchedFile> files_;
  std::set<std::pair<FileKey, std::size_t>> named_;  // by a target, with its path
  std::vector<bool> has_matched_;                    // for each target
  std::vector<bool> has_file_;                       // likewise
};

}  // namespace waitscope
