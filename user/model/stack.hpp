#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waitscope {

/// Names are raw bytes from the traced program's files. Each output makes them safe for its own format.
struct Frame {
  std::string name;          // demangled; empty if unknown
  std::string module;        // the path of its file, or a name in brackets; empty if unknown
  std::uint64_t offset = 0;  // in the module, or else the address; 0 if there is a name, so that calls merge
  bool in_kernel = false;

  auto operator<=>(const Frame&) const = default;
};

/// The name, or else as in `libfoo.so+0x1a2b`.
std::string frame_label(const Frame& frame);
/// Whether it is in the C or C++ library.
bool is_in_runtime(const Frame& frame);
/// Whether a runtime makes or loads the code of this module, so that no compiler's flag or debug file bears on it.
bool is_generated_code(std::string_view module);

/// Gives the frame to put in a frame's place, or null to keep it.
using Renaming = std::function<std::optional<Frame>(const Frame&)>;

/// Why a stack lacks its outermost frames.
enum class StackCut : std::uint8_t {
  none,
  no_frame_pointer,
  no_unwind_table,
  too_deep,    // for the frames that are kept, or for the bytes that were copied
  unreadable,  // its memory, or the process's mappings, could not be read
  file_gone,   // it ends in a file that was deleted or replaced before it could be opened
  stray_walk,  // another tool followed frame pointers into code that keeps none
};

/// As JSON spells them, in the order of StackCut.
inline constexpr auto stack_cut_names = std::to_array<std::string_view>(
    {"none", "no_frame_pointer", "no_unwind_table", "too_deep", "unreadable", "file_gone", "stray_walk"});

/// What to do about it, in a sentence without its full stop; empty for `none`.
std::string_view stack_cut_remedy(StackCut cut);

/// Stands for the missing frames of a cut stack, and for a whole stack that is missing.
inline constexpr std::string_view cut_label = "(cut)";
inline constexpr std::string_view unknown_stack_label = "(unknown)";

inline constexpr std::size_t max_stack_frames = 512;
inline constexpr std::size_t max_frame_text_bytes = 4096;

/// For frames from a file that does not tell the kernel's from the program's, but for the module `[kernel]`. It marks
/// them from that one inwards, and drops the outermost past the limit.
StackCut finish_listed_stack(std::vector<Frame>& frames);

struct StackPool;

/// A stack's frames, outermost first, so the program's and then the kernel's. The table holds each frame once, and
/// a stack only their numbers, as varints.
class Frames {
 public:
  class Iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = Frame;
    using difference_type = std::ptrdiff_t;
    using pointer = const Frame*;
    using reference = const Frame&;

    Iterator() = default;
    Iterator(const Frames* frames, const std::uint8_t* at) : frames_(frames), at_(at) {}

    /// Small, and the same for equal frames of one table while a stack has them.
    std::uint32_t number() const {
      std::uint32_t number = *at_ & 0x7fU;
      for (unsigned byte = 0; at_[byte] >= 0x80; ++byte) number |= (at_[byte + 1] & 0x7fU) << (7 * (byte + 1));
      return number;
    }
    const Frame& operator*() const;
    const Frame* operator->() const { return &**this; }
    Iterator& operator++() {
      while (*at_ >= 0x80) ++at_;
      ++at_;
      return *this;
    }
    Iterator& operator--() {
      --at_;
      while (at_ != frames_->numbers_.data() && at_[-1] >= 0x80) --at_;
      return *this;
    }
    Iterator operator++(int) { return std::exchange(*this, ++Iterator(*this)); }
    Iterator operator--(int) { return std::exchange(*this, --Iterator(*this)); }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }

   private:
    const Frames* frames_ = nullptr;
    const std::uint8_t* at_ = nullptr;
  };

  Iterator begin() const { return {this, numbers_.data()}; }
  Iterator end() const { return {this, numbers_.data() + numbers_.size()}; }
  std::reverse_iterator<Iterator> rbegin() const { return std::reverse_iterator(end()); }
  std::reverse_iterator<Iterator> rend() const { return std::reverse_iterator(begin()); }
  const Frame& front() const { return *begin(); }
  const Frame& back() const { return *--end(); }
  bool empty() const { return numbers_.empty(); }
  /// It counts them.
  std::size_t size() const { return static_cast<std::size_t>(std::distance(begin(), end())); }

 private:
  friend class StackTable;
  friend struct Stack;

  std::shared_ptr<StackPool> pool_;
  std::vector<std::uint8_t> numbers_;
};

/// Made only by a StackTable, so whoever is shown one may keep it with `shared_from_this`.
struct Stack : std::enable_shared_from_this<Stack> {
  Stack() = default;
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack();

  std::uint64_t hash = 0;  // of the two below: equal stacks have the same one, also in other tables
  Frames frames;
  StackCut cut = StackCut::none;
};
using StackRef = std::shared_ptr<const Stack>;

inline StackRef keep(const Stack* stack) { return stack != nullptr ? stack->shared_from_this() : nullptr; }

/// Gives equal stacks one object, and equal frames too, for as long as anybody keeps them. Stacks may outlive it.
/// A table and its stacks are for one thread.
class StackTable {
 public:
  StackTable();

  StackRef intern(const std::vector<Frame>& frames, StackCut cut = StackCut::none);
  /// From any table.
  StackRef intern(const Stack& stack);
  /// Changes frames in the stacks that it has given out. Those keep their hashes, so ones that become equal stay apart.
  void rename(const Renaming& renaming);
  /// The memory that its stacks and their frames take.
  std::size_t bytes() const;

 private:
  StackRef find(std::uint64_t hash) const;
  StackRef add(std::uint64_t hash, std::span<const std::uint8_t> numbers, StackCut cut);

  std::shared_ptr<StackPool> pool_;
};

}  // namespace waitscope
