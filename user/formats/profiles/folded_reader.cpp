#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/profiles/profile_player.hpp"
#include "model/row.hpp"

namespace waitscope::profiles {
namespace {

constexpr std::string_view lost_path = "(lost);";

/// `main;run;read 12`
struct FoldedLine {
  std::string_view path;
  std::uint64_t weight = 0;
  thread_state state = STATE_UNKNOWN;  // which ends our own paths, whose weights are nanoseconds
};

std::optional<FoldedLine> parse_folded_line(std::string_view line) {
  const std::size_t space = line.find_last_of(" \t");
  if (space == std::string_view::npos || line.find('\0') != std::string_view::npos) return std::nullopt;
  // Some tools divide their weights.
  std::string_view digits = line.substr(space + 1);
  const std::size_t dot = std::min(digits.find('.'), digits.size());
  const std::optional<std::uint64_t> whole = to_number(digits.substr(0, dot));
  if (!whole || (dot < digits.size() && !to_number(digits.substr(dot + 1, 18)))) return std::nullopt;
  FoldedLine parsed{trim(line.substr(0, space)), *whole + (dot < digits.size() && digits[dot + 1] >= '5' ? 1 : 0)};
  for (const thread_state state : {STATE_RUNNING, STATE_WAITING, STATE_BLOCKED, STATE_ASLEEP}) {
    const std::string ending = ";[" + std::string(state_names.at(state)) + "]";
    if (parsed.path.ends_with(ending))
      parsed = {parsed.path.substr(0, parsed.path.size() - ending.size()), parsed.weight, state};
  }
  return parsed;
}

Frame folded_frame(std::string_view label) {
  const bool in_kernel = label.ends_with("_[k]");
  std::string name(label.substr(0, std::min(label.size() - (in_kernel ? 4 : 0), max_frame_text_bytes)));
  // That is how we write the two bytes that the format would misread.
  for (const auto& [spelled, byte] : {std::pair("\\x3b", ";"), std::pair("\\x23", "#")}) {
    for (std::size_t at = name.find(spelled); at != std::string::npos; at = name.find(spelled, at))
      name.replace(at, 4, byte);
  }
  return {name, in_kernel ? "[kernel]" : "", 0, in_kernel};
}

void add_stated_loss(std::string_view path, Losses& lost) {
  const std::size_t equals = path.find('=');
  if (const auto reason = loss_named(path.substr(lost_path.size(), equals - lost_path.size())))
    lost[*reason] = to_number(path.substr(equals + 1)).value_or(0);
}

bool recognises_folded(std::string_view start) {
  int balance = 0;
  bool has_path = false;
  for (LineReader lines(start); lines.next();) {
    if (lines.line().starts_with('#')) continue;
    const std::optional<FoldedLine> parsed = parse_folded_line(lines.line());
    balance += parsed ? 1 : lines.may_be_cut() ? 0 : -1;
    // A table of semicolons has spaces after them, or numbers between them.
    const std::size_t joint = parsed ? parsed->path.find(';') : std::string_view::npos;
    has_path |= joint != std::string_view::npos && parsed->path.substr(joint + 1).find_first_not_of(" 0123456789") == 0;
  }
  return has_path && balance >= 0;
}

/// Throws for weights that are no counts, if every line at the start has such.
void check_weights(Input& input) {
  const std::string_view start = input.peek(1 << 16).substr(0, 1 << 16);
  bool has_pairs = true;
  bool has_only_fractions = true;
  for (LineReader lines(start); lines.next();) {
    const std::optional<FoldedLine> parsed =
        lines.line().starts_with('#') ? std::nullopt : parse_folded_line(lines.line());
    if (!parsed) continue;
    has_pairs &= parsed->state == STATE_UNKNOWN && parse_folded_line(parsed->path).has_value();
    has_only_fractions &=
        parsed->weight <= 1 && lines.line().substr(parsed->path.size()).find('.') != std::string_view::npos;
  }
  if (has_pairs)
    throw Error(input.name() + " is a comparison of two profiles, with two weights on a line",
                "give one of the two, as it was before difffolded.pl");
  if (has_only_fractions)
    throw Error(input.name() + " has weights that are fractions",
                "scale them to whole numbers: awk '{$NF *= 1000} 1' FILE");
}

std::vector<std::string> read_folded(Input& input, EventSink& sink, const ReadOptions& options) {
  check_weights(input);
  LineReader lines(input);
  ProfileHeader header;
  std::optional<ProfilePlayer> player;
  while (lines.next()) {
    // Nothing would show that a last number is cut, but few tools end without a newline, and many editors do.
    const std::optional<FoldedLine> parsed =
        lines.line().starts_with('#') ? FoldedLine{} : parse_folded_line(lines.line());
    if (parsed && parsed->weight == 0) {
      if (parsed->path.starts_with(lost_path)) add_stated_loss(parsed->path, header.lost);
      lines.skip();
      continue;
    }
    if (parsed && !player) {
      header.is_counted = parsed->state == STATE_UNKNOWN;
      player.emplace(input.name(), sink, options, header);
    }
    if (!parsed || !lines.stray_mark().empty() || (!header.is_counted && parsed->state == STATE_UNKNOWN)) {
      lines.reject();
      continue;
    }
    ProfileEntry entry{.state = parsed->state, .weight = parsed->weight};
    for (const std::string_view label : split(parsed->path, ";")) entry.frames.push_back(folded_frame(label));
    // Ours start with whose stack it is.
    std::string owner;
    if (!header.is_counted && entry.frames.size() > 1) {
      entry.comm = owner = entry.frames.front().name;
      entry.frames.erase(entry.frames.begin());
    }
    if (!player->add(entry)) lines.reject();
  }
  if (!player) player.emplace(input.name(), sink, options, header);
  for (const LossReason reason : {LossReason::bad_record, LossReason::truncated})
    player->note_damage(reason, lines.losses()[reason]);
  std::vector<std::string> notes = lines.notes();
  std::ranges::move(player->finish(), std::back_inserter(notes));
  return notes;
}

}  // namespace
}  // namespace waitscope::profiles

const waitscope::ReadableFormat waitscope::folded_reader{"folded", "folded stacks", profiles::recognises_folded,
                                                         profiles::read_folded};
