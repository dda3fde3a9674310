#include "model/key_sketch.hpp"

#include <fmt/core.h>

#include <cstddef>
#include <functional>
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
  const std::size_t hash = std::hash<std::string>{}(
      fmt::format("{} {} {} {} {} {} {}", key.pid.value_or(0), key.tid.value_or(0), key.cpu.value_or(0),
                  static_cast<int>(call.abi), call.number, key.comm.value_or(""), key.cgroup.value_or("")));
  const auto bit = [&](unsigned shift) { return std::uint64_t{1} << ((hash >> shift) % 64); };
  return {hash % sketch_words, bit(32) | bit(40) | bit(48)};
}

}  // namespace

void KeySketch::add(const RowKey& key) {
  words_.resize(sketch_words);
  const SketchMark mark = mark_of(key);
  words_[mark.word] |= mark.bits;
}

bool KeySketch::may_hold(const RowKey& key) const {
  if (empty()) return false;
  const SketchMark mark = mark_of(key);
  return (words_[mark.word] & mark.bits) == mark.bits;
}

KeySketch& KeySketch::operator+=(const KeySketch& other) {
  if (!other.empty()) words_.resize(sketch_words);
  for (std::size_t word = 0; word < other.words_.size(); ++word) words_[word] |= other.words_[word];
  return *this;
}

}  // namespace waitscope
