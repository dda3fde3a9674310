#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "formats/strace/step.hpp"
#include "formats/strace/syntax.hpp"

namespace waitscope::strace {

/// What the lines so far have shown of the log as a whole.
struct Layout {
  TimeKind time_kind = TimeKind::none;
  bool has_fractions = false;
  bool has_tids = false;
  bool has_durations = false;
  std::int32_t first_tid = untold_tid;  // once it is known, if the first lines lacked it
};

enum class Verdict : std::uint8_t {
  read,
  foreign,     // not strace's: the traced program's own output, say
  unreadable,  // strace's, so a call is lost
};

/// Makes steps of lines: finds each line's thread and time, and joins the pieces of a call.
class Joiner {
 public:
  /// A line adds at most this many steps.
  static constexpr std::size_t most_steps_per_line = 3;
  /// Of a call's arguments as written. The rest is replaced by dots.
  static constexpr std::size_t max_args_bytes = 8192;

  /// `file_tid` is the tid in the name of a file that -ff wrote, or untold_tid.
  Joiner(StepWindow& window, std::int32_t file_tid) : window_(window), file_tid_(file_tid) {}

  /// A line that `may_be_cut` is the last, and has no line ending.
  Verdict add(std::string_view line, bool may_be_cut);
  const Layout& layout() const { return layout_; }
  /// Whether the last line of strace's stopped in mid-call.
  bool is_mid_line() const { return broken_tid_.has_value(); }

 private:
  struct Thread {
    std::uint64_t first_step = 0;
    std::optional<std::uint64_t> open_step;
    CallName open_call;
    bool is_32_bit = false;
  };

  std::string_view without_message(std::string_view line);
  void note_attachment(std::int32_t tid, bool is_attached);
  Verdict add_line(std::string_view line, bool may_be_cut);
  Verdict finish_staged(std::int32_t tid, const Ending& ending);
  void put_in_order();
  bool is_new_call(const ParsedLine& line, const Ending& ending) const;
  Verdict add_parsed(const ParsedLine& line, bool may_be_cut);
  Verdict add_call(const ParsedLine& line, const CallName& call, const Ending& ending);
  void supersede(const ParsedLine& line, std::int32_t exec_tid);
  void find_exec_thread(const ParsedLine& line);
  Verdict add_other(std::string_view line, bool may_be_cut);
  Verdict resume(Step& step, const Ending& ending);
  Verdict finish(Step& step, const Ending& ending);
  Verdict lose_line();
  std::optional<Ending> ending_after_own_output(std::string_view rest);

  Step& push(Step::Kind kind, std::int32_t tid);
  Step& push(Step::Kind kind, const ParsedLine& line);
  void advance_time(const Prefix& prefix);
  std::int32_t tid_of(const ParsedLine& line);
  std::int32_t only_tid(const ParsedLine& line) const;
  Thread& thread(std::int32_t tid);
  void name_first_thread(std::int32_t tid);
  void infer_word_size(Thread& caller, std::int32_t tid, const CallName& call);

  StepWindow& window_;
  std::int32_t file_tid_;
  Layout layout_;
  std::unordered_map<std::int32_t, Thread> threads_;
  std::optional<std::int32_t> broken_tid_;  // whose line goes on after other output
  std::optional<std::int32_t> staged_tid_;  // whose call the line before left unfinished
  std::optional<std::int32_t> last_bare_tid_;
  std::optional<std::int32_t> detached_tid_;
  std::int32_t last_child_ = untold_tid;
  bool last_clone_is_32_bit_ = false;
  bool is_in_summary_ = false;
  std::uint64_t time_ns_ = 0;
  std::uint64_t days_ns_ = 0;
  std::string scratch_;
};

}  // namespace waitscope::strace
