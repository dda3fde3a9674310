#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace waitscope {

/// What one of a call's numbers stands for. Like a task's name it is raw bytes, which each output makes safe.
struct ArgText {
  enum class Kind : std::uint8_t {
    path,        // the string that the argument points to
    descriptor,  // what it is open on: "/etc/passwd", "pipe:[4021]", "TCP:[127.0.0.1:80->127.0.0.1:41000]"
  };
  /// The `index` of a descriptor that the call returned.
  static constexpr std::uint8_t result_index = 6;

  std::uint8_t index = 0;
  Kind kind = Kind::path;
  bool is_cut = false;  // the real text is longer
  std::string text;

  bool operator==(const ArgText&) const = default;
};

/// The text that goes with a call's entry or exit.
struct CallDetail {
  std::vector<ArgText> texts;
  /// From a log that has the arguments only as text: all that stood between the brackets. The numbers are then unknown.
  std::string written_args;

  bool empty() const { return texts.empty() && written_args.empty(); }
  /// Null if that argument has no text.
  const ArgText* find(std::uint8_t index) const {
    for (const ArgText& text : texts) {
      if (text.index == index) return &text;
    }
    return nullptr;
  }

  bool operator==(const CallDetail&) const = default;
};

}  // namespace waitscope
