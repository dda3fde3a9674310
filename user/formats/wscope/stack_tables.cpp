#include "formats/wscope/stack_tables.hpp"

#include <algorithm>
#include <iterator>
#include <protozero/pbf_builder.hpp>
#include <utility>

#include "base/error.hpp"
#include "formats/protobuf_fields.hpp"

namespace waitscope::wscope {
namespace {

// Files hold these enumerators by value.
static_assert(static_cast<int>(StackCut::no_frame_pointer) == 1 && static_cast<int>(StackCut::no_unwind_table) == 2 &&
              static_cast<int>(StackCut::too_deep) == 3 && static_cast<int>(StackCut::unreadable) == 4 &&
              static_cast<int>(StackCut::file_gone) == 5 && static_cast<int>(StackCut::stray_walk) == 6);

enum class StacksField : protozero::pbf_tag_type { table = 1, first, text, frame, stack };

/// What an entry, and each frame of a stack, counts for besides its texts.
constexpr std::size_t table_entry_bytes = 96;
constexpr std::size_t max_kept_stack_bytes = std::size_t{1} << 30U;

std::string_view kept_text(std::string_view text) { return text.substr(0, max_frame_text_bytes); }

}  // namespace

std::uint32_t StacksEncoder::number_of_text(std::string_view text) {
  if (text.empty()) return 0;
  if (const auto known = texts_.find(text); known != texts_.end()) return known->second;
  protozero::pbf_builder<StacksField>(pending_).add_bytes(StacksField::text, text.data(), text.size());
  bytes_ += table_entry_bytes + text.size();
  texts_.emplace(text, next_);
  return next_++;
}

std::uint32_t StacksEncoder::number_of_frame(const Frame& frame) {
  const std::uint32_t name = number_of_text(kept_text(frame.name));
  const std::uint32_t module = number_of_text(kept_text(frame.module));
  const auto [entry, is_added] = frames_.try_emplace({name, module, frame.offset, frame.in_kernel}, next_);
  if (!is_added) return entry->second;
  std::string bytes;
  protozero::pbf_writer message(bytes);
  if (name != 0) message.add_uint32(1, name);
  if (module != 0) message.add_uint32(2, module);
  if (frame.offset != 0) message.add_uint64(3, frame.offset);
  if (frame.in_kernel) message.add_bool(4, true);
  protozero::pbf_builder<StacksField>(pending_).add_bytes(StacksField::frame, bytes);
  bytes_ += table_entry_bytes;
  return next_++;
}

std::uint32_t StacksEncoder::find_or_add(const Stack& stack) {
  is_used_ = true;
  const auto [entry, is_added] = stacks_.try_emplace(stack.hash);
  if (!is_added) return entry->second;
  const std::size_t excess = std::max(stack.frames.size(), max_stack_frames) - max_stack_frames;
  std::string numbers;
  for (auto frame = std::next(stack.frames.begin(), static_cast<std::ptrdiff_t>(excess)); frame != stack.frames.end();
       ++frame) {
    protozero::write_varint(std::back_inserter(numbers), number_of_frame(*frame));
    bytes_ += table_entry_bytes + kept_text(frame->name).size() + kept_text(frame->module).size();
  }
  const StackCut cut = excess > 0 ? StackCut::too_deep : stack.cut;
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_bytes(1, numbers);
  if (cut != StackCut::none) message.add_uint32(2, static_cast<std::uint32_t>(cut));
  protozero::pbf_builder<StacksField>(pending_).add_bytes(StacksField::stack, bytes);
  bytes_ += table_entry_bytes;
  return entry->second = next_++;
}

void StacksEncoder::finish(std::string& out, std::uint32_t tag) {
  if (!std::exchange(is_used_, false)) return;
  std::string bytes;
  protozero::pbf_builder<StacksField> message(bytes);
  message.add_uint64(StacksField::table, table_);
  message.add_uint32(StacksField::first, std::exchange(first_pending_, next_));
  protozero::pbf_writer(out).add_bytes(tag, bytes + pending_);
  pending_.clear();
  if (is_full()) start_table();
}

void StacksEncoder::start_table() {
  const std::uint64_t table = table_ + 1;
  *this = {};
  table_ = table;
}

void StacksDecoder::count_bytes(std::size_t bytes) {
  bytes_ += bytes;
  require(bytes_ <= max_table_bytes);
}

void StacksDecoder::load(std::string_view message) {
  for (Fields field(message); field.next();) {
    if (field.is(StacksField::table)) {
      const std::uint64_t table = field.number();
      if (std::exchange(table_, table) == table) continue;
      texts_ = decltype(texts_)();
      frames_ = decltype(frames_)();
      stacks_ = decltype(stacks_)();
      next_ = 1;
      bytes_ = 0;
    } else if (field.is(StacksField::first)) {
      const std::uint32_t first = field.number32();
      require(first >= next_);
      next_ = first;
    } else if (field.is(StacksField::text)) {
      const std::string_view bytes = field.bytes(max_frame_text_bytes);
      count_bytes(table_entry_bytes + bytes.size());
      texts_.emplace(next_++, bytes);
    } else if (field.is(StacksField::frame)) {
      add_frame(next_++, field.bytes());
    } else if (field.is(StacksField::stack)) {
      add_stack(next_++, field.bytes());
    }
  }
}

const std::string* StacksDecoder::text(std::uint64_t number) const {
  static const std::string none;
  if (number == 0) return &none;
  const auto found = texts_.find(number);
  return found != texts_.end() ? &found->second : nullptr;
}

void StacksDecoder::add_frame(std::uint64_t number, std::string_view message) {
  count_bytes(table_entry_bytes);
  ListedFrame frame{text(0), text(0)};
  for (Fields field(message); field.next();) {
    if (field.is(1)) frame.name = text(field.number());
    if (field.is(2)) frame.module = text(field.number());
    if (field.is(3)) frame.offset = field.number();
    if (field.is(4)) frame.in_kernel = field.flag();
  }
  if (frame.name != nullptr && frame.module != nullptr) frames_.emplace(number, frame);
}

void StacksDecoder::add_stack(std::uint64_t number, std::string_view message) {
  count_bytes(table_entry_bytes);
  std::string_view numbers;
  std::uint64_t cut = 0;
  for (Fields field(message); field.next();) {
    if (field.is(1)) numbers = field.bytes();
    if (field.is(2)) cut = field.number();
  }
  std::vector<Frame> frames;
  for (const char *next = numbers.data(), *end = next + numbers.size(); next != end;) {
    require(frames.size() < max_stack_frames);
    const auto found = frames_.find(protozero::decode_varint(&next, end));
    if (found == frames_.end()) return;
    const ListedFrame& frame = found->second;
    count_bytes(table_entry_bytes + frame.name->size() + frame.module->size());
    frames.push_back({*frame.name, *frame.module, frame.offset, frame.in_kernel});
  }
  // A stack that is cut for a reason that is newer than this reader is still cut.
  const StackCut known_cut = cut < stack_cut_names.size() ? static_cast<StackCut>(cut) : StackCut::unreadable;
  stacks_[number] = interned_.intern(frames, known_cut);
  // Threads and reports keep stacks past their table's end.
  if (interned_.bytes() > max_kept_stack_bytes) {
    throw Error("the recording has more than 1 GiB of stacks in use at once",
                "read a part of it with --from and --to, and check that the file is not damaged");
  }
}

const Stack* StacksDecoder::stack(std::uint64_t number) {
  if (number == 0) return nullptr;
  const auto found = stacks_.find(number);
  if (found != stacks_.end()) return found->second.get();
  ++missed_;
  return nullptr;
}

}  // namespace waitscope::wscope
