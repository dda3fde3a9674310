#include "model/stack.hpp"

#include <fmt/core.h>

#include <deque>
#include <functional>
#include <unordered_map>

namespace waitscope {
namespace {

// With their entries in the pool's maps, and what the allocator adds.
constexpr std::size_t pooled_frame_bytes = sizeof(Frame) + 96;
constexpr std::size_t pooled_stack_bytes = sizeof(Stack) + 80;

std::uint64_t mixed_hash(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32U);
}

std::uint64_t hash_of_frame(const Frame& frame) {
  const std::hash<std::string> of_text;
  return mixed_hash(mixed_hash(mixed_hash(1, of_text(frame.name)), of_text(frame.module)),
                    frame.offset * 2 + (frame.in_kernel ? 1 : 0));
}

std::size_t bytes_of_frame(const Frame& frame) { return pooled_frame_bytes + frame.name.size() + frame.module.size(); }

}  // namespace

struct StackPool {
  struct Slot {
    Frame frame;
    std::uint64_t hash = 0;
    std::uint64_t uses = 0;
  };

  /// Counts one more use of the frame, and appends its number.
  void use(const Frame& frame, std::uint64_t hash, std::vector<std::uint8_t>& numbers) {
    const auto [place, is_new] = frame_numbers.try_emplace(hash);
    if (is_new) {
      if (free_numbers.empty()) {
        free_numbers.push_back(static_cast<std::uint32_t>(slots.size()));
        slots.emplace_back();
      }
      place->second = free_numbers.back();
      free_numbers.pop_back();
      slots[place->second] = {frame, hash};
      bytes += bytes_of_frame(frame);
    }
    std::uint32_t number = place->second;
    ++slots[number].uses;
    for (; number >= 0x80; number >>= 7U) numbers.push_back(static_cast<std::uint8_t>(number | 0x80U));
    numbers.push_back(static_cast<std::uint8_t>(number));
  }

  void release(std::uint32_t number) {
    Slot& slot = slots[number];
    if (--slot.uses > 0) return;
    frame_numbers.erase(slot.hash);
    bytes -= bytes_of_frame(std::exchange(slot.frame, {}));
    free_numbers.push_back(number);
  }

  std::deque<Slot> slots;  // by number
  std::vector<std::uint32_t> free_numbers;
  // Both by hash.
  std::unordered_map<std::uint64_t, std::uint32_t> frame_numbers;
  std::unordered_map<std::uint64_t, const Stack*> stacks;
  std::size_t bytes = 0;
};

bool is_in_runtime(const Frame& frame) {
  const std::string_view file = std::string_view(frame.module).substr(frame.module.rfind('/') + 1);
  return file.starts_with("libc.so") || file.starts_with("libstdc++.so") || file.starts_with("ld-musl");
}

bool is_generated_code(std::string_view module) {
  // .NET runs its code from a memfd, and from assemblies that were compiled ahead.
  return module == "[jit]" || module == "[anon]" || module.starts_with("/memfd:doublemapper") ||
         module.ends_with(".dll");
}

std::string frame_label(const Frame& frame) {
  if (!frame.name.empty()) return frame.name;
  if (frame.module.empty()) return fmt::format("{:#x}", frame.offset);
  return fmt::format("{}+{:#x}", std::string_view(frame.module).substr(frame.module.rfind('/') + 1), frame.offset);
}

StackCut finish_listed_stack(std::vector<Frame>& frames) {
  for (auto frame = std::ranges::find(frames, "[kernel]", &Frame::module); frame != frames.end(); ++frame)
    frame->in_kernel |= frame->module.starts_with('[') && frame->module != "[vdso]";
  if (frames.size() <= max_stack_frames) return StackCut::none;
  frames.erase(frames.begin(), frames.end() - max_stack_frames);
  return StackCut::too_deep;
}

std::string_view stack_cut_remedy(StackCut cut) {
  switch (cut) {
    case StackCut::none:
      return "";
    case StackCut::no_frame_pointer:
      return "make the JIT keep frame pointers, as java -XX:+PreserveFramePointer does";
    case StackCut::no_unwind_table:
      return "build the code where they end with -fasynchronous-unwind-tables or -fno-omit-frame-pointer";
    case StackCut::too_deep:
      return "only the innermost frames are kept";
    case StackCut::unreadable:
      return "trace as root, and for long enough that the program's memory and files can be read";
    case StackCut::file_gone:
      return "the file where they end was deleted or replaced before it could be opened; keep it until the trace ends";
    case StackCut::stray_walk:
      return "build with -fno-omit-frame-pointer, or use perf record --call-graph dwarf and give perf script's text";
  }
  return "";
}

const Frame& Frames::Iterator::operator*() const { return frames_->pool_->slots[number()].frame; }

Stack::~Stack() {
  if (!frames.pool_) return;
  StackPool& pool = *frames.pool_;
  for (auto frame = frames.begin(); frame != frames.end(); ++frame) pool.release(frame.number());
  pool.stacks.erase(hash);
  pool.bytes -= pooled_stack_bytes + frames.numbers_.size();
}

StackTable::StackTable() : pool_(std::make_shared<StackPool>()) {}

std::size_t StackTable::bytes() const { return pool_->bytes; }

StackRef StackTable::intern(const std::vector<Frame>& frames, StackCut cut) {
  std::vector<std::uint64_t> hashes;
  hashes.reserve(frames.size());
  auto hash = static_cast<std::uint64_t>(cut) + 1;
  for (const Frame& frame : frames) hash = mixed_hash(hash, hashes.emplace_back(hash_of_frame(frame)));
  if (StackRef known = find(hash)) return known;
  std::vector<std::uint8_t> numbers;
  for (std::size_t depth = 0; depth < frames.size(); ++depth) pool_->use(frames[depth], hashes[depth], numbers);
  return add(hash, numbers, cut);
}

StackRef StackTable::intern(const Stack& stack) {
  if (StackRef known = find(stack.hash)) return known;
  std::vector<std::uint8_t> numbers;
  for (auto frame = stack.frames.begin(); frame != stack.frames.end(); ++frame) {
    const StackPool::Slot& slot = stack.frames.pool_->slots[frame.number()];
    pool_->use(slot.frame, slot.hash, numbers);
  }
  return add(stack.hash, numbers, stack.cut);
}

void StackTable::rename(const Renaming& renaming) {
  for (StackPool::Slot& slot : pool_->slots) {
    auto renamed = slot.uses != 0 ? renaming(slot.frame) : std::nullopt;
    if (!renamed) continue;
    pool_->bytes += bytes_of_frame(*renamed) - bytes_of_frame(slot.frame);
    slot.frame = std::move(*renamed);
  }
}

StackRef StackTable::find(std::uint64_t hash) const {
  const auto known = pool_->stacks.find(hash);
  return known != pool_->stacks.end() ? keep(known->second) : nullptr;
}

StackRef StackTable::add(std::uint64_t hash, std::span<const std::uint8_t> numbers, StackCut cut) {
  const auto stack = std::make_shared<Stack>();
  stack->hash = hash;
  stack->cut = cut;
  stack->frames.numbers_.assign(numbers.begin(), numbers.end());
  stack->frames.pool_ = pool_;
  pool_->bytes += pooled_stack_bytes + numbers.size();
  pool_->stacks[hash] = stack.get();
  return stack;
}

}  // namespace waitscope
