#include "serve/flight_window.hpp"

#include <algorithm>

#include "formats/wscope/encoder.hpp"

namespace waitscope {

void FlightWindow::add(const wscope::Label& label, std::string_view block) {
  using wscope::BlockKind;
  // The header is repeated just before each checkpoint.
  const bool is_header = label.kind == BlockKind::header;
  if (is_header && last_.kind != BlockKind::header) parts_.emplace_back();
  Part& part = parts_.back();
  if (part.blocks.size() == part.header_count) part.first = label;
  if (is_header) ++part.header_count;
  if (label.kind == BlockKind::events) part.event_bytes += block.size();
  part.blocks.push_back(std::make_shared<const std::string>(block));
  part.bytes += block.size();
  bytes_ += block.size();
  added_bytes_ += block.size();
  last_ = label;
}

void FlightWindow::drop_oldest() {
  bytes_ -= parts_.front().bytes;
  parts_.pop_front();
}

bool FlightWindow::newest_exceeds(std::uint64_t bytes) const {
  const Part& newest = parts_.back();
  return newest.event_bytes > std::max(bytes, newest.bytes - newest.event_bytes);
}

FlightClip FlightWindow::clip(const StreamHeader& header) const {
  FlightClip clip;
  const auto append = [&](const wscope::Label& /*label*/, std::string_view block) {
    clip.push_back(std::make_shared<const std::string>(block));
  };
  wscope::write_opening(append, header, parts_.front().first);
  for (const Part& part : parts_) {
    // The encoder's own headers tell of the stream's start, not of this file's.
    clip.insert(clip.end(), part.blocks.begin() + static_cast<std::ptrdiff_t>(part.header_count), part.blocks.end());
  }
  wscope::write_end(append, last_);
  return clip;
}

}  // namespace waitscope
