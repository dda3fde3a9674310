#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/readers.hpp"
#include "formats/wscope/block_player.hpp"

namespace waitscope::wscope {
namespace {

constexpr std::size_t scan_bytes = std::size_t{64} << 10U;

class Reader {
 public:
  Reader(Input& input, EventSink& sink, const ReadOptions& options) : input_(input), sink_(sink), options_(options) {}

  std::vector<std::string> run() {
    while (!player_.is_done) {
      const std::optional<Label> label = next_label();
      if (!label) break;
      read_block(*label);
    }
    if (!player_.has_begun) {
      throw Error(input_.name() + " is a .wscope that is cut short or damaged before the end of its header",
                  "nothing in it can be read: copy it again");
    }
    if (!player_.is_done) end_early();
    sink_.end(player_.end_ns());
    if (first_damage_) {
      notes_.push_back(fmt::format("{} is damaged, first at byte {}; events lost: {}", input_.name(),
                                   format_count(*first_damage_), format_count(player_.lost_events)));
      if (player_.lost_stacks() > 0) notes_.back() += "; stacks lost: " + format_count(player_.lost_stacks());
    }
    if (player_.unknown_events > 0) {
      notes_.push_back(fmt::format("{} has events of kinds that only a newer waitscope knows; skipped: {}",
                                   input_.name(), format_count(player_.unknown_events)));
    }
    return notes_;
  }

 private:
  void note_damage(std::uint64_t offset) { first_damage_ = first_damage_.value_or(offset); }

  /// Moves on to the next label, past any damage.
  std::optional<Label> next_label() {
    const std::uint64_t start = input_.offset();
    for (std::size_t wanted = max_label_bytes;; wanted = scan_bytes) {
      const std::string_view ahead = input_.peek(wanted);
      if (const std::size_t at = find_label(ahead); at != std::string_view::npos) {
        input_.consume(at);
        if (input_.offset() != start) note_damage(start);
        return parse_label(ahead.substr(at));
      }
      if (ahead.size() < wanted) return std::nullopt;
      input_.consume(ahead.size() - max_label_bytes + 1);
    }
  }

  void check_features(const Label& label) const {
    const std::uint64_t unknown = label.required_features & ~known_features;
    if (unknown == 0) return;
    throw Error(fmt::format("{} needs features that this waitscope lacks (.wscope version {}, feature bits {:#x})",
                            input_.name(), label.version, unknown),
                "read it with a newer waitscope");
  }

  void read_block(const Label& label) {
    check_features(label);
    const std::uint64_t offset = input_.offset();
    try {
      require(label.frame_bytes <= max_frame_bytes);
      const std::string_view block = input_.peek(label.block_bytes()).substr(0, label.block_bytes());
      if (block.size() < label.block_bytes()) {
        // The end of the file, unless bytes are missing from the middle and more labels follow.
        cut_events_ = label.event_count;
        input_.consume(label.own_bytes);
        cut_at_ = offset;
        return;
      }
      if (const auto cut = std::exchange(cut_at_, std::nullopt)) note_damage(*cut);
      player_.play(label, block);
      if (player_.lost_events > 0) note_damage(offset);
      input_.consume(block.size());
      if (label.kind == BlockKind::header && !std::exchange(has_sought_, true)) seek_to_slice();
      if (label.kind == BlockKind::end && player_.is_done && !input_.peek(1).empty()) {
        notes_.push_back(input_.name() + " has more bytes after the end of its recording; they were not read");
      }
    } catch (const protozero::exception&) {
      // The frame's length may be what is wrong, so the search for the next label starts within it.
      note_damage(offset);
      input_.consume(label.own_bytes);
    }
  }

  /// Hops from label to label, to the last checkpoint before the slice.
  void seek_to_slice() {
    if (!options_.from_ns || !input_.size()) return;
    std::optional<std::pair<std::uint64_t, Label>> best;
    for (std::uint64_t offset = input_.offset();;) {
      const std::optional<Label> label = parse_label(input_.read_at(offset, max_label_bytes));
      if (!label || label->kind == BlockKind::end || label->first_ns - player_.start_ns() >= *options_.from_ns) break;
      check_features(*label);
      const bool is_first_part = !best || best->second.events_before != label->events_before;
      if (label->kind == BlockKind::checkpoint && is_first_part) best = {offset, *label};
      offset += label->block_bytes();
    }
    if (!best) return;
    input_.seek(best->first);
    player_.skip_to(best->second);
  }

  void end_early() {
    const std::uint64_t length_ns = player_.end_ns() - player_.start_ns();
    if (length_ns >= options_.to_ns.value_or(UINT64_MAX)) return;
    // How much came after the cut cannot be known.
    sink_.event(
        {player_.end_ns(), no_cpu, no_task, Loss{LossReason::truncated, cut_at_ ? std::max(cut_events_, 1U) : 1}});
    notes_.push_back(
        fmt::format("{} is truncated after {}: it is still being written, or its recorder or a copy was "
                    "cut short",
                    input_.name(), format_duration(length_ns)));
  }

  Input& input_;
  EventSink& sink_;
  const ReadOptions& options_;
  BlockPlayer player_{sink_, options_};
  bool has_sought_ = false;
  std::optional<std::uint64_t> first_damage_;
  std::optional<std::uint64_t> cut_at_;
  std::uint32_t cut_events_ = 0;
  std::vector<std::string> notes_;
};

/// Also if the first label is damaged or cut.
bool recognises(std::string_view start) {
  return start.starts_with(label_magic) || find_label(start) != std::string_view::npos;
}

std::vector<std::string> read(Input& input, EventSink& sink, const ReadOptions& options) {
  return Reader(input, sink, options).run();
}

}  // namespace
}  // namespace waitscope::wscope

const waitscope::ReadableFormat waitscope::wscope_reader{"wscope", ".wscope recordings", wscope::recognises,
                                                         wscope::read};
