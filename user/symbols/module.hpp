#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "host/untrusted_file.hpp"
#include "symbols/elf_reader.hpp"
#include "symbols/frame_rule.hpp"

namespace waitscope {

/// A file that processes have mapped as code, with the answers found in it so far. Offsets are in the file.
class Module {
 public:
  /// What all modules have in common.
  struct Shared {
    ElfReader reader;
    std::size_t cached_bytes = 0;  // that their answers take
    bool was_forbidden = false;    // a file was not found for want of a privilege
  };
  /// Where the file was last seen.
  struct Place {
    TaskRoot root;
    std::uint64_t start = 0;  // of its mapping
    std::uint64_t end = 0;
  };

  Module(Shared& shared, std::string path, std::uint64_t inode);
  ~Module() { close(); }

  const std::string& path() const { return path_; }

  /// Opens the file unless it is open. False if it has been rewritten since: it is then another module.
  bool hold(Place place);
  /// Where to look if it has to be opened again.
  void move_to(Place place) { place_ = std::move(place); }
  /// For code that has no file of its own.
  void hold(Fd image);
  bool is_open() const { return static_cast<bool>(file_.fd); }
  /// It is opened again if it is needed and can still be found.
  void close();
  void forget_answers();
  enum class Access : std::uint8_t { readable, forbidden, gone };
  /// As of the last time that it was needed.
  Access access() const;

  /// As the file's symbols and `addr2line` count; the offset itself if the file is unreadable.
  std::uint64_t address_of(std::uint64_t offset);
  const std::string& name_at(std::uint64_t offset);
  /// The variable that is loaded `distance` bytes after the end of a mapping of its code, which ends at `end_offset`.
  std::string variable_after(std::uint64_t end_offset, std::uint64_t distance);
  const FrameRule& rule_at(std::uint64_t offset, bool is_return);

  /// Not open if it cannot be found, or has been rewritten.
  const Fd& file();
  /// In hex; empty for none.
  std::string build_id() { return has_summary() ? summary_->build_id.data() : ""; }
  /// The path of the dynamic loader that it asks for; empty for none.
  std::string interpreter();
  /// With `lists_only`, the plan has names, signatures, refusals and counts of copies, but no steps.
  FilePlan plan_functions(const FunctionQuery& query, bool lists_only);
  /// Whether decoding its function from the start shows an instruction here that follows a call and can be probed.
  bool is_landing(std::uint64_t offset);

 private:
  Fd find_file();
  bool ready();
  bool has_summary();
  std::optional<std::uint64_t> linked_address(std::uint64_t offset);
  ElfHandle& debug_file();
  bool try_debug_file(Fd candidate);
  Fd find_shared_debug_file();
  FrameRule read_rule(std::uint64_t offset, bool is_return);

  Shared& shared_;
  ElfReader& reader_ = shared_.reader;
  std::string path_;
  std::uint64_t inode_;
  std::optional<Place> place_;
  FileStamp stamp_;
  ElfHandle file_;
  std::optional<ElfSummary> summary_;
  ElfHandle debug_;
  std::string debug_path_;
  bool debug_sought_ = false;
  bool was_lost_ = false;
  bool was_forbidden_ = false;
  std::unordered_map<std::uint64_t, std::string> names_;
  std::unordered_map<std::uint64_t, std::string> variables_;  // by linked address
  std::unordered_map<std::uint64_t, FrameRule> rules_;        // by twice the offset, plus one for a return address
};

}  // namespace waitscope
