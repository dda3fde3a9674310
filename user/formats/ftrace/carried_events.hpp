#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/ftrace/encoder.hpp"
#include "formats/ftrace/tracepoint_decoder.hpp"

namespace waitscope::ftrace {

/// Puts carried tracepoints into a file's pages, under ids of the file's own.
class CarriedEvents {
 public:
  enum class Style : std::uint8_t {
    whole,  // records as they are; their printed text if they come from another kind of machine, or only as text
    plain,  // just the numbers and fixed strings that fit a short record, which is all that SchedViz reads
  };

  explicit CarriedEvents(Style style) : style_(style) {}

  void put(Encoder& encoder, const Event& event, const TypedEvent& tracepoint);
  void add_formats(std::vector<EventFormat>& formats) const;
  /// What was left out, a line for each kind of event.
  std::vector<std::string> notes() const;

 private:
  struct Kind {
    std::string label;  // "system:name"
    std::optional<EventFormat> format;
    bool as_text = false;
    TracepointLayout source;
    std::vector<TracepointField> kept;  // in the plain style, at their new offsets
    std::string missing_fields;
    std::uint64_t left_out = 0;
  };

  Kind describe(const EventType& format);
  bool lay_out_whole(const Kind& kind, const TypedEvent& tracepoint);
  bool lay_out_plain(const Kind& kind, const TypedEvent& tracepoint);

  Style style_;
  TracepointDecoder decoder_;
  std::vector<std::optional<Kind>> kinds_;  // by the format's index
  std::set<std::string> labels_;
  std::string record_;
};

}  // namespace waitscope::ftrace
