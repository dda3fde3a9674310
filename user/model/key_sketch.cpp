#include "model/key_sketch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <string>

namespace waitscope {
namespace {

constexpr std::size_t sketch_words = 1U << 18U;

/// Three bits of one word.
struct SketchMark {
  std::size_t word;
  std::uint64_t bits;
};

SketchMark mark_of(const RowKey& key) {
  const Syscall call = key.syscall.value_or(Syscall{});
  std::string text = fmt::format("{} {} {} {} {} {} {} {}", key.pid.value_or(0), key.tid.value_or(0),
                                 key.cpu.value_or(0), static_cast<int>(call.abi), call.number, key.comm.value_or(""),
                                 key.cgroup.value_or(""), key.function.value_or(""));
  for (const CallField& field : key.fields) text += fmt::format(" {} {}", field.value.bits, field.value.text);
  const std::size_t hash = std::hash<std::string>{}(text);
  const auto bit = [&](unsigned shift) { return std::uint64_t{1} << ((hash >> shift) % 64); };
  return {hash % sketch_words, bit(32) | bit(40) | bit(48)};
}

void add_words(std::vector<std::uint64_t>& sum, const auto& words) {
  sum.resize(std::max(sum.size(), std::size(words)));
  for (std::size_t word = 0; word < std::size(words); ++word) sum[word] |= words[word];
}

}  // namespace

void KeySketch::add(const RowKey& key) {
  words_.resize(sketch_words);
  const SketchMark mark = mark_of(key);
  words_[mark.word] |= mark.bits;
}

KeySketch::KeySketch(const key_groups& groups) { add_words(groups_, groups.words); }

bool KeySketch::may_hold(const RowKey& key) const {
  const std::uint32_t group = key_group(key.tid.value_or(key.pid.value_or(0)));
  if (!groups_.empty() && (groups_[group / 64] >> (group % 64) & 1U) != 0) return true;
  if (words_.empty()) return false;
  const SketchMark mark = mark_of(key);
  return (words_[mark.word] & mark.bits) == mark.bits;
}

KeySketch& KeySketch::operator+=(const KeySketch& other) {
  add_words(words_, other.words_);
  add_words(groups_, other.groups_);
  return *this;
}

}  // namespace waitscope
