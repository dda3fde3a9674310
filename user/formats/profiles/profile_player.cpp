#include "formats/profiles/profile_player.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace waitscope::profiles {
namespace {

/// Some viewers know nothing shorter.
constexpr std::uint64_t drawn_ns_per_count = 1000;

}  // namespace

ProfilePlayer::ProfilePlayer(const std::string& name, EventSink& sink, const ReadOptions& options,
                             const ProfileHeader& header)
    : name_(name),
      is_counted_(header.is_counted),
      importer_(sink, {.name = name,
                       .header = {.clock = "local",
                                  .start_ns = import::timeless_ns,
                                  .start_unix_ns = header.start_unix_ns,
                                  .facts = {.pids = true, .samples = true, .counted_samples = header.is_counted}},
                       .has_facts = true,
                       .is_told_ahead = true,
                       .end_ns = import::timeless_ns + header.duration_ns,
                       .lost = header.lost}) {
  if (options.from_ns || options.to_ns)
    throw Error(name + " is a profile, which has no times", "leave out --from and --to");
}

bool ProfilePlayer::add(ProfileEntry& entry) {
  if (entry.weight == 0) return true;
  if (entry.weight > import::timeless_ns) return false;
  const std::string_view comm = entry.comm.substr(0, 64);
  // Tables show no number for a thread from outside our pid namespace.
  const auto next_tid = static_cast<std::int32_t>(first_outside_tid + made_up_tids_.size());
  const std::int32_t tid =
      entry.tid > 0 ? entry.tid : made_up_tids_.try_emplace({entry.pid, std::string(comm)}, next_tid).first->second;
  const StackCut cut = finish_listed_stack(entry.frames);
  const StackRef stack = entry.frames.empty() ? nullptr : table_.intern(entry.frames, cut);
  const import::Origin at{.time_ns = import::timeless_ns,
                          .cpu = no_cpu,
                          .tid = tid,
                          .tgid = entry.pid,
                          .saved_comm = comm,
                          .stack = stack.get()};
  importer_.note_rename(at, {tid, comm});
  const std::uint64_t drawn_ns = std::min(entry.weight, import::timeless_ns / drawn_ns_per_count) * drawn_ns_per_count;
  importer_.on_sample(at, is_counted_ ? import::Sample{drawn_ns, entry.weight, entry.state}
                                      : import::Sample{entry.weight, entry.count, entry.state});
  return true;
}

void ProfilePlayer::note_damage(LossReason reason, std::uint64_t count) { lost_[reason] += count; }

std::vector<std::string> ProfilePlayer::finish() {
  if (!importer_.has_events()) {
    throw Error(name_ + " is a profile without samples" + (lost_.total() > 0 ? " that can be read" : ""),
                lost_.total() > 0 ? "it is damaged or cut short: copy it again"
                                  : "profile for longer, or while the program is busy");
  }
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason)
    importer_.note_loss(static_cast<LossReason>(reason), lost_.counts.at(reason));
  return importer_.finish();
}

}  // namespace waitscope::profiles
