#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/scope_names.hpp"
#include "model/stream.hpp"

namespace waitscope {

/// What a command cannot do without.
struct RecordingNeeds {
  bool switches = false;
  bool calls = false;
  bool functions = false;
  bool either = false;
  bool durations = false;
  bool stacks = false;
  bool samples = false;
  bool takes_profile = false;   // in place of the stacks and the switches
  bool frames = true;           // it may show stacks, so addresses are worth naming
  bool late_reasons = true;     // those of a slice that are told after its end, which may take reading the whole file
  bool recorded_scope = true;   // it shows nothing of those whom the recording's own scope left out
  bool blind_spot_note = true;  // its own output does not say what the recording lacks
  bool judges_earlier_functions = false;  // the calls that began before a slice

  bool shows_calls() const { return !switches && !functions && !stacks && !samples; }
};

/// Passes a recording on, but throws where it cannot answer what was asked: an empty table would read as "all is well".
class RecordingCheck : public EventSink {
 public:
  /// `name` is what messages call the recording.
  RecordingCheck(EventSink& sink, std::string name, const Scope& scope, RecordingNeeds needs);

  void begin(const StreamHeader& header) override;
  void event(const Event& event) override;
  void end(std::uint64_t end_ns) override;

  /// After the end: what the recording lacks, and the items of the scope that matched nothing.
  std::vector<std::string> notes() const;

 private:
  /// One item of the scope's lists.
  struct Wanted {
    std::string description;
    Scope alone;
  };

  void check_facts(const Facts& facts) const;
  void check_lists(const StreamHeader& header) const;
  void note_task(const Task& task);
  void note_call(Syscall call);
  void check_calls() const;
  void note_recorded_scope(std::vector<std::string>& notes) const;
  std::string hint_for(const Wanted& wanted) const;

  EventSink& sink_;
  std::string name_;
  Scope scope_;
  RecordingNeeds needs_;
  Facts facts_;
  Scope recorded_;
  std::vector<Wanted> unseen_;
  std::vector<Wanted> unrecorded_;           // no task of the recording's own scope has met them
  std::set<TaskId> without_process_;         // only where the scope has pids
  std::set<std::string_view> unseen_calls_;  // of the scope, with a name that only this recording could vouch for
  bool has_wanted_call_ = false;
  bool has_unknown_abi_ = false;
  bool has_match_ = false;
  bool has_match_in_scope_ = false;
  std::set<std::string> comms_;  // some of the recording's, for suggestions
  SeenCgroups cgroups_;
  SeenCgroups shown_cgroups_;  // without those that the recorded scope keeps out of the answer
};

}  // namespace waitscope
