// The Stacks message. A table numbers each text, frame and stack once, and a block holds only what it adds to it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "model/stack.hpp"

namespace waitscope::wscope {

/// Of one table, with every stack's texts counted in full. A writer starts another past half of it.
inline constexpr std::size_t max_table_bytes = std::size_t{64} << 20U;

class StacksEncoder {
 public:
  /// 0 for null. What is past the limits of a stack is cut off.
  std::uint32_t number_of(const Stack* stack) { return stack != nullptr ? find_or_add(*stack) : 0; }
  std::size_t pending_bytes() const { return pending_.size(); }
  /// The block must end, so that another table can start.
  bool is_full() const { return bytes_ > max_table_bytes / 2; }
  /// Ends a block: appends the message as a field of `out`, if the block names a stack.
  void finish(std::string& out, std::uint32_t tag);
  /// Between blocks. Later ones need no earlier one.
  void start_table();

 private:
  using FrameKey = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t, bool>;

  std::uint32_t find_or_add(const Stack& stack);
  std::uint32_t number_of_frame(const Frame& frame);
  std::uint32_t number_of_text(std::string_view text);

  std::map<std::string, std::uint32_t, std::less<>> texts_;
  std::map<FrameKey, std::uint32_t> frames_;
  std::unordered_map<std::uint64_t, std::uint32_t> stacks_;
  std::string pending_;
  std::uint64_t table_ = 0;
  std::uint32_t first_pending_ = 1;
  std::uint32_t next_ = 1;
  std::size_t bytes_ = 0;
  bool is_used_ = false;
};

/// It throws protozero::exception at whatever no writer would make.
class StacksDecoder {
 public:
  void load(std::string_view message);
  /// Null for 0, and for a stack that rests on a missing block. It lasts until the next `load`.
  const Stack* stack(std::uint64_t number);
  /// The calls of `stack` that met such a one.
  std::uint64_t missed() const { return missed_; }

 private:
  struct ListedFrame {
    const std::string* name = nullptr;
    const std::string* module = nullptr;
    std::uint64_t offset = 0;
    bool in_kernel = false;
  };

  void count_bytes(std::size_t bytes);
  const std::string* text(std::uint64_t number) const;
  void add_frame(std::uint64_t number, std::string_view message);
  void add_stack(std::uint64_t number, std::string_view message);

  std::unordered_map<std::uint64_t, std::string> texts_;
  std::unordered_map<std::uint64_t, ListedFrame> frames_;
  std::unordered_map<std::uint64_t, StackRef> stacks_;
  std::uint64_t table_ = 0;
  std::uint64_t next_ = 1;
  std::size_t bytes_ = 0;
  std::uint64_t missed_ = 0;
  StackTable interned_;
};

}  // namespace waitscope::wscope
